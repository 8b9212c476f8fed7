/* Time limits, signals, and a job's own warning signal and grace time. */
#include <signal.h>

#include "world.h"

static struct process *launch_with(struct world *world, struct launch launch, struct stop_terms terms)
{
    launch.terms = terms;
    world->jobs[launch.id.job].ignores_warning = true;
    return world_launch(world, launch, 0, MIB);
}

static void set_limit(struct world *world, int job, int64_t limit_ms)
{
    world_tell(world, (struct message){.kind = MESSAGE_LIMIT, .limit = {job_id(job), limit_ms}});
}

static void a_limit_warns_and_then_kills_without_the_allocator(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    int64_t start_ms = world->now_ms;
    struct process *job =
        launch_with(world, owner(1, 1000, GIB), (struct stop_terms){2345, SIGUSR1, true, 1500});
    struct process *abrupt =
        launch_with(world, owner(2, 1000, GIB), (struct stop_terms){.time_limit_ms = 777, .has_grace = true});
    agent_session_down(world->agent);
    world_run(world, 5 * SECOND);
    assert_int_equal(job->warned_ms - start_ms, 2345);
    assert_int_equal(job->last_signal, SIGUSR1);
    assert_int_equal(job->killed_ms - job->warned_ms, 1500);
    assert_int_equal(abrupt->warnings, 0);
    assert_int_equal(abrupt->killed_ms - start_ms, 777);
    world_connect(world);
    assert_int_equal(world->hello[0].end.reason, END_TIME_LIMIT);
    assert_int_equal(world->hello[0].time_limit_ms, 2345);
    world_destroy(world);
}

static void a_limit_changes_while_it_runs_and_counts_from_the_launch(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    int64_t start_ms = world->now_ms;
    for (int job = 1; job <= 3; job++)
        launch_with(world, owner(job, 1000, GIB), (struct stop_terms){.time_limit_ms = 3 * SECOND});
    world_run(world, 2 * SECOND);
    set_limit(world, 1, 5 * SECOND);
    set_limit(world, 2, SECOND);
    set_limit(world, 3, 0);
    world_run(world, 10 * SECOND);
    assert_int_equal(world->jobs[1].recorded_limit_ms, 5 * SECOND);
    assert_int_equal(world->jobs[1].warned_ms - start_ms, 5 * SECOND);
    assert_int_equal(world->jobs[2].warned_ms - start_ms, 2 * SECOND);
    assert_int_equal(world->jobs[3].warnings, 0);
    world_destroy(world);
}

static void a_restored_attempt_keeps_what_is_left_of_its_limit(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    struct launch launch = owner(1, 1000, GIB);
    launch.terms.time_limit_ms = 60 * SECOND;
    world->jobs[1].alive = true;
    agent_restore(world->agent, &(struct restored_attempt){&launch, 1001, .age_ms = 58 * SECOND});
    int64_t restored_ms = world->now_ms;
    world_run(world, 3 * SECOND);
    assert_int_equal(world->jobs[1].warned_ms - restored_ms, 2 * SECOND);
    assert_int_equal(world->jobs[1].end.reason, END_TIME_LIMIT);
    world_destroy(world);
}

static void an_owner_waits_for_a_gpu_no_longer_than_the_node_allows(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    struct launch holder = borrower(1, 1000, GIB), asker = owner(2, 1000, GIB);
    holder.request.countable_count = asker.request.countable_count = 1;
    holder.request.countables[0] = asker.request.countables[0] = (struct countable){"gpu", 2};
    struct process *victim = launch_with(world, holder, (struct stop_terms){0, SIGUSR2, true, 3600 * SECOND});
    struct process *waiter = launch_with(world, asker, (struct stop_terms){.time_limit_ms = 30 * SECOND});
    assert_int_equal(victim->last_signal, SIGUSR2);
    world_run(world, 125 * SECOND);
    assert_int_equal(victim->killed_ms - victim->warned_ms, 120 * SECOND);
    assert_int_equal(waiter->launches, 1);
    assert_int_equal(waiter->warnings, 0); /* The wait is no part of its limit. */
    world_destroy(world);
}

static void a_long_grace_never_costs_an_owner_memory(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    struct process *grower = world_launch(world, owner(1, 1000, 4 * GIB), 0, MIB);
    world_run(world, 3 * SECOND);
    struct process *victim =
        launch_with(world, borrower(2, 1000, GIB), (struct stop_terms){0, SIGUSR1, true, 100 * SECOND});
    victim->wants.memory_bytes = GIB;
    grower->grows_per_s = 200 * MIB;
    grower->wants.memory_bytes = 3500 * MIB;
    world_run(world, 20 * SECOND);
    assert_int_equal(victim->warnings, 1);
    assert_int_equal(victim->end.reason, END_EVICTED);
    assert_between(world->peak_bytes, 3 * GIB, 4 * GIB - 32 * MIB);
    world_destroy(world);
}

static void a_signal_reaches_only_what_runs(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    for (int job = 1; job <= 2; job++)
        world_launch(world, owner(job, 1000, GIB), 0, 0);
    world_exit(world, 2);
    for (int job = 1; job <= 3; job++)
        world_tell(world, (struct message){.kind = MESSAGE_SIGNAL, .signal = {job_id(job), SIGHUP}});
    assert_int_equal(world->jobs[1].last_signal, SIGHUP);
    assert_int_equal(world->jobs[2].last_signal + world->jobs[3].last_signal, 0);
    world_destroy(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_limit_warns_and_then_kills_without_the_allocator),
        cmocka_unit_test(a_limit_changes_while_it_runs_and_counts_from_the_launch),
        cmocka_unit_test(a_restored_attempt_keeps_what_is_left_of_its_limit),
        cmocka_unit_test(an_owner_waits_for_a_gpu_no_longer_than_the_node_allows),
        cmocka_unit_test(a_long_grace_never_costs_an_owner_memory),
        cmocka_unit_test(a_signal_reaches_only_what_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
