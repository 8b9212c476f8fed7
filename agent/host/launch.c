/* Starting a container: its record, cgroup and output files, and then its shim. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/host/internal.h"
#include "agent/host/kernel_file.h"
#include "agent/host/shim_contract.h"

/* By the number that the shim knows each by. -1 if it gets none. */
struct shim_fds {
    int of[SHIM_FD_END];
};

static struct shim_fds no_fds(void)
{
    struct shim_fds fds;
    memset(&fds, -1, sizeof fds);
    return fds;
}

static void close_fds(const struct shim_fds *fds)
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

static int spawn_shim(struct host *host, struct container *container, char *mode, struct shim_fds *fds,
                      struct err *err)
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
    struct record_name name = record_name(container->shown.launch.id);
    char *arguments[] = {"sublet-shim", mode, name.text, NULL};
    pid_t pid = 0;
    int code = arrange_fds(fds, &actions);
    if (code == 0)
        code = posix_spawn(&pid, host->shim_path, &actions, &attributes, arguments, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (code != 0)
        return err_set(err, -code, "start %s: %s", host->shim_path, strerror(code));

    close_fds(fds); /* Which also leaves room for the pidfd. */
    *fds = no_fds();
    container->shim_pid = pid;
    container->shim_fd = process_pidfd(pid);
    if (container->shim_fd >= 0 && container_watch(host, container, container->shim_fd) == 0)
        return 0;
    int rc = err_errno(err, "watch the shim");
    kill(pid, SHIM_SIGNAL_KILL); /* Nobody could follow it, so it must not run. */
    waitpid(pid, NULL, 0);
    return rc;
}

static int lock_record(const struct host *host, struct attempt_id id, int flags, struct shim_fds *fds,
                       struct err *err)
{
    int fd = fds->of[SHIM_FD_RECORD] = state_open_record(&host->state, id, flags);
    if (fd < 0 || flock(fd, LOCK_SH | LOCK_NB) < 0)
        return err_errno(err, "open %s/%s", host->state.records, record_name(id).text);
    return 0;
}

int launch_clearing_shim(struct host *host, struct container *container, struct err *err)
{
    __attribute__((cleanup(close_fds))) struct shim_fds fds = no_fds();
    container->clearing = true;
    int rc = lock_record(host, container->shown.launch.id, O_CREAT, &fds, err);
    if (rc == 0 && lseek(fds.of[SHIM_FD_RECORD], 0, SEEK_END) == 0) /* Somebody removed it. */
        record_write_launch(fds.of[SHIM_FD_RECORD], &container->record);
    return rc < 0 ? rc : spawn_shim(host, container, "clear", &fds, err);
}

static int write_program(const struct host_program *program, struct shim_fds *fds, struct err *err)
{
    int fd = fds->of[SHIM_FD_PROGRAM] = memfd_create("program", MFD_CLOEXEC);
    FILE *out = fd < 0 ? NULL : fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");
    if (!out)
        return err_errno(err, "pass the command to the shim");
    for (size_t i = 0; i < program->argument_count; i++)
        fprintf(out, "%c%s%c", PROGRAM_ARGUMENT, program->arguments[i], '\0');
    for (size_t i = 0; i < program->variable_count; i++)
        fprintf(out, "%c%s%c", PROGRAM_VARIABLE, program->variables[i], '\0');
    if (program->directory)
        fprintf(out, "%c%s%c", PROGRAM_DIRECTORY, program->directory, '\0');
    bool failed = ferror(out);
    return fclose(out) != 0 || failed ? err_errno(err, "pass the command to the shim") : 0;
}

static int make_cgroup(const struct host *host, const struct record *record, struct err *err)
{
    const struct cgroup *cgroup = &record->cgroup;
    const struct host_launch *launch = &record->container.launch;
    if (!cgroup->version)
        return 0;
    int rc = cgroup_make(cgroup, err);
    if (rc == 0 && launch->request.memory_bytes > 0)
        rc = cgroup_ops(cgroup)->limit_memory(cgroup, launch->request.memory_bytes, true, err);
    if (rc == 0 && cgroup->directory[CONTROLLER_PIDS])
        rc = kernel_file_set(cgroup->directory[CONTROLLER_PIDS], "pids.max", host->options.tasks_max, err);
    return rc < 0 ? rc : class_apply(host, cgroup, launch, err);
}

static struct record describe(const struct host *host, const struct host_launch *launch)
{
    struct record_name name = record_name(launch->id);
    struct record record = {
        .container = {.launch = *launch, .launched_ms = monotonic_us() / 1000},
        .cgroup = cgroup_child(&host->pool, name.text),
        .allow_root = host->options.allow_root,
        .schedule = host->schedule,
        .output_bytes_max = host->options.output_bytes_max,
        .pool_bytes = host->facts.capacity.memory_bytes,
    };
    text_copy(record.boot_id, sizeof record.boot_id, host->state.boot_id);
    uint64_t unguessable;
    ssize_t drawn = getrandom(&unguessable, sizeof unguessable, 0);
    INVARIANT(drawn == sizeof unguessable);
    text_format(record.temp_directory, sizeof record.temp_directory, "%s/sublet-%s-%016" PRIx64,
                host->temp_path, name.text, unguessable);
    return record;
}

static int start(struct host *host, struct container *container, const struct host_program *program,
                 struct err *err)
{
    __attribute__((cleanup(close_fds))) struct shim_fds fds = no_fds();
    struct attempt_id id = container->shown.launch.id;
    int rc = lock_record(host, id, O_CREAT | O_TRUNC, &fds, err);
    if (rc < 0)
        return rc;
    rc = record_write_launch(fds.of[SHIM_FD_RECORD], &container->record);
    if (rc < 0)
        return err_set(err, rc, "write a record in %s: %s", host->state.records, strerror(-rc));
    if ((rc = output_create(&host->state, id, &fds.of[SHIM_FD_STDOUT], err)) < 0 ||
        (rc = write_program(program, &fds, err)) < 0 || (rc = make_cgroup(host, &container->record, err)) < 0)
        return rc;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return err_errno(err, "make a pipe");
    container->started_fd = ends[0];
    fds.of[SHIM_FD_STARTED] = ends[1];
    if (container_watch(host, container, container->started_fd) < 0)
        return err_errno(err, "watch a pipe");
    return spawn_shim(host, container, "run", &fds, err);
}

int host_launch(struct host *host, const struct host_launch *launch, const struct host_program *program,
                struct err *err)
{
    if (container_find(host, launch->id))
        return err_set(err, -EEXIST, "container %s has been launched already", record_name(launch->id).text);
    struct record record = describe(host, launch);
    struct container *container = container_add(host, &record);
    container->sampled_us = monotonic_us();
    int rc = start(host, container, program, err);
    if (rc == 0) {
        class_count_owner(host, launch, 1);
        return 0;
    }
    cgroup_remove(&container->record.cgroup);
    output_remove(&host->state, launch->id);
    state_remove_record(&host->state, launch->id);
    container_destroy(host, container);
    return rc == -EEXIST ? -EIO : rc;
}
