/* Who borrows, and how much. Cases O1 to O4 re-express numbers from Apache Hadoop's tests (Apache-2.0); what
 * an agent offers in them is tested with the agent's core. */
#include <errno.h>

#include "allocator/core/node.h"
#include "tests/unit/allocator_core/queues.h"

static void test_o1_either_busy_resource_blocks_lending(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=2,memory=2048M");
    SUBMIT(world, "cpus=1,memory=2048M");
    lend(world, "n1", "cpus=1.8,memory=0M");
    uint64_t short_of_memory = SUBMIT(world, "cpus=1,memory=100M");
    assert_place(world, short_of_memory, "waits");
    cancel(world, short_of_memory);

    add_node(world, "n2", "cpus=4,memory=4096M");
    SUBMIT(world, "cpus=4,memory=1024M");
    lend(world, "n2", "cpus=0.1,memory=3400M");
    assert_place(world, SUBMIT(world, "cpus=1,memory=1024M"), "waits");
}

static void test_o2_an_ask_too_big_for_the_unbooked_part_fits_the_unused_part(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=4,memory=4096M");
    SUBMIT(world, "cpus=1,memory=3600M");
    lend(world, "n1", "cpus=3.6,memory=1680M");
    assert_place(world, SUBMIT(world, "cpus=1,memory=1024M"), "borrows on n1");
}

static void test_o3_the_ratio_caps_lending_on_an_idle_node(void **state)
{
    struct world *world = *state;
    struct node_description node = node_of("n1", "cpus=2,memory=4096M");
    node.max_ratio_percent = 100;
    assert_int_equal(try_hello(world, &node, NULL, 0, 1), 0);
    SUBMIT(world, "cpus=2,memory=1024M");
    lend(world, "n1", "cpus=1.8,memory=3400M");
    assert_place(world, SUBMIT(world, "cpus=2,memory=1024M"), "borrows on n1");
    lend(world, "n1", "cpus=1.8,memory=3400M");
    assert_place(world, SUBMIT(world, "cpus=1,memory=1024M"), "waits");
}

static void test_o4_borrowers_are_promoted_oldest_first(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=4,memory=4096M");
    uint64_t g1 = SUBMIT(world, "cpus=1,memory=2048M"), g2 = SUBMIT(world, "cpus=1,memory=2048M");
    lend(world, "n1", "cpus=3.6,memory=3400M");
    uint64_t o1 = SUBMIT(world, "cpus=1,memory=1536M"), o2 = SUBMIT(world, "cpus=1,memory=1024M");
    finish(world, g1);
    assert_place(world, o1, "owns on n1");
    assert_place(world, o2, "borrows on n1");
    assert_amounts(world, &world->cluster->load.guaranteed.allocated, "cpus=2,memory=3584M");
    finish(world, g2);
    assert_place(world, o2, "owns on n1");
    assert_amounts(world, &world->cluster->load.guaranteed.allocated, "cpus=2,memory=2560M");
    assert_int_equal(commands_sent(world, MESSAGE_LAUNCH), 4);
}

static void test_a_borrower_needs_all_its_memory_and_half_its_cpu(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=4,memory=4G");
    SUBMIT(world, "cpus=4,memory=4G");
    lend(world, "n1", "cpus=0.999,memory=1G");
    uint64_t job = SUBMIT(world, "cpus=2,memory=1G", .class = CLASS_OPPORTUNISTIC);
    assert_string_equal(wait_code(world, job), "nothing_to_borrow");
    lend(world, "n1", "cpus=1,memory=1023M");
    assert_place(world, job, "waits");
    lend(world, "n1", "cpus=1,memory=1G");
    assert_place(world, job, "borrows on n1");
}

static void test_a_borrower_that_no_node_could_ever_admit_is_refused(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=1,memory=512M");
    struct ask ask = {.size = "cpus=1,memory=449M", .class = CLASS_OPPORTUNISTIC};
    assert_refused(world, ask, -ENOSPC, "no node can lend 449 MiB");
    SUBMIT(world, "cpus=1,memory=448M", .class = CLASS_OPPORTUNISTIC);
}

static void test_the_same_slack_is_not_lent_twice(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=4,memory=4G");
    SUBMIT(world, "cpus=4,memory=4G");
    lend(world, "n1", "cpus=4,memory=2G");
    uint64_t job = SUBMIT(world, "cpus=1,memory=1G", .count = 5);
    assert_int_equal(job_of(world, job)->counts.opportunistic, 2);
    struct message stale = {.kind = MESSAGE_REPORT, .report = node_named(world->cluster, "n1")->report};
    tell(world, "n1", &stale);
    assert_int_equal(job_of(world, job)->counts.opportunistic, 2);
}

static void test_nothing_is_lent_under_pressure_or_on_an_old_report(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=4,memory=4G");
    struct message message = {.kind = MESSAGE_REPORT,
                              .report = {.pressure = true, .lendable = {4000, 1 << 30}}};
    tell(world, "n1", &message);
    uint64_t job = SUBMIT(world, "cpus=1,memory=1G", .class = CLASS_OPPORTUNISTIC);
    assert_place(world, job, "waits");
    cancel(world, job);

    lend(world, "n1", "cpus=4,memory=2G");
    world->now.monotonic_ms += 4000;
    cluster_set_time(world->cluster, world->now);
    cluster_tick(world->cluster);
    assert_place(world, SUBMIT(world, "cpus=1,memory=1G", .class = CLASS_OPPORTUNISTIC), "waits");
}

static void test_lent_room_is_shared_evenly_between_users(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=8,memory=8G");
    uint64_t first =
        SUBMIT(world, "cpus=1,memory=1G", .user = "a", .count = 100, .class = CLASS_OPPORTUNISTIC);
    uint64_t second =
        SUBMIT(world, "cpus=1,memory=1G", .user = "b", .count = 100, .class = CLASS_OPPORTUNISTIC);
    lend(world, "n1", "cpus=6,memory=6G");
    assert_int_equal(job_of(world, first)->counts.opportunistic, 3);
    assert_int_equal(job_of(world, second)->counts.opportunistic, 3);
}

static void test_a_countable_resource_is_never_lent_twice(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=2,memory=8G,gpu=2");
    SUBMIT(world, "cpus=2,memory=1G,gpu=1");
    lend(world, "n1", "cpus=2,memory=6G");
    uint64_t job = SUBMIT(world, "cpus=0.1,memory=1G,gpu=1", .count = 2, .class = CLASS_OPPORTUNISTIC);
    assert_int_equal(job_of(world, job)->counts.opportunistic, 1);
}

static void test_an_owner_goes_where_no_borrower_has_its_gpu(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=2,memory=8G,gpu=1");
    add_node(world, "n2", "cpus=4,memory=8G,gpu=1");
    lend(world, "n1", "cpus=2,memory=6G");
    assert_place(world, SUBMIT(world, "cpus=1,memory=1G,gpu=1", .class = CLASS_OPPORTUNISTIC),
                 "borrows on n1");
    assert_place(world, SUBMIT(world, "cpus=1,memory=1G,gpu=1"), "owns on n2");
}

static void test_repeated_evictions_back_off_but_fail_nothing(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=8,memory=8G");
    lend(world, "n1", "cpus=8,memory=7G");
    uint64_t job = SUBMIT(world, "cpus=1,memory=1G", .class = CLASS_OPPORTUNISTIC);
    end_container(world, job, 0, END_EVICTED, 137);
    assert_place(world, job, "borrows on n1");
    for (int64_t pause_ms = 1000; pause_ms <= 4000; pause_ms *= 2) {
        end_container(world, job, 0, END_EVICTED, 137);
        world_wait(world, pause_ms - TICK_INTERVAL_MS);
        assert_string_equal(wait_code(world, job), "backing_off");
        world_wait(world, TICK_INTERVAL_MS);
        assert_place(world, job, "borrows on n1");
    }
    assert_int_equal(world->cluster->totals.evictions, 4);
    assert_int_equal(world->cluster->totals.wasted_cpu_us, 4000);
    finish(world, job);
    assert_place(world, job, "succeeded");
}

static void test_a_job_that_must_not_rerun_fails_when_evicted(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=8,memory=8G");
    lend(world, "n1", "cpus=8,memory=7G");
    uint64_t job = SUBMIT(world, "cpus=1,memory=1G", .class = CLASS_OPPORTUNISTIC, .no_requeue = true);
    end_container(world, job, 0, END_EVICTED, 137);
    assert_place(world, job, "failed");
}

static void test_only_an_evicted_owner_counts_as_killed(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=8,memory=8G");
    lend(world, "n1", "cpus=8,memory=7G");
    end_container(world, SUBMIT(world, "cpus=1,memory=1G", .class = CLASS_OPPORTUNISTIC), 0, END_EVICTED,
                  137);
    end_container(world, SUBMIT(world, "cpus=1,memory=1G"), 0, END_OUT_OF_MEMORY, 137);
    assert_int_equal(world->cluster->totals.owners_killed, 0);
    end_container(world, SUBMIT(world, "cpus=1,memory=1G"), 0, END_EVICTED, 137);
    assert_int_equal(world->cluster->totals.owners_killed, 1);
    assert_int_equal(world->cluster->totals.owner_killed_ms, world->cluster->now.wall_ms);
}

static void test_a_starved_borrower_moves_only_if_another_node_can_run_it(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=1,memory=8G");
    add_node(world, "n2", "cpus=1,memory=8G");
    lend(world, "n1", "cpus=1,memory=7G");
    uint64_t job = SUBMIT(world, "cpus=1,memory=1G", .class = CLASS_OPPORTUNISTIC);
    struct message starved = {.kind = MESSAGE_STARVED, .starved = {job, 0, 1}};
    tell(world, "n1", &starved);
    assert_int_equal(commands_sent(world, MESSAGE_STOP), 0);
    lend(world, "n2", "cpus=1,memory=7G");
    tell(world, "n1", &starved);
    assert_place(world, job, "borrows on n2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_o1_either_busy_resource_blocks_lending),
        WORLD_TEST(test_o2_an_ask_too_big_for_the_unbooked_part_fits_the_unused_part),
        WORLD_TEST(test_o3_the_ratio_caps_lending_on_an_idle_node),
        WORLD_TEST(test_o4_borrowers_are_promoted_oldest_first),
        WORLD_TEST(test_a_borrower_needs_all_its_memory_and_half_its_cpu),
        WORLD_TEST(test_a_borrower_that_no_node_could_ever_admit_is_refused),
        WORLD_TEST(test_the_same_slack_is_not_lent_twice),
        WORLD_TEST(test_nothing_is_lent_under_pressure_or_on_an_old_report),
        WORLD_TEST(test_lent_room_is_shared_evenly_between_users),
        WORLD_TEST(test_a_countable_resource_is_never_lent_twice),
        WORLD_TEST(test_an_owner_goes_where_no_borrower_has_its_gpu),
        WORLD_TEST(test_repeated_evictions_back_off_but_fail_nothing),
        WORLD_TEST(test_a_job_that_must_not_rerun_fails_when_evicted),
        WORLD_TEST(test_only_an_evicted_owner_counts_as_killed),
        WORLD_TEST(test_a_starved_borrower_moves_only_if_another_node_can_run_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
