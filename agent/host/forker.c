#include "agent/host/forker.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/host/clock.h"

static int start(struct forker *forker, const char *shim_path, const char *spawner_path)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    __attribute__((cleanup(shim_fds_close))) struct shim_fds fds = shim_fds_none();
    fds.of[SHIM_FD_RECORD] = ends[1];
    struct shim_order order = {.mode = "fork", .name = FORKER_TITLE, .fds = &fds};
    struct spawned_shim child = {.pidfd = -1};
    struct err ignored; /* The caller's own attempt to start a shim will meet the same fault. */
    int rc = spawner_path ? spawner_ask(spawner_path, order, &ignored)
                          : spawn_directly(shim_path, order, &child, &ignored);
    if (rc < 0) {
        close(ends[0]);
        return rc;
    }
    *forker = (struct forker){monotonic_us(), ends[0], child.pidfd, spawner_path ? rc : -1};
    return 0;
}

int forker_ask(struct forker *forker, const char *shim_path, const char *spawner_path,
               struct shim_order order)
{
    int rc = forker->started_us ? 0 : start(forker, shim_path, spawner_path);
    if (rc == 0)
        rc = spawn_order_pass(forker->socket, order);
    if (rc == -EPIPE || rc == -ECONNRESET)
        forker_dismiss(forker);
    return rc;
}

void forker_dismiss(struct forker *forker)
{
    if (!forker->started_us)
        return;
    close(forker->socket);
    close_indirect(&forker->spawner_fd);
    if (forker->pidfd >= 0) {
        process_signal(forker->pidfd, SIGKILL);
        waitid(P_PIDFD, (id_t)forker->pidfd, &(siginfo_t){0}, WEXITED);
        close(forker->pidfd);
    }
    *forker = (struct forker){0};
}
