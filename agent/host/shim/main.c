/* sublet-shim: stays with one container, so that the agent need not. See shim_contract.h. */
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/host/shim/clear.h"
#include "agent/host/shim/supervise.h"
#include "agent/host/spawn.h"

static const char usage[] = "Usage: sublet-shim run|clear JOB.INDEX.ATTEMPT\n"
                            "Supervises one container. sublet-agent starts it; it is not for use by hand.\n";

static int serve_container(const char *mode, const char *name)
{
    bool run = strcmp(mode, "run") == 0;
    struct attempt_id id;
    if ((!run && strcmp(mode, "clear") != 0) || !record_name_parse(name, &id)) {
        fputs(usage, stderr);
        return 2;
    }
    closefrom(run ? SHIM_FD_END : SHIM_FD_RECORD + 1);
    struct record record;
    struct err err;
    int rc = chdir("/") < 0 ? err_errno(&err, "enter /") : record_read(SHIM_FD_RECORD, id, &record, &err);
    if (rc < 0) {
        fprintf(stderr, "sublet-shim: %s\n", err.message);
        return EXIT_FAILURE;
    }
    rc = record_write_shim(SHIM_FD_RECORD);
    if (!run)
        clear_orphan(&record);
    else if (rc == 0) /* Otherwise no later agent could find it. */
        supervise(&record);
    record_free(&record);
    return rc < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* fork() cannot make a sibling. The forker has one thread and holds no lock, so the bare call does as well.
 */
static int fork_shim(const void *arguments, struct shim_order order, struct spawned_shim *shim,
                     struct err *err)
{
    const long flags = CLONE_PARENT | CLONE_PIDFD | SIGCHLD;
#ifdef __s390__ /* It takes the stack first. */
    shim->pid = (pid_t)syscall(SYS_clone, NULL, flags, &shim->pidfd, NULL, NULL);
#else
    shim->pid = (pid_t)syscall(SYS_clone, flags, NULL, &shim->pidfd, NULL, NULL);
#endif
    if (shim->pid != 0)
        return shim->pid < 0 ? err_errno(err, "fork a shim") : 0;
    setsid();
    for (int fd = SHIM_FD_RECORD; fd < SHIM_FD_END; fd++) /* They came in rising order, above their places. */
        dup2(order.fds->of[fd], fd);
    char *const *argv = arguments; /* So that ps names the container. */
    strncpy(argv[1], order.mode, strlen(argv[1]));
    strncpy(argv[2], order.name, strlen(argv[2]));
    _exit(serve_container(order.mode, order.name));
}

static int serve_agent(char **argv)
{
    closefrom(SHIM_FD_RECORD + 1);
    while (spawn_order_serve(SHIM_FD_RECORD, fork_shim, argv))
        continue;
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "--help") == 0 || strcmp(mode, "--version") == 0) {
        fputs(strcmp(mode, "--help") == 0 ? usage : "sublet-shim " SUBLET_VERSION "\n", stdout);
        return EXIT_SUCCESS;
    }
    const char *name = argc == 3 ? argv[2] : "";
    return strcmp(mode, "fork") == 0 && strcmp(name, FORKER_TITLE) == 0 ? serve_agent(argv)
                                                                        : serve_container(mode, name);
}
