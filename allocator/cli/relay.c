/* Starts sublet-tls and waits for its verdict. */
#include "allocator/cli/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "allocator/cli/local_cluster.h"
#include "allocator/cli/tls/contract.h"
#include "allocator/cli/waiting.h"
#include "shared/alloc.h"

static int spawn(int plain, int connection, const struct endpoint *endpoint, pid_t *relay, struct err *err)
{
    AUTO_FREE char *self = own_program(err);
    if (!self)
        return -EPROTO;
    AUTO_FREE char *program = xasprintf("%s/libexec/sublet/sublet-tls", dirname(dirname(self)));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, plain, RELAY_FD_PLAIN);
    posix_spawn_file_actions_adddup2(&actions, connection, RELAY_FD_NETWORK);
    /* In a group of its own, since `run` still needs the connection after Ctrl-C. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    char *words[] = {program, (char *)endpoint->host, *endpoint->ca_file ? (char *)endpoint->ca_file : NULL,
                     NULL};
    int code = posix_spawn(relay, program, &actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code ? err_set(err, -EPROTO, "run %s: %s", program, strerror(code)) : 0;
}

static int await_verdict(int fd, int64_t deadline_ms, int interrupt_fd, struct err *err)
{
    int rc = wait_ready(fd, POLLIN, deadline_ms, interrupt_fd, err);
    if (rc == -ETIMEDOUT)
        return err_set(err, rc, "no answer to the TLS handshake; does it serve HTTPS?");
    if (rc < 0)
        return rc;
    struct relay_verdict verdict;
    if (recv(fd, &verdict, sizeof verdict, MSG_WAITALL) != sizeof verdict)
        return err_set(err, -EPROTO, "sublet-tls ended without a word");
    *err = verdict.err;
    return verdict.rc;
}

int relay_start(int connection, const struct endpoint *endpoint, int64_t deadline_ms, int interrupt_fd,
                pid_t *relay, struct err *err)
{
    AUTO_CLOSE int network = connection;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return err_errno(err, "make a socket");
    int rc = spawn(ends[1], network, endpoint, relay, err);
    close(ends[1]);
    if (rc == 0)
        rc = await_verdict(ends[0], deadline_ms, interrupt_fd, err);
    if (rc == 0) {
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        return ends[0];
    }
    close(ends[0]);
    relay_stop(relay);
    return rc;
}

void relay_stop(pid_t *relay)
{
    if (*relay > 0 && kill(*relay, SIGKILL) == 0)
        waitpid(*relay, NULL, 0);
    *relay = 0;
}
