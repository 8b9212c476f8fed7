/* Half of n1 is owned for a minute by job 1, and job 2 gathers the other half. */
#include "allocator/core/container.h"
#include "allocator/core/job.h"
#include "tests/unit/allocator_core/queues.h"

enum { OWNER = 1, GATHERER = 2 };

#define LIMITED(size, seconds) \
    size, .class = CLASS_GUARANTEED, .policy.stop.time_limit_ms = 1000 * (int64_t)(seconds)

static struct world *gather(void **state, int64_t owner_limit_s)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(4));
    SUBMIT(world, LIMITED(UNITS(2), owner_limit_s));
    SUBMIT(world, UNITS(4));
    return world;
}

static void only_a_job_that_ends_in_time_starts_in_the_hold(void **state)
{
    struct world *world = gather(state, 60);
    uint64_t endless = SUBMIT(world, UNITS(1)), slow = SUBMIT(world, LIMITED(UNITS(1), 61));
    uint64_t quick = SUBMIT(world, LIMITED(UNITS(1), 60));
    assert_place(world, endless, "waits");
    assert_place(world, quick, "owns on n1");
    assert_string_equal(
        reason_text(world, slow, "backfill_window"),
        "room for it on n1 is held for job 2, which needs it in 1m, and it has a time limit of 1m1s");
    UPDATE(world, slow, .sets_time_limit = true, .time_limit_ms = 10000);
    assert_place(world, slow, "owns on n1");
    finish(world, quick);
    finish(world, slow);
    assert_place(world, endless, "waits");
    finish(world, OWNER);
    assert_place(world, GATHERER, "owns on n1");
    assert_demotions(world, 0);
}

static void it_is_demoted_if_the_hold_is_complete_sooner(void **state)
{
    struct world *world = gather(state, 60);
    uint64_t job = SUBMIT(world, LIMITED(UNITS(1), 30), .count = 3);
    assert_owners(world, job, 2);
    finish(world, OWNER);
    assert_place(world, GATHERER, "owns on n1");
    assert_borrowers(world, job, 2);
}

static void the_gatherer_can_still_preempt_there(void **state)
{
    struct world *world = gather(state, 60);
    uint64_t job = SUBMIT(world, LIMITED(UNITS(2), 30));
    assert_place(world, job, "owns on n1");
    UPDATE(world, OWNER, .sets_priority = true, .priority = -1);
    assert_place(world, GATHERER, "owns on n1");
}

static void no_hold_is_backfilled_whose_end_is_unknown(void **state)
{
    struct world *world = gather(state, 0);
    assert_place(world, SUBMIT(world, LIMITED(UNITS(1), 1)), "waits");
}

static void the_checker_sees_a_backfiller_that_could_delay(void **state)
{
    struct world *world = gather(state, 60);
    struct err err;
    uint64_t job = SUBMIT(world, LIMITED(UNITS(2), 30));
    struct container *container = container_find(world->cluster, job, 0);
    assert_int_equal(check_backfill(world->cluster, container, &err), 0);
    job_find(world->cluster, job)->record.policy.stop.time_limit_ms = 61000;
    assert_int_equal(check_backfill(world->cluster, container, &err), -EINVAL);
    container_find(world->cluster, OWNER, 0)->backfills = container->backfills;
    assert_caught(world, check_line_is_still, "delayed by backfill");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(only_a_job_that_ends_in_time_starts_in_the_hold),
        WORLD_TEST(it_is_demoted_if_the_hold_is_complete_sooner),
        WORLD_TEST(the_gatherer_can_still_preempt_there),
        WORLD_TEST(no_hold_is_backfilled_whose_end_is_unknown),
        WORLD_TEST(the_checker_sees_a_backfiller_that_could_delay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
