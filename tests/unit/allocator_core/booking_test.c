/* What a plan accepts, and what it says when it refuses. */
#include <errno.h>

#include "allocator/core/reservation.h"
#include "shared/units.h"
#include "tests/unit/allocator_core/bookings.h"

enum { HOUR = 3600, DAY = 24 * HOUR };

static struct world *with_plan(void **state, const char *tree)
{
    configure(*state, tree);
    add_node(*state, "n", UNITS(10) ",gpu=2");
    return *state;
}

static void assert_outcome(struct outcome outcome, int rc, const char *cause)
{
    assert_int_equal(outcome.rc, rc);
    assert_mentions(outcome.err.message, cause);
}

static void test_a_refusal_says_what_is_short_when_and_when_it_would_fit(void **state)
{
    struct world *world = with_plan(state, "plan 100% reservable");
    BOOK(world, 50, 150, {{0, 2, 0, 100, UNITS(1) ",gpu=1"}});
    struct outcome refused = TRY_BOOK(world, 0, 100, {{1, 1, 0, 10}, {0, 1, 0, 60, UNITS(1) ",gpu=1"}});
    assert_outcome(refused, -ENOSPC,
                   "stage 2: the plan of queue 'plan' is short of gpu: it needs 1 gpu, with none unbooked");
    assert_int_equal(refused.refusal.stage, 1);
    assert_int_equal(refused.refusal.at_s, START_S + 50);
    assert_int_equal(refused.refusal.earliest_s, START_S + 110);
    assert_int_equal(TRY_BOOK(world, 0, 100, {{1, 11, 0, 10}}).refusal.earliest_s, 0);
    assert_string_equal(plan_of(world, BOOK(world, 0, 100, {{1, 25, 5, 10}})), "0-20:10 20-30:5");
}

static void test_bad_bookings_are_refused_with_their_cause(void **state)
{
    struct world *world = with_plan(state, "plan 50% reservable submit:u; other 50%");
    struct outcome large = TRY_BOOK(world, 0, 100, {{0, 1, 0, 10, "cpus=1,memory=11G"}});
    assert_outcome(large, -ENOSPC, "no node can fit");
    assert_true(large.refusal.shortage == SHORT_OF_NODE && large.refusal.resource == RESOURCE_MEMORY);
    assert_outcome(TRY_BOOK(world, 0, 100), -EINVAL, "from 1 to 16 stages");
    assert_outcome(TRY_BOOK(world, -20, -10, {{1, 1, 0, 5}}), -EINVAL, "deadline passed 10s ago");
    assert_outcome(TRY_BOOK(world, 0, HORIZON_S + 1, {{1, 1, 0, 5}}), -E2BIG, "days ahead");
    assert_outcome(TRY_BOOK(world, 0, 100, {{1, 5, 2, 5}}), -EINVAL, "gangs of 2");
    assert_outcome(TRY_BOOK(world, 0, 100, {{1, 1, 0, 0}}), -EINVAL, "duration");
    assert_outcome(TRY_BOOK(world, 0, 100, {{1, 1, 0, 60}, {1, 1, 0, 60}}, ORDER_SEQUENCE), -EINVAL,
                   "take at least 2m");
    assert_outcome(TRY_BOOK(world, 0, 10, {{1, 1, 0, 5}}, .period_s = 11), -EINVAL, "divide a week");
    assert_outcome(TRY_BOOK(world, 0, 100, {{1, 1, 0, 5}}, .period_s = 60), -EINVAL,
                   "longer than the period");
    assert_outcome(TRY_BOOK(world, 0, DAY, {{5, SLOTS_MAX + 1, 1, 5}}), -E2BIG, "different times");
    assert_outcome(TRY_BOOK(world, 0, 100, {{1, 1, 0, 5}}, .queue = "other"), -ENOENT, "name one of plan");
    assert_outcome(TRY_BOOK(world, 0, 100, {{1, 1, 0, 5}}, .user = "eve"), -EACCES, "may not");
    assert_int_equal(view_reservation_count(world->cluster), 0);
    book_block(world, 300 * DAY, 301 * DAY, 1);
    assert_outcome(TRY_BOOK(world, 0, 10, {{1, 1, 0, 5}}, .period_s = 10), -E2BIG, "repetitions");
}

static void test_a_window_that_opened_a_moment_ago_still_holds_its_stage(void **state)
{
    struct world *world = with_plan(state, "plan 100% reservable");
    assert_string_equal(plan_of(world, book_block(world, -2, 598, 1)), "-2-598:1");
    assert_string_equal(plan_of(world, BOOK(world, -500, 500, {{1, 1, 0, 100}})), "0-100:1");
    assert_outcome(TRY_BOOK(world, -500, 100, {{1, 1, 0, 600}}), -EINVAL, "from now to the deadline");
}

static void test_a_recurring_booking_counts_in_every_occurrence_from_its_first(void **state)
{
    struct world *world = with_plan(state, "plan 100% reservable");
    book_block(world, 40 * DAY, 40 * DAY + HOUR, 10);
    uint64_t nightly = BOOK(world, DAY, DAY + 4 * HOUR, {{1, 10, 0, HOUR}}, .period_s = DAY);
    assert_string_equal(plan_of(world, nightly), "90000-93600:10");
    book_block(world, HOUR, 2 * HOUR, 10);
    struct outcome refused = TRY_BOOK(world, 700 * DAY + HOUR, 700 * DAY + 2 * HOUR, {{1, 1, 0, HOUR}});
    assert_int_equal(refused.refusal.earliest_s, START_S + 700 * DAY + 2 * HOUR);
    assert_outcome(TRY_BOOK(world, 17 * HOUR, 18 * HOUR, {{1, 1, 0, HOUR}}, .period_s = 8 * HOUR), -ENOSPC,
                   "short of cpus");
    set_clock(world, 100 * DAY + HOUR);
    struct reservation_view view = reservation_of(world, nightly);
    assert_amounts(world, &view.guarantee, UNITS(10));
    assert_int_equal(view_reservation_count(world->cluster), 1);
}

static void test_the_average_quota_puts_a_booking_off_and_binds_one_user_only(void **state)
{
    struct world *world = with_plan(state, "plan 100% reservable average:25 window:100");
    book_block(world, 0, 25, 10);
    assert_string_equal(plan_of(world, BOOK(world, 0, 200, {{1, 10, 0, 10}})), "100-110:10");
    assert_string_equal(plan_of(world, BOOK(world, 0, 200, {{1, 10, 0, 10}}, .user = "ann")), "25-35:10");
    assert_outcome(TRY_BOOK(world, 300, 320, {{1, 10, 0, 6}}, .period_s = 20), -ENOSPC,
                   "on average over 1m40s");
    BOOK(world, 300, 320, {{1, 10, 0, 5}}, .period_s = 20);
}

static void test_the_average_quota_counts_what_ended_and_deleted_bookings_were_served(void **state)
{
    struct world *world = with_plan(state, "plan 100% reservable average:25 window:100");
    book_block(world, 0, 25, 10);
    set_clock(world, 30);
    assert_int_equal(view_reservation_count(world->cluster), 0);
    struct outcome refused = TRY_BOOK(world, 30, 40, {{1, 10, 0, 10}});
    assert_outcome(refused, -ENOSPC, "the average would be 3.5 CPUs, and the limit is 2.5 CPUs");
    assert_int_equal(refused.refusal.earliest_s, START_S + 100);
    BOOK(world, 30, 40, {{1, 10, 0, 10}}, .user = "ann");

    uint64_t id = BOOK(world, 200, 220, {{1, 10, 0, 5}}, .period_s = 20);
    set_clock(world, 222);
    unbook(world, id);
    assert_outcome(TRY_BOOK(world, 222, 241, {{1, 10, 0, 19}}), -ENOSPC, "on average");
    book_block(world, 222, 240, 10);

    set_clock(world, 240);
    set_clock(world, 340);
    book_block(world, 340, 365, 10);
    assert_int_equal(world->cluster->plans.items[0]->served.all.count, 0);
}

static void test_a_change_neither_hides_what_was_served_nor_counts_it_twice(void **state)
{
    struct world *world = with_plan(state, "plan 100% reservable average:25 window:100");
    uint64_t id = book_block(world, 0, 25, 10);
    set_clock(world, 10);
    BOOK(world, 0, 25, {{1, 10, 0, 25}}, .changes = id);
    assert_outcome(TRY_BOOK(world, 10, 26, {{1, 10, 0, 16}}, .changes = id), -ENOSPC, "on average");
    BOOK(world, 10, 25, {{1, 10, 0, 15}}, .changes = id);
    set_clock(world, 20);
    BOOK(world, 10, 25, {{1, 2, 0, 15}}, .changes = id);
    assert_outcome(TRY_BOOK(world, 30, 35, {{1, 10, 0, 5}}), -ENOSPC, "on average");
    book_block(world, 30, 34, 10);
}

static void test_a_change_replaces_the_booking_or_leaves_it_whole(void **state)
{
    struct world *world = with_plan(state, "plan 100% reservable administer:boss");
    uint64_t id = book_block(world, 0, 600, 6);
    book_block(world, 900, 1000, 10);
    assert_outcome(TRY_BOOK(world, 0, 600, {{1, 11, 0, 600}}, .changes = id), -ENOSPC,
                   "with 10 CPUs unbooked");
    assert_outcome(TRY_BOOK(world, 0, 600, {{1, 1, 0, 600}}, .changes = id, .user = "eve"), -EACCES,
                   "belongs to u");
    assert_int_equal(cluster_delete_reservation(world->cluster, id, &(struct principal){.user = "eve"}, false,
                                                &(struct err){0}),
                     -EACCES);
    assert_string_equal(plan_of(world, id), "0-600:6");

    set_clock(world, 400);
    assert_string_equal(plan_of(world, BOOK(world, 0, 900, {{1, 8, 0, 900}}, .changes = id, .user = "boss")),
                        "0-900:8");
    assert_string_equal(reservation_of(world, id).head->user, "u");
    assert_outcome(TRY_BOOK(world, 0, 900, {{1, 8, 0, 300}}, .changes = id), -EINVAL, "already be over");
    assert_string_equal(plan_of(world, BOOK(world, 400, 900, {{1, 8, 0, 300}}, .changes = id)), "400-700:8");
    unbook(world, id);
    assert_outcome(TRY_BOOK(world, 400, 900, {{1, 1, 0, 300}}, .changes = id), -ENOENT, "was deleted");
    book_block(world, 400, 900, 10);
}

enum { SPAN_S = 80 };

static int64_t draw(uint64_t *random, int64_t least, int64_t most)
{
    *random = *random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return least + (int64_t)(*random >> 33) % (most - least + 1);
}

/* Tries every start for every gang. */
static bool can_place(int64_t *room, const struct stage_ask *stage, uint32_t gangs, int64_t from_s,
                      int64_t to_s)
{
    bool found = gangs == 0;
    for (int64_t start_s = from_s; !found && start_s + stage->duration_s <= to_s; start_s++) {
        bool fits = true;
        for (int64_t at_s = start_s; at_s < start_s + stage->duration_s; at_s++)
            fits &= (room[at_s] -= stage->units * stage->gang) >= 0;
        found = fits && can_place(room, stage, gangs - 1, start_s, to_s);
        for (int64_t at_s = start_s; at_s < start_s + stage->duration_s; at_s++)
            room[at_s] += stage->units * stage->gang;
    }
    return found;
}

/* In units, under a plan of 10 and a quota of 7. */
static int64_t room_at(const struct world *world, const char *user, int64_t at_s)
{
    int64_t plan = 10, quota = 7;
    ARRAY_FOREACH (reservation, &world->cluster->reservations) {
        int64_t units = checked_amount(*reservation, START_S + at_s).of[RESOURCE_CPU] / MILLI_PER_CPU;
        plan -= units;
        quota -= strcmp((*reservation)->head.user, user) == 0 ? units : 0;
    }
    return earlier(plan, quota);
}

/* Returns whether it was accepted. */
static bool compare_with_brute_force(struct world *world, struct booking booking)
{
    int64_t room[SPAN_S], length_s = booking.to_s - booking.from_s;
    for (int64_t at_s = 0; at_s < SPAN_S; at_s++) {
        room[at_s] = room_at(world, booking.user, at_s);
        for (int64_t shift_s = booking.period_s; shift_s && shift_s <= 2 * SPAN_S;
             shift_s += booking.period_s)
            room[at_s] = earlier(room[at_s], room_at(world, booking.user, at_s + shift_s));
    }
    const struct stage_ask *stage = booking.stages;
    uint32_t gangs = stage->count / stage->gang;
    struct outcome outcome = try_book(world, booking);
    assert_int_equal(outcome.rc, can_place(room, stage, gangs, booking.from_s, booking.to_s) ? 0 : -ENOSPC);
    if (outcome.rc == 0) {
        assert_int_equal(check_booking(world->cluster, reservation_find(world->cluster, outcome.id),
                                       2 * SPAN_S, &outcome.err),
                         0);
        return true;
    }
    /* No window that ends before the one offered would do. */
    int64_t offered_s = outcome.refusal.earliest_s ? outcome.refusal.earliest_s - START_S : SPAN_S;
    for (int64_t from_s = booking.from_s; from_s + length_s <= SPAN_S; from_s++) {
        if (from_s == offered_s)
            assert_true(can_place(room, stage, gangs, from_s, from_s + length_s));
        if (from_s + length_s < offered_s + stage->duration_s)
            assert_false(can_place(room, stage, gangs, from_s, from_s + length_s));
    }
    return false;
}

static void test_one_stage_is_refused_only_if_brute_force_finds_no_place(void **state)
{
    struct world *world = with_plan(state, "plan 100% reservable quota:70");
    size_t counts[2] = {0};
    for (uint64_t seed = 1; seed <= 150; seed++) {
        uint64_t random = seed;
        for (int i = 0; i < 12; i++) {
            struct booking booking = {.from_s = draw(&random, 0, 14), .user = i % 2 ? "ann" : "bob"};
            booking.to_s = booking.from_s + draw(&random, 5, 10);
            booking.period_s = draw(&random, 0, 5) ? 0 : 5 * draw(&random, 2, 3);
            booking.stages[0].units = draw(&random, 1, 2);
            booking.stages[0].gang = (uint32_t)draw(&random, 1, 2);
            booking.stages[0].count = booking.stages[0].gang * (uint32_t)draw(&random, 1, 4);
            booking.stages[0].duration_s = draw(&random, 1, 5);
            counts[compare_with_brute_force(world, booking)]++;
        }
        while (world->cluster->reservations.count > 0)
            unbook(world, world->cluster->reservations.items[0]->head.id);
    }
    assert_true(counts[false] > 300 && counts[true] > 300);
}

static void test_the_checker_sees_an_overbooked_plan(void **state)
{
    struct world *world = with_plan(state, "plan 100% reservable");
    struct reservation *reservation = reservation_find(world->cluster, book_block(world, 10, 20, 10));
    struct err err;
    set_clock(world, 1);
    reservation->slots.items[0].count++;
    assert_int_equal(check_plans(world->cluster, &err), -EINVAL);
    assert_int_equal(check_booking(world->cluster, reservation, 10, &err), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_a_refusal_says_what_is_short_when_and_when_it_would_fit),
        WORLD_TEST(test_bad_bookings_are_refused_with_their_cause),
        WORLD_TEST(test_a_window_that_opened_a_moment_ago_still_holds_its_stage),
        WORLD_TEST(test_a_recurring_booking_counts_in_every_occurrence_from_its_first),
        WORLD_TEST(test_the_average_quota_puts_a_booking_off_and_binds_one_user_only),
        WORLD_TEST(test_the_average_quota_counts_what_ended_and_deleted_bookings_were_served),
        WORLD_TEST(test_a_change_neither_hides_what_was_served_nor_counts_it_twice),
        WORLD_TEST(test_a_change_replaces_the_booking_or_leaves_it_whole),
        WORLD_TEST(test_one_stage_is_refused_only_if_brute_force_finds_no_place),
        WORLD_TEST(test_the_checker_sees_an_overbooked_plan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
