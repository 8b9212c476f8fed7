#include "tests/unit/agent_host/rig.h"

#include <ftw.h>
#include <poll.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/host/internal.h"
#include "agent/host/kernel_file.h"

int rig_set_up(void **state)
{
    struct rig *rig = xcalloc(1, sizeof *rig);
    text_copy(rig->folder, sizeof rig->folder, "/var/tmp/host-test-XXXXXX");
    assert_non_null(mkdtemp(rig->folder));
    text_format(rig->state_path, sizeof rig->state_path, "%s/state", rig->folder);
    rig->options = (struct host_options){
        .state_path = rig->state_path,
        .cgroup = *state,
        .capacity = {MILLI_PER_CPU, 256 * MIB},
        .allow_root = true,
        .shim_path = SHIM_PATH,
    };
    *state = rig;
    return 0;
}

int rig_tear_down(void **state)
{
    struct rig *rig = *state;
    struct err err;
    if (rig->host || host_open(&rig->options, &rig->host, &err) == 0) {
        for (const struct host_container *each = NULL; (each = host_containers(rig->host, each));) {
            host_kill(rig->host, each->launch.id, END_CANCELLED, "");
            rig_await_end(rig, each->launch.id);
        }
        struct host_facts facts = *host_facts(rig->host);
        rig_close(rig);
        assert_int_not_equal(access(facts.pool, F_OK), 0);
    }
    remove_folder(rig->folder);
    free(rig);
    return 0;
}

void skip_unless(bool condition, const char *need)
{
    if (condition)
        return;
    print_message("Skipped: needs %s\n", need);
    skip();
}

void rig_close(struct rig *rig)
{
    host_close(rig->host);
    rig->host = NULL;
}

void rig_reopen(struct rig *rig)
{
    rig_close(rig);
    struct err err;
    if (host_open(&rig->options, &rig->host, &err) < 0)
        fail_msg("%s", err.message);
}

struct rig *rig_open(void **state)
{
    struct rig *rig = *state;
    rig_reopen(rig);
    const struct host_facts *facts = host_facts(rig->host);
    if (strcmp(rig->options.cgroup, "off") != 0 && (facts->backend == HOST_NO_CGROUPS || facts->caveats[0])) {
        print_message("%s\n", facts->caveats);
        skip_unless(false, "cgroups that it may write to");
    }
    return rig;
}

void rig_pause(struct rig *rig, int64_t since_us, const char *condition)
{
    if (monotonic_us() - since_us > DEADLINE_US)
        fail_msg("waited in vain for %s", condition);
    poll(&(struct pollfd){.fd = rig ? host_event_fd(rig->host) : -1, .events = POLLIN}, 1, 5);
    for (struct host_event event; rig && host_next_event(rig->host, &event);)
        assert_true(event.kind == HOST_STARTED ? event.container->pid > 0
                                               : event.container->end.reason != END_NONE);
}

struct attempt_id rig_launch(struct rig *rig, struct job job)
{
    struct host_launch launch = {
        .id = {++rig->last_job, 2, 3},
        .borrower = job.borrower,
        .terms = job.terms,
        .gpus = unit_set_parse(job.gpus ? job.gpus : ""),
        .placement.cpus = unit_set_parse(job.cpus ? job.cpus : ""),
        .request = {.cpu_milli = 500, .memory_bytes = job.memory_bytes ? job.memory_bytes : 64 * MIB},
    };
    text_copy(launch.user, sizeof launch.user, job.user ? job.user : getpwuid(geteuid())->pw_name);
    char *arguments[] = {"sh", "-c", (char *)job.script, WORKLOAD_PATH};
    if (job.script) {
        job.program.arguments = arguments;
        job.program.argument_count = COUNT_OF(arguments);
    }
    if (!job.program.directory && !job.user)
        job.program.directory = rig->folder;
    struct err err;
    if (host_launch(rig->host, &launch, &job.program, &err) < 0)
        fail_msg("%s", err.message);
    return launch.id;
}

struct attempt_id rig_start(struct rig *rig, struct job job)
{
    struct attempt_id id = rig_launch(rig, job);
    const struct host_container *container = host_find(rig->host, id);
    AWAIT(rig, container->end.reason || (container->pid && strstr(rig_output(rig, id, 0), "ready")));
    assert_string_equal(container->end.detail, "");
    assert_int_equal(container->end.reason, END_NONE);
    return id;
}

struct attempt_end rig_await_end(struct rig *rig, struct attempt_id id)
{
    AWAIT(rig, host_find(rig->host, id)->end.reason != END_NONE);
    return host_find(rig->host, id)->end;
}

const char *rig_output(struct rig *rig, struct attempt_id id, int stream)
{
    struct err err;
    int64_t length = host_read_output(rig->host, id, stream, 0, rig->output, sizeof rig->output - 1, &err);
    assert_true(length >= 0);
    rig->output[length] = '\0';
    return rig->output;
}

struct host_container_sample rig_sample(struct rig *rig, struct attempt_id id)
{
    struct host_sample sample;
    struct err err;
    assert_int_equal(host_sample(rig->host, &sample, &err), 0);
    for (size_t i = 0; i < sample.container_count; i++)
        if (attempt_id_equal(sample.containers[i].id, id))
            return sample.containers[i];
    fail_msg("the sample lacks a container");
    return (struct host_container_sample){0};
}

int64_t rig_setting(struct rig *rig, struct attempt_id id, int controller, const char *name)
{
    AUTO_FREE char *text =
        kernel_file_read(container_find(rig->host, id)->record.cgroup.directory[controller], name);
    assert_non_null(text);
    return strncmp(text, "max", 3) == 0 ? INT64_MAX : strtoll(text, NULL, 10);
}

pid_t rig_shim(struct rig *rig, struct attempt_id id)
{
    AWAIT(rig, container_find(rig->host, id)->shim_pid > 0); /* A launch does not wait for it. */
    return container_find(rig->host, id)->shim_pid;
}

bool rig_has_cgroup(struct rig *rig, struct attempt_id id)
{
    bool found = false;
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        found = found || kernel_file_exists(rig->host->pool.directory[i], record_name(id).text);
    return found;
}

bool process_is_running(pid_t pid)
{
    struct process process;
    return process_read("/proc", pid, &process) && process.state != 'Z';
}

void write_file(const char *folder, const char *name, const char *text)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0755);
    }
    FILE *out = fopen(path, "w");
    assert_non_null(out);
    fputs(text, out);
    assert_int_equal(fclose(out), 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status;
    (void)type;
    (void)position;
    return remove(path);
}

void remove_folder(const char *folder)
{
    assert_int_equal(nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in \"%s\"", part, text);
}
