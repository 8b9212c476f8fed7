/* What a node offers, and whom it turns away. A new, idle node's margin is 15% at the default risk,
 * and about 5% where use is large and flat. */
#include "world.h"

static int64_t lendable_mib(const struct world *world)
{
    return world->report.lendable.memory_bytes / MIB;
}

static void an_empty_node_lends_at_once_up_to_its_admission_line(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    assert_false(world->report.pressure);
    assert_int_equal(world->report.lendable.cpu_milli, 4000);
    assert_int_equal(lendable_mib(world), 3584);
    world_destroy(world);
}

static void a_new_owner_counts_in_full_and_its_charge_leaves_no_history(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    world_launch(world, owner(1, 4000, 4 * GIB), 0, 100 * MIB);
    assert_int_equal(world->report.launches_seen, 1);
    assert_int_equal(world->report.lendable.cpu_milli, 0);
    assert_int_equal(lendable_mib(world), -512);
    world_run(world, 510);
    assert_between(world->report.lendable.cpu_milli, 1300, 1500);
    world_run(world, 510);
    assert_int_equal(world->report.lendable.cpu_milli, 3400);
    assert_int_equal(lendable_mib(world), 2869); /* 3584 - 100 - a margin of 614.4 */
    world_destroy(world);
}

static void an_owner_that_was_busy_only_to_start_lends_half_after_two_warmups(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(1, 512 * MIB));
    struct process *job = world_launch(world, owner(1, 1000, 512 * MIB), 1000, 400 * MIB);
    world_run(world, 800);
    job->wants = (struct usage){0, 10 * MIB};
    world_run(world, 1200);
    assert_between(world->report.lendable.cpu_milli, 500, 1000);
    assert_between(lendable_mib(world), 256, 448);
    world_destroy(world);
}

static void the_prediction_rises_at_once_falls_slowly_and_goes_with_its_owner(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    struct process *job = world_launch(world, owner(1, 1000, 3 * GIB), 0, 0);
    world_launch(world, owner(2, 1000, GIB), 0, 0);
    world_run(world, 20 * SECOND);
    job->wants.memory_bytes = 2 * GIB;
    world_run(world, SECOND);
    assert_int_equal(world->report.predicted_peak.memory_bytes / MIB, 2662);
    job->wants.memory_bytes = 0;
    world_run(world, 2 * SECOND);
    assert_between(world->report.predicted_peak.memory_bytes / MIB, 2200, 2600);
    world_exit(world, 1);
    assert_int_equal(world->report.predicted_peak.memory_bytes / MIB, 614);
    world_destroy(world);
}

static void the_prediction_stops_at_what_owners_could_use(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    world_launch(world, owner(1, 1000, GIB), 1000, GIB);
    world_run(world, 5 * SECOND);
    assert_int_equal(world->report.predicted_peak.memory_bytes, GIB);
    assert_int_equal(world->report.predicted_peak.cpu_milli, 1000);
    world_destroy(world);
}

static void more_risk_lends_more(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    world_launch(world, owner(1, 4000, 4 * GIB), 0, 0);
    world_run(world, 2 * SECOND);
    agent_set_policy(world->agent, &(struct agent_policy){.warmup_ms = SECOND, .risk = 0.09});
    assert_int_equal(world->report.lendable.cpu_milli, 3400);
    world_run(world, SECOND);
    assert_between(world->report.lendable.cpu_milli, 3900, 3990);
    world_destroy(world);
}

static void a_slice_counts_only_the_outside_use_that_spills_over(void **state)
{
    (void)state;
    struct world *world = world_create(2, 2 * GIB);
    world->host = (struct usage){8000, 16 * GIB};
    world->outside = (struct usage){5000, 8 * GIB};
    world_run(world_start(world), 2 * SECOND);
    assert_int_equal(world->report.lendable.cpu_milli, 2000);
    assert_int_equal(lendable_mib(world), 1792);
    world->outside = (struct usage){7000, 14 * GIB + 512 * MIB};
    world_run(world, 2 * SECOND);
    assert_int_equal(world->report.outside_used.cpu_milli, 1000);
    assert_int_equal(world->report.outside_used.memory_bytes, 512 * MIB);
    assert_true(world->report.pressure); /* The host itself is past its admission line. */
    world_destroy(world);
}

static void a_node_larger_than_its_host_lends_until_its_owners_fill_the_host(void **state)
{
    (void)state;
    struct world *world = world_create(16, 64 * GIB);
    world->host = (struct usage){2000, 4 * GIB};
    struct process *job = world_launch(world_start(world), owner(1, 16000, 64 * GIB), 0, 0);
    world_run(world, 2 * SECOND);
    assert_int_equal(world->report.lendable.cpu_milli, 13600);
    assert_between(lendable_mib(world), 48 * 1024, 64 * 1024);
    job->wants.cpu_milli = 16000;
    world_run(world, 2 * SECOND);
    assert_int_equal(world->report.lendable.cpu_milli, 0);
    world_destroy(world);
}

static void watching_reports_figures_and_off_reports_none(void **state)
{
    (void)state;
    for (enum lend_mode mode = LEND_OFF; mode <= LEND_WATCH; mode++) {
        struct world *world = world_create(4, 4 * GIB);
        world->node.lend = mode;
        assert_int_equal(world_start(world)->report.lendable.cpu_milli, mode == LEND_OFF ? 0 : 4000);
        assert_int_equal(world_launch(world, borrower(1, 1000, GIB), 0, 0)->launches, mode == LEND_ON);
        world_destroy(world);
    }
}

static void stalling_on_memory_is_pressure_and_evicts_nobody(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    world_launch(world, borrower(1, 1000, GIB), 0, GIB);
    world->memory_stall = 0.3;
    world_run(world, 2 * SECOND);
    assert_true(world->report.pressure);
    assert_int_equal(world_victims(world), 0);
    world_destroy(world);
}

static void a_late_borrower_is_declined_with_a_report_that_keeps_it_away(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    world_launch(world, owner(1, 1000, 3 * GIB), 0, 0);
    struct process *late = world_launch(world, borrower(2, 1000, GIB), 0, 0);
    assert_int_equal(late->launches, 0);
    assert_int_equal(late->end.reason, END_DECLINED);
    assert_string_equal(late->end.detail,
                        "It needs 1 GiB of memory, and by its arrival the node could lend only 512 MiB.");
    assert_int_equal(world->report.launches_seen, 2);
    assert_int_equal(lendable_mib(world), 512);
    /* A little more than the report allowed is noise, and no reason to refuse. */
    assert_int_equal(world_launch(world, borrower(3, 1000, 520 * MIB), 0, 0)->launches, 1);
    world_destroy(world);
}

/* Koordinator issue 1427: a finished borrower's use was booked to the system. */
static void churning_borrowers_leave_the_offer_flat(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    world_launch(world, owner(1, 4000, 4 * GIB), 1000, GIB);
    world_run(world, 5 * SECOND);
    struct usage steady = world->report.lendable;
    for (int job = 2; job < 102; job++) {
        world_launch(world, borrower(job, 2000, GIB), 2000, 900 * MIB);
        world_run(world, 100);
        world_exit(world, job);
        assert_int_equal(world->report.lendable.cpu_milli, steady.cpu_milli);
        assert_int_equal(world->report.lendable.memory_bytes, steady.memory_bytes);
    }
    assert_int_equal(world->harvested_us, 100 * 200000);
    world_destroy(world);
}

/* Koordinator issue 2529: admitted above the eviction line, evicted, and admitted again. */
static void nothing_starts_between_the_admission_line_and_the_limit(void **state)
{
    (void)state;
    for (int64_t used_mib = 3590; used_mib <= 4090; used_mib += 100) {
        struct world *world = world_start(world_create(4, 4 * GIB));
        world_launch(world, owner(1, 1000, 4 * GIB), 0, used_mib * MIB);
        world_run(world, 3 * SECOND);
        assert_true(world->report.pressure);
        assert_between(lendable_mib(world), -512, -1);
        assert_int_equal(world_launch(world, borrower(2, 10, MIB), 0, MIB)->end.reason, END_DECLINED);
        world_destroy(world);
    }
}

static void a_jump_in_the_cpu_counters_is_not_outside_use(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    for (int64_t jump_us = -1000000000; jump_us <= 1000000000; jump_us += 2000000000) {
        world->busy_us += jump_us;
        world_run(world, SECOND);
        assert_int_equal(world->report.lendable.cpu_milli, 4000);
    }
    world_destroy(world);
}

/* The oversubscription tests of the YARN-1011 branch. A borrower needs all its memory and half its CPU. */
static void yarn_oversubscription_cases(void **state)
{
    (void)state;
    static const struct {
        struct usage node, owned, used, borrowed, ask, lendable; /* CPUs in thousandths, memory in MiB. */
        bool fits;
    } cases[] = {
        /* O1: busy in memory, then in CPU. */
        {{2000, 2048}, {1000, 2048}, {0, 2000}, {0, 0}, {1000, 100}, {1700, -256}, false},
        {{4000, 4096}, {4000, 1024}, {3500, 0}, {0, 0}, {1000, 1024}, {301, 2969}, false},
        /* O2: too big for what is unallocated, but not for what is unused. */
        {{4000, 4096}, {1000, 3600}, {0, 1800}, {0, 0}, {1000, 1024}, {3400, 1558}, true},
        {{4000, 4096}, {3000, 1024}, {1000, 0}, {0, 0}, {2000, 1024}, {2781, 2969}, true},
        /* O3: idle both times. The second is for the allocator to refuse, by max_ratio. */
        {{2000, 4096}, {2000, 1024}, {0, 0}, {0, 0}, {2000, 1024}, {1700, 2969}, true},
        {{2000, 4096}, {2000, 1024}, {0, 0}, {2000, 1024}, {1000, 1024}, {1700, 2969}, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct world *world =
            world_start(world_create(cases[i].node.cpu_milli / 1000, cases[i].node.memory_bytes * MIB));
        world_launch(world, owner(1, cases[i].owned.cpu_milli, cases[i].owned.memory_bytes * MIB),
                     cases[i].used.cpu_milli, cases[i].used.memory_bytes * MIB);
        if (cases[i].borrowed.cpu_milli)
            world_launch(
                world, borrower(2, cases[i].borrowed.cpu_milli, cases[i].borrowed.memory_bytes * MIB), 0, 0);
        world_run(world, 3 * SECOND);
        assert_int_equal(world->report.lendable.cpu_milli, cases[i].lendable.cpu_milli);
        assert_int_equal(lendable_mib(world), cases[i].lendable.memory_bytes);
        assert_int_equal(!world->report.pressure && lendable_mib(world) >= cases[i].ask.memory_bytes &&
                             2 * world->report.lendable.cpu_milli >= cases[i].ask.cpu_milli,
                         cases[i].fits);
        world_destroy(world);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_node_lends_at_once_up_to_its_admission_line),
        cmocka_unit_test(a_new_owner_counts_in_full_and_its_charge_leaves_no_history),
        cmocka_unit_test(an_owner_that_was_busy_only_to_start_lends_half_after_two_warmups),
        cmocka_unit_test(the_prediction_rises_at_once_falls_slowly_and_goes_with_its_owner),
        cmocka_unit_test(the_prediction_stops_at_what_owners_could_use),
        cmocka_unit_test(more_risk_lends_more),
        cmocka_unit_test(a_slice_counts_only_the_outside_use_that_spills_over),
        cmocka_unit_test(a_node_larger_than_its_host_lends_until_its_owners_fill_the_host),
        cmocka_unit_test(watching_reports_figures_and_off_reports_none),
        cmocka_unit_test(stalling_on_memory_is_pressure_and_evicts_nobody),
        cmocka_unit_test(a_late_borrower_is_declined_with_a_report_that_keeps_it_away),
        cmocka_unit_test(churning_borrowers_leave_the_offer_flat),
        cmocka_unit_test(nothing_starts_between_the_admission_line_and_the_limit),
        cmocka_unit_test(a_jump_in_the_cpu_counters_is_not_outside_use),
        cmocka_unit_test(yarn_oversubscription_cases),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
