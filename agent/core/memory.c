/* Takes memory back. From the top of a node, and of its host:
 *
 *     the limit          where the kernel acts
 *     the eviction line  one reserve below
 *     the admission line two reserves below */
#include "agent/core/state.h"
#include "shared/units.h"

#define NEGLIGIBLE_BYTES_MAX (16 * MIB)
#define WATCHED_BYTES_PER_MS (2 * GIB / 1000) /* Twice as fast as one process is seen to fill memory. */

enum {
    REACTION_MS = 100, /* To notice, kill, and see half a GiB freed. */
    NEAR_FUTURE_MS = 250,
    FAR_FUTURE_MS = 2000,
    SIZE_CLASSES = 8,
    WATCH_MS_MIN = 4,
    WATCH_LIMITS_MS = 100, /* Without cgroups, where nothing else stops a container at its limit. */
};

struct memory_use {
    int64_t total;
    int64_t freeing;   /* Of the killed. */
    int64_t warned;    /* Of borrowers in their grace time. */
    int64_t borrowed;  /* Of the other borrowers. */
    int64_t may_grow;  /* What is requested and not in use. */
    int64_t will_grow; /* The part of that of containers which are growing. */
    int64_t attempt_count;
    bool has_borrowers;
};

int64_t agent_memory_reserve(const struct agent *agent)
{
    return memory_reserve_of(agent->node.capacity.memory_bytes);
}

static int64_t host_room(const struct agent *agent, int64_t outside_bytes, int64_t reserves)
{
    int64_t host = agent->sample.host.memory_bytes;
    return host - reserves * memory_reserve_of(host) - outside_bytes;
}

static int64_t node_room(const struct agent *agent, int64_t outside_bytes, int64_t reserves)
{
    return agent->node.capacity.memory_bytes - reserves * agent_memory_reserve(agent) -
           agent_outside_on_node(agent, (struct usage){.memory_bytes = outside_bytes}).memory_bytes;
}

int64_t agent_memory_room(const struct agent *agent, int64_t outside_bytes, int64_t reserves)
{
    return least(node_room(agent, outside_bytes, reserves), host_room(agent, outside_bytes, reserves));
}

static struct memory_use memory_use(const struct agent *agent)
{
    struct memory_use use = {0};
    for (const struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next) {
        if (!attempt_has_processes(attempt))
            continue;
        int64_t bytes = attempt->used.memory_bytes;
        use.total += bytes;
        use.attempt_count++;
        if (attempt->state == ATTEMPT_KILLED) {
            use.freeing += agent->now_ms < attempt->deadline_ms ? bytes : 0;
            continue;
        }
        int64_t unused = most(0, attempt->launch.request.memory_bytes - bytes);
        use.may_grow += unused;
        use.will_grow += agent->now_ms < attempt->growing_until_ms ? unused : 0;
        use.has_borrowers |= attempt->launch.borrower;
        if (attempt->launch.borrower)
            *(attempt->state == ATTEMPT_WARNED ? &use.warned : &use.borrowed) += bytes;
    }
    return use;
}

static void enforce_limits(struct agent *agent)
{
    for (struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next) {
        int64_t limit = attempt->launch.request.memory_bytes;
        if (!attempt_has_processes(attempt) || attempt->used.memory_bytes <= limit)
            continue;
        char detail[DETAIL_SIZE];
        text_format(detail, sizeof detail, "It used %s of memory, over its limit of %s.",
                    size_text(attempt->used.memory_bytes).text, size_text(limit).text);
        attempt_stop(agent, attempt, false, END_OUT_OF_MEMORY, detail);
    }
}

/* The line that is passed by more, with its numbers. */
static void describe_shortage(const struct agent *agent, const struct memory_use *use, char text[DETAIL_SIZE])
{
    int64_t outside = agent->sample.outside.memory_bytes;
    bool of_host = host_room(agent, outside, 1) < node_room(agent, outside, 1);
    int64_t limit = of_host ? agent->sample.host.memory_bytes : agent->node.capacity.memory_bytes;
    if (!of_host)
        outside = agent_outside_on_node(agent, agent->sample.outside).memory_bytes;
    text_format(text, DETAIL_SIZE,
                "Memory ran short: %s of the %s's %s was in use (borrowers %s, outside Sublet %s), over the "
                "eviction line of %s.",
                size_text(use->total + outside).text, of_host ? "host" : "node", size_text(limit).text,
                size_text(use->borrowed + use->warned).text, size_text(outside).text,
                size_text(limit - memory_reserve_of(limit)).text);
}

static struct victim_candidates borrowers_in(struct agent *agent, enum attempt_state state)
{
    struct victim_candidates candidates = {0};
    for (struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next) {
        if (attempt->state != state || !attempt->launch.borrower)
            continue;
        struct victim_candidate candidate = attempt_as_candidate(agent, attempt);
        candidate.frees.of[RESOURCE_MEMORY] = attempt->used.memory_bytes;
        ARRAY_PUSH(&candidates.list, candidate);
    }
    return candidates;
}

/* Keeps only the victims that cover the shortfall. */
static void narrow(struct victim_candidates *candidates, int64_t shortfall)
{
    victims_choose(candidates, &(struct resources){.of[RESOURCE_MEMORY] = shortfall});
    size_t kept = 0;
    ARRAY_FOREACH (candidate, &candidates->list)
        if (candidate->chosen)
            candidates->list.items[kept++] = *candidate;
    candidates->list.count = kept;
}

static void evict(struct agent *agent, struct victim_candidates *victims, const char *shortage,
                  bool with_grace)
{
    ARRAY_FOREACH (victim, &victims->list) {
        struct attempt *attempt = victim->subject;
        char detail[DETAIL_SIZE];
        text_format(detail, sizeof detail, "%s This borrower held %s and had run for %s.", shortage,
                    size_text(attempt->used.memory_bytes).text,
                    duration_text(agent->now_ms - attempt->started_ms).text);
        attempt_stop(agent, attempt, with_grace, END_EVICTED, detail);
    }
    ARRAY_FREE(&victims->list);
}

static void rank_largest_first(struct victim_candidates *victims)
{
    int64_t largest = 1, all_work = 1;
    ARRAY_FOREACH (victim, &victims->list) {
        largest = most(largest, victim->frees.of[RESOURCE_MEMORY]);
        all_work += victim->lost_work;
    }
    ARRAY_FOREACH (victim, &victims->list)
        victim->lost_work +=
            SIZE_CLASSES * (largest - victim->frees.of[RESOURCE_MEMORY]) / largest * all_work;
}

/* Taking the cheapest at each step would kill small borrowers just before a large one that is enough alone.
 * So the set is chosen for where the growth is heading. It may stop, so only what is short now is taken. */
static struct victim_candidates choose_ahead(struct agent *agent, const struct memory_use *use,
                                             int64_t shortfall, int64_t worth_taking)
{
    struct victim_candidates victims = borrowers_in(agent, ATTEMPT_RUNNING);
    int64_t per_ms = most(0, agent->sample.growth_bytes_per_s) / 1000;
    if (use->will_grow <= per_ms * FAR_FUTURE_MS && shortfall + use->will_grow < worth_taking) {
        /* The end is in sight. With the smallest taken last, nobody proves needless wherever it stops. */
        narrow(&victims, shortfall + use->will_grow);
        rank_largest_first(&victims);
    } else {
        narrow(&victims, least(shortfall + least(per_ms * NEAR_FUTURE_MS, use->will_grow), worth_taking));
        ARRAY_FOREACH (victim, &victims.list)
            victim->lost_work /= 1 + victim->frees.of[RESOURCE_MEMORY] / MIB;
    }
    narrow(&victims, shortfall);
    return victims;
}

void agent_protect_memory(struct agent *agent)
{
    if (agent->node.isolation == ISOLATION_NONE)
        enforce_limits(agent);
    struct memory_use use = memory_use(agent);
    int64_t outside = agent->sample.outside.memory_bytes;
    int64_t over = use.total - use.freeing - agent_memory_room(agent, outside, 1);
    if (over <= 0)
        return;

    int64_t growth = most(0, agent->sample.growth_bytes_per_s);
    int64_t reserve = agent_memory_room(agent, outside, 0) - agent_memory_room(agent, outside, 1);
    bool has_time = over + growth * REACTION_MS / 1000 < reserve * 3 / 4;
    char shortage[DETAIL_SIZE];
    describe_shortage(agent, &use, shortage);
    if (!has_time) {
        struct victim_candidates warned = borrowers_in(agent, ATTEMPT_WARNED);
        narrow(&warned, least(over, use.warned));
        evict(agent, &warned, shortage, false);
    }

    /* The last few megabytes are not worth anybody's work, however far over the line the owners are. */
    int64_t worth_taking = use.borrowed - least(agent_memory_reserve(agent) / 4, NEGLIGIBLE_BYTES_MAX);
    int64_t shortfall = least(over - use.warned, worth_taking);
    if (shortfall <= 0)
        return;
    struct victim_candidates victims = choose_ahead(agent, &use, shortfall, worth_taking);
    evict(agent, &victims, shortage, has_time);
}

int64_t agent_memory_watch_ms(const struct agent *agent)
{
    struct memory_use use = memory_use(agent);
    int64_t wait_ms = INT64_MAX;
    if (agent->node.isolation == ISOLATION_NONE && use.attempt_count > 0)
        wait_ms = WATCH_LIMITS_MS;
    if (use.has_borrowers) {
        int64_t outside = agent->sample.outside.memory_bytes;
        int64_t distance = host_room(agent, outside, 1) - use.total;
        int64_t on_node = node_room(agent, outside, 1) - use.total;
        if (use.may_grow >= on_node)
            distance = least(distance, on_node);
        wait_ms = least(wait_ms, distance / WATCHED_BYTES_PER_MS);
    }
    /* Each attempt makes a sample dearer, and without cgroups so does every process of the host. */
    bool has_cgroups = agent->node.isolation != ISOLATION_NONE;
    return most(wait_ms, has_cgroups ? WATCH_MS_MIN + use.attempt_count / 16
                                     : 2 * WATCH_MS_MIN + use.attempt_count / 4);
}
