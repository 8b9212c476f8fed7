#include "agent/host/machine.h"

#include <ctype.h>
#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "agent/host/kernel_file.h"
#include "shared/saturate.h"
#include "shared/units.h"

enum { CPUS_MAX = 1 << 16 };

/* Cuts a cgroup's directory to its parent's. False at the top of what is mounted. */
static bool climb(char *directory)
{
    char *slash = strrchr(directory, '/');
    if (!slash)
        return false;
    *slash = '\0';
    return kernel_file_exists(directory, "cgroup.procs");
}

static void cap_by_ancestors(struct machine *machine, const struct cgroup *above)
{
    struct usage *capacity = &machine->capacity;
    if (above->directory[CONTROLLER_CPU]) {
        AUTO_FREE char *directory = xstrdup(above->directory[CONTROLLER_CPU]);
        do {
            int64_t limit = machine->ops->cpu_limit_milli(directory);
            capacity->cpu_milli = MIN(capacity->cpu_milli, limit);
        } while (climb(directory));
    }
    if (above->directory[CONTROLLER_MEMORY]) {
        AUTO_FREE char *directory = xstrdup(above->directory[CONTROLLER_MEMORY]);
        do {
            int64_t limit = machine->ops->memory_limit(directory);
            capacity->memory_bytes = MIN(capacity->memory_bytes, limit);
            if (limit <= SIZE_BYTES_MAX)
                ARRAY_PUSH(&machine->limiters, xstrdup(directory));
        } while (climb(directory));
    }
}

int machine_describe(struct machine *machine, hwloc_topology_t topology, hwloc_const_bitmap_t affinity,
                     const char *proc, const struct cgroup *above, struct err *err)
{
    *machine = (struct machine){.proc = proc, .cpus = hwloc_bitmap_alloc(), .ops = cgroup_ops(above)};
    hwloc_bitmap_and(machine->cpus, hwloc_topology_get_allowed_cpuset(topology), affinity);
    machine->cores = topology_cores(topology, machine->cpus);
    machine->gpus = topology_gpus(topology);
    struct host_memory memory;
    int rc = machine_read_memory(machine, &memory, err);
    if (rc < 0)
        return rc;
    int64_t allowed_bytes = (int64_t)hwloc_get_root_obj(topology)->total_memory;
    machine->capacity.cpu_milli = hwloc_bitmap_weight(machine->cpus) * MILLI_PER_CPU;
    machine->capacity.memory_bytes =
        allowed_bytes > 0 ? MIN(allowed_bytes, memory.total_bytes) : memory.total_bytes;
    cap_by_ancestors(machine, above);
    machine->capacity.memory_bytes -= machine->capacity.memory_bytes % MIB;
    return 0;
}

int machine_open(struct machine *machine, const struct cgroup *above, struct err *err)
{
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) < 0)
        return err_errno(err, "start hwloc");
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    hwloc_bitmap_t affinity = hwloc_bitmap_alloc();
    int rc;
    if (hwloc_topology_load(topology) < 0 || hwloc_get_cpubind(topology, affinity, HWLOC_CPUBIND_THREAD) < 0)
        rc = err_errno(err, "read the machine's topology");
    else
        rc = machine_describe(machine, topology, affinity, "/proc", above, err);
    hwloc_bitmap_free(affinity);
    hwloc_topology_destroy(topology);
    return rc;
}

void machine_close(struct machine *machine)
{
    hwloc_bitmap_free(machine->cpus);
    ARRAY_FREE(&machine->cores);
    gpu_list_free(&machine->gpus);
    ARRAY_FOREACH (directory, &machine->limiters)
        free(*directory);
    ARRAY_FREE(&machine->limiters);
    ARRAY_FREE(&machine->busy_ticks);
}

/* A line of arcstats is "NAME TYPE VALUE". */
static int64_t arc_field(const char *text, const char *key)
{
    const char *field = field_find(text, key);
    if (!field)
        return 0;
    char *value;
    (void)strtol(field, &value, 10);
    return column_next(&value, FIELD_MAX);
}

/* ZFS gives its cache back down to c_min, but MemAvailable does not know. */
static int64_t zfs_droppable_bytes(const char *proc)
{
    AUTO_FREE char *text = kernel_file_read(proc, "spl/kstat/zfs/arcstats");
    int64_t droppable = arc_field(text, "size") - arc_field(text, "c_min");
    return MAX(droppable, 0);
}

int machine_read_memory(const struct machine *machine, struct host_memory *memory, struct err *err)
{
    AUTO_FREE char *text = kernel_file_read(machine->proc, "meminfo");
    if (!text)
        return err_errno(err, "read %s/meminfo", machine->proc);
    if (!field_number(text, "MemTotal", &memory->total_bytes) ||
        !field_number(text, "MemAvailable", &memory->available_bytes))
        return err_set(err, -EINVAL, "%s/meminfo lacks MemTotal or MemAvailable", machine->proc);
    memory->available_bytes += zfs_droppable_bytes(machine->proc);
    memory->available_bytes = MIN(memory->available_bytes, memory->total_bytes);

    memory->ancestor_left_bytes = memory->ancestor_limit_bytes = INT64_MAX;
    ARRAY_FOREACH (directory, &machine->limiters) {
        int64_t limit = machine->ops->memory_limit(*directory);
        int64_t used;
        if (limit > SIZE_BYTES_MAX || !cgroup_memory_used(machine->ops, *directory, NULL, &used))
            continue;
        if (limit - used < memory->ancestor_left_bytes) {
            memory->ancestor_left_bytes = MAX(limit - used, 0);
            memory->ancestor_limit_bytes = limit;
        }
    }
    return 0;
}

/* "some avg10=0.00 avg60=0.00 avg300=0.00 total=0" */
static bool parse_stall_line(const char *line, double *percent, int64_t *total_us)
{
    const char *average = line ? strstr(line, "avg10=") : NULL;
    const char *total = line ? strstr(line, "total=") : NULL;
    if (!average || !total)
        return false;
    double share = strtod(average + strlen("avg10="), NULL);
    *percent = share > 0 ? MIN(share, 100) : 0;
    *total_us = strtoll(total + strlen("total="), NULL, 10);
    return true;
}

static struct host_stall read_stall(const char *proc, const char *name)
{
    AUTO_FREE char *text = kernel_file_read(proc, name);
    struct host_stall stall = {0};
    stall.known = parse_stall_line(field_find(text, "some"), &stall.some_percent, &stall.some_us);
    parse_stall_line(field_find(text, "full"), &stall.full_percent, &stall.full_us);
    return stall;
}

/* Guest time is part of user time already. Idle, iowait (which can fall) and stolen time are nobody's use. */
static int64_t parse_busy_ticks(char *columns)
{
    enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, COLUMN_COUNT };
    int64_t ticks[COLUMN_COUNT];
    for (size_t column = 0; column < COLUMN_COUNT; column++)
        ticks[column] = column_next(&columns, TICKS_MAX);
    return ticks[USER] + ticks[NICE] + ticks[SYSTEM] + ticks[IRQ] + ticks[SOFTIRQ];
}

/* Each CPU is compared with itself, so that one going or coming back with other counters makes no spike. */
static void count_cpus(struct machine *machine, char *stat, struct host_sample *sample)
{
    __typeof__(machine->busy_ticks) before = machine->busy_ticks;
    memset(&machine->busy_ticks, 0, sizeof machine->busy_ticks);
    int64_t us_per_tick = 1000000 / sysconf(_SC_CLK_TCK);
    sample->machine_cpu_milli = 0;
    for (char *line; (line = strsep(&stat, "\n"));) {
        if (strncmp(line, "cpu", 3) != 0 || !isdigit((unsigned char)line[3]))
            continue;
        size_t cpu = strtoul(line + 3, &line, 10);
        if (cpu >= CPUS_MAX || !hwloc_bitmap_isset(machine->cpus, (unsigned)cpu))
            continue;
        int64_t ticks = parse_busy_ticks(line) + 1; /* So that 0 can mean offline. */
        if (cpu < before.count && before.items[cpu] > 0 && ticks > before.items[cpu])
            add_saturating(&machine->busy_us, (ticks - before.items[cpu]) * us_per_tick);
        while (machine->busy_ticks.count <= cpu)
            ARRAY_PUSH(&machine->busy_ticks, 0);
        machine->busy_ticks.items[cpu] = ticks;
        sample->machine_cpu_milli += MILLI_PER_CPU;
    }
    sample->machine_busy_us = machine->busy_us;
    ARRAY_FREE(&before);
}

int machine_read_cpu(struct machine *machine, struct host_sample *sample, struct err *err)
{
    AUTO_FREE char *stat = kernel_file_read(machine->proc, "stat");
    if (!stat)
        return err_errno(err, "read %s/stat", machine->proc);
    count_cpus(machine, stat, sample);
    sample->cpu_stall = read_stall(machine->proc, "pressure/cpu");
    sample->memory_stall = read_stall(machine->proc, "pressure/memory");
    return 0;
}
