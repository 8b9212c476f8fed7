/* The pool's memory limit. When the pool is full the kernel kills a borrower, and waits for that one's
 * memory. But a process that we have stopped leaves the kernel's sight before its pages are free, so an owner
 * that reached the limit just then would be the only victim left. The limit is therefore raised by what
 * stopping borrowers hold. */
#include <sys/param.h>

#include "agent/host/internal.h"

enum {
    PAGE_TABLES_SHARE = 64
}; /* v1 does not say what they take. With small pages it is an eighth of this. */

static void set_limit(struct host *host)
{
    const struct cgroup_ops *ops = cgroup_ops(&host->pool);
    int64_t wanted = host->facts.capacity.memory_bytes + host->overdraft_bytes, used = 0;
    if (!ops || wanted == host->pool_limit_bytes)
        return;
    /* To get under a lower limit the kernel would kill. The core evicts first, and a later sample comes back
     * here. */
    if (wanted < host->pool_limit_bytes &&
        (!cgroup_memory_used(ops, host->pool.directory[CONTROLLER_MEMORY], NULL, &used) || used > wanted))
        return;
    if (ops->limit_memory(&host->pool, wanted, false, NULL) == 0)
        host->pool_limit_bytes = wanted;
}

static void count(struct host *host, struct container *container, int64_t bytes)
{
    host->overdraft_bytes += bytes - container->overdraft_bytes;
    container->overdraft_bytes = bytes;
}

static void cover(struct host *host, struct container *container, int64_t used_bytes)
{
    if (container_is_live(container) && container->shown.launch.borrower &&
        container->shown.stop_reason != END_NONE)
        count(host, container, MAX(container->overdraft_bytes, used_bytes + used_bytes / PAGE_TABLES_SHARE));
}

void overdraft_grant(struct host *host, struct container *container)
{
    const struct cgroup *cgroup = &container->record.cgroup;
    if (!cgroup->version || !container->shown.launch.borrower)
        return;
    int64_t bytes = container->sample.memory_bytes;
    cgroup_memory_used(cgroup_ops(cgroup), cgroup->directory[CONTROLLER_MEMORY], &container->memory_fd,
                       &bytes);
    cover(host, container, bytes);
    set_limit(host);
}

void overdraft_release(struct host *host, struct container *container)
{
    if (container->overdraft_bytes == 0)
        return;
    count(host, container, 0);
    set_limit(host);
}

void overdraft_review(struct host *host)
{
    for (struct container *container = host->containers; container; container = container->hh.next)
        cover(host, container, container->sample.memory_bytes);
    set_limit(host);
}
