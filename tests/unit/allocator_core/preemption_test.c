/* When preemption happens inside a queue (YARN-4945), and which victims it takes. */
#include "tests/unit/allocator_core/queues.h"

static void assert_bob_takes_from_ann(struct world *world, struct ask ask, uint32_t taken)
{
    ask.user = "ann";
    uint64_t ann = submit_ask(world, ask);
    assert_owners(world, ann, ask.count);
    ask.user = "bob";
    uint64_t bob = submit_ask(world, ask);
    world_wait(world, 5000);
    assert_owners(world, bob, taken);
    assert_borrowers(world, ann, taken);
    assert_demotions(world, taken);
}

static void test_nothing_is_demoted_while_the_queue_can_grow(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(20));
    configure(world, "a 20%; b 80%");
    SUBMIT(world, UNITS(1), .queue = "a", .user = "ann", .count = 12);
    configure(world, "a 20% factor:2; b 80%"); /* Her limit is now 8. */
    assert_owners(world, SUBMIT(world, UNITS(1), .queue = "a", .user = "bob", .count = 8), 8);
    assert_demotions(world, 0);
}

static void test_users_are_evened_when_the_cluster_is_full(void **state)
{
    add_node(*state, "n1", UNITS(10));
    assert_bob_takes_from_ann(*state, (struct ask){.size = UNITS(1), .count = 10}, 5);
}

static void test_users_are_evened_when_an_ancestor_is_at_its_maximum(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(20));
    configure(world, "p 50% max:50%; p.a 80%; p.b 20%");
    SUBMIT(world, UNITS(2), .queue = "p.b");
    assert_bob_takes_from_ann(world, (struct ask){.size = UNITS(1), .queue = "p.a", .count = 8}, 4);
}

static void test_users_are_evened_even_under_the_guarantee(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(20));
    configure(world, "p 50% max:50%; p.a 80%; p.b 20% unpreemptable");
    SUBMIT(world, UNITS(4), .queue = "p.b");
    assert_bob_takes_from_ann(world, (struct ask){.size = UNITS(1), .queue = "p.a", .count = 6}, 3);
    assert_true(queue_of(world, "p.a").level < 1);
}

static void test_users_are_evened_when_the_labels_nodes_are_full(void **state)
{
    add_labelled_node(*state, "n1", UNITS(4), "ssd");
    add_node(*state, "n2", UNITS(100));
    assert_bob_takes_from_ann(*state, (struct ask){.size = UNITS(1), .label = "ssd", .count = 4}, 2);
}

static void test_users_are_evened_when_the_free_room_is_in_fragments(void **state)
{
    const char *const nodes[] = {"n1", "n2", "n3", "n4"};
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        add_node(*state, nodes[i], UNITS(5));
    assert_bob_takes_from_ann(*state, (struct ask){.size = UNITS(3), .count = 4}, 2);
}

static void test_work_on_other_nodes_is_not_demoted_for_a_label(void **state)
{
    struct world *world = *state;
    add_labelled_node(world, "n1", UNITS(4), "ssd");
    add_labelled_node(world, "n2", UNITS(4), "hdd");
    configure(world, "a 50%; b 50%");
    uint64_t on_ssd = SUBMIT(world, UNITS(1), .queue = "a", .label = "ssd", .count = 4);
    SUBMIT(world, UNITS(1), .queue = "a", .label = "hdd", .count = 4);
    assert_place(world, SUBMIT(world, UNITS(2), .queue = "b", .label = "ssd"), "owns on n1");
    assert_borrowers(world, on_ssd, 2);
    assert_demotions(world, 2);
}

static void test_priority_wins_nothing_from_another_user(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(10));
    SUBMIT(world, UNITS(1), .user = "ann", .count = 10, .priority = -5);
    assert_owners(world, SUBMIT(world, UNITS(1), .user = "bob", .count = 10, .priority = 1000), 5);
}

static void test_the_user_furthest_over_gives_its_lowest_priority(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(10));
    configure(world, "a 50%; b 50%");
    uint64_t low = SUBMIT(world, UNITS(1), .queue = "a", .user = "ann", .count = 3, .priority = 1);
    SUBMIT(world, UNITS(1), .queue = "a", .user = "ann", .count = 4, .priority = 2);
    SUBMIT(world, UNITS(1), .queue = "a", .user = "bob", .count = 3);
    SUBMIT(world, UNITS(1), .queue = "b", .count = 3);
    assert_borrowers(world, low, 3);
    assert_demotions(world, 3);
}

static void test_a_guaranteed_job_is_demoted_and_promoted_again_in_place(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(4));
    configure(world, "a 50%; b 50%");
    uint64_t a = SUBMIT(world, UNITS(1), .queue = "a", .count = 4, .class = CLASS_GUARANTEED);
    uint64_t b = SUBMIT(world, UNITS(2), .queue = "b");
    assert_borrowers(world, a, 2);
    finish(world, b);
    assert_owners(world, a, 4);
    assert_int_equal(commands_sent(world, MESSAGE_LAUNCH), 5);
    assert_int_equal(commands_sent(world, MESSAGE_RECLASS), 4);
}

static void test_unpreemptable_covers_both_kinds_and_the_queues_below(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(4));
    configure(world, "p 50% unpreemptable; p.a 100%; b 50%");
    SUBMIT(world, UNITS(1), .queue = "p.a", .count = 4);
    assert_place(world, SUBMIT(world, UNITS(1), .queue = "b"), "waits");
    assert_place(world, SUBMIT(world, UNITS(1), .queue = "p.a", .user = "bob"), "waits");
    assert_place(world, SUBMIT(world, UNITS(1), .queue = "p.a", .priority = 9), "waits");
    assert_demotions(world, 0);
}

static void test_a_donor_goes_below_only_for_an_ask_inside_the_guarantee(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(10));
    configure(world, "a 50%; b 50%");
    uint64_t a = SUBMIT(world, UNITS(10), .queue = "a");
    uint64_t too_large = SUBMIT(world, UNITS(6), .queue = "b");
    assert_place(world, too_large, "waits");
    cancel(world, too_large);
    assert_place(world, SUBMIT(world, UNITS(5), .queue = "b"), "owns on n1");
    world_wait(world, 5000);
    assert_place(world, a, "borrows on n1");
    assert_demotions(world, 1);
}

static void test_holds_are_taken_before_owners(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(2));
    configure(world, "a 50%; b 50%");
    SUBMIT(world, UNITS(2), .queue = "a");
    lend(world, "n1", UNITS(2));
    uint64_t held = SUBMIT(world, UNITS(2), .queue = "a");
    add_node(world, "n2", UNITS(2));
    assert_place(world, held, "borrows on n1, held on n2");
    assert_place(world, SUBMIT(world, UNITS(2), .queue = "b"), "owns on n2");
    assert_place(world, held, "borrows on n1");
    assert_demotions(world, 0);
}

static void test_a_running_asker_takes_victims_on_its_own_node(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(2));
    configure(world, "a 100%; b");
    uint64_t older = SUBMIT(world, UNITS(2), .queue = "a");
    add_node(world, "n2", UNITS(2));
    uint64_t newer = SUBMIT(world, UNITS(2), .queue = "a");
    lend(world, "n1", UNITS(2));
    uint64_t asker = SUBMIT(world, UNITS(2), .queue = "b");
    assert_place(world, asker, "borrows on n1");
    configure(world, "a 50%; b 50%");
    assert_place(world, asker, "owns on n1");
    assert_place(world, older, "borrows on n1");
    assert_place(world, newer, "owns on n2");
}

/* The loop of Kueue's issue 13662: the first victim is readmitted while the second is still exiting. */
static void test_room_freed_by_one_victim_is_kept_while_another_exits(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(8) ",gpu=2");
    configure(world, "a; b 100%");
    uint64_t victims = SUBMIT(world, UNITS(1) ",gpu=1", .queue = "a", .count = 2);
    world->deaf = true;
    uint64_t asker = SUBMIT(world, UNITS(1) ",gpu=2", .queue = "b");
    lend(world, "n1", UNITS(6));
    end_container(world, victims, 0, END_EVICTED, -1);
    world_wait(world, 5000);
    assert_place(world, victims, "waits");
    end_container(world, victims, 1, END_EVICTED, -1);
    world_wait(world, 5000);
    assert_place(world, asker, "owns on n1");
    assert_int_equal(commands_sent(world, MESSAGE_LAUNCH), 3);
    assert_demotions(world, 2);
    world->deaf = false;
    finish(world, asker);
    assert_owners(world, victims, 2);
}

static void test_an_ask_above_the_queues_maximum_claims_no_share(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(40));
    configure(world, "q 25% max:25%");
    SUBMIT(world, UNITS(11), .user = "cy");
    assert_bob_takes_from_ann(world, (struct ask){.size = UNITS(1), .count = 10}, 5);
}

static void test_a_sibling_gives_room_under_a_shared_maximum(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(40));
    configure(world, "p 25% max:25%; p.a 60%; p.b 40%; c");
    SUBMIT(world, UNITS(1), .queue = "c", .count = 10);
    uint64_t a = SUBMIT(world, UNITS(1), .queue = "p.a", .count = 10);
    assert_owners(world, SUBMIT(world, UNITS(1), .queue = "p.b", .count = 10), 4);
    assert_borrowers(world, a, 4);
    assert_demotions(world, 4);
}

static void test_a_user_at_the_cap_makes_room_for_a_higher_priority(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(40));
    configure(world, "q 10% factor:1");
    SUBMIT(world, UNITS(1), .count = 4);
    assert_owners(world, SUBMIT(world, UNITS(1), .count = 3, .priority = 1), 3);
    assert_demotions(world, 3);
}

static void test_all_victims_of_one_ask_are_on_one_node(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(4));
    add_node(world, "n2", UNITS(4));
    configure(world, "a 50%; b 50%");
    SUBMIT(world, UNITS(1), .queue = "a", .count = 8);
    assert_owners(world, SUBMIT(world, UNITS(3), .queue = "b"), 1);
    assert_demotions(world, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_nothing_is_demoted_while_the_queue_can_grow),
        WORLD_TEST(test_users_are_evened_when_the_cluster_is_full),
        WORLD_TEST(test_users_are_evened_when_an_ancestor_is_at_its_maximum),
        WORLD_TEST(test_users_are_evened_even_under_the_guarantee),
        WORLD_TEST(test_users_are_evened_when_the_labels_nodes_are_full),
        WORLD_TEST(test_users_are_evened_when_the_free_room_is_in_fragments),
        WORLD_TEST(test_work_on_other_nodes_is_not_demoted_for_a_label),
        WORLD_TEST(test_priority_wins_nothing_from_another_user),
        WORLD_TEST(test_the_user_furthest_over_gives_its_lowest_priority),
        WORLD_TEST(test_a_guaranteed_job_is_demoted_and_promoted_again_in_place),
        WORLD_TEST(test_unpreemptable_covers_both_kinds_and_the_queues_below),
        WORLD_TEST(test_a_donor_goes_below_only_for_an_ask_inside_the_guarantee),
        WORLD_TEST(test_holds_are_taken_before_owners),
        WORLD_TEST(test_a_running_asker_takes_victims_on_its_own_node),
        WORLD_TEST(test_room_freed_by_one_victim_is_kept_while_another_exits),
        WORLD_TEST(test_an_ask_above_the_queues_maximum_claims_no_share),
        WORLD_TEST(test_a_sibling_gives_room_under_a_shared_maximum),
        WORLD_TEST(test_a_user_at_the_cap_makes_room_for_a_higher_priority),
        WORLD_TEST(test_all_victims_of_one_ask_are_on_one_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
