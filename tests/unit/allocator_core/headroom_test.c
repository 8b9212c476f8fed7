/* Headroom follows every change (YARN-1198), and its version tells a watcher when. */
#include "tests/unit/allocator_core/queues.h"

static void assert_changed_to(struct world *world, struct headroom_view *seen, const char *expected,
                              double share)
{
    struct headroom_view now = headroom_of(world, (struct ask){.queue = "a"});
    assert_amounts(world, &now.headroom, expected);
    assert_float_equal(now.share, share, 1e-6);
    assert_int_not_equal(now.version, seen->version);
    *seen = now;
}

static struct headroom_view begin(struct world *world)
{
    add_node(world, "n1", UNITS(10));
    configure(world, "a 50%; b 50%");
    return headroom_of(world, (struct ask){.queue = "a"});
}

static void test_it_follows_nodes_that_join_and_leave(void **state)
{
    struct world *world = *state;
    struct headroom_view seen = begin(world);
    add_node(world, "n2", UNITS(6));
    assert_changed_to(world, &seen, UNITS(16), 1);
    disconnect_node(world, "n2");
    assert_changed_to(world, &seen, UNITS(10), 10.0 / 16);
    world_wait(world, world->cluster->config.node_timeout_ms + 1000);
    assert_changed_to(world, &seen, UNITS(10), 1);
}

static void test_it_follows_every_job_of_the_user(void **state)
{
    struct world *world = *state;
    struct headroom_view seen = begin(world);
    uint64_t first = SUBMIT(world, UNITS(2), .queue = "a");
    assert_changed_to(world, &seen, UNITS(8), 0.8);
    uint64_t second = SUBMIT(world, "cpus=3,memory=1G", .queue = "a");
    assert_changed_to(world, &seen, "cpus=5,memory=7G", 0.7);
    finish(world, first);
    assert_changed_to(world, &seen, "cpus=7,memory=9G", 0.9);
    finish(world, second);
    assert_changed_to(world, &seen, UNITS(10), 1);
}

static void test_it_follows_other_users_and_queues(void **state)
{
    struct world *world = *state;
    struct headroom_view seen = begin(world);
    SUBMIT(world, UNITS(1), .queue = "a", .user = "bob", .count = 3);
    assert_changed_to(world, &seen, UNITS(7), 0.7);
    SUBMIT(world, UNITS(4), .queue = "b", .user = "cy");
    assert_changed_to(world, &seen, UNITS(3), 0.3);
    /* What gathers for a waiting container is not to be had either. */
    uint64_t waiting = SUBMIT(world, UNITS(4), .queue = "b", .user = "cy");
    assert_changed_to(world, &seen, "", 0);
    cancel(world, waiting);
    assert_changed_to(world, &seen, UNITS(3), 0.3);
}

static void test_it_follows_a_reload(void **state)
{
    struct world *world = *state;
    struct headroom_view seen = begin(world);
    configure(world, "a 50% max:70%; b 50%");
    assert_changed_to(world, &seen, UNITS(7), 0.7);
    configure(world, "a 20% factor:2; b 50%");
    assert_changed_to(world, &seen, UNITS(4), 0.4);
}

static void test_the_version_ignores_reports_and_the_size_asked_about(void **state)
{
    struct world *world = *state;
    struct headroom_view seen = begin(world);
    lend(world, "n1", UNITS(3));
    world_wait(world, 2000);
    struct headroom_view now = headroom_of(world, (struct ask){.queue = "a", .size = UNITS(3)});
    assert_amounts(world, &now.borrowable, UNITS(3));
    assert_int_equal(now.version, seen.version);
}

static void test_fits_and_largest_see_fragments_and_labels(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(5));
    add_labelled_node(world, "n2", UNITS(4), "ssd");
    struct headroom_view view = headroom_of(world, (struct ask){.size = UNITS(3)});
    assert_amounts(world, &view.headroom, UNITS(9));
    assert_amounts(world, &view.largest, UNITS(5));
    assert_int_equal(view.fits, 2);
    view = headroom_of(world, (struct ask){.size = UNITS(3), .label = "ssd"});
    assert_amounts(world, &view.headroom, UNITS(4));
    assert_int_equal(view.fits, 1);
    assert_int_equal(headroom_of(world, (struct ask){.size = UNITS(1), .label = "none"}).fits, 0);
    assert_int_equal(headroom_of(world, (struct ask){.size = UNITS(1) ",gpu=1"}).fits, 0);
}

static void test_reclaimable_is_what_preemption_wins(void **state)
{
    struct world *world = *state;
    begin(world);
    SUBMIT(world, UNITS(1), .queue = "b", .user = "bob", .count = 8);
    struct headroom_view view = headroom_of(world, (struct ask){.queue = "a"});
    assert_amounts(world, &view.headroom, UNITS(2));
    assert_amounts(world, &view.reclaimable, UNITS(3));
    assert_owners(world, SUBMIT(world, UNITS(1), .queue = "a", .count = 10), 5);

    view = headroom_of(world, (struct ask){.queue = "b", .user = "cy"});
    assert_amounts(world, &view.reclaimable, UNITS(2));
    assert_owners(world, SUBMIT(world, UNITS(1), .queue = "b", .user = "cy", .count = 10), 2);
}

static void test_memory_that_is_free_but_useless_comes_with_reclaimed_cpu(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=4,memory=1G");
    SUBMIT(world, "cpus=1,memory=64M", .user = "ann", .count = 4);
    struct headroom_view view = headroom_of(world, (struct ask){0});
    assert_amounts(world, &view.reclaimable, "cpus=2,memory=512M");
    assert_owners(world, SUBMIT(world, "cpus=1,memory=256M", .count = 4), 2);
}

static void test_a_user_who_starts_asking_in_a_full_queue_changes_what_is_reclaimable(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(12));
    SUBMIT(world, UNITS(1), .user = "ann", .count = 12);
    struct headroom_view before = headroom_of(world, (struct ask){0});
    assert_amounts(world, &before.reclaimable, UNITS(6));
    SUBMIT(world, UNITS(1), .user = "bob", .count = 12);
    struct headroom_view after = headroom_of(world, (struct ask){0});
    assert_amounts(world, &after.reclaimable, UNITS(4));
    assert_int_not_equal(after.version, before.version);
    assert_owners(world, SUBMIT(world, UNITS(1), .count = 12), 4);
}

static void test_only_nodes_with_the_label_have_room_to_reclaim(void **state)
{
    struct world *world = *state;
    add_labelled_node(world, "n1", UNITS(2), "ssd");
    add_node(world, "n2", UNITS(18));
    configure(world, "a 50%; b 50%");
    SUBMIT(world, UNITS(1), .queue = "b", .count = 20);
    struct headroom_view view = headroom_of(world, (struct ask){.queue = "a", .label = "ssd"});
    assert_amounts(world, &view.reclaimable, UNITS(2));
    assert_owners(world, SUBMIT(world, UNITS(1), .queue = "a", .label = "ssd", .count = 20), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_it_follows_nodes_that_join_and_leave),
        WORLD_TEST(test_it_follows_every_job_of_the_user),
        WORLD_TEST(test_it_follows_other_users_and_queues),
        WORLD_TEST(test_it_follows_a_reload),
        WORLD_TEST(test_the_version_ignores_reports_and_the_size_asked_about),
        WORLD_TEST(test_fits_and_largest_see_fragments_and_labels),
        WORLD_TEST(test_reclaimable_is_what_preemption_wins),
        WORLD_TEST(test_memory_that_is_free_but_useless_comes_with_reclaimed_cpu),
        WORLD_TEST(test_a_user_who_starts_asking_in_a_full_queue_changes_what_is_reclaimable),
        WORLD_TEST(test_only_nodes_with_the_label_have_room_to_reclaim),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
