/* The reservation cases of Hadoop's own tests, with its early placement, and the scenario of YARN-4003. */
#include <errno.h>

#include "allocator/core/container.h"
#include "allocator/core/node.h"
#include "shared/units.h"
#include "tests/unit/allocator_core/bookings.h"

static const struct placement_case {
    const char *name;
    bool full_from_30_to_32;
    struct booking booking;
    const char *expected;
} placement_cases[] = {
    {"R1 ordered stages step over a full interval",
     true,
     {0, 70, {{2, 10, 1, 10}, {1, 10, 10, 20}, {2, 10, 1, 10}, {1, 10, 10, 20}}, ORDER_SEQUENCE},
     "0-10:20 10-30:10 32-42:20 42-62:10"},
    {"R2 stages back to back fill the window",
     false,
     {0, 60, {{2, 10, 1, 10}, {1, 10, 10, 20}, {2, 10, 1, 10}, {1, 10, 10, 20}}, ORDER_SEQUENCE_NO_GAP},
     "0-10:20 10-30:10 30-40:20 40-60:10"},
    {"R4 the first alternative that fits",
     false,
     {100, 120, {{1, 5, 5, 10}, {2, 10, 5, 10}, {1, 110, 110, 10}}, ORDER_ANY},
     "100-110:5"},
    {"R4 reversed skips the oversized gang",
     false,
     {100, 120, {{1, 110, 110, 10}, {2, 10, 5, 10}, {1, 5, 5, 10}}, ORDER_ANY},
     "100-110:20"},
    {"R5 independent stages overlap",
     false,
     {100, 120, {{1, 5, 5, 10}, {2, 10, 10, 20}}, ORDER_ALL},
     "100-110:25 110-120:20"},
    {"R1 with no gap waits for the full interval to pass",
     true,
     {0, 100, {{2, 10, 1, 10}, {1, 10, 10, 20}, {2, 10, 1, 10}, {1, 10, 10, 20}}, ORDER_SEQUENCE_NO_GAP},
     "32-42:20 42-62:10 62-72:20 72-92:10"},
};

static void test_placement(void **state)
{
    struct world *world = ((struct row_state *)*state)->world;
    const struct placement_case *row = ((struct row_state *)*state)->row;
    configure(world, "plan 100% reservable");
    add_node(world, "n", UNITS(100));
    book_block(world, 0, 2, 10);
    book_block(world, 2, 5, 20);
    book_block(world, 5, 7, 10);
    book_block(world, 5, 12, 5);
    if (row->full_from_30_to_32)
        book_block(world, 30, 32, 100);
    assert_string_equal(plan_of(world, book(world, row->booking)), row->expected);
}

static const struct quota_case {
    const char *name;
    int64_t duration_s;
    uint32_t units, copies;
    int shortage; /* Of the last copy, or -1. */
} quota_cases[] = {
    {"R6 25% for an hour", 3600, 250, 1, -1},
    {"R6 74% for a minute", 60, 740, 1, -1},
    {"R6 76% for an hour", 3600, 760, 1, SHORT_OF_QUOTA},
    {"R6 110% for an hour", 3600, 1100, 1, SHORT_OF_PLAN},
    {"R6 three times 25%", 60, 250, 3, -1},
    {"R6 four times 25%", 60, 250, 4, SHORT_OF_QUOTA},
    {"R6 26% for a day", 86400, 260, 1, SHORT_OF_AVERAGE},
    {"R6 51% for half a day", 43200, 510, 1, SHORT_OF_AVERAGE},
    {"exactly 25% for 25 hours", 90000, 250, 1, -1},
};

static void test_quota(void **state)
{
    struct world *world = ((struct row_state *)*state)->world;
    const struct quota_case *row = ((struct row_state *)*state)->row;
    configure(world, "plan 100% reservable quota:75 average:25");
    add_node(world, "n", UNITS(1000));
    for (uint32_t copy = 1; copy < row->copies; copy++)
        book_block(world, 0, row->duration_s, row->units);
    struct outcome last = TRY_BOOK(world, 0, row->duration_s, {{1, row->units, 0, row->duration_s}});
    assert_int_equal(last.rc, row->shortage < 0 ? 0 : -ENOSPC);
    if (row->shortage >= 0)
        assert_int_equal(last.refusal.shortage, row->shortage);
}

enum { MACHINES = 1000, GROWS_AT_S = 100, ENDS_AT_S = 200 };

struct scenario {
    uint64_t r1, r2, r3;
};

/* A machine is one unit. R1 and R2 hold 250 each and then `kept` each, when R3 gets the rest of the plan. */
static struct scenario set_the_scene(struct world *world, uint32_t kept)
{
    configure(world, "plan 50% reservable; rest 50%");
    world->unchecked = true;
    for (int i = 0; i < MACHINES; i++) {
        char name[NAME_SIZE];
        text_format(name, sizeof name, "n%04d", i);
        add_node(world, name, UNITS(1));
    }
    world->unchecked = false;
    SUBMIT(world, UNITS(1), .queue = "rest", .count = 500, .class = CLASS_GUARANTEED);
    struct booking shrinking = {
        0, ENDS_AT_S, {{1, 250, 0, GROWS_AT_S}, {1, kept, 0, ENDS_AT_S - GROWS_AT_S}}, ORDER_SEQUENCE};
    struct scenario scenario = {.r1 = book(world, shrinking)};
    scenario.r2 = book(world, shrinking);
    scenario.r3 = book_block(world, GROWS_AT_S, ENDS_AT_S, 500 - 2 * kept);
    return scenario;
}

static void lend_everything(struct world *world)
{
    world->unchecked = true;
    ARRAY_FOREACH (node, &world->cluster->nodes)
        lend(world, node_name(*node), UNITS(1));
    world->unchecked = false;
}

static size_t owners_in(const struct node *node, uint64_t job)
{
    size_t count = 0;
    for (const struct container *container = node->containers; container; container = container->node_next)
        count += container->key.job == job && !container->record.borrower;
    return count;
}

static void borrow_and_be_promoted(struct world *world, uint32_t kept)
{
    struct scenario scenario = set_the_scene(world, kept);
    uint32_t size = 500 - 2 * kept;
    uint64_t first = SUBMIT(world, UNITS(1), .reservation = scenario.r1, .count = 250);
    uint64_t second = SUBMIT(world, UNITS(1), .reservation = scenario.r2, .count = 250);
    lend_everything(world);
    uint64_t job = SUBMIT(world, UNITS(1), .reservation = scenario.r3, .count = size, .master = true);
    assert_borrowers(world, job, size);
    assert_string_equal(wait_code(world, job), "reservation_not_begun");
    for (uint32_t index = 0; index < size; index++) {
        const struct node *node = container_find(world->cluster, job, index)->node;
        assert_int_equal(owners_in(node, first) + owners_in(node, second), 1);
    }
    size_t launches = commands_sent(world, MESSAGE_LAUNCH);
    set_clock(world, GROWS_AT_S);
    assert_owners(world, job, size);
    assert_owners(world, first, kept);
    assert_owners(world, second, kept);
    assert_demotions(world, size);
    assert_int_equal(commands_sent(world, MESSAGE_LAUNCH), launches);
    assert_int_equal(commands_sent(world, MESSAGE_STOP), 0);
}

static void test_r3_borrows_on_the_plans_nodes_and_is_promoted_in_place(void **state)
{
    borrow_and_be_promoted(*state, 0);
}

static void test_so_it_is_when_r1_and_r2_shrink_only_in_part(void **state)
{
    borrow_and_be_promoted(*state, 150);
}

static void test_r3_owns_what_is_unallocated_and_yields_only_as_far_as_needed(void **state)
{
    struct world *world = *state;
    struct scenario scenario = set_the_scene(world, 0);
    uint64_t job = SUBMIT(world, UNITS(1), .reservation = scenario.r3, .count = 300, .master = true);
    assert_owners(world, job, 300);
    uint64_t first = SUBMIT(world, UNITS(1), .reservation = scenario.r1, .count = 250);
    assert_demotions(world, 50);
    uint64_t second = SUBMIT(world, UNITS(1), .reservation = scenario.r2, .count = 249);
    assert_owners(world, job, 1);
    assert_mentions(place_of(world, job, 0), "owns");
    uint64_t last = SUBMIT(world, UNITS(1), .reservation = scenario.r2);
    assert_owners(world, first, 250);
    assert_owners(world, second, 249);
    assert_owners(world, last, 1);
    assert_borrowers(world, job, 300);
    assert_int_equal(commands_sent(world, MESSAGE_STOP), 0);

    end_container(world, job, 7, END_EVICTED, -1);
    set_clock(world, GROWS_AT_S);
    assert_owners(world, job, 300);
    finish(world, job);
    assert_place(world, job, "succeeded");
}

static void test_a_flood_of_masters_is_bounded_by_the_peak(void **state)
{
    struct world *world = *state;
    struct scenario scenario = set_the_scene(world, 150);
    SUBMIT(world, UNITS(1), .reservation = scenario.r1, .count = 250);
    SUBMIT(world, UNITS(1), .reservation = scenario.r2, .count = 240);
    lend_everything(world);
    uint64_t last = 0;
    for (int i = 0; i < 600; i++)
        last = SUBMIT(world, UNITS(1), .reservation = scenario.r3, .master = true, .with_next = true);
    world_settle(world);
    struct reservation_view r3 = reservation_of(world, scenario.r3);
    assert_amounts(world, &r3.allocated, UNITS(10));
    assert_amounts(world, &r3.borrowed, UNITS(10));
    assert_string_equal(wait_code(world, last), "master_limit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_r3_borrows_on_the_plans_nodes_and_is_promoted_in_place),
        WORLD_TEST(test_so_it_is_when_r1_and_r2_shrink_only_in_part),
        WORLD_TEST(test_r3_owns_what_is_unallocated_and_yields_only_as_far_as_needed),
        WORLD_TEST(test_a_flood_of_masters_is_bounded_by_the_peak),
    };
    return RUN_TABLE(test_placement, placement_cases) + RUN_TABLE(test_quota, quota_cases) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
