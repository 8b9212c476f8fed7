/* The one line: promotion, holds, and the order in which guaranteed room is given. */
#include <errno.h>

#include "allocator/core/node.h"
#include "tests/unit/allocator_core/world.h"

#define UNIT "cpus=1,memory=1G"

static void test_a_later_guaranteed_job_does_not_overtake_a_borrower(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=2,memory=2G");
    uint64_t owners = SUBMIT(world, UNIT, .count = 2);
    lend(world, "n1", "cpus=2,memory=2G");
    uint64_t never = SUBMIT(world, UNIT, .class = CLASS_OPPORTUNISTIC);
    uint64_t borrower = SUBMIT(world, UNIT);
    uint64_t later = SUBMIT(world, UNIT, .class = CLASS_GUARANTEED);
    end_container(world, owners, 0, END_EXITED, 0);
    assert_place(world, borrower, "owns on n1");
    assert_place(world, later, "waits");
    end_container(world, owners, 1, END_EXITED, 0);
    assert_place(world, later, "owns on n1");
    finish(world, later);
    assert_place(world, never, "borrows on n1");
}

static void test_a_borrower_gets_a_hold_elsewhere_and_restarts_on_it(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNIT);
    add_node(world, "n2", UNIT);
    SUBMIT(world, UNIT);
    uint64_t second = SUBMIT(world, UNIT);
    lend(world, "n1", UNIT);
    uint64_t borrower = SUBMIT(world, UNIT);
    uint64_t later = SUBMIT(world, UNIT, .class = CLASS_GUARANTEED);
    finish(world, second);
    assert_place(world, borrower, "borrows on n1, held on n2");
    assert_place(world, later, "waits");
    end_container(world, borrower, 0, END_EVICTED, 137);
    assert_place(world, borrower, "owns on n2");
}

static void test_a_hold_is_given_up_when_the_borrowers_own_node_frees(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNIT);
    add_node(world, "n2", UNIT);
    uint64_t first = SUBMIT(world, UNIT), second = SUBMIT(world, UNIT);
    lend(world, "n1", UNIT);
    uint64_t borrower = SUBMIT(world, UNIT), later = SUBMIT(world, UNIT, .class = CLASS_GUARANTEED);
    finish(world, second);
    finish(world, first);
    assert_place(world, borrower, "owns on n1");
    assert_place(world, later, "owns on n2");
}

static void test_holds_are_traded(void **state)
{
    struct world *world = *state;
    const char *names[] = {"n1", "n2", "n3"};
    uint64_t owners[3], borrowers[2];
    for (size_t i = 0; i < 3; i++) {
        add_node(world, names[i], UNIT);
        owners[i] = SUBMIT(world, UNIT);
    }
    for (size_t i = 0; i < 2; i++) {
        lend(world, names[i], UNIT);
        borrowers[i] = SUBMIT(world, UNIT);
    }
    finish(world, owners[1]);
    assert_place(world, borrowers[0], "borrows on n1, held on n2");
    assert_place(world, borrowers[1], "borrows on n2");
    finish(world, owners[2]);
    assert_place(world, borrowers[0], "borrows on n1, held on n3");
    assert_place(world, borrowers[1], "owns on n2");
}

static void test_a_big_job_is_not_starved_by_small_ones(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=4,memory=4G");
    uint64_t running = SUBMIT(world, UNIT, .count = 4);
    uint64_t big = SUBMIT(world, "cpus=4,memory=4G", .class = CLASS_GUARANTEED);
    lend(world, "n1", UNIT);
    uint64_t small = SUBMIT(world, UNIT, .count = 1000);
    for (uint32_t index = 0; index < 4; index++) {
        assert_place(world, big, "waits");
        end_container(world, running, index, END_EXITED, 0);
        assert_int_equal(job_of(world, small)->counts.guaranteed, 0);
    }
    assert_place(world, big, "owns on n1");
}

static void test_a_gathering_hold_moves_to_a_node_that_is_nearer(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=4,memory=4G");
    uint64_t on_first = SUBMIT(world, UNIT, .count = 4);
    add_node(world, "n2", "cpus=4,memory=4G");
    uint64_t on_second = SUBMIT(world, "cpus=3,memory=3G");
    SUBMIT(world, UNIT);
    SUBMIT(world, "cpus=4,memory=4G");
    uint64_t small = SUBMIT(world, UNIT);
    end_container(world, on_first, 0, END_EXITED, 0);
    assert_amounts(world, &node_named(world->cluster, "n1")->held, UNIT);
    finish(world, on_second);
    assert_amounts(world, &node_named(world->cluster, "n2")->held, "cpus=3,memory=3G");
    assert_place(world, small, "owns on n1");
}

static void test_a_job_waiting_for_a_gpu_does_not_keep_a_big_job_from_gathering(void **state)
{
    struct world *world = *state;
    add_node(world, "gpu", UNIT ",gpu=1");
    add_node(world, "n1", "cpus=2,memory=2G");
    SUBMIT(world, UNIT ",gpu=1", .count = 2);
    uint64_t running = SUBMIT(world, UNIT, .count = 2);
    uint64_t big = SUBMIT(world, "cpus=2,memory=2G");
    SUBMIT(world, UNIT, .count = 10);
    end_container(world, running, 0, END_EXITED, 0);
    end_container(world, running, 1, END_EXITED, 0);
    assert_place(world, big, "owns on n1");
}

static void test_an_impossible_job_is_told_at_once_and_blocks_nobody(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=72,memory=4G");
    uint64_t id;
    struct err err;
    assert_int_equal(try_submit(world, (struct ask){.size = "cpus=73,memory=1G"}, &id, &err), -ENOSPC);
    assert_string_equal(
        err.message,
        "no node can fit 73 CPUs, 1 GiB: the nearest, n1, has 72 CPUs, 4 GiB and is short of 1 CPU");
    assert_int_equal(try_submit(world, (struct ask){.size = "gpu=1"}, &id, &err), -ENOSPC);
    assert_string_equal(err.message, "no node has the resource 'gpu'");

    id = SUBMIT(world, "cpus=73,memory=1G", .wait_for_node = true);
    assert_string_equal(wait_code(world, id), "no_node_fits");
    assert_amounts(world, &world->cluster->load.held, "");
    assert_place(world, SUBMIT(world, UNIT), "owns on n1");
    add_node(world, "n2", "cpus=80,memory=4G");
    assert_place(world, id, "owns on n2");
}

static void test_an_evicted_container_keeps_its_ticket(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNIT);
    uint64_t owner = SUBMIT(world, UNIT);
    lend(world, "n1", UNIT);
    uint64_t evicted = SUBMIT(world, UNIT), later = SUBMIT(world, UNIT);
    end_container(world, evicted, 0, END_EVICTED, 137);
    finish(world, owner);
    assert_place(world, evicted, "owns on n1");
    assert_place(world, later, "waits");
}

static void test_a_million_containers_are_one_record_until_they_start(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=2,memory=2G");
    uint64_t job = SUBMIT(world, UNIT, .count = 1000000);
    assert_int_equal(HASH_COUNT(world->cluster->containers), 2);
    end_container(world, job, 1, END_EXITED, 3);
    cancel(world, job);
    assert_place(world, job, "cancelled");
    assert_int_equal(job_of(world, job)->counts.failed, 1);
    assert_int_equal(job_of(world, job)->counts.cancelled, 999999);
}

static void test_the_checker_notices_wrong_books(void **state)
{
    struct world *world = *state;
    struct err err;
    add_node(world, "n1", UNIT);
    SUBMIT(world, UNIT, .count = 2);
    struct node *node = node_named(world->cluster, "n1");
    node->owned.of[RESOURCE_CPU]--;
    assert_int_equal(check_books(world->cluster, &err), -EINVAL);
    node->capacity.amounts = amounts_of(world, "cpus=2,memory=2G");
    assert_int_equal(check_line_is_still(world->cluster, &err), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_a_later_guaranteed_job_does_not_overtake_a_borrower),
        WORLD_TEST(test_a_borrower_gets_a_hold_elsewhere_and_restarts_on_it),
        WORLD_TEST(test_a_hold_is_given_up_when_the_borrowers_own_node_frees),
        WORLD_TEST(test_holds_are_traded),
        WORLD_TEST(test_a_big_job_is_not_starved_by_small_ones),
        WORLD_TEST(test_a_gathering_hold_moves_to_a_node_that_is_nearer),
        WORLD_TEST(test_a_job_waiting_for_a_gpu_does_not_keep_a_big_job_from_gathering),
        WORLD_TEST(test_an_impossible_job_is_told_at_once_and_blocks_nobody),
        WORLD_TEST(test_an_evicted_container_keeps_its_ticket),
        WORLD_TEST(test_a_million_containers_are_one_record_until_they_start),
        WORLD_TEST(test_the_checker_notices_wrong_books),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
