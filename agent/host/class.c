/* What it means to the kernel that a container is an owner or a borrower. */
#include <errno.h>
#include <sys/param.h>

#include "agent/host/internal.h"
#include "shared/units.h"

enum {
    /* Beside 24 idle-class siblings, the default weight gave an owner a p99 of 25 ms, and 20 times it 2.1 ms.
     */
    OWNER_SHARES_PER_CPU = 20 * SHARES_DEFAULT,
    OWNER_SHARES_LEAST = 100,
    SHARES_MAX_V2 = 100 * SHARES_DEFAULT,
    CHECKS_AFTER_RECLASS = 2,
};

/* On a large node the weight per CPU is lowered, so that even the largest owner's is in proportion. */
static int64_t owner_shares(const struct host *host, int64_t cpu_milli)
{
    int64_t most = host->pool.version == 2 ? SHARES_MAX_V2 : SHARES_MAX;
    int64_t node_milli = MAX(host->facts.capacity.cpu_milli, MAX(cpu_milli, 1));
    int64_t shares = MIN(cpu_milli * OWNER_SHARES_PER_CPU / MILLI_PER_CPU, cpu_milli * most / node_milli);
    return MAX(shares, OWNER_SHARES_LEAST);
}

int class_apply(const struct host *host, const struct cgroup *cgroup, const struct host_launch *launch,
                struct err *err)
{
    if (!cgroup->version)
        return 0;
    cgroup_ops(cgroup)->protect_memory(cgroup, launch->borrower ? 0 : launch->request.memory_bytes);
    int64_t shares = launch->borrower ? SHARES_IDLE : owner_shares(host, launch->request.cpu_milli);
    return cgroup_set_shares(cgroup, shares, err);
}

void class_count_owner(struct host *host, const struct host_launch *launch, int sign)
{
    if (launch->borrower || !host->pool.version)
        return;
    host->owners_bytes += sign * launch->request.memory_bytes;
    cgroup_ops(&host->pool)->protect_memory(&host->pool, host->owners_bytes);
}

void class_apply_to_processes(const struct host *host, const struct container *container)
{
    pid_list pids = {0};
    container_list_processes(container, &pids);
    ARRAY_FOREACH (pid, &pids)
        process_set_class(*pid, (struct process_class){container->shown.launch.borrower, host->schedule});
    ARRAY_FREE(&pids);
}

/* The shim removes the cgroup a moment before the agent hears of the end. */
static int unless_ending(int rc)
{
    return rc == -ENOENT || rc == -ENODEV ? 0 : rc;
}

int host_reclass(struct host *host, struct attempt_id id, bool borrower, struct err *err)
{
    struct container *container = container_find(host, id);
    if (!container || !container_is_live(container) || container->shown.launch.borrower == borrower)
        return 0;
    class_count_owner(host, &container->shown.launch, -1);
    container->shown.launch.borrower = borrower;
    class_count_owner(host, &container->shown.launch, 1);
    container->class_checks_owed = CHECKS_AFTER_RECLASS;
    container->quota_milli = 0;

    /* Each step is tried whatever the others do: an owner must not stay a borrower for a full disk. */
    AUTO_CLOSE int fd = state_open_record(&host->state, id, 0);
    int recorded = record_write_class(fd, borrower);
    int rc = 0;
    if (!container->clearing && container->shown.stop_reason == END_NONE) {
        const struct cgroup *cgroup = &container->record.cgroup;
        rc = unless_ending(class_apply(host, cgroup, &container->shown.launch, err));
        int uncapped = unless_ending(cgroup_set_quota(cgroup, 0, rc < 0 ? NULL : err));
        rc = rc < 0 ? rc : uncapped;
        class_apply_to_processes(host, container);
    }
    if (rc == 0 && recorded < 0)
        rc = err_set(err, recorded, "record the class of %s: %s", record_name(id).text, strerror(-recorded));
    return rc;
}

int host_set_cpu_quota(struct host *host, struct attempt_id id, int64_t cpu_milli, struct err *err)
{
    struct container *container = container_find(host, id);
    if (!container || !container_is_live(container) || container->clearing ||
        !container->shown.launch.borrower || container->shown.stop_reason != END_NONE ||
        container->quota_milli == cpu_milli)
        return 0;
    int rc = unless_ending(cgroup_set_quota(&container->record.cgroup, cpu_milli, err));
    if (rc == 0)
        container->quota_milli = cpu_milli;
    return rc;
}
