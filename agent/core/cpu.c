/* Borrowers' CPU. The idle class makes them yield to owners, but not to processes outside the pool, nor does
 * it keep them within a slice. Quotas do both. */
#include "agent/core/state.h"

enum {
    OUTSIDE_NOISE_MILLI = 100, /* The daemons of an idle host. */
    OUTSIDE_EXTRA_MILLI_MAX = 900,
    QUOTA_MILLI_MIN = 10, /* The kernel's least: 1 ms in a period of 100 ms. */
    STARVED_MS_MIN = 2000,
};

/* An outside process that competes with borrowers is measured at about half of what it wants. It also loses
 * part of every burst that a quota still allows, so it needs slack on top. */
static int64_t outside_claim(int64_t measured)
{
    if (measured < OUTSIDE_NOISE_MILLI)
        return measured;
    return measured + most(measured / 4, least(measured * 3 / 2, OUTSIDE_EXTRA_MILLI_MAX));
}

static int64_t owners_cpu(const struct agent *agent)
{
    int64_t sum = 0;
    for (const struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next)
        sum += attempt->launch.borrower ? 0 : attempt->used.cpu_milli;
    return sum;
}

/* What borrowers may use together. */
static int64_t borrowers_budget(const struct agent *agent)
{
    int64_t host = agent->sample.host.cpu_milli;
    int64_t outside = agent->outside_recent_cpu_milli;
    int64_t on_node = agent_outside_on_node(agent, (struct usage){.cpu_milli = outside}).cpu_milli;
    int64_t node = least(agent->node.capacity.cpu_milli, host);
    int64_t of_node = node - outside_claim(on_node);
    /* Outside use that just fills the rest of the host may be held there. Some room lets it show. */
    int64_t of_host = host - outside - outside / 8;
    int64_t owners = owners_cpu(agent);
    /* However much is claimed, a little of the node and of what lies idle costs the others under a tenth. */
    int64_t trickle = most(node / 20, (node - on_node - owners) / 5);
    return most(trickle, least(of_node, of_host) - owners);
}

static bool wants_more(const struct agent *agent, const struct attempt *attempt)
{
    bool unmeasured = agent->window.start_ms - attempt->started_ms < CPU_WINDOW_MS;
    return unmeasured ||
           (attempt->quota_milli > 0 && 5 * attempt->used.cpu_milli >= 4 * attempt->quota_milli);
}

/* The one quota at which borrowers would use the budget, if the content ones go on as they are. */
static int64_t fair_quota(const struct agent *agent, int64_t budget)
{
    const struct attempt *busiest = NULL;
    for (const struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next)
        if (attempt_is_borrowing(attempt) && (!busiest || attempt->used.cpu_milli > busiest->used.cpu_milli))
            busiest = attempt;
    int64_t low = QUOTA_MILLI_MIN, high = budget;
    while (low < high) {
        int64_t quota = (low + high + 1) / 2, sum = 0;
        for (const struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next) {
            if (!attempt_is_borrowing(attempt))
                continue;
            /* Those close to the busiest count with it, or they would take turns at the whole budget. */
            bool hungry =
                wants_more(agent, attempt) || (attempt->used.cpu_milli > QUOTA_MILLI_MIN &&
                                               4 * attempt->used.cpu_milli >= 3 * busiest->used.cpu_milli);
            sum += hungry ? quota : least(quota, attempt->used.cpu_milli);
        }
        if (sum <= budget)
            low = quota;
        else
            high = quota - 1;
    }
    return low;
}

void agent_share_cpu(struct agent *agent)
{
    if (agent->node.isolation == ISOLATION_NONE || !agent->sample.taken)
        return;
    bool needed = agent->node.capacity.cpu_milli < agent->sample.host.cpu_milli ||
                  agent->outside_recent_cpu_milli >= OUTSIDE_NOISE_MILLI;
    int64_t quota = needed ? fair_quota(agent, borrowers_budget(agent)) : 0;
    for (struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next) {
        int64_t wanted = attempt_is_borrowing(attempt) ? quota : 0;
        /* Writing a quota refills it, so small changes are not worth making. */
        if (!attempt_has_processes(attempt) || 32 * llabs(wanted - attempt->quota_milli) <= wanted)
            continue;
        attempt->quota_milli = wanted;
        agent_emit(agent, AGENT_QUOTA, attempt->id)->quota_milli = wanted;
    }
}

/* A borrower starves when it wants CPU and gets under a tenth of its request. One that sleeps does not. */
void agent_note_starving(struct agent *agent, struct attempt *attempt, int64_t window_ms)
{
    bool wants = attempt->cpu_wait_us >= 0
                     ? 2 * attempt->window_wait_us > window_ms * 1000
                     : attempt->quota_milli > 0 && 2 * attempt->used.cpu_milli >= attempt->quota_milli;
    bool starves = attempt_is_borrowing(attempt) && wants &&
                   10 * attempt->used.cpu_milli < attempt->launch.request.cpu_milli;
    if (starves) {
        attempt->starved_ms += window_ms;
    } else {
        attempt->useful_ms += window_ms;
        attempt->starved_ms = most(0, attempt->starved_ms - window_ms);
    }
    int64_t patience_ms = most(attempt->useful_ms, most(agent->policy.warmup_ms, STARVED_MS_MIN));
    attempt->should_move = starves && attempt->starved_ms > patience_ms;
}
