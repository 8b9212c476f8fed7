/* The core's life, its order of decisions, and its timer. */
#include "agent/core/state.h"

enum {
    SAMPLE_IDLE_MS = 1000,
    SAMPLE_WARMING_MS_MIN = 100,
    SAMPLE_CPU_MS = 500, /* Quotas follow outside use in a few such steps. */
};

struct agent_policy agent_policy_default(void)
{
    return (struct agent_policy){
        .warmup_ms = 60 * 1000, .grace_ms = 10 * 1000, .max_grace_ms = 120 * 1000, .risk = RISK_DEFAULT};
}

struct agent *agent_create(const struct node_description *node, const struct agent_policy *policy,
                           int64_t now_ms)
{
    struct agent *agent = xcalloc(1, sizeof *agent);
    agent->node = *node;
    agent->policy = *policy;
    agent->now_ms = now_ms;
    agent->calm_until_ms = now_ms;
    struct err err;
    INVARIANT(resource_names_learn(&agent->names, &node->capacity, &err) == 0);
    INVARIANT(resources_from_spec(&agent->names, &node->capacity, &agent->capacity, &err) == 0);
    return agent;
}

void agent_destroy(struct agent *agent)
{
    if (!agent)
        return;
    while (agent->attempts)
        attempt_remove(agent, agent->attempts);
    agent_effects_free(&agent->effects);
    ARRAY_FREE(&agent->cores);
    free(agent);
}

void agent_set_policy(struct agent *agent, const struct agent_policy *policy)
{
    agent->policy = *policy;
    agent->report_due = true;
}

void agent_redescribe(struct agent *agent, const struct node_description *node)
{
    agent->node.capacity.cpu_milli = agent->capacity.of[RESOURCE_CPU] = node->capacity.cpu_milli;
    agent->node.labels = node->labels;
    agent->node.lend = node->lend;
    agent->node.max_ratio_percent = node->max_ratio_percent;
    agent->report_due = true;
}

void agent_set_time(struct agent *agent, int64_t now_ms)
{
    agent->now_ms = most(agent->now_ms, now_ms);
}

struct agent_effects agent_decide(struct agent *agent)
{
    for (struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next)
        attempt_stop_if_due(agent, attempt);
    /* Nobody dies for old numbers. */
    if (agent->sample.fresh)
        agent_protect_memory(agent);
    agent->sample.fresh = false;
    agent_admit_waiting(agent);
    agent_pin_cores(agent);
    agent_share_cpu(agent);
    agent_tell_allocator(agent);

    struct agent_effects effects = agent->effects;
    agent->effects = (struct agent_effects){0};
    return effects;
}

void agent_effects_free(struct agent_effects *effects)
{
    ARRAY_FOREACH (effect, &effects->list)
        free(effect->owned);
    ARRAY_FREE(&effects->list);
}

int64_t agent_next_sample_ms(const struct agent *agent)
{
    if (!agent->sample.taken)
        return agent->now_ms;
    int64_t wait_ms = least(SAMPLE_IDLE_MS, agent_memory_watch_ms(agent));
    int64_t due_ms = agent->session == SESSION_WELCOMED ? agent->reported_ms + REPORT_INTERVAL_MS : INT64_MAX;
    for (const struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next) {
        due_ms = least(due_ms, attempt_due_ms(agent, attempt));
        if (attempt_is_borrowing(attempt))
            wait_ms = least(wait_ms, SAMPLE_CPU_MS);
        if (attempt_has_processes(attempt) &&
            agent->sample.at_ms < attempt->started_ms + agent->policy.warmup_ms)
            wait_ms = least(wait_ms, most(agent->policy.warmup_ms / 4, SAMPLE_WARMING_MS_MIN));
    }
    if (agent->calm_until_ms > agent->now_ms)
        due_ms = least(due_ms, agent->calm_until_ms);
    return least(due_ms, agent->sample.at_ms + wait_ms);
}
