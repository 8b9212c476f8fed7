/* A branch-and-bound search for a cover. Its first descent is the greedy answer, so it can stop at any time.
 */
#include "agent/core/victims.h"

enum { SEARCH_STEPS_MAX = 1 << 16 }; /* About a millisecond, while an owner may be growing. */

struct cost {
    int64_t masters, lost_work, members;
};

struct option {
    struct victim_candidate *candidate;
    double price; /* Lost work for each part of the shortfall covered. */
    struct resources from_here_on;
    bool taken, in_best;
};

struct search {
    ARRAY(struct option) options;
    bool found;
    struct cost best;
};

static bool is_cheaper(struct cost a, struct cost b)
{
    if (a.masters != b.masters)
        return a.masters < b.masters;
    return a.lost_work != b.lost_work ? a.lost_work < b.lost_work : a.members < b.members;
}

static bool is_covered(const struct resources *missing)
{
    return resources_fit(missing, &(struct resources){0});
}

static double share_covered(const struct resources *frees, const struct resources *missing)
{
    double share = 0;
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        if (missing->of[kind] > 0)
            share += frees->of[kind] >= missing->of[kind]
                         ? 1
                         : (double)frees->of[kind] / (double)missing->of[kind];
    return share;
}

static void offer(struct search *search, struct victim_candidate *candidate, const struct resources *missing)
{
    double share = share_covered(&candidate->frees, missing);
    if (share > 0)
        *ARRAY_ADD(&search->options) =
            (struct option){.candidate = candidate, .price = (double)(candidate->lost_work + 1) / share};
}

static int compare_options(const void *left, const void *right)
{
    const struct option *a = left, *b = right;
    if (a->candidate->master != b->candidate->master)
        return a->candidate->master ? 1 : -1;
    if (a->price != b->price)
        return a->price < b->price ? -1 : 1;
    return a->candidate < b->candidate ? 1 : -1; /* Of equals, the newest goes. */
}

static void set_taken(struct option *option, bool taken, struct cost *cost, struct resources *missing)
{
    int64_t sign = taken ? 1 : -1;
    option->taken = taken;
    cost->masters += sign * option->candidate->master;
    cost->lost_work += sign * option->candidate->lost_work;
    cost->members += sign;
    (taken ? resources_subtract : resources_add)(missing, &option->candidate->frees);
}

static void find_cheapest_cover(struct search *search, struct resources missing)
{
    struct option *options = search->options.items;
    size_t count = search->options.count;
    if (count == 0)
        return;
    qsort(options, count, sizeof *options, compare_options);
    struct resources sum = {0};
    for (size_t i = count; i-- > 0;) {
        resources_add(&sum, &options[i].candidate->frees);
        options[i].from_here_on = sum;
    }

    struct cost cost = {0};
    size_t next = 0;
    for (size_t step = 0; step < SEARCH_STEPS_MAX || !search->found; step++) {
        bool promising = !search->found || is_cheaper(cost, search->best);
        if (promising && is_covered(&missing)) {
            search->found = true;
            search->best = cost;
            ARRAY_FOREACH (option, &search->options)
                option->in_best = option->taken;
        } else if (promising && next < count && resources_fit(&missing, &options[next].from_here_on)) {
            set_taken(&options[next++], true, &cost, &missing);
            continue;
        }
        while (next > 0 && !options[next - 1].taken)
            next--;
        if (next == 0)
            return;
        set_taken(&options[next - 1], false, &cost, &missing);
    }
}

static void choose_best(struct search *search, struct resources *missing)
{
    ARRAY_FOREACH (option, &search->options) {
        if (!option->in_best)
            continue;
        option->candidate->chosen = true;
        resources_subtract(missing, &option->candidate->frees);
    }
}

static struct cost cost_of(const struct victim_candidate *candidate)
{
    return (struct cost){candidate->master, candidate->lost_work, 1};
}

/* The dearest first. */
static void spare_the_needless(struct victim_candidates *candidates, struct resources *missing)
{
    for (;;) {
        struct victim_candidate *spared = NULL;
        ARRAY_FOREACH (victim, &candidates->list) {
            if (!victim->chosen)
                continue;
            struct resources without = *missing;
            resources_add(&without, &victim->frees);
            if (is_covered(&without) && (!spared || is_cheaper(cost_of(spared), cost_of(victim))))
                spared = victim;
        }
        if (!spared)
            return;
        spared->chosen = false;
        resources_add(missing, &spared->frees);
    }
}

static void replace_by_lower_priority(struct victim_candidates *candidates, struct victim_candidate *victim,
                                      struct resources *missing)
{
    struct resources without = *missing;
    resources_add(&without, &victim->frees);
    struct search search = {0};
    ARRAY_FOREACH (other, &candidates->list)
        if (!other->chosen && other->priority < victim->priority && strcmp(other->user, victim->user) == 0)
            offer(&search, other, &without);
    find_cheapest_cover(&search, without);
    if (search.found && search.best.masters <= victim->master) {
        victim->chosen = false;
        *missing = without;
        choose_best(&search, missing);
        spare_the_needless(candidates, missing);
    }
    ARRAY_FREE(&search.options);
}

/* From the highest priority down, so that a replacement is itself looked at later. */
static void respect_priorities(struct victim_candidates *candidates, struct resources *missing)
{
    for (int64_t above = INT64_MAX;;) {
        int64_t level = INT64_MIN;
        ARRAY_FOREACH (victim, &candidates->list)
            if (victim->chosen && victim->priority < above && victim->priority > level)
                level = victim->priority;
        if (level == INT64_MIN)
            return;
        ARRAY_FOREACH (victim, &candidates->list)
            if (victim->chosen && victim->priority == level)
                replace_by_lower_priority(candidates, victim, missing);
        above = level;
    }
}

bool victims_choose(struct victim_candidates *candidates, const struct resources *shortfall)
{
    struct resources missing = *shortfall;
    struct search search = {0};
    ARRAY_FOREACH (candidate, &candidates->list) {
        candidate->chosen = false;
        offer(&search, candidate, &missing);
    }
    find_cheapest_cover(&search, missing);
    choose_best(&search, &missing);
    ARRAY_FREE(&search.options);
    spare_the_needless(candidates, &missing);
    respect_priorities(candidates, &missing);
    return is_covered(&missing);
}
