/* How jobs fare as their reservations begin, end and come to be at risk. */
#include <errno.h>

#include "tests/unit/allocator_core/bookings.h"

static const char *const TREE = "plan 50% reservable; other 50%";

static struct world *two_nodes(void **state)
{
    configure(*state, TREE);
    add_node(*state, "n1", UNITS(4));
    add_node(*state, "n2", UNITS(4));
    return *state;
}

static void test_a_reservation_wins_its_room_when_it_begins_and_its_jobs_outlive_it(void **state)
{
    struct world *world = two_nodes(state);
    uint64_t id = book_block(world, 10, 20, 3);
    uint64_t ordinary = SUBMIT(world, UNITS(1), .queue = "plan", .count = 2);
    uint64_t other = SUBMIT(world, UNITS(1), .queue = "other", .count = 6);
    uint64_t job = SUBMIT(world, UNITS(1), .reservation = id, .count = 4);
    assert_string_equal(job_of(world, job)->queue, "plan");
    set_clock(world, 9);
    assert_string_equal(wait_code(world, job), "reservation_not_begun");
    set_clock(world, 10);
    assert_owners(world, job, 3);
    assert_owners(world, ordinary, 1);
    assert_owners(world, other, 4);
    assert_string_equal(wait_code(world, job), "reservation_full");
    struct queue_view plan = queue_of(world, "plan");
    assert_true(plan.leaf && plan.jobs == 2 && view_queue_count(world->cluster) == 2);
    assert_amounts(world, &plan.reserved, UNITS(3));
    struct user_view users[2];
    assert_int_equal(view_queue_users(world->cluster, 1, users, 2), 1);
    assert_amounts(world, &users[0].allocated, UNITS(4));

    set_clock(world, 20);
    assert_int_equal(view_reservation_count(world->cluster), 0);
    assert_owners(world, job, 3);
    assert_int_equal(commands_sent(world, MESSAGE_STOP), 0);
    assert_refused(world, (struct ask){.reservation = id}, -ENOENT, "has ended");
    cancel(world, ordinary);
    assert_owners(world, job, 4);
}

static void test_unused_room_serves_others_and_headroom_counts_it_as_reclaimable(void **state)
{
    struct world *world = two_nodes(state);
    uint64_t id = book_block(world, 0, 20, 3);
    assert_owners(world, SUBMIT(world, UNITS(1), .queue = "plan", .count = 8), 8);
    struct headroom_view headroom = headroom_of(world, (struct ask){.reservation = id});
    assert_string_equal(headroom.queue, "plan");
    assert_amounts(world, &headroom.reclaimable, UNITS(3));
    assert_refused(world, (struct ask){.reservation = id, .user = "eve"}, -EACCES, "belongs to u");
    assert_refused(world, (struct ask){.reservation = id, .queue = "other"}, -EINVAL, "is in queue 'plan'");
    uint64_t job = SUBMIT(world, UNITS(1), .reservation = id, .count = 3, .master = true);
    assert_owners(world, job, 3);
    unbook(world, id);
    assert_owners(world, job, 3);
}

static void test_the_plan_follows_a_clock_that_is_set_back(void **state)
{
    struct world *world = two_nodes(state);
    uint64_t id = book_block(world, 100, 200, 3);
    set_clock(world, 150);
    set_clock(world, 50);
    struct reservation_view view = reservation_of(world, id);
    assert_amounts(world, &view.guarantee, "");
    set_clock(world, 100);
    view = reservation_of(world, id);
    assert_amounts(world, &view.guarantee, UNITS(3));
}

static void test_a_lost_node_puts_the_newest_at_risk_until_it_is_back(void **state)
{
    struct world *world = two_nodes(state);
    uint64_t old = book_block(world, 0, 1000, 2), new = book_block(world, 0, 1000, 2);
    uint64_t apart = book_block(world, 1000, 2000, 2);
    disconnect_node(world, "n2");
    world_wait(world, world->cluster->config.node_timeout_ms - 1000);
    assert_false(reservation_of(world, new).at_risk);
    world_wait(world, 2000);
    assert_true(reservation_of(world, new).at_risk);
    assert_false(reservation_of(world, old).at_risk || reservation_of(world, apart).at_risk);
    SUBMIT(world, UNITS(2), .queue = "other");
    uint64_t late = SUBMIT(world, UNITS(2), .reservation = new);
    assert_owners(world, SUBMIT(world, UNITS(2), .reservation = old), 1);
    assert_string_equal(wait_code(world, late), "reservation_at_risk");
    add_node(world, "n2", UNITS(4));
    world_wait(world, TICK_INTERVAL_MS);
    assert_false(reservation_of(world, new).at_risk);
}

static void test_a_reload_may_shrink_a_plan_but_not_take_it_away(void **state)
{
    struct world *world = two_nodes(state);
    uint64_t old = book_block(world, 0, 1000, 2), new = book_block(world, 0, 1000, 2);
    uint64_t job = SUBMIT(world, UNITS(1), .reservation = old),
             ordinary = SUBMIT(world, UNITS(1), .queue = "plan");
    struct err err;
    assert_int_equal(try_configure(world, "plan 50%; other 50%", &err), -EBUSY);
    assert_int_equal(try_configure(world, "other 50%", &err), -EBUSY);
    assert_int_equal(try_configure(world, "plan 50% reservable; plan.below", &err), -EINVAL);
    assert_int_equal(try_configure(world, "plan 50% reservable unpreemptable", &err), -EINVAL);
    configure(world, "plan 25% reservable; other 75%");
    world_wait(world, world->cluster->config.node_timeout_ms - 1000);
    assert_false(reservation_of(world, new).at_risk);
    world_wait(world, 2000);
    assert_true(reservation_of(world, new).at_risk);
    unbook(world, old);
    world_wait(world, TICK_INTERVAL_MS);
    assert_false(reservation_of(world, new).at_risk);
    unbook(world, new);
    configure(world, "plan 50%; other 50%");
    configure(world, TREE);
    assert_owners(world, job, 1);
    assert_owners(world, ordinary, 1);
    assert_int_equal(queue_of(world, "plan").jobs, 2);
}

static void test_a_stored_booking_waits_at_risk_for_its_queue_to_be_reservable_again(void **state)
{
    struct world *world = two_nodes(state);
    uint64_t id = book_block(world, 0, 1000, 2);
    struct job_record job = *job_of(world, SUBMIT(world, UNITS(1), .reservation = id));
    struct totals_record totals = world->cluster->totals;
    struct resource_spec size = spec_of(UNITS(1));
    struct reservation_record record;
    struct err err;
    assert_true(view_reservation_record(world->cluster, id, &record));
    cluster_destroy(world->cluster);
    world->cluster = cluster_create(world->now);
    configure(world, "plan 50%; other 50%");
    cluster_restore_totals(world->cluster, &totals);
    assert_int_equal(cluster_restore_reservation(world->cluster, &record, &err), 0);
    assert_int_equal(cluster_restore_reservation(world->cluster, &record, &err), -EINVAL);
    assert_int_equal(cluster_restore_job(world->cluster, &job, &err), 0);
    assert_int_equal(cluster_restore_batch(
                         world->cluster, &(struct batch_record){.job = job.id, .end_index = 1}, &size, &err),
                     0);
    add_node(world, "n1", UNITS(4));
    world_wait(world, TICK_INTERVAL_MS);
    assert_true(reservation_of(world, id).at_risk);
    configure(world, TREE);
    world_wait(world, TICK_INTERVAL_MS);
    struct reservation_view view = reservation_of(world, id);
    assert_true(!view.at_risk && view.jobs == 1);
    assert_string_equal(plan_of(world, id), "0-1000:2");
}

static void test_lent_room_is_shared_by_peak_size(void **state)
{
    struct world *world = *state;
    configure(world, TREE);
    add_node(world, "n", UNITS(40));
    SUBMIT(world, UNITS(40), .queue = "other");
    uint64_t large = SUBMIT(world, UNITS(1), .reservation = book_block(world, 100, 200, 15), .count = 20);
    uint64_t small = SUBMIT(world, UNITS(1), .reservation = book_block(world, 100, 200, 5), .count = 20);
    lend(world, "n", UNITS(12));
    assert_borrowers(world, large, 9);
    assert_borrowers(world, small, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_a_reservation_wins_its_room_when_it_begins_and_its_jobs_outlive_it),
        WORLD_TEST(test_unused_room_serves_others_and_headroom_counts_it_as_reclaimable),
        WORLD_TEST(test_the_plan_follows_a_clock_that_is_set_back),
        WORLD_TEST(test_a_lost_node_puts_the_newest_at_risk_until_it_is_back),
        WORLD_TEST(test_a_reload_may_shrink_a_plan_but_not_take_it_away),
        WORLD_TEST(test_a_stored_booking_waits_at_risk_for_its_queue_to_be_reservable_again),
        WORLD_TEST(test_lent_room_is_shared_by_peak_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
