/* Who gets which GPUs and cores. */
#include "world.h"

/* Two NUMA nodes of four cores. Core N has the threads 2N and 2N + 1. */
static struct world *world_with_cores(void)
{
    struct world *world = world_start(world_create(16, 64 * GIB));
    struct cpu_core cores[8] = {0};
    for (size_t cpu = 0; cpu < 16; cpu++) {
        cores[cpu / 2].numa_node = (uint32_t)cpu / 8;
        unit_set_add(&cores[cpu / 2].cpus, cpu);
    }
    agent_set_cores(world->agent, cores, COUNT_OF(cores));
    return world;
}

static struct process *launch_exclusive(struct world *world, struct launch launch)
{
    launch.exclusive_cores = true;
    return world_launch(world, launch, 0, MIB);
}

static struct launch with_gpus(struct launch launch, int64_t count)
{
    launch.request.countable_count = 1;
    launch.request.countables[0] = (struct countable){"gpu", count};
    return launch;
}

static void reclass(struct world *world, int job, bool to_borrower)
{
    world_tell(world, (struct message){.kind = MESSAGE_RECLASS, .reclass = {job_id(job), to_borrower}});
}

static void expect_units(const struct unit_set *set, const char *text)
{
    struct unit_set_text found = unit_set_text(set);
    assert_string_equal(found.text, text);
}

static void expect_cpus(const struct world *world, int job, const char *text)
{
    expect_units(&world->jobs[job].placement.cpus, text);
}

static void a_gpu_is_handed_on_only_when_its_holder_has_gone(void **state)
{
    (void)state;
    struct world *world = world_with_cores();
    struct launch adopted = with_gpus(owner(1, 1000, GIB), 1);
    world->jobs[1].alive = true;
    agent_restore(world->agent, &(struct restored_attempt){&adopted, 1001, .gpus = unit_set_parse("0")});
    struct process *victim = world_launch(world, with_gpus(borrower(2, 1000, GIB), 1), 0, MIB);
    victim->ignores_warning = true;
    expect_units(&victim->gpus, "1");
    struct process *next = world_launch(world, with_gpus(owner(3, 1000, GIB), 1), 0, MIB);
    world_run(world, 5 * SECOND);
    assert_int_equal(next->launches, 0);
    world_run(world, 6 * SECOND);
    expect_units(&next->gpus, "1");
    world_exit(world, 1);
    expect_units(&world_launch(world, with_gpus(owner(4, 1000, GIB), 1), 0, MIB)->gpus, "0");
    expect_units(&world_launch(world, owner(5, 1000, GIB), 0, MIB)->gpus, "");
    world_destroy(world);
}

static void whole_cores_come_from_the_fullest_numa_node_that_has_enough(void **state)
{
    (void)state;
    struct world *world = world_with_cores();
    world_launch(world, owner(1, 1000, GIB), 0, MIB);
    expect_cpus(world, 1, "");
    launch_exclusive(world, owner(2, 3000, GIB));
    expect_cpus(world, 2, "12-15");
    launch_exclusive(world, owner(3, 500, GIB));
    expect_cpus(world, 3, "10-11");
    launch_exclusive(world, owner(4, 4000, GIB));
    expect_cpus(world, 4, "4-7");
    expect_cpus(world, 1, "0-3,8-9");
    for (int job = 2; job <= 4; job++)
        world_exit(world, job);
    expect_cpus(world, 1, "");
    launch_exclusive(world, owner(5, 10000, GIB));
    expect_cpus(world, 5, "6-15");
    world_destroy(world);
}

static void rounding_up_to_whole_cores_takes_nothing_that_others_booked(void **state)
{
    (void)state;
    struct world *world = world_with_cores();
    launch_exclusive(world, owner(1, 500, GIB));
    world_launch(world, borrower(2, 100, GIB), 0, MIB);
    world_launch(world, owner(3, 14000, GIB), 0, MIB);
    expect_cpus(world, 3, "0-13");
    world_launch(world, owner(4, 1000, GIB), 0, MIB);
    expect_cpus(world, 3, "0-13,15");
    world_launch(world, owner(5, 500, GIB), 0, MIB);
    expect_cpus(world, 3, "0-15");
    expect_cpus(world, 1, "14-15");
    expect_cpus(world, 2, "0-13");
    world_exit(world, 4);
    world_exit(world, 5);
    expect_cpus(world, 3, "0-13");
    world_destroy(world);
}

static void one_that_finds_no_cores_runs_and_is_pinned_later(void **state)
{
    (void)state;
    struct world *world = world_with_cores();
    launch_exclusive(world, owner(1, 15000, GIB));
    struct process *late = launch_exclusive(world, owner(2, 1000, GIB));
    assert_true(late->alive && !late->placement.exclusive);
    expect_cpus(world, 2, "15");
    world_exit(world, 1);
    assert_true(late->placement.exclusive);
    expect_cpus(world, 2, "14-15");
    world_destroy(world);
}

static void only_an_owner_is_pinned_and_its_idle_cores_are_not_lent(void **state)
{
    (void)state;
    struct world *world = world_with_cores();
    struct process *job = launch_exclusive(world, borrower(1, 8000, GIB));
    world_launch(world, borrower(2, 1000, GIB), 0, MIB);
    world_run(world, 5 * SECOND);
    assert_false(job->placement.exclusive);
    assert_between(world->report.lendable.cpu_milli, 12000, 16000);
    reclass(world, 1, false);
    world_run(world, 5 * SECOND);
    expect_cpus(world, 1, "8-15");
    expect_cpus(world, 2, "0-7");
    assert_between(world->report.lendable.cpu_milli, 4000, 8000);
    reclass(world, 1, true);
    expect_cpus(world, 1, "");
    expect_cpus(world, 2, "");
    assert_int_equal(world_victims(world), 0);
    world_destroy(world);
}

static void restored_pins_stand_and_stale_ones_are_lifted(void **state)
{
    (void)state;
    struct world *world = world_with_cores();
    struct launch pinned = owner(1, 2000, GIB), other = owner(2, 1000, GIB);
    pinned.exclusive_cores = true;
    world->jobs[1] = (struct process){.alive = true, .placement = {unit_set_parse("2-3"), true}};
    world->jobs[2] = (struct process){.alive = true, .placement = {unit_set_parse("0-1"), false}};
    agent_restore(world->agent,
                  &(struct restored_attempt){&pinned, 1001, .placement = world->jobs[1].placement});
    agent_restore(world->agent,
                  &(struct restored_attempt){&other, 1002, .placement = world->jobs[2].placement});
    launch_exclusive(world, owner(3, 6000, GIB));
    expect_cpus(world, 1, "2-3");
    expect_cpus(world, 2, "8-15");
    expect_cpus(world, 3, "0-1,4-7");
    world_destroy(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gpu_is_handed_on_only_when_its_holder_has_gone),
        cmocka_unit_test(whole_cores_come_from_the_fullest_numa_node_that_has_enough),
        cmocka_unit_test(rounding_up_to_whole_cores_takes_nothing_that_others_booked),
        cmocka_unit_test(one_that_finds_no_cores_runs_and_is_pinned_later),
        cmocka_unit_test(only_an_owner_is_pinned_and_its_idle_cores_are_not_lent),
        cmocka_unit_test(restored_pins_stand_and_stale_ones_are_lifted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
