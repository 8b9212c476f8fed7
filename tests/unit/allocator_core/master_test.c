/* Jobs with a master: their limits, what a master may add and release, and how they end. */
#include <errno.h>

#include "tests/unit/allocator_core/queues.h"

static int add_workers(struct world *world, uint64_t job, uint32_t count, const char *size)
{
    struct resource_spec spec = spec_of(size);
    uint32_t first;
    struct err err;
    int rc = cluster_add_containers(world->cluster, job, count, &spec, &first, &err);
    world_settle(world);
    return rc < 0 ? rc : (int)first;
}

static int release(struct world *world, uint64_t job, uint32_t index)
{
    struct err err;
    int rc = cluster_release_container(world->cluster, job, index, &err);
    world_settle(world);
    return rc;
}

static void test_masters_are_limited_per_user_and_per_queue(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(80));
    configure(world, "q 10% min_user:50 factor:5"); /* 8 for the queue's masters, 4 for a user's. */
    uint64_t first = SUBMIT(world, UNITS(2), .master = true);
    assert_place(world, SUBMIT(world, UNITS(2), .master = true), "owns on n1");
    uint64_t third = SUBMIT(world, UNITS(2), .master = true);
    assert_place(world, third, "waits");
    assert_place(world, SUBMIT(world, UNITS(2)), "owns on n1");
    assert_place(world, SUBMIT(world, UNITS(4), .master = true, .user = "bob"), "owns on n1");
    uint64_t late = SUBMIT(world, UNITS(2), .master = true, .user = "cy");
    assert_string_equal(wait_code(world, late), "master_limit");
    finish(world, first);
    assert_place(world, third, "owns on n1");
    assert_place(world, late, "waits");
}

static void test_the_first_master_passes_any_limit(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(10));
    assert_place(world, SUBMIT(world, UNITS(4), .master = true), "owns on n1");
    lend(world, "n1", UNITS(9));
    assert_place(world, SUBMIT(world, UNITS(1), .master = true), "waits");
}

static void test_workers_start_after_their_master(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(10));
    world->deaf = true;
    uint64_t job = SUBMIT(world, UNITS(1), .master = true, .count = 3);
    assert_int_equal(commands_sent(world, MESSAGE_LAUNCH), 1);
    world->deaf = false;
    tell(world, "n1", &(struct message){.kind = MESSAGE_STARTED, .started = {{job, 0, 1}, 4242}});
    assert_owners(world, job, 3);
}

static void test_a_master_adds_and_releases_containers(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(5));
    uint64_t job = SUBMIT(world, UNITS(1), .master = true);
    assert_int_equal(add_workers(world, job, 6, UNITS(2)), 1);
    assert_owners(world, job, 3);
    assert_int_equal(release(world, job, 3), 0); /* It was waiting, so 4 is next. */
    assert_int_equal(release(world, job, 1), 0);
    assert_string_equal(place_of(world, job, 4), "owns on n1");
    uint32_t released;
    struct err err;
    assert_int_equal(cluster_release_pending(world->cluster, job, &released, &err), 0);
    assert_int_equal(released, 2);
    assert_int_equal(add_workers(world, job, 1, UNITS(1)), 7);
    assert_owners(world, job, 3);
    assert_int_equal(job_of(world, job)->counts.cancelled, 4);
}

static void test_bad_requests_of_a_master_are_refused(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(5));
    uint64_t job = SUBMIT(world, UNITS(1), .master = true), plain = SUBMIT(world, UNITS(1));
    assert_int_equal(add_workers(world, plain, 1, UNITS(1)), -EINVAL);
    assert_int_equal(add_workers(world, 99, 1, UNITS(1)), -ENOENT);
    assert_int_equal(add_workers(world, job, 0, UNITS(1)), -EINVAL);
    assert_int_equal(add_workers(world, job, 1, UNITS(6)), -ENOSPC);
    assert_int_equal(add_workers(world, job, JOB_CONTAINERS_MAX, UNITS(1)), -E2BIG);
    assert_int_equal(release(world, job, 0), -EINVAL);
    assert_int_equal(release(world, job, 1), -ENOENT);
    world->deaf = true;
    cancel(world, job);
    assert_int_equal(add_workers(world, job, 1, UNITS(1)), -ESHUTDOWN);
}

static void test_workers_end_with_the_master_whose_result_is_the_jobs(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(3));
    uint64_t job = SUBMIT(world, UNITS(1), .master = true, .count = 6);
    end_container(world, job, 1, END_EXITED, 1);
    finish(world, job);
    assert_place(world, job, "succeeded");
    assert_int_equal(commands_sent(world, MESSAGE_STOP), 2);
    assert_int_equal(job_of(world, job)->counts.cancelled, 4);

    job = SUBMIT(world, UNITS(1), .master = true, .count = 2);
    end_container(world, job, 1, END_EXITED, 0);
    end_container(world, job, 0, END_EXITED, 3);
    assert_place(world, job, "failed");
}

static void test_workers_outlast_an_eviction_of_their_master(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(3));
    lend(world, "n1", UNITS(3));
    uint64_t job = SUBMIT(world, UNITS(1), .master = true, .count = 2, .class = CLASS_OPPORTUNISTIC);
    end_container(world, job, 0, END_EVICTED, -1);
    assert_borrowers(world, job, 2);
    assert_int_equal(commands_sent(world, MESSAGE_STOP), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_masters_are_limited_per_user_and_per_queue),
        WORLD_TEST(test_the_first_master_passes_any_limit),
        WORLD_TEST(test_workers_start_after_their_master),
        WORLD_TEST(test_a_master_adds_and_releases_containers),
        WORLD_TEST(test_bad_requests_of_a_master_are_refused),
        WORLD_TEST(test_workers_end_with_the_master_whose_result_is_the_jobs),
        WORLD_TEST(test_workers_outlast_an_eviction_of_their_master),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
