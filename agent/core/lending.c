/* The lending rule:
 *     offer    = capacity (for memory, the admission line) - predicted peak of the owners and the outside
 *     lendable = offer - what borrowers are counted at */
#include "agent/core/state.h"

#define MEMORY_STALL_MAX 0.1

enum { SAMPLE_STALE_MS = 5000 };

struct charges {
    struct usage owners, borrowers;
    struct usage owners_could_use;
};

static void add(struct usage *sum, struct usage term)
{
    sum->cpu_milli += term.cpu_milli;
    sum->memory_bytes += term.memory_bytes;
}

static int64_t warm(int64_t peak, int64_t request, double cold)
{
    return peak + (int64_t)(cold * (double)most(0, request - peak));
}

/* The request at first, sinking to the recent peak, so that the same slack is never lent twice. */
static struct usage counted_at(const struct agent *agent, const struct attempt *attempt)
{
    int64_t measured_ms = most(0, agent->sample.at_ms - attempt->started_ms);
    double cold = 1;
    if (attempt->measured && measured_ms > 0)
        cold = measured_ms >= agent->policy.warmup_ms
                   ? 0
                   : 1 - (double)measured_ms / (double)agent->policy.warmup_ms;
    struct usage peak = predictor_peak(&attempt->predictor, attempt->used);
    return (struct usage){warm(peak.cpu_milli, attempt->launch.request.cpu_milli, cold),
                          warm(peak.memory_bytes, attempt->launch.request.memory_bytes, cold)};
}

static void charge(const struct agent *agent, const struct attempt *attempt, struct charges *charges)
{
    const struct resource_spec *request = &attempt->launch.request;
    struct usage counted = counted_at(agent, attempt);
    if (attempt->launch.borrower) {
        /* CPU beyond its request is only what nobody else wanted. */
        counted.cpu_milli = least(counted.cpu_milli, request->cpu_milli);
        add(&charges->borrowers, counted);
        return;
    }
    add(&charges->owners, counted);
    add(&charges->owners_could_use, (struct usage){most(counted.cpu_milli, request->cpu_milli),
                                                   most(counted.memory_bytes, request->memory_bytes)});
}

/* A node that claims more CPUs than its host has would otherwise look idle with its owners flat out. */
static bool owners_fill_the_host(const struct agent *agent, int64_t owners_cpu_milli)
{
    int64_t host = agent->sample.host.cpu_milli;
    return agent->node.capacity.cpu_milli > host && 4 * owners_cpu_milli > host &&
           10 * (owners_cpu_milli + agent->sample.outside.cpu_milli) > 9 * host;
}

static int64_t admission_room(const struct agent *agent, int64_t outside_bytes)
{
    int64_t capacity = agent->node.capacity.memory_bytes;
    /* An operator who claims more than the host has wants to lend it. Pressure still watches the host. */
    if (capacity > agent->sample.host.memory_bytes)
        return capacity - outside_bytes - 2 * agent_memory_reserve(agent);
    return agent_memory_room(agent, outside_bytes, 2);
}

struct report agent_figures(const struct agent *agent)
{
    struct report figures = {.outside_used = agent_outside_on_node(agent, agent->sample.outside)};
    struct charges charges = {0};
    for (const struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next) {
        /* A borrower that waits is still to be judged against these figures. */
        if (attempt->state == ATTEMPT_ENDED ||
            (attempt->state == ATTEMPT_WAITING && attempt->launch.borrower))
            continue;
        add(attempt->launch.borrower ? &figures.borrowers_used : &figures.owners_used, attempt->used);
        charge(agent, attempt, &charges);
    }

    struct usage capacity = {agent->node.capacity.cpu_milli, agent->node.capacity.memory_bytes};
    struct usage owners = charges.owners;
    add(&owners, predictor_margin(&agent->policy, capacity));
    owners.cpu_milli = least(owners.cpu_milli, charges.owners_could_use.cpu_milli);
    owners.memory_bytes = least(owners.memory_bytes, charges.owners_could_use.memory_bytes);
    struct usage outside = predictor_peak(&agent->outside_predictor, agent->sample.outside);
    struct usage peak = agent_outside_on_node(agent, outside);
    add(&peak, owners);
    if (owners_fill_the_host(agent, figures.owners_used.cpu_milli))
        peak.cpu_milli = capacity.cpu_milli;
    figures.predicted_peak = (struct usage){least(peak.cpu_milli, capacity.cpu_milli),
                                            least(peak.memory_bytes, capacity.memory_bytes)};

    if (agent->node.lend != LEND_OFF && agent->sample.taken)
        figures.lendable = (struct usage){capacity.cpu_milli - figures.predicted_peak.cpu_milli -
                                              charges.borrowers.cpu_milli,
                                          admission_room(agent, outside.memory_bytes) - owners.memory_bytes -
                                              charges.borrowers.memory_bytes};
    figures.pressure = !agent->sample.taken || agent->now_ms - agent->sample.at_ms > SAMPLE_STALE_MS ||
                       agent->now_ms < agent->calm_until_ms ||
                       agent->sample.memory_stall > MEMORY_STALL_MAX ||
                       figures.owners_used.memory_bytes + figures.borrowers_used.memory_bytes >
                           agent_memory_room(agent, agent->sample.outside.memory_bytes, 2);
    return figures;
}
