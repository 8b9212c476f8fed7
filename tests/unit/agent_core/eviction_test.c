/* Taking memory and countable resources back. */
#include "world.h"

/* Job 1 has booked the node and uses nothing yet. */
static struct world *booked(struct world *world)
{
    world_launch(world_start(world), owner(1, 1000, world->node.capacity.memory_bytes), 0, 0);
    world_run(world, 2 * SECOND);
    return world;
}

static struct process *hold(struct world *world, int job, int64_t mib)
{
    struct process *process = world_launch(world, borrower(job, 100, mib * MIB), 0, mib * MIB);
    assert_int_equal(process->launches, 1);
    return process;
}

static void grow_owner(struct world *world, int64_t to_mib, int64_t per_s)
{
    world->jobs[1].wants.memory_bytes = to_mib * MIB;
    world->jobs[1].grows_per_s = per_s;
}

static struct launch with_gpus(struct launch launch, int64_t count)
{
    launch.request.countable_count = 1;
    launch.request.countables[0] = (struct countable){"gpu", count};
    return launch;
}

/* Kubernetes issue 51745: the decision came from old numbers, and the kernel was quicker. */
static void an_owner_growing_fast_never_meets_the_limit_with_no_allocator(void **state)
{
    (void)state;
    for (int64_t node_mib = 512; node_mib <= 8192; node_mib *= 2) {
        for (int64_t phase_ms = 0; phase_ms < 500; phase_ms += 71) {
            struct world *world = booked(world_create(4, node_mib * MIB));
            for (int job = 2; job <= 7; job++)
                hold(world, job, node_mib / 8)->frees_per_s = 7 * GIB;
            agent_session_down(world->agent);
            world_run(world, 2 * SECOND + phase_ms);
            grow_owner(world, node_mib * 5 / 8, GIB);
            world_run(world, 6 * SECOND);
            assert_between(world->peak_bytes / MIB, node_mib * 15 / 16, node_mib - 1);
            assert_int_equal(world_victims(world), 4); /* Three would leave all of the node in use. */
            assert_true(world->jobs[1].alive);
            world_destroy(world);
        }
    }
}

/* earlyoom issue 309: the victim's memory was not free yet, so small processes died too. */
static void one_large_slowly_freed_victim_is_enough(void **state)
{
    (void)state;
    for (int64_t per_s = GIB; per_s <= 1024 * GIB; per_s *= 1024) {
        struct world *world = booked(world_create(4, 4 * GIB));
        hold(world, 2, 2048)->frees_per_s = 20 * MIB;
        world_run(world, SECOND);
        for (int job = 3; job < 13; job++)
            hold(world, job, 17);
        world_run(world, 2 * SECOND);
        grow_owner(world, 1850, per_s);
        world_run(world, 110 * SECOND);
        assert_int_equal(world_victims(world), 1);
        assert_int_equal(world->jobs[2].end.reason, END_EVICTED);
        world_destroy(world);
    }
}

static void growth_that_stops_early_takes_only_the_large_borrower(void **state)
{
    (void)state;
    struct world *world = booked(world_create(4, GIB));
    hold(world, 2, 200);
    world_run(world, SECOND);
    for (int job = 3; job < 13; job++)
        hold(world, job, 17);
    world_run(world, 2 * SECOND);
    grow_owner(world, 780, GIB);
    world_run(world, 3 * SECOND);
    assert_int_equal(world->jobs[2].end.reason, END_EVICTED);
    assert_int_equal(world_victims(world), 1);
    world_destroy(world);
}

static void growth_to_the_request_leaves_no_victim_needless_in_hindsight(void **state)
{
    (void)state;
    unsigned seed = 1;
    for (int round = 0; round < 60; round++) {
        struct world *world = world_start(world_create(4, GIB));
        int64_t request_mib = 400 + rand_r(&seed) % 400;
        world_launch(world, owner(1, 1000, request_mib * MIB), 0, 0);
        world_run(world, 2 * SECOND);
        for (int job = 2; world->report.lendable.memory_bytes >= 200 * MIB; job++) {
            hold(world, job, 50 << rand_r(&seed) % 3)->frees_per_s = 7 * GIB;
            world_run(world, rand_r(&seed) % 300);
        }
        world_run(world, SECOND);
        grow_owner(world, request_mib - rand_r(&seed) % 40, GIB);
        world_run(world, 2 * SECOND);
        int64_t used = 0;
        for (int job = 1; job < JOBS_MAX; job++)
            used += world->jobs[job].memory_bytes;
        assert_true(used <= 960 * MIB);
        for (int job = 2; job < JOBS_MAX; job++)
            if (world->jobs[job].end.reason == END_EVICTED)
                assert_between((used + world->jobs[job].wants.memory_bytes) / MIB, 960, 2048);
        world_destroy(world);
    }
}

static void a_victim_that_frees_nothing_is_not_counted_on_for_ever(void **state)
{
    (void)state;
    struct world *world = booked(world_create(4, 4 * GIB));
    hold(world, 2, 1024);
    world_run(world, SECOND);
    hold(world, 3, 1024)->frees_per_s = 1;
    grow_owner(world, 2040, 0);
    world_run(world, 4 * SECOND);
    assert_int_equal(world->jobs[3].kills, 1);
    assert_int_equal(world_victims(world), 1);
    world_run(world, 2 * SECOND);
    assert_int_equal(world_victims(world), 2);
    world_destroy(world);
}

static void slow_growth_gives_a_warning_and_the_grace_time(void **state)
{
    (void)state;
    struct world *world = booked(world_create(4, 4 * GIB));
    struct process *victim = hold(world, 2, 1024);
    victim->ignores_warning = true;
    grow_owner(world, 2850, 100 * MIB);
    world_run(world, 40 * SECOND);
    assert_int_equal(victim->warnings, 1);
    assert_int_equal(victim->killed_ms - victim->warned_ms, 10 * SECOND);
    assert_int_equal(victim->end.reason, END_EVICTED);
    assert_non_null(strstr(victim->end.detail, "of the node's 4 GiB was in use (borrowers 1 GiB, "));
    assert_non_null(strstr(victim->end.detail, "This borrower held 1 GiB and had run for 28"));
    world_destroy(world);
}

static void the_grace_time_is_cut_short_before_the_limit(void **state)
{
    (void)state;
    struct world *world = booked(world_create(4, 4 * GIB));
    struct process *victim = hold(world, 2, 1024);
    victim->ignores_warning = true;
    grow_owner(world, 3500, 100 * MIB);
    world_run(world, 40 * SECOND);
    assert_between(victim->killed_ms - victim->warned_ms, SECOND, 2560);
    assert_true(world->peak_bytes < 4 * GIB);
    world_destroy(world);
}

static void fast_growth_gives_no_warning(void **state)
{
    (void)state;
    struct world *world = booked(world_create(4, GIB));
    struct process *victim = hold(world, 2, 512);
    grow_owner(world, 900, GIB);
    world_run(world, 2 * SECOND);
    assert_int_equal(victim->warnings, 0);
    assert_int_equal(victim->kills, 1);
    world_destroy(world);
}

static void the_victim_has_lost_least_and_is_judged_by_measured_use(void **state)
{
    (void)state;
    struct world *world = booked(world_create(4, 4 * GIB));
    world_launch(world, borrower(2, 1000, 512 * MIB), 0, 512 * MIB);
    world_run(world, SECOND);
    world_launch(world, borrower(3, 1000, 512 * MIB), 1000, 512 * MIB);
    world_launch(world, borrower(4, 1000, 2 * GIB), 0, MIB);
    world_run(world, 5 * SECOND);
    grow_owner(world, 2900, 0);
    world_run(world, 3 * SECOND);
    assert_int_equal(world->jobs[2].end.reason, END_EVICTED);
    assert_int_equal(world_victims(world), 1);
    world_destroy(world);
}

static void nobody_dies_when_it_would_not_help(void **state)
{
    (void)state;
    struct world *world = booked(world_create(4, 4 * GIB));
    world_launch(world, borrower(2, 1000, GIB), 1000, 2 * MIB);
    world_launch(world, borrower(3, 1000, GIB), 1000, 2 * MIB);
    grow_owner(world, 4000, GIB);
    world_run(world, 10 * SECOND);
    assert_true(world->report.pressure);
    assert_int_equal(world_victims(world), 0);
    world_destroy(world);
}

static void a_short_host_evicts_whatever_the_capacity_says(void **state)
{
    (void)state;
    for (int64_t capacity = 2 * GIB; capacity <= 64 * GIB; capacity *= 32) {
        struct world *world = world_create(4, capacity);
        world->host.memory_bytes = 16 * GIB;
        struct process *victim = hold(world_start(world), 2, 1024);
        world->outside.memory_bytes = 14 * GIB - MIB;
        world_run(world, 2 * SECOND);
        assert_true(victim->alive);
        world->outside.memory_bytes += 100 * MIB;
        world_run(world, 100);
        assert_non_null(strstr(victim->end.detail, "of the host's 16 GiB"));
        world_destroy(world);
    }
}

static void sampling_is_rare_until_borrowers_are_near_the_line(void **state)
{
    (void)state;
    struct world *world = booked(world_create(4, 16 * GIB));
    int expected[] = {10, 20, 200};
    for (size_t step = 0; step < COUNT_OF(expected); step++) {
        if (step == 1)
            hold(world, 2, 1024);
        if (step == 2)
            grow_owner(world, 14 * 1024 - 102, 0);
        world_run(world, 2 * SECOND);
        world->samples = 0;
        world_run(world, 10 * SECOND);
        assert_between(world->samples, expected[step] - 1, expected[step] * 11 / 10);
    }
    world_destroy(world);
}

static void without_cgroups_the_core_enforces_limits_before_it_evicts(void **state)
{
    (void)state;
    struct world *world = world_create(4, GIB);
    world->node.isolation = ISOLATION_NONE;
    hold(world_start(world), 2, 512);
    struct process *greedy = world_launch(world, owner(1, 1000, 256 * MIB), 0, 500 * MIB);
    world_run(world, 200);
    assert_int_equal(greedy->end.reason, END_OUT_OF_MEMORY);
    assert_string_equal(greedy->end.detail, "It used 500 MiB of memory, over its limit of 256 MiB.");
    assert_int_equal(world_victims(world), 1);
    world_destroy(world);
}

static void an_owner_waits_for_the_one_gpu_it_lacks_and_nobody_jumps_in(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    world_launch(world, with_gpus(borrower(2, 1000, MIB), 1), 1000, MIB);
    struct process *idle = world_launch(world, with_gpus(borrower(3, 1000, MIB), 1), 0, MIB);
    idle->ignores_warning = true;
    world_run(world, 2 * SECOND);
    struct process *waiting = world_launch(world, with_gpus(owner(1, 1000, GIB), 1), 0, 0);
    assert_int_equal(idle->warnings, 1);
    assert_int_equal(world_launch(world, with_gpus(borrower(4, 1000, MIB), 1), 0, 0)->end.reason,
                     END_DECLINED);
    assert_true(world->report.pressure);
    assert_int_equal(world_launch(world, owner(5, 1000, GIB), 0, 0)->launches, 1);
    world_run(world, 10 * SECOND - 1);
    assert_int_equal(waiting->launches, 0);
    world_run(world, 2);
    assert_int_equal(waiting->launches, 1);
    assert_int_equal(world_victims(world), 1);
    assert_string_equal(idle->end.detail,
                        "Job 1 is guaranteed 1 gpu that borrowers held. This one held 1 gpu.");
    world_destroy(world);
}

static void an_owner_that_evictions_could_not_serve_causes_none(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    world_launch(world, with_gpus(owner(1, 1000, MIB), 1), 0, 0);
    world_launch(world, with_gpus(borrower(2, 1000, MIB), 1), 0, 0);
    assert_int_equal(world_launch(world, with_gpus(owner(3, 1000, MIB), 2), 0, 0)->end.reason,
                     END_NODE_FAULT);
    assert_int_equal(world_victims(world), 0);
    world_destroy(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_owner_growing_fast_never_meets_the_limit_with_no_allocator),
        cmocka_unit_test(one_large_slowly_freed_victim_is_enough),
        cmocka_unit_test(growth_that_stops_early_takes_only_the_large_borrower),
        cmocka_unit_test(growth_to_the_request_leaves_no_victim_needless_in_hindsight),
        cmocka_unit_test(a_victim_that_frees_nothing_is_not_counted_on_for_ever),
        cmocka_unit_test(slow_growth_gives_a_warning_and_the_grace_time),
        cmocka_unit_test(the_grace_time_is_cut_short_before_the_limit),
        cmocka_unit_test(fast_growth_gives_no_warning),
        cmocka_unit_test(the_victim_has_lost_least_and_is_judged_by_measured_use),
        cmocka_unit_test(nobody_dies_when_it_would_not_help),
        cmocka_unit_test(a_short_host_evicts_whatever_the_capacity_says),
        cmocka_unit_test(sampling_is_rare_until_borrowers_are_near_the_line),
        cmocka_unit_test(without_cgroups_the_core_enforces_limits_before_it_evicts),
        cmocka_unit_test(an_owner_waits_for_the_one_gpu_it_lacks_and_nobody_jumps_in),
        cmocka_unit_test(an_owner_that_evictions_could_not_serve_causes_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
