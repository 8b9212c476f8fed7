#include "agent/host/tree_usage.h"

#include <sys/param.h>

#include "agent/host/clock.h"

/* How many times as long as a weighing took must pass before the next. */
enum { REST_IF_SAME = 200, REST_IF_CHANGED = 10 };

static bool has_members(const struct tree_usage *tree, const pid_list *pids)
{
    bool same = tree->members.count == pids->count;
    for (size_t i = 0; same && i < pids->count; i++)
        same = tree->members.items[i].pid == pids->items[i];
    return same;
}

static void weigh(struct tree_usage *tree, const char *proc, const pid_list *pids)
{
    tree->members.count = 0;
    tree->weighed_bytes = 0;
    ARRAY_FOREACH (pid, pids) {
        struct tree_member *member = ARRAY_ADD(&tree->members);
        member->pid = *pid;
        process_resident_bytes(proc, *pid, &member->resident_bytes);
        /* A lone process shares with nobody, and one that is not dumpable hides its share. */
        int64_t share = member->resident_bytes;
        if (pids->count > 1)
            process_proportional_bytes(proc, *pid, &share);
        tree->weighed_bytes += share;
    }
}

int64_t tree_usage_measure(struct tree_usage *tree, const char *proc, const pid_list *pids)
{
    int64_t start_us = monotonic_us();
    int64_t rest = has_members(tree, pids) ? REST_IF_SAME : REST_IF_CHANGED;
    if (start_us - tree->weighed_us < rest * tree->weighing_took_us)
        return tree_usage_estimate(tree, proc);
    int64_t cpu_before_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
    weigh(tree, proc, pids);
    tree->weighed_us = start_us;
    tree->weighing_took_us = clock_us(CLOCK_THREAD_CPUTIME_ID) - cpu_before_us;
    return tree->weighed_bytes;
}

int64_t tree_usage_estimate(const struct tree_usage *tree, const char *proc)
{
    int64_t growth = 0;
    int64_t largest = 0;
    ARRAY_FOREACH (member, &tree->members) {
        int64_t resident = 0;
        process_resident_bytes(proc, member->pid, &resident);
        growth += resident - member->resident_bytes;
        largest = MAX(largest, resident);
    }
    /* A process that has gone takes away its shared pages too, though the others still hold them. */
    return MAX(tree->weighed_bytes + growth, largest);
}
