/* Feeds the predictors. Their series is the sum of its members: outside use, and the owners that are past
 * their warm-up. Each member has a trend of its own, so that its peaks can leave with it. */
#include "agent/core/state.h"

/* Outside use has no request. It is taken to be able to reach this many times its peak. */
#define OUTSIDE_GROWTH_MAX 10

static double amount_of(struct usage usage, size_t kind)
{
    return (double)(kind == RESOURCE_CPU ? usage.cpu_milli : usage.memory_bytes);
}

static double on_node(const struct agent *agent, size_t kind, double outside)
{
    return amount_of(agent_outside_on_node(agent, (struct usage){(int64_t)outside, (int64_t)outside}), kind);
}

static struct trend sum_of_members(const struct agent *agent, size_t kind)
{
    const struct trend *outside = &agent->history.outside[kind];
    struct trend sum = {.now = on_node(agent, kind, outside->now),
                        .mean = on_node(agent, kind, outside->mean),
                        .short_peak = on_node(agent, kind, outside->short_peak),
                        .long_peak = on_node(agent, kind, outside->long_peak)};
    for (const struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next)
        if (attempt->in_history)
            trend_add(&sum, &attempt->trends[kind]);
    return sum;
}

static void leave(struct agent *agent, const struct trend trends[LENT_KINDS])
{
    for (size_t kind = 0; kind < LENT_KINDS; kind++) {
        struct trend rest = sum_of_members(agent, kind);
        predictor_leave(&agent->history.predictors[kind], &trends[kind], &rest);
    }
}

void agent_update_membership(struct agent *agent, struct attempt *attempt)
{
    bool belongs = attempt->has_trends && attempt_has_processes(attempt) && !attempt->launch.borrower;
    if (belongs == attempt->in_history)
        return;
    attempt->in_history = belongs;
    if (!belongs)
        leave(agent, attempt->trends);
    for (size_t kind = 0; belongs && kind < LENT_KINDS; kind++)
        predictor_join(&agent->history.predictors[kind], &attempt->trends[kind]);
}

/* CPU enters averaged over a warm-up: a shorter burst costs no work, since borrowers just yield to it. */
static void follow(const struct agent *agent, struct trend trends[LENT_KINDS], struct usage used,
                   int64_t elapsed_ms)
{
    struct trend *cpu = &trends[RESOURCE_CPU];
    double smoothing_ms = (double)least(cpu->age_ms, agent->policy.warmup_ms);
    trend_observe(cpu, approach(cpu->now, (double)used.cpu_milli, (double)elapsed_ms, smoothing_ms),
                  elapsed_ms);
    trend_observe(&trends[RESOURCE_MEMORY], (double)used.memory_bytes, elapsed_ms);
}

struct usage agent_outside_could_use(const struct agent *agent)
{
    const struct trend *outside = agent->history.outside;
    struct usage now = agent_outside_on_node(agent, agent->sample.outside);
    int64_t cpu_milli = (int64_t)on_node(agent, RESOURCE_CPU, outside[RESOURCE_CPU].long_peak);
    int64_t bytes = (int64_t)on_node(agent, RESOURCE_MEMORY, outside[RESOURCE_MEMORY].long_peak);
    return (struct usage){OUTSIDE_GROWTH_MAX * most(cpu_milli, now.cpu_milli),
                          OUTSIDE_GROWTH_MAX * most(bytes, now.memory_bytes)};
}

static void count_what_was_watched(struct agent *agent, int64_t elapsed_ms)
{
    if (agent->node.lend != LEND_WATCH || elapsed_ms > SAMPLE_STALE_MS)
        return;
    struct report figures = agent_figures(agent);
    agent->history.watch.watched_ms += elapsed_ms;
    for (size_t kind = 0; kind < LENT_KINDS && !figures.pressure; kind++)
        agent->history.watch.offered[kind] +=
            higher(0, amount_of(figures.lendable, kind)) * (double)elapsed_ms;
}

void agent_learn(struct agent *agent, int64_t elapsed_ms)
{
    int64_t since_ms = elapsed_ms + agent->downtime.duration_ms;
    if (agent->downtime.owners_left)
        leave(agent, agent->downtime.owners);
    memset(&agent->downtime, 0, sizeof agent->downtime);
    follow(agent, agent->history.outside, agent->sample.outside, since_ms);
    bool has_owners = false;
    for (struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next) {
        /* History starts after the warm-up, whose charge covers whatever starting up costs. */
        if (!attempt_has_processes(attempt) ||
            agent->now_ms - attempt->started_ms < agent->policy.warmup_ms + CPU_WINDOW_MS)
            continue;
        follow(agent, attempt->trends, attempt->used, attempt->has_trends ? since_ms : 0);
        attempt->has_trends = true;
        agent_update_membership(agent, attempt);
        has_owners |= attempt->in_history;
    }
    struct usage outside_could_use = agent_outside_could_use(agent);
    for (size_t kind = 0; kind < LENT_KINDS; kind++) {
        double capacity = (double)agent->capacity.of[kind];
        struct observation observation = {.elapsed_ms = since_ms,
                                          .used = sum_of_members(agent, kind).now,
                                          .capacity = capacity,
                                          .risk = agent->policy.risk,
                                          .vacant = !has_owners && amount_of(outside_could_use, kind) == 0};
        predictor_observe(&agent->history.predictors[kind], &observation);
    }
    count_what_was_watched(agent, elapsed_ms);
}

struct usage agent_learned_use(const struct agent *agent)
{
    const struct predictor *predictors = agent->history.predictors;
    return (struct usage){(int64_t)predictors[RESOURCE_CPU].trend.now,
                          (int64_t)predictors[RESOURCE_MEMORY].trend.now};
}

void agent_save_history(const struct agent *agent, struct agent_history *history)
{
    *history = (struct agent_history){.node = agent->history};
    for (const struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next) {
        if (!attempt->in_history)
            continue;
        struct owner_history *owner = ARRAY_ADD(&history->owners);
        owner->id = attempt->id;
        memcpy(owner->trends, attempt->trends, sizeof owner->trends);
    }
}

void agent_restore_history(struct agent *agent, const struct agent_history *history, int64_t downtime_ms)
{
    agent->history = history->node;
    agent->downtime.duration_ms = most(0, downtime_ms);
    ARRAY_FOREACH (owner, &history->owners) {
        struct attempt *attempt = attempt_find(agent, owner->id);
        if (attempt && attempt_has_processes(attempt) && !attempt->launch.borrower) {
            attempt->has_trends = attempt->in_history = true;
            memcpy(attempt->trends, owner->trends, sizeof owner->trends);
            continue;
        }
        agent->downtime.owners_left = true;
        for (size_t kind = 0; kind < LENT_KINDS; kind++)
            trend_add(&agent->downtime.owners[kind], &owner->trends[kind]);
    }
}
