/* The queue tree: sizes, sharing between users, limits on jobs, access, and reloading. */
#include <errno.h>

#include "tests/unit/allocator_core/queues.h"

static void assert_sizes(struct world *world, const char *name, const char *guarantee, const char *maximum)
{
    struct queue_view queue = queue_of(world, name);
    assert_amounts(world, &queue.guarantee, guarantee);
    assert_amounts(world, &queue.maximum, maximum);
}

static void test_shares_are_of_the_parent_and_follow_the_cluster(void **state)
{
    struct world *world = *state;
    configure(world, "p 60% max:80%; p.a 50% max:50%; p.b " UNITS(5) " max:gpu=1");
    add_node(world, "n1", UNITS(100) ",gpu=10");
    assert_sizes(world, "p.a", UNITS(30) ",gpu=3", UNITS(40) ",gpu=4");
    assert_sizes(world, "p.b", UNITS(5), UNITS(80) ",gpu=1");
    add_node(world, "n2", UNITS(100));
    assert_sizes(world, "p.a", UNITS(60) ",gpu=3", UNITS(80) ",gpu=4");
    assert_sizes(world, "p.b", UNITS(5), UNITS(160) ",gpu=1");
}

static void test_amounts_larger_than_the_cluster_shrink_alike(void **state)
{
    struct world *world = *state;
    configure(world, "a " UNITS(30) " max:" UNITS(500) "; b " UNITS(10));
    add_node(world, "n1", UNITS(8));
    assert_sizes(world, "a", UNITS(6), UNITS(8));
    assert_sizes(world, "b", UNITS(2), UNITS(8));
    add_node(world, "n2", UNITS(92));
    assert_sizes(world, "a", UNITS(30), UNITS(100));
}

static void test_queues_grow_in_proportion_up_to_a_strict_maximum(void **state)
{
    struct world *world = *state;
    configure(world, "a 30%; b 10%; c 10% max:15%");
    uint64_t a = SUBMIT(world, UNITS(1), .queue = "a", .count = 100);
    uint64_t b = SUBMIT(world, UNITS(1), .queue = "b", .count = 100);
    uint64_t c = SUBMIT(world, UNITS(4), .queue = "c", .count = 100);
    add_node(world, "n1", UNITS(100));
    assert_owners(world, a, 66);
    assert_owners(world, b, 22);
    assert_owners(world, c, 3);
}

static void assert_users_get(struct world *world, const char *tree, const uint32_t asks[3],
                             const uint32_t gets[3])
{
    const char *const users[] = {"ann", "bob", "cy"};
    uint64_t jobs[3];
    configure(world, tree);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = SUBMIT(world, UNITS(1), .user = users[i], .count = asks[i]);
    add_node(world, "n1", UNITS(12));
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_owners(world, jobs[i], gets[i]);
    assert_demotions(world, 0);
}

static void test_what_one_user_leaves_is_shared_by_the_others(void **state)
{
    assert_users_get(*state, "q 100%", (uint32_t[]){20, 20, 2}, (uint32_t[]){5, 5, 2});
}

static void test_weights_divide_a_queue_and_are_inherited(void **state)
{
    assert_users_get(*state, "p 100% weight:bob=3; p.q 100% weight:cy=2", (uint32_t[]){20, 20, 20},
                     (uint32_t[]){2, 6, 4});
}

static void test_min_user_percent_serves_the_first_users_in_full(void **state)
{
    assert_users_get(*state, "q 100% min_user:50", (uint32_t[]){20, 20, 20}, (uint32_t[]){6, 6, 0});
}

static void test_only_the_factor_leaves_room_idle(void **state)
{
    assert_users_get(*state, "q 25% factor:1", (uint32_t[]){20, 20, 1}, (uint32_t[]){3, 3, 1});
}

static void test_fifo_serves_the_oldest_job_and_fair_the_least_served(void **state)
{
    struct world *world = *state;
    configure(world, "fifo 50%; even 50% fair");
    uint64_t jobs[4];
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = SUBMIT(world, UNITS(1), .queue = i < 2 ? "fifo" : "even", .count = 10);
    add_node(world, "n1", UNITS(12));
    const uint32_t expected[] = {6, 0, 3, 3};
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_owners(world, jobs[i], expected[i]);
}

static void test_lent_room_goes_to_queues_by_their_guarantees(void **state)
{
    struct world *world = *state;
    configure(world, "a 30%; b 10%; none");
    add_node(world, "n1", UNITS(100));
    const char *const queues[] = {"a", "b", "none"};
    uint64_t jobs[3];
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = SUBMIT(world, UNITS(1), .queue = queues[i], .count = 100, .class = CLASS_OPPORTUNISTIC);
    lend(world, "n1", UNITS(82));
    const uint32_t expected[] = {60, 20, 2};
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_borrowers(world, jobs[i], expected[i]);
}

static void test_a_job_runs_only_on_nodes_with_its_label(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(8));
    add_labelled_node(world, "n2", UNITS(1), "ssd");
    lend(world, "n1", UNITS(8));
    assert_place(world, SUBMIT(world, UNITS(1), .label = "ssd"), "owns on n2");
    assert_place(world, SUBMIT(world, UNITS(1), .label = "ssd"), "waits");
    assert_place(world, SUBMIT(world, UNITS(1)), "owns on n1");
    assert_refused(world, (struct ask){.label = "tape"}, -ENOSPC, "tape");
    assert_refused(world, (struct ask){.size = UNITS(2), .label = "ssd"}, -ENOSPC, "the nearest, n2");
}

static void test_too_many_unfinished_jobs_are_refused(void **state)
{
    struct world *world = *state;
    configure(world, "p jobs:2; p.a user_jobs:1; p.b");
    uint64_t first = SUBMIT(world, NULL, .queue = "p.a");
    assert_refused(world, (struct ask){.queue = "p.a"}, -EDQUOT, "user u is at the limit of 1 ");
    SUBMIT(world, NULL, .queue = "p.a", .user = "bob");
    assert_refused(world, (struct ask){.queue = "p.b"}, -EDQUOT, "queue 'p' is at its limit of 2 ");
    cancel(world, first);
    SUBMIT(world, NULL, .queue = "p.a");
}

static void test_too_many_running_jobs_wait_and_do_not_borrow(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(10));
    lend(world, "n1", UNITS(10));
    configure(world, "p 100% running:2; p.a user_running:1; p.b");
    uint64_t first = SUBMIT(world, NULL, .queue = "p.a"), second = SUBMIT(world, NULL, .queue = "p.a");
    assert_string_equal(wait_code(world, second), "user_job_limit");
    assert_place(world, SUBMIT(world, NULL, .queue = "p.a", .user = "bob"), "owns on n1");
    uint64_t last = SUBMIT(world, NULL, .queue = "p.b");
    finish(world, first);
    assert_place(world, second, "owns on n1");
    assert_string_equal(wait_code(world, last), "queue_job_limit");
    configure(world, "p 100%; p.a; p.b");
    assert_place(world, last, "owns on n1");
}

static void test_the_nearest_access_list_decides(void **state)
{
    struct world *world = *state;
    configure(world,
              "p submit:ann submit:@lab administer:boss; p.same; p.open submit:*; p.shut submit:; free");
    SUBMIT(world, NULL, .queue = "free");
    SUBMIT(world, NULL, .queue = "p.open");
    SUBMIT(world, NULL, .queue = "p.same", .user = "ann");
    SUBMIT(world, NULL, .queue = "p.same", .group = "lab");
    SUBMIT(world, NULL, .queue = "p.shut", .user = "boss");
    SUBMIT(world, NULL, .queue = "p.shut", .by_admin = true);
    assert_refused(world, (struct ask){.queue = "p.same", .user = "lab", .group = "ann"}, -EACCES,
                   "user lab may not submit to queue 'p.same'");
    assert_refused(world, (struct ask){.queue = "p.shut", .user = "ann"}, -EACCES, "may not submit");
    assert_true(view_may_administer(world->cluster, "p.shut", &(struct principal){.user = "boss"}));
    assert_false(view_may_administer(world->cluster, "free", &(struct principal){.user = "boss"}));
    assert_false(view_may_administer(world->cluster, "p.same", &(struct principal){.user = "ann"}));
}

static void test_the_first_matching_default_queue_is_used(void **state)
{
    struct world *world = *state;
    configure(world, "a default_for:ann; b default_for:@lab; p; p.c");
    assert_string_equal(job_of(world, SUBMIT(world, NULL, .user = "ann", .group = "lab"))->queue, "a");
    assert_string_equal(job_of(world, SUBMIT(world, NULL, .group = "lab"))->queue, "b");
    assert_string_equal(job_of(world, SUBMIT(world, NULL, .user = "ann", .queue = "b"))->queue, "b");
    assert_refused(world, (struct ask){0}, -ENOENT, "no default queue: name one of a, b, p.c");
    assert_refused(world, (struct ask){.queue = "p"}, -ENOENT, "has queues below it");
    assert_refused(world, (struct ask){.queue = "x"}, -ENOENT, "there is no queue 'x'");
    configure(world, "a; b; default");
    assert_string_equal(job_of(world, SUBMIT(world, NULL))->queue, "default");
}

static void test_a_stopped_queue_finishes_its_jobs_and_takes_no_more(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(1));
    configure(world, "p 100%; p.a 100%");
    uint64_t running = SUBMIT(world, NULL), waiting = SUBMIT(world, NULL);
    configure(world, "p 100% stopped; p.a 100%");
    assert_string_equal(queue_of(world, "p.a").state, "stopped");
    assert_refused(world, (struct ask){.by_admin = true}, -ESHUTDOWN, "queue 'p.a' is stopped");
    finish(world, running);
    assert_place(world, waiting, "owns on n1");
}

static void test_a_removed_queue_drains_with_no_guarantee(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(2));
    configure(world, "a 100%; b");
    uint64_t old = SUBMIT(world, UNITS(2), .queue = "a");
    configure(world, "b 100%");
    assert_string_equal(queue_of(world, "a").state, "draining");
    assert_place(world, old, "owns on n1");
    assert_refused(world, (struct ask){.queue = "a"}, -ESHUTDOWN, "has been removed");
    assert_place(world, SUBMIT(world, UNITS(1)), "owns on n1");
    assert_place(world, old, "borrows on n1");
    finish(world, old);
    assert_int_equal(view_queue_count(world->cluster), 1);
}

static void test_a_leaf_that_becomes_a_parent_drains_and_can_come_back(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(4));
    configure(world, "a 100%");
    uint64_t old = SUBMIT(world, UNITS(1));
    configure(world, "a 100%; a.x 100%");
    assert_refused(world, (struct ask){.queue = "a"}, -ENOENT, "name one of a.x");
    uint64_t below = SUBMIT(world, UNITS(2), .queue = "a.x");
    assert_place(world, old, "owns on n1");
    configure(world, "a 100%");
    assert_string_equal(queue_of(world, "a").state, "running");
    assert_string_equal(queue_of(world, "a.x").state, "draining");
    assert_place(world, SUBMIT(world, UNITS(1), .queue = "a"), "owns on n1");
    finish(world, below);
    assert_int_equal(view_queue_count(world->cluster), 1);
    assert_int_equal(queue_of(world, "a").jobs, 2);
}

static void test_a_restored_job_whose_queue_is_gone_still_runs(void **state)
{
    struct world *world = *state;
    configure(world, "p 100%; p.a 100%");
    cluster_restore_totals(world->cluster, &(struct totals_record){.last_job_id = 3});
    const char *const queues[] = {"gone", "p", "p.gone"};
    struct resource_spec size = spec_of(UNITS(1));
    for (uint64_t id = 1; id <= COUNT_OF(queues); id++) {
        struct job_record job = {.id = id, .user = "u", .container_count = 1};
        struct batch_record batch = {.job = id, .end_index = 1};
        struct err err;
        text_copy(job.queue, sizeof job.queue, queues[id - 1]);
        assert_int_equal(cluster_restore_job(world->cluster, &job, &err), 0);
        assert_int_equal(cluster_restore_batch(world->cluster, &batch, &size, &err), 0);
    }
    add_node(world, "n1", UNITS(3));
    assert_string_equal(queue_of(world, "gone").state, "draining");
    for (uint64_t id = 1; id <= COUNT_OF(queues); id++) {
        assert_place(world, id, "owns on n1");
        finish(world, id);
    }
    assert_int_equal(view_queue_count(world->cluster), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_shares_are_of_the_parent_and_follow_the_cluster),
        WORLD_TEST(test_amounts_larger_than_the_cluster_shrink_alike),
        WORLD_TEST(test_queues_grow_in_proportion_up_to_a_strict_maximum),
        WORLD_TEST(test_what_one_user_leaves_is_shared_by_the_others),
        WORLD_TEST(test_weights_divide_a_queue_and_are_inherited),
        WORLD_TEST(test_min_user_percent_serves_the_first_users_in_full),
        WORLD_TEST(test_only_the_factor_leaves_room_idle),
        WORLD_TEST(test_fifo_serves_the_oldest_job_and_fair_the_least_served),
        WORLD_TEST(test_lent_room_goes_to_queues_by_their_guarantees),
        WORLD_TEST(test_a_job_runs_only_on_nodes_with_its_label),
        WORLD_TEST(test_too_many_unfinished_jobs_are_refused),
        WORLD_TEST(test_too_many_running_jobs_wait_and_do_not_borrow),
        WORLD_TEST(test_the_nearest_access_list_decides),
        WORLD_TEST(test_the_first_matching_default_queue_is_used),
        WORLD_TEST(test_a_stopped_queue_finishes_its_jobs_and_takes_no_more),
        WORLD_TEST(test_a_removed_queue_drains_with_no_guarantee),
        WORLD_TEST(test_a_leaf_that_becomes_a_parent_drains_and_can_come_back),
        WORLD_TEST(test_a_restored_job_whose_queue_is_gone_still_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
