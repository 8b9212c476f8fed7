/* Decides, in order of arrival, whether a launch starts, waits for countable resources, or is turned away. */
#include "agent/core/state.h"
#include "shared/units.h"

static struct resources countables_of(struct resources resources)
{
    resources.of[RESOURCE_CPU] = resources.of[RESOURCE_MEMORY] = 0;
    return resources;
}

static void decline(struct agent *agent, struct attempt *attempt, const char *detail)
{
    attempt_stop(agent, attempt, false, END_DECLINED, detail);
}

/* Looser than the allocator's test on the same figures, so the report that goes with a refusal keeps the
 * borrower away. */
static bool can_lend_memory(const struct agent *agent, const struct attempt *attempt,
                            char detail[DETAIL_SIZE])
{
    struct report figures = agent_figures(agent);
    int64_t request = attempt->launch.request.memory_bytes;
    if (agent->node.lend != LEND_ON)
        text_format(detail, DETAIL_SIZE, "The node does not lend: its agent has --lend %s.",
                    lend_mode_names[agent->node.lend]);
    else if (figures.pressure)
        text_format(detail, DETAIL_SIZE, "The node came under memory pressure, with %s in use.",
                    size_text(figures.owners_used.memory_bytes + figures.borrowers_used.memory_bytes +
                              figures.outside_used.memory_bytes)
                        .text);
    else if (request > figures.lendable.memory_bytes + agent_memory_reserve(agent) / 2)
        text_format(detail, DETAIL_SIZE,
                    "It needs %s of memory, and by its arrival the node could lend only %s.",
                    size_text(request).text, size_text(most(0, figures.lendable.memory_bytes)).text);
    else
        return true;
    return false;
}

/* False if the borrowers do not hold enough. */
static bool evict_holders(struct agent *agent, const struct attempt *owner, const struct resources *missing,
                          struct resources *soon_free)
{
    struct victim_candidates candidates = {0};
    for (struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next) {
        if (!attempt_is_borrowing(attempt))
            continue;
        struct victim_candidate candidate = attempt_as_candidate(agent, attempt);
        candidate.frees = countables_of(attempt->request);
        ARRAY_PUSH(&candidates.list, candidate);
    }
    bool enough = victims_choose(&candidates, missing);
    ARRAY_FOREACH (victim, &candidates.list) {
        if (!victim->chosen)
            continue;
        char detail[DETAIL_SIZE];
        text_format(detail, sizeof detail, "Job %llu is guaranteed %s that borrowers held. This one held %s.",
                    (unsigned long long)owner->id.job, resources_text(&agent->names, missing).text,
                    resources_text(&agent->names, &victim->frees).text);
        attempt_stop(agent, victim->subject, true, END_EVICTED, detail);
        resources_add(soon_free, &victim->frees);
    }
    ARRAY_FREE(&candidates.list);
    return enough;
}

/* `free_now` and `soon_free` are what earlier launches have left, before and after the stopping have gone. */
static void admit(struct agent *agent, struct attempt *attempt, struct resources *free_now,
                  struct resources *soon_free)
{
    char detail[DETAIL_SIZE];
    struct err err;
    if (resources_from_spec(&agent->names, &attempt->launch.request, &attempt->request, &err) < 0) {
        attempt_stop(agent, attempt, false, END_NODE_FAULT, "It asks for a resource that this node lacks.");
        return;
    }
    if (attempt->launch.borrower && !can_lend_memory(agent, attempt, detail)) {
        decline(agent, attempt, detail);
        return;
    }
    struct resources needed = countables_of(attempt->request);
    if (!resources_fit(&needed, soon_free)) {
        struct resources missing = resources_excess(&needed, soon_free);
        resources_cap(&missing, &needed);
        text_format(detail, sizeof detail, "Other containers hold %s that it needs.",
                    resources_text(&agent->names, &missing).text);
        if (attempt->launch.borrower) {
            /* No report shows countable resources, so only a pause keeps it from coming straight back. */
            agent->calm_until_ms = agent->now_ms + CALM_MS;
            decline(agent, attempt, detail);
            return;
        }
        if (!evict_holders(agent, attempt, &missing, soon_free)) {
            attempt_stop(agent, attempt, false, END_NODE_FAULT, detail);
            return;
        }
    }
    if (resources_fit(&needed, free_now))
        attempt_launch(agent, attempt);
    resources_subtract(free_now, &needed);
    resources_subtract(soon_free, &needed);
}

void agent_admit_waiting(struct agent *agent)
{
    struct resources free_now = agent->capacity, soon_free = agent->capacity;
    for (const struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next) {
        if (attempt_has_processes(attempt))
            resources_subtract(&free_now, &attempt->request);
        if (attempt->state == ATTEMPT_RUNNING)
            resources_subtract(&soon_free, &attempt->request);
    }
    /* Owners first. */
    for (int borrowers = 0; borrowers <= 1; borrowers++)
        for (struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next)
            if (attempt->state == ATTEMPT_WAITING && attempt->launch.borrower == borrowers)
                admit(agent, attempt, &free_now, &soon_free);
}
