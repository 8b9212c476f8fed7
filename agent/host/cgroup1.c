/* Cgroup v1. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "agent/host/cgroup.h"
#include "agent/host/kernel_file.h"
#include "shared/units.h"

static int64_t cpu_limit_milli(const char *directory)
{
    int64_t quota;
    int64_t period;
    if (!kernel_file_number(directory, "cpu.cfs_quota_us", &quota) || quota <= 0 ||
        !kernel_file_number(directory, "cpu.cfs_period_us", &period) || period <= 0)
        return INT64_MAX;
    return quota > INT64_MAX / MILLI_PER_CPU ? INT64_MAX : quota * MILLI_PER_CPU / period;
}

static int64_t memory_limit(const char *directory)
{
    int64_t limit = INT64_MAX;
    kernel_file_number(directory, "memory.limit_in_bytes", &limit);
    return limit;
}

/* v1 does not say how much kernel memory can be dropped. Where there is much it is cached directory entries,
 * so none of it counts. Shared memory is on the anonymous lists. */
static bool parse_memory_used(const char *stat, int64_t *bytes)
{
    int64_t used;
    if (!field_number(stat, "total_inactive_anon", &used))
        return false;
    used += field_or_zero(stat, "total_active_anon") + field_or_zero(stat, "total_unevictable");
    /* New pages join the lists in batches, which for huge pages run to tens of megabytes a CPU. */
    int64_t charged = field_or_zero(stat, "total_rss") + field_or_zero(stat, "total_shmem");
    *bytes = (charged > used ? charged : used) + field_or_zero(stat, "total_dirty") +
             field_or_zero(stat, "total_writeback");
    return true;
}

static bool parse_cpu_used(const char *text, int64_t *us)
{
    int64_t ns;
    if (!text_number(text, &ns))
        return false;
    *us = ns / 1000;
    return true;
}

static int limit_memory(const struct cgroup *cgroup, int64_t bytes, bool container, struct err *err)
{
    const char *directory = cgroup->directory[CONTROLLER_MEMORY];
    if (!container) {
        kernel_file_set(directory, "memory.use_hierarchy", 1, NULL);
        /* Containers inherit these two. The first may be off above us, and then nothing would be killed. */
        kernel_file_set(directory, "memory.oom_control", 0, NULL);
        kernel_file_set(directory, "memory.swappiness", 0, NULL);
        kernel_file_set(directory, "memory.memsw.limit_in_bytes", -1, NULL); /* It may not be the lower. */
    }
    int rc = kernel_file_set(directory, "memory.limit_in_bytes", bytes, err);
    if (rc == 0 && container)
        kernel_file_set(directory, "memory.memsw.limit_in_bytes", bytes, NULL);
    return rc;
}

/* When the machine is short, reclaim starts with the cgroups furthest over this. */
static void protect_memory(const struct cgroup *cgroup, int64_t bytes)
{
    kernel_file_set(cgroup->directory[CONTROLLER_MEMORY], "memory.soft_limit_in_bytes", bytes, NULL);
}

static int set_weight(const char *directory, int64_t shares, struct err *err)
{
    return kernel_file_set(directory, "cpu.shares", shares, err);
}

static int set_quota(const char *directory, int64_t us_per_period, struct err *err)
{
    int rc = kernel_file_set(directory, "cpu.cfs_quota_us", us_per_period ? us_per_period : -1, err);
    if (rc == -EINVAL) /* It is above an ancestor's quota, which holds anyway. */
        rc = kernel_file_set(directory, "cpu.cfs_quota_us", -1, err);
    return rc;
}

static int subscribe(const char *directory, const char *name, int event_fd, int64_t argument, struct err *err)
{
    AUTO_CLOSE int fd = kernel_file_open(directory, name, O_RDONLY);
    AUTO_FREE char *request = xasprintf("%d %d %" PRId64, event_fd, fd, argument);
    return kernel_file_write(directory, "cgroup.event_control", request, err);
}

/* The thresholds are fixed, because setting one waits for an RCU grace period. */
static int open_wakeup(const struct cgroup *pool, int64_t limit_bytes)
{
    static const int percents[] = {50, 75, 88, 95};
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    for (size_t i = 0; i < COUNT_OF(percents); i++)
        subscribe(pool->directory[CONTROLLER_MEMORY], "memory.usage_in_bytes", fd,
                  limit_bytes / 100 * percents[i], NULL);
    return fd;
}

/* A cgroup at its limit notifies itself and then all beneath it. So the container has met its own limit only
 * if it has had more notices than the pool; reading the pool's last keeps that true in a race. */
static bool read_oom_watch(struct oom_watch *watch)
{
    eventfd_t own = 0;
    eventfd_t pool = 0;
    eventfd_read(watch->fd, &own);
    eventfd_read(watch->pool_fd, &pool);
    watch->own_limit_hits += (int64_t)own - (int64_t)pool;
    return own > 0;
}

static int open_oom_watch(const struct cgroup *container, struct oom_watch *watch, struct err *err)
{
    const char *directory = container->directory[CONTROLLER_MEMORY];
    AUTO_FREE char *pool = xasprintf("%s/..", directory);
    watch->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    watch->pool_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    watch->poll_events = POLLIN;
    int rc = subscribe(pool, "memory.oom_control", watch->pool_fd, 0, err);
    if (rc == 0)
        rc = subscribe(directory, "memory.oom_control", watch->fd, 0, err);
    read_oom_watch(watch);
    watch->own_limit_hits = 0;
    return rc;
}

const struct cgroup_ops cgroup1_ops = {
    .join_file = "tasks", /* Unlike cgroup.procs, it takes no lock on every process of the machine. */
    .peak_file = "memory.max_usage_in_bytes",
    .cpu_file = "cpuacct.usage",
    .kills_file = "memory.oom_control",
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
