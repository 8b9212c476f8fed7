/* Cgroup v2. */
#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>

#include "agent/host/cgroup.h"
#include "agent/host/kernel_file.h"
#include "shared/units.h"

enum { WEIGHT_DEFAULT = 100, WEIGHT_MAX = 10000 };

static int64_t cpu_limit_milli(const char *directory)
{
    AUTO_FREE char *text = kernel_file_read(directory, "cpu.max");
    if (!text)
        return INT64_MAX;
    char *next = text;
    int64_t quota = column_next(&next, INT64_MAX / MILLI_PER_CPU);
    int64_t period = column_next(&next, INT64_MAX);
    return quota > 0 && period > 0 ? quota * MILLI_PER_CPU / period : INT64_MAX;
}

/* Without swap, memory.high is as hard as memory.max: it stalls for ever. */
static int64_t memory_limit(const char *directory)
{
    int64_t max = INT64_MAX;
    int64_t high = INT64_MAX;
    kernel_file_number(directory, "memory.max", &max);
    kernel_file_number(directory, "memory.high", &high);
    return MIN(max, high);
}

static bool parse_memory_used(const char *stat, int64_t *bytes)
{
    int64_t used;
    if (!field_number(stat, "inactive_anon", &used))
        return false;
    static const char *const also[] = {"active_anon", "unevictable", "file_dirty",         "file_writeback",
                                       "pagetables",  "sock",        "slab_unreclaimable", "kernel_stack"};
    for (size_t i = 0; i < COUNT_OF(also); i++)
        used += field_or_zero(stat, also[i]);
    *bytes = used;
    return true;
}

static bool parse_cpu_used(const char *stat, int64_t *us)
{
    return field_number(stat, "usage_usec", us);
}

static int limit_memory(const struct cgroup *cgroup, int64_t bytes, bool container, struct err *err)
{
    const char *directory = cgroup->directory[CONTROLLER_MEMORY];
    kernel_file_set(directory, "memory.swap.max", 0, NULL); /* Missing where swap is not accounted. */
    int rc = kernel_file_set(directory, "memory.max", bytes, err);
    return rc < 0 ? rc : kernel_file_set(directory, "memory.oom.group", container, err);
}

/* Not memory.min, which would have borrowers killed to keep an owner's clean page cache. */
static void protect_memory(const struct cgroup *cgroup, int64_t bytes)
{
    kernel_file_set(cgroup->directory[CONTROLLER_MEMORY], "memory.low", bytes, NULL);
}

static int set_weight(const char *directory, int64_t shares, struct err *err)
{
    int64_t weight = shares * WEIGHT_DEFAULT / SHARES_DEFAULT;
    return kernel_file_set(directory, "cpu.weight", MAX(1, MIN(weight, WEIGHT_MAX)), err);
}

static int set_quota(const char *directory, int64_t us_per_period, struct err *err)
{
    return us_per_period ? kernel_file_set(directory, "cpu.max", us_per_period, err)
                         : kernel_file_write(directory, "cpu.max", "max", err);
}

/* The local file leaves out containers meeting their own limits. */
static int open_wakeup(const struct cgroup *pool, int64_t limit_bytes)
{
    (void)limit_bytes;
    return kernel_file_open(pool->directory[CONTROLLER_MEMORY], "memory.events.local", O_RDONLY);
}

/* "oom" is counted where the limit is and above, and "oom_kill" where the victim is. */
static bool read_oom_watch(struct oom_watch *watch)
{
    AUTO_FREE char *events = kernel_file_read_fd(watch->fd);
    field_number(events, "oom", &watch->own_limit_hits);
    return false; /* The kill has an event of its own. */
}

static int open_oom_watch(const struct cgroup *container, struct oom_watch *watch, struct err *err)
{
    const char *directory = container->directory[CONTROLLER_MEMORY];
    watch->fd = kernel_file_open(directory, "memory.events", O_RDONLY);
    watch->poll_events = POLLPRI;
    if (watch->fd < 0)
        return err_errno(err, "open %s/memory.events", directory);
    read_oom_watch(watch);
    return 0;
}

const struct cgroup_ops cgroup2_ops = {
    .join_file = "cgroup.procs",
    .peak_file = "memory.peak",
    .cpu_file = "cpu.stat",
    .kills_file = "memory.events",
    .cpu_limit_milli = cpu_limit_milli,
    .memory_limit = memory_limit,
    .parse_memory_used = parse_memory_used,
    .parse_cpu_used = parse_cpu_used,
    .limit_memory = limit_memory,
    .protect_memory = protect_memory,
    .set_weight = set_weight,
    .set_quota = set_quota,
    .open_wakeup = open_wakeup,
    .open_oom_watch = open_oom_watch,
    .read_oom_watch = read_oom_watch,
};
