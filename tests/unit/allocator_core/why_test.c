/* Every reason that a job can be given for waiting, with its numbers. */
#include "tests/unit/allocator_core/queues.h"

static struct reason_view assert_reason(struct world *world, uint64_t job, const char *code, const char *part)
{
    struct why_view why;
    view_why(world->cluster, job, &why);
    for (size_t i = 0; i < why.count; i++) {
        if (strcmp(why.reasons[i].code, code) != 0)
            continue;
        assert_mentions(why.reasons[i].message, part);
        assert_true(why.reasons[i].remedy[0]);
        return why.reasons[i];
    }
    fail_msg("no reason %s; the main one is %s", code, wait_code(world, job));
    return (struct reason_view){0};
}

static void assert_numbers(struct world *world, struct reason_view reason, const char *needed,
                           const char *available)
{
    assert_true(reason.has_numbers);
    assert_amounts(world, &reason.needed, needed);
    assert_amounts(world, &reason.available, available);
}

static void test_no_node_fits_or_none_is_there(void **state)
{
    struct world *world = *state;
    uint64_t job = SUBMIT(world, UNITS(4));
    assert_reason(world, job, "no_node_fits", "no agent has joined yet");
    add_node(world, "n1", "cpus=3,memory=8G");
    assert_reason(world, job, "no_node_fits", "n1, has 3 CPUs, 8 GiB and is short of 1 CPU");
    disconnect_node(world, "n1");
    assert_reason(world, SUBMIT(world, UNITS(2)), "nodes_unavailable", "could fit 2 CPUs, 2 GiB");
}

static void test_limits_on_jobs_and_masters(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(40));
    configure(world, "a running:1; b user_running:1; c 100%");
    SUBMIT(world, UNITS(3), .queue = "c", .master = true);
    uint64_t large = SUBMIT(world, UNITS(2), .queue = "c", .master = true);
    assert_numbers(world, assert_reason(world, large, "master_limit", "queue c take 3 CPUs"), UNITS(2),
                   UNITS(1));
    assert_reason(world, SUBMIT(world, UNITS(1), .queue = "c", .master = true), "behind_own_job",
                  "master limit");
    SUBMIT(world, NULL, .queue = "a");
    assert_reason(world, SUBMIT(world, NULL, .queue = "a"), "queue_job_limit",
                  "queue a already runs its limit of 1");
    SUBMIT(world, NULL, .queue = "b");
    assert_reason(world, SUBMIT(world, NULL, .queue = "b"), "user_job_limit",
                  "user u already runs the limit of 1");
}

static void test_a_maximum_or_a_users_cap(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(20));
    configure(world, "p 10% max:25%; p.a 100%; b 10% factor:2");
    uint64_t job = SUBMIT(world, UNITS(2), .queue = "p.a", .count = 3);
    assert_numbers(
        world, assert_reason(world, job, "queue_maximum", "queue p has 4 CPUs, 4 GiB of its maximum of 5"),
        UNITS(2), UNITS(1));
    job = SUBMIT(world, UNITS(3), .queue = "b", .count = 2);
    assert_numbers(world, assert_reason(world, job, "user_limit", "has 3 CPUs, 3 GiB of the 4 CPUs"),
                   UNITS(3), UNITS(1));
}

static void test_a_full_cluster(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(5));
    configure(world, "a 40% unpreemptable; b 60%");
    uint64_t running = SUBMIT(world, UNITS(2), .queue = "a");
    assert_string_equal(wait_code(world, running), "none");
    SUBMIT(world, UNITS(2), .queue = "a", .user = "bob");
    uint64_t owed = SUBMIT(world, UNITS(2), .queue = "b");
    assert_string_equal(wait_code(world, owed), "no_room");
    assert_numbers(world, assert_reason(world, owed, "no_room", "held so far on n1"), UNITS(2), UNITS(1));
    assert_numbers(world, assert_reason(world, owed, "no_victims", "queue b has nothing"), UNITS(2),
                   UNITS(3));
    lend(world, "n1", UNITS(1));
    assert_numbers(world, assert_reason(world, owed, "nothing_to_borrow", "n1"), "cpus=1,memory=2G",
                   UNITS(1));

    uint64_t more = SUBMIT(world, UNITS(2), .queue = "a");
    assert_reason(world, more, "queue_at_guarantee", "has 4 CPUs, 4 GiB of its guarantee of 2 CPUs");
    assert_reason(world, more, "user_at_fair_share", "a fair share of queue a is 2 CPUs");
    assert_reason(world, SUBMIT(world, UNITS(2), .queue = "a"), "behind_own_job", "job 4 of the same user");
}

static void test_containers_that_stand_in_no_line(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(2));
    SUBMIT(world, UNITS(2));
    lend(world, "n1", UNITS(2));
    uint64_t held = SUBMIT(world, UNITS(1)), unlucky = SUBMIT(world, UNITS(1), .class = CLASS_OPPORTUNISTIC);
    add_node(world, "n2", UNITS(2));
    assert_reason(world, held, "held_elsewhere", "borrows on n1, and its guaranteed room is held on n2");
    end_container(world, unlucky, 0, END_EVICTED, -1);
    lend(world, "n1", UNITS(1));
    end_container(world, unlucky, 0, END_EVICTED, -1);
    assert_reason(world, unlucky, "backing_off", "evicted 2 times, and waits 1");
    world->deaf = true;
    assert_reason(world, SUBMIT(world, UNITS(1)), "starting", "is being started on n2");
}

static void test_waiting_is_no_remedy_for_a_container_above_a_limit(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(20));
    configure(world, "a 10% max:20%; b 10% factor:2");
    uint64_t a = SUBMIT(world, UNITS(5), .queue = "a"), b = SUBMIT(world, UNITS(5), .queue = "b");
    assert_mentions(assert_reason(world, a, "queue_maximum", "maximum of 4 CPUs").remedy, "Ask for less");
    assert_mentions(assert_reason(world, b, "user_limit", "of the 4 CPUs").remedy, "Ask for less");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_no_node_fits_or_none_is_there),
        WORLD_TEST(test_limits_on_jobs_and_masters),
        WORLD_TEST(test_a_maximum_or_a_users_cap),
        WORLD_TEST(test_a_full_cluster),
        WORLD_TEST(test_containers_that_stand_in_no_line),
        WORLD_TEST(test_waiting_is_no_remedy_for_a_container_above_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
