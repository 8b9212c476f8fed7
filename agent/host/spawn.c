/* Starts a shim as the caller's child, the way that shim_contract.h promises. */
#include "agent/host/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

struct shim_fds shim_fds_none(void)
{
    struct shim_fds fds;
    memset(&fds, -1, sizeof fds);
    return fds;
}

void shim_fds_close(const struct shim_fds *fds)
{
    for (size_t i = 0; i < SHIM_FD_END; i++)
        close_indirect(&fds->of[i]);
}

/* Returns 0 or an errno, as posix_spawn does. */
static int arrange_fds(struct shim_fds *fds, posix_spawn_file_actions_t *actions)
{
    int code = 0;
    for (int number = SHIM_FD_RECORD; number < SHIM_FD_END && code == 0; number++) {
        int *fd = &fds->of[number];
        if (*fd >= 0 && *fd < SHIM_FD_END) { /* It could be overwritten before its turn. */
            AUTO_CLOSE int low = *fd;
            *fd = fcntl(low, F_DUPFD_CLOEXEC, SHIM_FD_END);
            if (*fd < 0)
                return errno;
        }
        if (*fd >= 0)
            code = posix_spawn_file_actions_adddup2(actions, *fd, number);
    }
    for (int number = 0; number < SHIM_FD_RECORD && code == 0; number++)
        code = posix_spawn_file_actions_addopen(actions, number, "/dev/null", O_RDWR, 0);
    return code;
}

int spawn_directly(const char *shim_path, struct shim_order order, struct spawned_shim *shim, struct err *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;
    memset(&all, -1, sizeof all); /* With sigfillset, the two that glibc reserves would be left ignored. */
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    char *arguments[] = {"sublet-shim", (char *)order.mode, (char *)order.name, NULL};
    int code = arrange_fds(order.fds, &actions);
    if (code == 0)
        code = posix_spawn(&shim->pid, shim_path, &actions, &attributes, arguments, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (code != 0)
        return err_set(err, -code, "start %s: %s", shim_path, strerror(code));

    shim_fds_close(order.fds); /* Which also leaves room for the pidfd. */
    *order.fds = shim_fds_none();
    shim->pidfd = process_pidfd(shim->pid);
    if (shim->pidfd >= 0)
        return 0;
    int rc = err_errno(err, "watch the shim");
    kill(shim->pid, SHIM_SIGNAL_KILL); /* Nobody could follow it, so it must not run. */
    waitpid(shim->pid, NULL, 0);
    return rc;
}
