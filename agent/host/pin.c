/* Keeps containers on their CPUs, by each thread's affinity: a cpuset would make every launch dearer. */
#include "agent/host/internal.h"

enum { PASSES = 2 }; /* The second finds what was forked during the first. */

static struct unit_set or_anywhere(const struct host *host, struct unit_set cpus)
{
    if (unit_set_is_empty(&cpus))
        ARRAY_FOREACH (core, &host->machine.cores)
            unit_set_join(&cpus, &core->cpus);
    return cpus;
}

void pin_processes(const struct host *host, const struct container *container, const struct unit_set *before)
{
    struct unit_set allowed = or_anywhere(host, container->shown.launch.placement.cpus);
    struct unit_set given = or_anywhere(host, before ? *before : (struct unit_set){0});
    for (int pass = 0; pass < PASSES; pass++) {
        pid_list pids = {0};
        container_list_processes(container, &pids);
        ARRAY_FOREACH (pid, &pids)
            process_pin(*pid, &allowed, before ? &given : NULL);
        ARRAY_FREE(&pids);
    }
}

int host_pin(struct host *host, struct attempt_id id, const struct cpu_placement *placement, struct err *err)
{
    struct container *container = container_find(host, id);
    if (!container || !container_is_live(container) || container->clearing)
        return 0;
    struct unit_set before = container->shown.launch.placement.cpus;
    container->shown.launch.placement = *placement;
    container->pin_owed = container->shown.pid == 0;
    if (!container->pin_owed)
        pin_processes(host, container, &before);
    AUTO_CLOSE int fd = state_open_record(&host->state, id, 0);
    int rc = record_write_placement(fd, placement);
    return rc < 0 ? err_set(err, rc, "record the CPUs of %s: %s", record_name(id).text, strerror(-rc)) : 0;
}
