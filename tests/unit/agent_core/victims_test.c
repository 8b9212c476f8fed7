/* The choice of victims, against trying every set. */
#include "world.h"

#include "agent/core/victims.h"

enum { ROUNDS = 3000, KINDS = 2 };

static int64_t below(uint64_t *seed, int64_t bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((*seed >> 33) % (uint64_t)bound);
}

static struct victim_candidates random_candidates(uint64_t *seed, int64_t count, struct resources *shortfall)
{
    struct victim_candidates candidates = {0};
    int64_t kinds = 1 + below(seed, KINDS);
    for (int64_t i = 0; i < count; i++) {
        struct victim_candidate *candidate = ARRAY_ADD(&candidates.list);
        candidate->user = below(seed, 2) ? "alice" : "bob";
        candidate->master = below(seed, 6) == 0;
        candidate->lost_work = below(seed, 50);
        for (int64_t kind = 0; kind < kinds; kind++)
            candidate->frees.of[kind] = below(seed, 100);
    }
    *shortfall = (struct resources){0};
    for (int64_t kind = 0; kind < kinds; kind++)
        shortfall->of[kind] = 1 + below(seed, 50 * count);
    return candidates;
}

/* Masters, lost work and members as one number. INT64_MAX if the set does not cover. */
static int64_t cost_of(const struct victim_candidates *candidates, unsigned set, struct resources missing)
{
    int64_t cost = 0;
    for (size_t i = 0; i < candidates->list.count; i++) {
        const struct victim_candidate *candidate = &candidates->list.items[i];
        if (!(set >> i & 1))
            continue;
        cost += candidate->master * INT64_C(1000000) + candidate->lost_work * 100 + 1;
        resources_subtract(&missing, &candidate->frees);
    }
    return resources_fit(&missing, &(struct resources){0}) ? cost : INT64_MAX;
}

static unsigned choose(struct victim_candidates *candidates, const struct resources *shortfall)
{
    bool covered = victims_choose(candidates, shortfall);
    unsigned set = 0;
    for (size_t i = 0; i < candidates->list.count; i++)
        set |= (unsigned)candidates->list.items[i].chosen << i;
    assert_int_equal(covered, set != 0);
    return set;
}

static void the_set_is_the_cheapest_whatever_other_users_priorities_are(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        struct resources shortfall;
        struct victim_candidates candidates = random_candidates(&seed, 1 + round % 11, &shortfall);
        ARRAY_FOREACH (candidate, &candidates.list)
            candidate->priority = strcmp(candidate->user, "bob") == 0 ? 1000 : 0;
        int64_t best = INT64_MAX;
        for (unsigned set = 0; set < 1U << candidates.list.count; set++) {
            int64_t cost = cost_of(&candidates, set, shortfall);
            best = cost < best ? cost : best;
        }
        assert_int_equal(cost_of(&candidates, choose(&candidates, &shortfall), shortfall), best);
        ARRAY_FREE(&candidates.list);
    }
}

static void with_priorities_the_set_covers_and_nobody_could_be_spared(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        struct resources shortfall;
        struct victim_candidates candidates = random_candidates(&seed, 1 + round % 20, &shortfall);
        ARRAY_FOREACH (candidate, &candidates.list)
            candidate->priority = (int32_t)below(&seed, 4) - 2;
        unsigned set = choose(&candidates, &shortfall);
        assert_int_equal(cost_of(&candidates, set, shortfall) == INT64_MAX,
                         cost_of(&candidates, ~0U, shortfall) == INT64_MAX);
        for (size_t i = 0; i < candidates.list.count; i++)
            if (set >> i & 1)
                assert_int_equal(cost_of(&candidates, set & ~(1U << i), shortfall), INT64_MAX);
        ARRAY_FREE(&candidates.list);
    }
}

static void a_users_lower_priority_goes_first_but_a_master_last(void **state)
{
    (void)state;
    struct victim_candidate list[] = {
        {.user = "alice", .priority = 5, .lost_work = 1, .frees = {{100}}},
        {.user = "alice", .priority = 1, .lost_work = 50, .frees = {{50}}},
        {.user = "alice", .priority = 1, .lost_work = 50, .frees = {{50}}},
        {.user = "alice", .priority = 0, .lost_work = 0, .frees = {{100}}, .master = true},
        {.user = "bob", .priority = -9, .lost_work = 2, .frees = {{100}}},
    };
    struct victim_candidates candidates = {{list, COUNT_OF(list), COUNT_OF(list)}};
    assert_int_equal(choose(&candidates, &(struct resources){{100}}), 2 | 4);
}

static void thousands_of_candidates_give_a_set_with_nobody_to_spare(void **state)
{
    (void)state;
    uint64_t seed = 3;
    struct resources missing;
    struct victim_candidates candidates = random_candidates(&seed, 3000, &missing);
    missing = (struct resources){{40000}};
    assert_true(victims_choose(&candidates, &missing));
    ARRAY_FOREACH (candidate, &candidates.list)
        missing.of[0] -= candidate->chosen ? candidate->frees.of[0] : 0;
    assert_true(missing.of[0] <= 0);
    ARRAY_FOREACH (candidate, &candidates.list)
        assert_true(!candidate->chosen || missing.of[0] + candidate->frees.of[0] > 0);
    ARRAY_FREE(&candidates.list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_set_is_the_cheapest_whatever_other_users_priorities_are),
        cmocka_unit_test(with_priorities_the_set_covers_and_nobody_could_be_spared),
        cmocka_unit_test(a_users_lower_priority_goes_first_but_a_master_last),
        cmocka_unit_test(thousands_of_candidates_give_a_set_with_nobody_to_spare),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
