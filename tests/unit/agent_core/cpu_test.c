/* Borrowers' quotas, and starving. */
#include "world.h"

static int64_t borrowed_cpu(const struct world *world)
{
    int64_t sum = 0;
    for (int job = 1; job < JOBS_MAX; job++)
        sum += world->jobs[job].borrower ? world->jobs[job].cpu_milli : 0;
    return sum;
}

static void a_squeezed_outside_process_gets_its_cpu_back_and_returns_it(void **state)
{
    (void)state;
    for (int cpus = 1; cpus <= 64; cpus *= 2) {
        struct world *world = world_start(world_create(cpus, 64 * GIB));
        for (int job = 1; job <= 2 * cpus; job++)
            world_launch(world, borrower(job, 500, MIB), 1000, MIB);
        world->outside.cpu_milli = 30;
        world_run(world, 3 * SECOND);
        assert_int_equal(world->jobs[1].quota_milli, 0);
        world->outside.cpu_milli = cpus == 1 ? 1000 : cpus * 500;
        world_run(world, 4 * SECOND);
        for (int step = 0; step < 20; step++) {
            assert_true(10 * world->outside_cpu_milli >= 9 * world->outside.cpu_milli);
            world_run(world, 250);
        }
        world->outside.cpu_milli = 0;
        world_run(world, 2 * SECOND);
        assert_true(borrowed_cpu(world) >= cpus * 900);
        world_destroy(world);
    }
}

static void borrowers_fill_a_slice_and_stay_inside_it(void **state)
{
    (void)state;
    struct world *world = world_create(4, 4 * GIB);
    world->host.cpu_milli = 16000;
    world->outside.cpu_milli = 6000;
    struct process *booked = world_launch(world_start(world), owner(1, 4000, MIB), 0, MIB);
    world_launch(world, borrower(2, 1000, MIB), 16000, MIB);
    assert_int_equal(world->jobs[2].quota_milli, 4000);
    world_launch(world, borrower(3, 1000, MIB), 1000, MIB);
    world_launch(world, borrower(4, 1000, MIB), 0, MIB);
    for (booked->wants.cpu_milli = 0; booked->wants.cpu_milli <= 3000; booked->wants.cpu_milli += 1500) {
        world_run(world, 3 * SECOND);
        for (int step = 0; step < 10; step++) {
            assert_between(borrowed_cpu(world) + booked->cpu_milli, 3800, 4150);
            world_run(world, 250);
        }
    }
    assert_int_equal(booked->quota_milli, 0);
    world_tell(world, (struct message){.kind = MESSAGE_RECLASS, .reclass = {job_id(2), false}});
    assert_false(world->jobs[2].borrower);
    assert_int_equal(world->jobs[2].quota_milli, 0);
    world_destroy(world);
}

static void starving_is_said_once_it_outlasts_the_useful_run_and_never_of_a_sleeper(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(2, 4 * GIB));
    struct process *spinner = world_launch(world, borrower(2, 1000, MIB), 1000, MIB);
    struct process *sleeper = world_launch(world, borrower(3, 1000, MIB), 0, MIB);
    world_run(world, 10 * SECOND);
    world_launch(world, owner(1, 2000, MIB), 2000, MIB);
    world_run(world, 9 * SECOND);
    assert_int_equal(spinner->starved_messages, 0);
    world_run(world, 4 * SECOND);
    assert_between(spinner->starved_messages, 2, 8);
    world_exit(world, 1);
    world_run(world, SECOND);
    spinner->starved_messages = 0;
    world_run(world, 4 * SECOND);
    assert_int_equal(spinner->starved_messages + sleeper->starved_messages, 0);
    assert_int_equal(world_victims(world), 0);
    world_destroy(world);
}

static void an_owner_counts_as_waiting_only_within_its_request(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(2, 4 * GIB));
    struct process *process = world_launch(world, owner(1, 2000, MIB), 8000, MIB);
    world_run(world, 30 * SECOND);
    assert_true(process->wait_us > 0);
    assert_int_equal(world->report.waiting_owners, 0);

    world->outside.cpu_milli = 8000;
    world_run(world, 30 * SECOND);
    assert_int_equal(world->report.waiting_owners, 1);
    assert_between(world->report.awaited_cpu_milli, 201, 2000 - process->cpu_milli + 10);

    process->wants.cpu_milli = 0;
    world_run(world, 30 * SECOND);
    assert_int_equal(world->report.waiting_owners, 0);
    world_destroy(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_owner_counts_as_waiting_only_within_its_request),
        cmocka_unit_test(a_squeezed_outside_process_gets_its_cpu_back_and_returns_it),
        cmocka_unit_test(borrowers_fill_a_slice_and_stay_inside_it),
        cmocka_unit_test(starving_is_said_once_it_outlasts_the_useful_run_and_never_of_a_sleeper),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
