/* Starting a container: its record, cgroup and output files, and then its shim. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/host/internal.h"
#include "agent/host/kernel_file.h"
#include "agent/host/spawn.h"

static int spawn_shim(struct host *host, struct container *container, const char *mode, struct shim_fds *fds,
                      struct err *err)
{
    struct record_name name = record_name(container->shown.launch.id);
    struct shim_order order = {.mode = mode, .name = name.text, .fds = fds};
    struct spawned_shim shim;
    int rc = host->spawner_path ? spawner_ask(host->spawner_path, order, &shim, err)
                                : spawn_directly(host->shim_path, order, &shim, err);
    if (rc < 0)
        return rc;
    container->shim_pid = shim.pid;
    container->shim_fd = shim.pidfd;
    if (container_watch(host, container, shim.pidfd) == 0)
        return 0;
    rc = err_errno(err, "watch the shim");
    process_signal(shim.pidfd, SHIM_SIGNAL_KILL); /* Nobody could follow it, so it must not run. */
    waitid(P_PIDFD, (id_t)shim.pidfd, &(siginfo_t){0}, WEXITED);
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
    __attribute__((cleanup(shim_fds_close))) struct shim_fds fds = shim_fds_none();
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
    __attribute__((cleanup(shim_fds_close))) struct shim_fds fds = shim_fds_none();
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
    container->sampled_us = container->timed_us = monotonic_us();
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
