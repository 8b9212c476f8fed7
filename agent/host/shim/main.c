/* sublet-shim: stays with one container, so that the agent need not. See shim_contract.h. */
#include <sched.h>
#include <sys/prctl.h>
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

/* The bare call is as safe as fork() here: the forker has one thread and holds no lock. */
static pid_t fork_sibling(void)
{
    const long flags = CLONE_PARENT | SIGCHLD;
#ifdef __s390__ /* It takes the stack first. */
    return (pid_t)syscall(SYS_clone, NULL, flags, NULL, NULL, NULL);
#else
    return (pid_t)syscall(SYS_clone, flags, NULL, NULL, NULL, NULL);
#endif
}

/* The new shim answers for itself. So whenever the forker dies, a command runs only if the agent was told. */
static int become_shim(int connection, struct shim_order order, char **argv)
{
    setsid();
    struct spawned_shim self = {getpid(), process_pidfd(getpid())};
    struct err err;
    int rc = self.pidfd < 0 ? err_errno(&err, "watch the shim") : 0;
    if (!spawn_order_answer(connection, rc, self, &err) || rc < 0)
        return EXIT_FAILURE;
    for (int fd = SHIM_FD_RECORD; fd < SHIM_FD_END; fd++) /* They came in rising order, above their places. */
        dup2(order.fds->of[fd], fd);
    strncpy(argv[1], order.mode, strlen(argv[1])); /* So that ps names the container. */
    strncpy(argv[2], order.name, strlen(argv[2]));
    return serve_container(order.mode, order.name);
}

static void serve_order(int connection, char **argv)
{
    __attribute__((cleanup(shim_fds_close))) struct shim_fds fds = shim_fds_none();
    struct order_packet packet = {0};
    if (!spawn_order_take(connection, &packet, &fds))
        return;
    pid_t pid = fork_sibling();
    if (pid == 0)
        _exit(become_shim(connection, (struct shim_order){packet.mode, packet.name, &fds}, argv));
    struct err err;
    if (pid < 0)
        spawn_order_answer(connection, err_errno(&err, "fork a shim"), (struct spawned_shim){0}, &err);
}

static int serve_agent(char **argv)
{
    /* systemd restarts a spawner that has died only once its unit is empty. Shims do not inherit this. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    closefrom(SHIM_FD_RECORD + 1);
    for (int connection; (connection = spawn_order_accept(SHIM_FD_RECORD)) >= 0; close(connection))
        serve_order(connection, argv);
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
