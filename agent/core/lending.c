/* The lending rule:
 *     offer    = capacity (for memory, the admission line) - predicted peak of the owners and the outside
 *     lendable = offer - what borrowers are counted at */
#include <math.h>

#include "agent/core/state.h"
#include "shared/units.h"

#define MEMORY_STALL_MAX 0.1

struct charges {
    struct usage borrowers;
    struct usage new_owners;        /* Those that the predictors do not see yet. */
    struct usage known_owners_used; /* The others. */
    struct usage owners_could_use;
    int64_t pinned_idle_milli; /* What owners leave unused of their exclusive cores. */
};

static void add(struct usage *sum, struct usage term)
{
    sum->cpu_milli += term.cpu_milli;
    sum->memory_bytes += term.memory_bytes;
}

static struct usage larger(struct usage a, struct usage b)
{
    return (struct usage){most(a.cpu_milli, b.cpu_milli), most(a.memory_bytes, b.memory_bytes)};
}

static struct usage smaller(struct usage a, struct usage b)
{
    return (struct usage){least(a.cpu_milli, b.cpu_milli), least(a.memory_bytes, b.memory_bytes)};
}

static struct usage recent_peak(const struct trend trends[LENT_KINDS], struct usage used)
{
    return larger(used, (struct usage){(int64_t)trends[RESOURCE_CPU].short_peak,
                                       (int64_t)trends[RESOURCE_MEMORY].short_peak});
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
    struct usage peak = recent_peak(attempt->trends, attempt->used);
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
    if (attempt->placement.exclusive)
        charges->pinned_idle_milli +=
            most(0, unit_set_count(&attempt->placement.cpus) * MILLI_PER_CPU - counted.cpu_milli);
    if (attempt->in_history)
        add(&charges->known_owners_used, attempt->used);
    else
        add(&charges->new_owners, counted);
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

static int64_t predict(const struct agent *agent, size_t kind, int64_t used)
{
    const struct predictor *predictor = &agent->history.predictors[kind];
    return most(used, (int64_t)predictor_base(predictor)) +
           (int64_t)(predictor->margin_share * (double)agent->capacity.of[kind]);
}

/* Of the owners and the outside together. */
static struct usage predicted_peak(const struct agent *agent, const struct charges *charges,
                                   struct usage outside_used)
{
    struct usage used = charges->known_owners_used, could_use = charges->owners_could_use;
    add(&used, outside_used);
    add(&could_use, agent_outside_could_use(agent));
    struct usage peak = {predict(agent, RESOURCE_CPU, used.cpu_milli),
                         predict(agent, RESOURCE_MEMORY, used.memory_bytes)};
    add(&peak, charges->new_owners);
    return smaller(peak, could_use);
}

/* The host's room goes by all outside use, and the node's by the part that counts on it. */
static int64_t memory_offer(const struct agent *agent, const struct charges *charges, int64_t peak_bytes)
{
    struct usage outside = {.memory_bytes =
                                most(agent->sample.outside.memory_bytes,
                                     (int64_t)trend_base(&agent->history.outside[RESOURCE_MEMORY]))};
    int64_t owners_bytes = most(peak_bytes - agent_outside_on_node(agent, outside).memory_bytes,
                                charges->known_owners_used.memory_bytes + charges->new_owners.memory_bytes);
    return admission_room(agent, outside.memory_bytes) - owners_bytes;
}

/* Waiting for more than it booked is no harm, and neither is waiting for a tenth of that. */
static void count_if_waiting(const struct attempt *owner, struct report *figures)
{
    int64_t booked = owner->launch.request.cpu_milli;
    int64_t awaited =
        least(owner->recent_wait_milli, booked - most(owner->recent_cpu_milli, owner->used.cpu_milli));
    if (10 * awaited <= booked)
        return;
    figures->waiting_owners++;
    figures->awaited_cpu_milli += awaited;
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
        if (!attempt->launch.borrower)
            count_if_waiting(attempt, &figures);
        charge(agent, attempt, &charges);
    }

    struct usage capacity = {agent->node.capacity.cpu_milli, agent->node.capacity.memory_bytes};
    struct usage peak = predicted_peak(agent, &charges, figures.outside_used);
    peak.cpu_milli += charges.pinned_idle_milli;
    if (owners_fill_the_host(agent, figures.owners_used.cpu_milli))
        peak.cpu_milli = capacity.cpu_milli;
    figures.predicted_peak = smaller(peak, capacity);

    if (agent->node.lend != LEND_OFF && agent->sample.taken)
        figures.lendable = (struct usage){
            capacity.cpu_milli - figures.predicted_peak.cpu_milli - charges.borrowers.cpu_milli,
            memory_offer(agent, &charges, peak.memory_bytes) - charges.borrowers.memory_bytes};
    figures.pressure = !agent->sample.taken || agent->now_ms - agent->sample.at_ms > SAMPLE_STALE_MS ||
                       agent->now_ms < agent->calm_until_ms ||
                       agent->sample.memory_stall > MEMORY_STALL_MAX ||
                       figures.owners_used.memory_bytes + figures.borrowers_used.memory_bytes >
                           agent_memory_room(agent, agent->sample.outside.memory_bytes, 2);
    return figures;
}

struct lending_record agent_lending_record(const struct agent *agent)
{
    const struct predictor *cpu = &agent->history.predictors[RESOURCE_CPU];
    const struct predictor *memory = &agent->history.predictors[RESOURCE_MEMORY];
    const struct watch_totals *watch = &agent->history.watch;
    struct lending_record record = {.risk_ppm = llround(agent->policy.risk * 1e6),
                                    .cpu = {cpu->judged, cpu->missed},
                                    .memory = {memory->judged, memory->missed}};
    if (agent->node.lend == LEND_WATCH && watch->watched_ms > 0) {
        record.watched_ms = watch->watched_ms;
        record.mean_offer =
            (struct usage){llround(watch->offered[RESOURCE_CPU] / (double)watch->watched_ms),
                           llround(watch->offered[RESOURCE_MEMORY] / (double)watch->watched_ms)};
    }
    return record;
}
