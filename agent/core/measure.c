/* Turns samples into use: of each attempt, and of everything outside Sublet, which is the rest. */
#include "agent/core/state.h"
#include "shared/units.h"

enum {
    GROWTH_SMOOTHING_MS = 100,
    OWNER_WAIT_FADE_MS = 5000,
};

struct usage agent_outside_on_node(const struct agent *agent, struct usage outside)
{
    int64_t spare_cpu = most(0, agent->sample.host.cpu_milli - agent->node.capacity.cpu_milli);
    int64_t spare_memory = most(0, agent->sample.host.memory_bytes - agent->node.capacity.memory_bytes);
    return (struct usage){most(0, outside.cpu_milli - spare_cpu),
                          most(agent->sample.orphaned_bytes, outside.memory_bytes - spare_memory)};
}

void agent_count_cpu(struct agent *agent, struct attempt *attempt, int64_t cpu_us)
{
    int64_t spent_us = most(0, cpu_us - attempt->cpu_us);
    attempt->cpu_us += spent_us;
    if (!attempt->measured)
        return;
    attempt->window_cpu_us += spent_us;

    if (attempt->launch.borrower)
        agent->harvested_cpu_us += spent_us;
}

/* Returns by how much its memory grew. */
static int64_t measure_attempt(struct agent *agent, struct attempt *attempt,
                               const struct attempt_sample *sample)
{
    agent_count_cpu(agent, attempt, sample->cpu_us);
    if (attempt->cpu_wait_us >= 0)
        attempt->window_wait_us += most(0, sample->cpu_wait_us - attempt->cpu_wait_us);
    attempt->cpu_wait_us = sample->cpu_wait_us;
    if (sample->memory_bytes < 0)
        return 0;
    int64_t grown = attempt->measured ? sample->memory_bytes - attempt->used.memory_bytes : 0;
    attempt->measured = true;
    if (grown > MIB / 4)
        attempt->growing_until_ms = agent->now_ms + GROWTH_SMOOTHING_MS;
    attempt->used.memory_bytes = sample->memory_bytes;
    attempt->peak_memory_bytes = most(attempt->peak_memory_bytes, sample->memory_bytes);
    if (attempt->state != ATTEMPT_KILLED)
        return grown;
    if (grown < 0)
        attempt->deadline_ms = agent->now_ms + STUCK_MS;
    return 0;
}

static void measure_outside_memory(struct agent *agent, const struct agent_sample *sample)
{
    int64_t attempts = 0;
    int64_t leaving = 0;
    for (const struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next) {
        attempts += attempt->used.memory_bytes;
        if (attempt->state == ATTEMPT_KILLED && agent->now_ms < attempt->deadline_ms)
            leaving += most(0, attempt->killed_at_bytes - attempt->used.memory_bytes);
    }
    /* A dying process drops out of /proc before the host has its pages back. That is not outside growth. */
    int64_t outside = sample->host.memory_bytes - sample->available_bytes - attempts;
    int64_t before = agent->sample.outside.memory_bytes;
    if (outside > before)
        outside = most(before, outside - leaving);
    agent->sample.outside.memory_bytes = most(0, outside);
    if (leaving == 0)
        agent->sample.orphaned_bytes = most(0, sample->pool_bytes - attempts);
}

static int64_t faded(int64_t recent_milli, int64_t added_us, int64_t window_ms)
{
    return (recent_milli * OWNER_WAIT_FADE_MS + added_us) / (OWNER_WAIT_FADE_MS + window_ms);
}

/* What it waited as a borrower was no harm, so a promoted one starts from nothing. */
static void note_owner_wait(struct attempt *attempt, int64_t window_ms)
{
    attempt->recent_cpu_milli = faded(attempt->recent_cpu_milli, attempt->window_cpu_us, window_ms);
    attempt->recent_wait_milli =
        attempt->launch.borrower ? 0 : faded(attempt->recent_wait_milli, attempt->window_wait_us, window_ms);
}

/* The peak of a few windows bridges an outside process's pauses, and is gone soon after the process. */
static void note_outside_cpu(struct agent *agent)
{
    int64_t *windows = agent->outside_cpu_windows_milli;
    memmove(windows + 1, windows, (OUTSIDE_CPU_WINDOWS - 1) * sizeof *windows);
    agent->outside_recent_cpu_milli = windows[0] = agent->sample.outside.cpu_milli;
    for (size_t i = 1; i < OUTSIDE_CPU_WINDOWS; i++)
        agent->outside_recent_cpu_milli = most(agent->outside_recent_cpu_milli, windows[i]);
}

static void close_cpu_window(struct agent *agent, const struct agent_sample *sample)
{
    int64_t window_ms = agent->now_ms - agent->window.start_ms;
    int64_t busy_us = sample->busy_cpu_us - agent->window.start_busy_us;
    int64_t outside = (busy_us - (sample->pool_cpu_us - agent->window.start_pool_us)) / window_ms;
    /* Counters jump when CPUs come and go. Such a window says nothing about the outside. */
    if (busy_us >= 0 && outside <= 2 * agent->sample.host.cpu_milli)
        agent->sample.outside.cpu_milli = least(most(0, outside), agent->sample.host.cpu_milli);
    note_outside_cpu(agent);

    for (struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next) {
        if (!attempt_has_processes(attempt))
            continue;
        int64_t ran_ms = least(window_ms, most(CPU_WINDOW_MS, agent->now_ms - attempt->started_ms));
        attempt->used.cpu_milli = attempt->window_cpu_us / ran_ms;
        agent_note_starving(agent, attempt, ran_ms);
        note_owner_wait(attempt, ran_ms);
        attempt->window_cpu_us = 0;
        attempt->window_wait_us = 0;
    }
}

void agent_sample(struct agent *agent, const struct agent_sample *sample)
{
    bool first = !agent->sample.taken;
    int64_t elapsed_ms = first ? 0 : agent->now_ms - agent->sample.at_ms;
    agent->sample.taken = agent->sample.fresh = true;
    agent->sample.at_ms = agent->now_ms;
    agent->sample.host = sample->host;
    agent->sample.memory_stall = sample->memory_stall;

    int64_t grown = agent_memory_room(agent, agent->sample.outside.memory_bytes, 1);
    for (size_t i = 0; i < sample->attempt_count; i++) {
        struct attempt *attempt = attempt_find(agent, sample->attempts[i].id);
        if (attempt && attempt_has_processes(attempt))
            grown += measure_attempt(agent, attempt, &sample->attempts[i]);
    }
    measure_outside_memory(agent, sample);
    grown -= agent_memory_room(agent, agent->sample.outside.memory_bytes, 1);
    if (!first)
        agent->sample.growth_bytes_per_s =
            (agent->sample.growth_bytes_per_s * GROWTH_SMOOTHING_MS + grown * 1000) /
            (GROWTH_SMOOTHING_MS + elapsed_ms);

    if (first || agent->now_ms - agent->window.start_ms >= CPU_WINDOW_MS) {
        if (!first)
            close_cpu_window(agent, sample);
        agent->window.start_ms = agent->now_ms;
        agent->window.start_busy_us = sample->busy_cpu_us;
        agent->window.start_pool_us = sample->pool_cpu_us;
    }
    agent_learn(agent, elapsed_ms);
}
