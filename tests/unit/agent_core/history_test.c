/* The node's history as owners come and go, and across a restart. */
#include "world.h"

enum { MINUTE = 60 * SECOND };

static int64_t peak_mib(const struct world *world)
{
    return world->report.predicted_peak.memory_bytes / MIB;
}

/* Job 1 holds 1 GiB throughout. Job 2 has just had a burst of 8 GiB. */
static struct world *world_after_a_burst(void)
{
    struct world *world = world_start(world_create(4, 16 * GIB));
    world_launch(world, owner(1, 1000, 6 * GIB), 0, GIB);
    struct process *big = world_launch(world, owner(2, 1000, 10 * GIB), 0, 0);
    world_run(world, 30 * SECOND);
    big->wants.memory_bytes = 8 * GIB;
    world_run(world, 2 * SECOND);
    big->wants.memory_bytes = 0;
    world_run(world, SECOND);
    return world;
}

static void restart(struct world *world)
{
    struct agent_history history;
    agent_save_history(world->agent, &history);
    agent_destroy(world->agent);
    world->agent =
        agent_create(&world->node, &(struct agent_policy){.warmup_ms = SECOND, .risk = 0.01}, world->now_ms);
    const struct launch launches[] = {owner(1, 1000, 6 * GIB), owner(2, 1000, 10 * GIB)};
    for (size_t i = 0; i < COUNT_OF(launches); i++)
        if (world->jobs[i + 1].alive)
            agent_restore(world->agent, &(struct restored_attempt){&launches[i], 1, .age_ms = MINUTE});
    agent_restore_history(world->agent, &history, 0);
    ARRAY_FREE(&history.owners);
    world_run(world, 1);
    world_connect(world);
}

static void a_restart_keeps_the_prediction(void **state)
{
    (void)state;
    struct world *world = world_after_a_burst();
    int64_t before = peak_mib(world);
    assert_true(before > 8 * 1024);
    restart(world);
    assert_between(peak_mib(world), before - 500, before);
    world_exit(world, 2);
    assert_between(peak_mib(world), 1024, 4096);
    world_destroy(world);
}

static void an_owner_that_ended_during_a_restart_takes_its_peak_along(void **state)
{
    (void)state;
    struct world *world = world_after_a_burst();
    world->jobs[2].alive = false;
    restart(world);
    assert_between(peak_mib(world), 1024, 4096);
    world_destroy(world);
}

static void a_demoted_owner_takes_its_peak_along_and_brings_it_back(void **state)
{
    (void)state;
    struct world *world = world_after_a_burst();
    world_tell(world, (struct message){.kind = MESSAGE_RECLASS, .reclass = {job_id(2), true}});
    assert_between(peak_mib(world), 1024, 4096);
    world_tell(world, (struct message){.kind = MESSAGE_RECLASS, .reclass = {job_id(2), false}});
    assert_true(peak_mib(world) > 8 * 1024);
    world_destroy(world);
}

static void growth_is_a_miss_but_a_new_owner_is_not(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 16 * GIB));
    struct process *first = world_launch(world, owner(1, 1000, 8 * GIB), 0, GIB);
    world_run(world, 3 * SECOND);
    world_launch(world, owner(2, 1000, 8 * GIB), 0, 7 * GIB);
    world_run(world, 3 * SECOND);
    assert_int_equal(world->report.lending.memory.missed, 0);
    first->wants.memory_bytes = 7 * GIB;
    world_run(world, 2 * SECOND);
    assert_int_equal(world->report.lending.memory.missed, 1);
    assert_int_equal(world->report.lending.cpu.missed, 0);
    assert_int_equal(world->report.lending.risk_ppm, 10000);
    world_destroy(world);
}

static void a_big_owner_leaves_no_wide_margin_behind(void **state)
{
    (void)state;
    struct world *world = world_after_a_burst();
    world_run(world, 5 * MINUTE);
    world_exit(world, 2);
    world_run(world, 2 * SECOND);
    assert_between(peak_mib(world), 1024, 4096);
    world_destroy(world);
}

static void outside_use_that_starts_with_the_agent_keeps_the_margin_small(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(16, 16 * GIB));
    world_run(world, 2 * SECOND);
    world->outside.cpu_milli = 2000;
    world_launch(world, owner(1, 16000, GIB), 0, 0);
    world_run(world, 3 * SECOND);
    assert_between(world->report.lendable.cpu_milli, 11600, 14000);
    world_destroy(world);
}

static void watching_adds_up_what_would_have_been_lent(void **state)
{
    (void)state;
    struct world *world = world_create(4, 4 * GIB);
    world->node.lend = LEND_WATCH;
    world_run(world_start(world), 10 * SECOND);
    world_launch(world, owner(1, 4000, GIB), 4000, 0);
    world_run(world, 10 * SECOND);
    assert_between(world->report.lending.watched_ms, 19 * SECOND, 20 * SECOND);
    assert_between(world->report.lending.mean_offer.cpu_milli, 1900, 2150);
    world_destroy(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_restart_keeps_the_prediction),
        cmocka_unit_test(an_owner_that_ended_during_a_restart_takes_its_peak_along),
        cmocka_unit_test(a_demoted_owner_takes_its_peak_along_and_brings_it_back),
        cmocka_unit_test(growth_is_a_miss_but_a_new_owner_is_not),
        cmocka_unit_test(a_big_owner_leaves_no_wide_margin_behind),
        cmocka_unit_test(outside_use_that_starts_with_the_agent_keeps_the_margin_small),
        cmocka_unit_test(watching_adds_up_what_would_have_been_lent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
