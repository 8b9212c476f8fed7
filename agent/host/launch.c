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

enum {
    ACCOUNT_KEPT_MS = 5000
}; /* So a change to a user or their groups takes this long to reach new jobs. */

int launch_follow_shim(struct host *host, struct container *container, struct spawned_shim shim,
                       struct err *err)
{
    if (container_watch(host, container, shim.pidfd) == 0 &&
        (container->started_fd < 0 || container_watch(host, container, container->started_fd) == 0)) {
        container->shim_pid = shim.pid;
        container->shim_fd = shim.pidfd;
        return 0;
    }
    int rc = err_errno(err, "watch the shim");
    process_signal(shim.pidfd, SHIM_SIGNAL_KILL); /* Nobody could follow it, so it must not run. */
    waitid(P_PIDFD, (id_t)shim.pidfd, &(siginfo_t){0}, WEXITED);
    close(shim.pidfd);
    return rc;
}

static int await_answer(struct host *host, struct container *container, int connection, struct err *err)
{
    if (container_watch(host, container, connection) < 0) {
        int rc = err_errno(err, "watch the spawner");
        close(connection);
        return rc;
    }
    container->spawner_fd = connection;
    container->asked_us = monotonic_us();
    return 0;
}

static int spawn_shim(struct host *host, struct container *container, const char *mode, struct shim_fds *fds,
                      struct err *err)
{
    struct record_name name = record_name(container->shown.launch.id);
    struct shim_order order = {.mode = mode, .name = name.text, .fds = fds};
    /* Only in a burst that fills the forker's socket, or if it has just died, is a shim loaded afresh. */
    int connection =
        container->clearing ? -1 : forker_ask(&host->forker, host->shim_path, host->spawner_path, order);
    if (connection < 0 && host->spawner_path &&
        (connection = spawner_ask(host->spawner_path, order, err)) < 0)
        return connection;
    if (connection >= 0)
        return await_answer(host, container, connection, err);
    struct spawned_shim shim;
    int rc = spawn_directly(host->shim_path, order, &shim, err);
    return rc < 0 ? rc : launch_follow_shim(host, container, shim, err);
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

static void write_item(FILE *out, char tag, const char *text)
{
    if (text)
        fprintf(out, "%c%s%c", tag, text, '\0');
}

/* A container with no GPU gets an empty list, or it would see them all. */
static void write_gpus(FILE *out, const struct gpu_vendor *vendor, const char *names)
{
    if (!vendor)
        return;
    AUTO_FREE char *variable = xasprintf("%s=%s", vendor->variable, names ? names : "");
    write_item(out, PROGRAM_OVERRIDE, variable);
    for (size_t i = 0; i < COUNT_OF(vendor->overrides); i++)
        write_item(out, PROGRAM_OVERRIDE, vendor->overrides[i]);
}

static int write_program(const struct host *host, const struct record *record,
                         const struct host_program *program, struct shim_fds *fds, struct err *err)
{
    int fd = fds->of[SHIM_FD_PROGRAM] = memfd_create("program", MFD_CLOEXEC);
    FILE *out = fd < 0 ? NULL : fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");
    if (!out)
        return err_errno(err, "pass the command to the shim");
    for (size_t i = 0; i < program->argument_count; i++)
        write_item(out, PROGRAM_ARGUMENT, program->arguments[i]);
    for (size_t i = 0; i < program->variable_count; i++)
        write_item(out, PROGRAM_VARIABLE, program->variables[i]);
    write_gpus(out, host->machine.gpus.vendor, record->gpu_names);
    write_item(out, PROGRAM_DIRECTORY, program->directory);
    write_item(out, PROGRAM_SCRIPT, program->script);
    write_item(out, PROGRAM_OUTPUT, program->output_path);
    write_item(out, PROGRAM_ERROR, program->error_path);
    write_item(out, PROGRAM_APPEND_OUTPUT, program->append_output ? "" : NULL);
    write_item(out, PROGRAM_APPEND_ERROR, program->append_error ? "" : NULL);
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

/* Looking a user up is a good part of a launch's cost, and may block, so only a shim's child ever does it. */
static char *recall_account(const struct host *host, const char *user, int64_t now_ms)
{
    ARRAY_FOREACH (known, &host->accounts)
        if (now_ms < known->until_ms && strcmp(known->user, user) == 0)
            return xstrdup(known->account);
    return NULL;
}

void launch_note_account(struct host *host, const struct record *record)
{
    if (!record->found_account)
        return;
    const char *user = record->container.launch.user;
    struct known_account *slot = NULL;
    ARRAY_FOREACH (known, &host->accounts)
        if (strcmp(known->user, user) == 0)
            slot = known;
    slot = slot ? slot : ARRAY_ADD(&host->accounts);
    free(slot->account);
    *slot = (struct known_account){.account = xstrdup(record->found_account),
                                   .until_ms = record->container.launched_ms + ACCOUNT_KEPT_MS};
    text_copy(slot->user, sizeof slot->user, user);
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
    if (!unit_set_is_empty(&launch->gpus))
        record.gpu_names = gpu_list_names(&host->machine.gpus, &launch->gpus);
    record.account = recall_account(host, launch->user, record.container.launched_ms);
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
    if (rc == 0 && program->input)
        rc = input_create(&host->state, &container->record, err);
    if (rc < 0)
        return rc;
    rc = record_write_launch(fds.of[SHIM_FD_RECORD], &container->record);
    if (rc < 0)
        return err_set(err, rc, "write a record in %s: %s", host->state.records, strerror(-rc));
    if ((rc = output_prepare(&host->state, id, &fds.of[SHIM_FD_FOLDER], err)) < 0 ||
        (rc = write_program(host, &container->record, program, &fds, err)) < 0 ||
        (rc = make_cgroup(host, &container->record, err)) < 0)
        return rc;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return err_errno(err, "make a pipe");
    container->started_fd = ends[0];
    fds.of[SHIM_FD_STARTED] = ends[1];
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
    input_remove(&host->state, &container->record);
    state_remove_record(&host->state, launch->id);
    container_destroy(host, container);
    return rc == -EEXIST ? -EIO : rc;
}
