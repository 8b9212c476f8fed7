/* The files of /proc, of cgroups and of the agent's state. Each of them holds the input, so that every reader
 * sees it. The part after a form feed, if there is one, is what they hold at the next reading. */
#include <sys/stat.h>
#include <unistd.h>

#include "agent/host/kernel_file.h"
#include "agent/host/machine.h"
#include "agent/host/state.h"
#include "agent/host/tree_usage.h"
#include "tests/fuzz/fuzz.h"

static const char *const folders[] = {"pressure", "spl",    "spl/kstat", "spl/kstat/zfs",
                                      "1",        "1/task", "1/task/1"};
static const char files[] =
    "meminfo stat pressure/cpu pressure/memory spl/kstat/zfs/arcstats mountinfo cgroup cgroup.procs 1/stat "
    "1/status 1/smaps_rollup 1/task/1/stat 1/task/1/schedstat cpu.max cpu.stat cpu.cfs_quota_us "
    "cpu.cfs_period_us cpuacct.usage memory.max memory.high memory.limit_in_bytes memory.stat agent.state";

struct fixture {
    struct fuzz_file file;
    hwloc_topology_t topology;
};

/* In the current directory, which the runner makes for the purpose. */
static void set_up(struct fixture *fixture)
{
    char folder[] = "host-XXXXXX";
    INVARIANT(mkdtemp(folder) && chdir(folder) == 0);
    fixture->file = fuzz_file_create("", 0);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        INVARIANT(mkdir(folders[i], 0700) == 0);
    AUTO_FREE char *names = xstrdup(files);
    for (char *rest = names, *name; (name = strsep(&rest, " "));)
        INVARIANT(symlink(fixture->file.path, name) == 0);
    hwloc_topology_init(&fixture->topology);
    INVARIANT(hwloc_topology_set_synthetic(fixture->topology, "pu:4") == 0);
    INVARIANT(hwloc_topology_load(fixture->topology) == 0);
}

static void fill(int fd, const uint8_t *data, size_t size)
{
    INVARIANT(ftruncate(fd, 0) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
}

static void read_machine(struct machine *machine)
{
    struct host_sample sample = {0};
    struct err err;
    INVARIANT(machine_read_cpu(machine, &sample, &err) == 0);
    INVARIANT(sample.machine_busy_us >= 0);
    INVARIANT(sample.memory_stall.full_percent >= 0 && sample.memory_stall.full_percent <= 100);
    if (machine_read_memory(machine, &sample.memory, &err) == 0)
        INVARIANT(sample.memory.available_bytes >= 0 &&
                  sample.memory.available_bytes <= sample.memory.total_bytes);
}

static void read_cgroup(const struct cgroup *cgroup)
{
    const struct cgroup_ops *ops = cgroup_ops(cgroup);
    int64_t amount;
    INVARIANT(ops->cpu_limit_milli(".") >= 0 && ops->memory_limit(".") >= 0);
    INVARIANT(!cgroup_memory_used(ops, ".", NULL, &amount) || amount >= 0);
    INVARIANT(!cgroup_cpu_used(cgroup, NULL, &amount) || amount >= 0);
    pid_list pids = {0};
    cgroup_list(cgroup, &pids);
    ARRAY_FREE(&pids);
    const char *wanted[] = {NULL, "/a", "b"};
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        struct cgroup found;
        cgroup_locate(".", wanted[i], &found, &(struct err){0});
        cgroup_free(&found);
    }
}

static void read_processes(struct tree_usage *tree)
{
    process_list all = {0}, descendants = {0};
    process_list_read(".", &all);
    process_list_descendants(&all, 1, &descendants);
    ARRAY_FREE(&all);
    ARRAY_FREE(&descendants);
    pid_list pids = {.items = (pid_t[]){1, 1}, .count = 2};
    process_thread_times(".", &pids);
    INVARIANT(tree_usage_estimate(tree, ".") >= 0);
    tree->weighing_took_us = 0;
    INVARIANT(tree_usage_measure(tree, ".", &pids) >= 0);
}

/* Whatever a damaged record says, the agent must be able to tell the allocator of it. */
static void read_record(int fd)
{
    struct record record;
    if (record_read(fd, (struct attempt_id){1, 0, 1}, &record, &(struct err){0}) < 0)
        return;
    const struct host_container *container = &record.container;
    struct node_description node = {.name = "n", .capacity = container->launch.request};
    struct known_attempt known = {container->launch.id, false, container->pid, container->end,
                                  container->launch.terms.time_limit_ms};
    fuzz_check_sendable(&(struct message){.kind = MESSAGE_HELLO, .hello = {&node, 1, &known}});
    INVARIANT(record.shim.pid >= 0 && record.command.pid >= 0); /* To kill(), less means many. */
    record_free(&record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct fixture fixture;
    if (!fixture.topology)
        set_up(&fixture);
    const uint8_t *feed = memchr(data, '\f', size);
    size_t first = feed ? (size_t)(feed - data) : size;
    fill(fixture.file.fd, data, first);
    read_record(fixture.file.fd);
    struct state state;
    state_open(&state, ".", &(struct err){0});
    state_close(&state);
    AUTO_FREE char *text = fuzz_text(data, size);
    record_name_parse(text, &(struct attempt_id){0});

    struct cgroup cgroups[] = {{1, {".", ".", ".", "."}}, {2, {".", ".", ".", "."}}};
    struct cgroup *cgroup = &cgroups[size % 2];
    struct machine machine;
    machine_describe(&machine, fixture.topology, hwloc_topology_get_allowed_cpuset(fixture.topology), ".",
                     cgroup, &(struct err){0});
    struct tree_usage tree = {0};
    for (int reading = 0; reading < (feed ? 2 : 1); reading++) {
        if (reading)
            fill(fixture.file.fd, feed + 1, size - first - 1);
        read_machine(&machine);
        read_cgroup(cgroup);
        read_processes(&tree);
    }
    ARRAY_FREE(&tree.members);
    machine_close(&machine);
    return 0;
}
