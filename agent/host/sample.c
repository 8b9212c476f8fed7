/* Measuring the machine, the pool and each container. */
#include <sys/param.h>

#include "agent/host/internal.h"

enum { CLASS_CHECKS_PER_SAMPLE_MAX = 128 }; /* Of one container's processes; the next sample goes on. */
enum { OWNER_TIMING_INTERVAL_US = 900 * 1000, OWNER_TIMING_CPU_US = 10 * 1000 };
enum {
    ASLEEP_AFTER_US = 200 * 1000, /* CPU time is counted at ticks, so a shorter pause means nothing. */
    ASLEEP_WEIGHING_US = 5 * 1000 * 1000,
    /* Reading processes is dear, so on a node with more than a few containers they take turns. */
    FEW_CONTAINERS = 16,
    TURN_US = 25 * 1000,
    TURN_INTERVAL_US_MAX = 5 * 1000 * 1000,
};

static bool is_running(const struct container *container)
{
    return container_is_live(container) && !container->clearing;
}

/* memory.stat is the dearest file, and a container that does not run cannot grow. It can shrink a little, as
 * its dirty pages are written. */
static bool read_cgroup(struct container *container, int64_t now_us, int64_t *cpu_us, int64_t *memory_bytes)
{
    const struct cgroup *cgroup = &container->record.cgroup;
    if (!cgroup_cpu_used(cgroup, &container->cpu_fd, cpu_us))
        return false;
    if (*cpu_us != container->sample.cpu_us)
        container->ran_us = now_us;
    *memory_bytes = container->sample.memory_bytes;
    if (container->weighed_us - container->ran_us > ASLEEP_AFTER_US && container->sample.measured &&
        now_us - container->weighed_us < ASLEEP_WEIGHING_US && container->shown.stop_reason == END_NONE)
        return true;
    container->weighed_us = now_us;
    return cgroup_memory_used(cgroup_ops(cgroup), cgroup->directory[CONTROLLER_MEMORY], &container->memory_fd,
                              memory_bytes);
}

static bool read_tree(struct container *container, const process_list *all, pid_list *pids, int64_t *cpu_us,
                      int64_t *memory_bytes)
{
    struct process shim;
    if (!process_read("/proc", container->shim_pid, &shim))
        return false;
    process_list descendants = {0};
    process_list_descendants(all, container->shim_pid, &descendants);
    /* A process reaped by the shim since the list was read would count twice, so the list's figure is used.
     */
    *cpu_us = 0;
    process_list siblings = {0};
    process_list_children(all, shim.parent, &siblings);
    ARRAY_FOREACH (process, &siblings)
        if (process->pid == shim.pid)
            *cpu_us = process->reaped_cpu_us;
    ARRAY_FOREACH (process, &descendants) {
        *cpu_us += process->own_cpu_us + process->reaped_cpu_us;
        ARRAY_PUSH(pids, process->pid);
    }
    ARRAY_FREE(&siblings);
    ARRAY_FREE(&descendants);
    *memory_bytes = tree_usage_measure(&container->tree, "/proc", pids);
    return true;
}

static void measure(struct host *host, struct container *container, const process_list *all, pid_list *pids,
                    int64_t now_us)
{
    struct host_container_sample *sample = &container->sample;
    int64_t cpu_us;
    int64_t memory_bytes;
    sample->measured = container->record.cgroup.version
                           ? read_cgroup(container, now_us, &cpu_us, &memory_bytes)
                           : !container->clearing && read_tree(container, all, pids, &cpu_us, &memory_bytes);
    if (!sample->measured)
        return;
    if (!host->pool.version && cpu_us > sample->cpu_us)
        host->pool_cpu_us += cpu_us - sample->cpu_us;
    sample->cpu_us = MAX(sample->cpu_us, cpu_us);
    sample->memory_bytes = memory_bytes;
    sample->peak_memory_bytes = MAX(sample->peak_memory_bytes, memory_bytes);
}

/* The kernel reports a wait when it is over, which for a starved borrower may be minutes later. So a thread
 * that is runnable, in a container that has not run since the last look, counts as waiting all that time. */
static void time_threads(struct container *container, const pid_list *pids, int64_t elapsed_us)
{
    struct thread_times before = container->thread_times;
    struct thread_times now = container->thread_times = process_thread_times("/proc", pids);
    int64_t waited_us = (now.waited_ns - before.waited_ns) / 1000;
    if (now.runnable && before.runnable && now.ran_ns == before.ran_ns && now.ran_ns > 0)
        waited_us = elapsed_us;
    const struct host_launch *launch = &container->shown.launch;
    int64_t cpus = launch->borrower ? 1 : (launch->request.cpu_milli + 999) / 1000;
    waited_us = MAX(0, MIN(waited_us, cpus * elapsed_us));
    container->wait_rate = elapsed_us > 0 ? (double)waited_us / (double)elapsed_us : 0;
}

static void check_class(const struct host *host, struct container *container, const pid_list *pids)
{
    struct process_class class = {container->shown.launch.borrower, host->schedule};
    if (container->shown.stop_reason != END_NONE)
        return;
    size_t count =
        container->class_checks_owed > 0 ? pids->count : MIN(pids->count, CLASS_CHECKS_PER_SAMPLE_MAX);
    for (size_t i = 0; i < count; i++)
        process_set_class(pids->items[container->class_cursor++ % pids->count], class);
    if (container->class_checks_owed > 0 && container->shown.pid)
        container->class_checks_owed--;
}

static int64_t turn_interval_us(const struct host *host)
{
    return MIN(((int64_t)HASH_COUNT(host->containers) - FEW_CONTAINERS) * TURN_US, TURN_INTERVAL_US_MAX);
}

/* An owner's threads are read about once a second at most, and not while it idles. */
static bool is_due(const struct host *host, const struct container *container, int64_t now_us)
{
    int64_t since_us = now_us - container->timed_us;
    if (container->shown.launch.borrower)
        return since_us >= turn_interval_us(host);
    return since_us >= MAX(OWNER_TIMING_INTERVAL_US, turn_interval_us(host)) &&
           container->sample.cpu_us - container->timed_cpu_us >= OWNER_TIMING_CPU_US;
}

static void look_at_processes(const struct host *host, struct container *container, pid_list *pids,
                              int64_t now_us)
{
    bool borrower = container->shown.launch.borrower;
    bool timed = is_due(host, container, now_us);
    bool checked = (borrower && timed) || container->class_checks_owed > 0;
    int64_t elapsed_us = container->sampled_us ? now_us - container->sampled_us : 0;
    container->sampled_us = now_us;
    if (!is_running(container))
        return;
    if (timed || checked)
        cgroup_list(&container->record.cgroup, pids);
    int64_t untimed_us = container->timed_us ? now_us - container->timed_us : 0;
    if (timed) {
        time_threads(container, pids, untimed_us);
        container->timed_us = now_us;
        container->timed_cpu_us = container->sample.cpu_us;
    }
    /* Between its turns a borrower is taken to wait as it did, since starving is judged in every short
     * window. */
    if (borrower || timed)
        container->sample.cpu_wait_us +=
            (int64_t)(container->wait_rate * (double)(borrower ? elapsed_us : untimed_us));
    if (checked)
        check_class(host, container, pids);
}

static int read_pool_memory(const struct host *host, struct host_memory *memory, struct err *err)
{
    const char *directory = host->pool.directory[CONTROLLER_MEMORY];
    if (!cgroup_memory_used(cgroup_ops(&host->pool), directory, NULL, &memory->pool_used_bytes))
        return err_errno(err, "read %s/memory.stat", directory);
    return 0;
}

static int read_totals(struct host *host, struct host_sample *sample, struct err *err)
{
    int rc = machine_read_cpu(&host->machine, sample, err);
    if (rc == 0)
        rc = machine_read_memory(&host->machine, &sample->memory, err);
    if (rc < 0 || !host->pool.version)
        return rc;
    cgroup_cpu_used(&host->pool, NULL, &host->pool_cpu_us);
    return read_pool_memory(host, &sample->memory, err);
}

int host_sample(struct host *host, struct host_sample *sample, struct err *err)
{
    *sample = (struct host_sample){.time_us = monotonic_us(), .capacity = host->facts.capacity};
    int rc = read_totals(host, sample, err);
    if (rc < 0)
        return rc;
    if (!host->options.capacity.cpu_milli && sample->machine_cpu_milli > 0)
        sample->capacity.cpu_milli = MIN(sample->capacity.cpu_milli, sample->machine_cpu_milli);

    process_list all = {0};
    if (!host->pool.version && host->containers)
        process_list_read("/proc", &all);
    ARRAY(pid_list) members = {0};
    for (struct container *container = host->containers; container; container = container->hh.next)
        if (container_is_live(container))
            measure(host, container, &all, ARRAY_ADD(&members), sample->time_us);
    ARRAY_FREE(&all);
    overdraft_review(host);

    /* The slower work comes second, so that the figures above are of one instant. */
    host->samples.count = 0;
    for (struct container *container = host->containers; container; container = container->hh.next) {
        if (!container_is_live(container))
            continue;
        container_check_spawner(container, sample->time_us);
        pid_list *pids = &members.items[host->samples.count];
        look_at_processes(host, container, pids, sample->time_us);
        ARRAY_FREE(pids);
        ARRAY_PUSH(&host->samples, container->sample);
        if (!host->pool.version)
            sample->memory.pool_used_bytes += container->sample.memory_bytes;
    }
    ARRAY_FREE(&members);
    sample->pool_cpu_us = host->pool_cpu_us;
    sample->containers = host->samples.items;
    sample->container_count = host->samples.count;
    return 0;
}

int host_sample_memory(struct host *host, struct host_memory *memory, struct err *err)
{
    *memory = (struct host_memory){0};
    int rc = machine_read_memory(&host->machine, memory, err);
    if (rc < 0 || host->pool.version)
        return rc < 0 ? rc : read_pool_memory(host, memory, err);
    for (struct container *container = host->containers; container; container = container->hh.next) {
        if (!is_running(container))
            continue;
        int64_t bytes = tree_usage_estimate(&container->tree, "/proc");
        if (container->tree.members.count == 0 && container->shown.pid) /* Started since the last sample. */
            process_resident_bytes("/proc", container->shown.pid, &bytes);
        memory->pool_used_bytes += bytes;
    }
    return 0;
}
