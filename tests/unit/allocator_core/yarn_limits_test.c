/* Headroom, user limits and master limits. The H, S and M cases re-express numbers from Apache Hadoop's tests
 * (Apache-2.0). Where YARN's answer differs, a comment gives it and docs/from-yarn.md says why. */
#include "allocator/core/gate.h"
#include "allocator/core/queue.h"
#include "tests/unit/allocator_core/queues.h"

/* Users that ask and have room do not wait here, so only what they run is arranged. */
static const struct headroom_case {
    const char *name, *cluster, *tree;
    uint32_t mine, theirs, headroom;
} HEADROOM_CASES[] = {
    {"H1 the factor", UNITS(16), "q 80% min_user:100 factor:1", 4, 0, 9},
    {"H1 what is left", UNITS(16), "q 80% min_user:100 factor:1", 4, 4, 8},
    {"H1 two users", UNITS(16), "q 80% min_user:50 factor:1", 2, 2, 11}, /* YARN: 5 */
    {"H3 under the cap", UNITS(16), "q 8.5% min_user:50 factor:2", 2, 0, 1},
    {"H3 at the cap", UNITS(16), "q 8.5% min_user:50 factor:2", 3, 0, 0},
    {"H3 a lowered maximum", UNITS(16), "q 8.5% max:10% min_user:50 factor:2", 0, 3, 0},
    {"H4 an empty queue", UNITS(1600), "q 10% min_user:50 factor:5", 0, 0, 800},    /* YARN: 80 */
    {"H4 two users", UNITS(1600), "q 10% min_user:50 factor:5", 0, 1, 800},         /* YARN: 80 */
    {"H4 a smaller cluster", UNITS(1440), "q 10% min_user:50 factor:5", 0, 1, 720}, /* YARN: 72 */
};

static void test_headroom_is_what_asking_gets(void **state)
{
    const struct row_state *given = *state;
    const struct headroom_case *row = given->row;
    struct world *world = given->world;
    add_node(world, "n1", row->cluster);
    configure(world, "q 100%");
    if (row->mine)
        SUBMIT(world, UNITS(1), .count = row->mine);
    if (row->theirs)
        SUBMIT(world, UNITS(1), .count = row->theirs, .user = "other");
    configure(world, row->tree);
    struct headroom_view view = headroom_of(world, (struct ask){.size = UNITS(1)});
    assert_int_equal(view.headroom.of[RESOURCE_MEMORY], (int64_t)row->headroom << 30);
    assert_int_equal(view.fits, row->headroom);
    uint64_t job = SUBMIT(world, UNITS(1), .count = row->headroom + 1);
    assert_owners(world, job, row->headroom);
}

#define APP(user_, size_, count_)                                                   \
    {                                                                               \
        .user = (user_), .size = UNITS(size_), .count = (count_), .with_next = true \
    }

/* A stage reloads, submits, and grants all that it can: `grants` lists the apps served, in order. */
static const struct sequence_case {
    const char *name, *cluster;
    struct sequence_step {
        const char *tree, *grants;
        struct ask apps[2];
    } stages[5];
} SEQUENCE_CASES[] = {
    /* YARN: 010, which puts u0 at 6 with a cap of 3. */
    {"S1", UNITS(16), {{"q 8.5% min_user:50 factor:2", "011", {APP("u0", 3, 2), APP("u1", 1, 2)}}}},
    /* YARN: 001. A container of 4 is above the cap of 3, which no weight lifts. */
    {"S2",
     UNITS(16),
     {{"q 8.5% min_user:50 factor:2 weight:u0=1.5", "11", {APP("u0", 4, 3), APP("u1", 1, 2)}}}},
    /* YARN: 00, then 01. Both stop at the maximum of 4. */
    {"S3",
     UNITS(8),
     {{"q 8.5% min_user:100 factor:1", "0", {APP("u0", 1, 3), APP("u0", 1, 2)}},
      {.tree = "q 8.5% min_user:100 factor:10 max:50%", .grants = "001"},
      {.tree = "q 8.5% min_user:100 factor:10", .grants = "1"}}},
    /* YARN: 00, nothing, 20, nothing, 33. Both end with 3, 3 and 2. */
    {"S4",
     UNITS(8),
     {{"q 8.5% min_user:100 factor:1", "0", {APP("u0", 1, 10), APP("u0", 1, 10)}},
      {.tree = "q 8.5% min_user:25 factor:1", .grants = ""},
      {"q 8.5% min_user:25 factor:10", "00233", {APP("u1", 3, 1), APP("u2", 1, 2)}},
      {.tree = "q 8.5% min_user:25 factor:10 max:50%", .grants = ""},
      {.tree = "q 8.5% min_user:25 factor:1", .grants = ""}}},
};

static void test_order_of_grants(void **state)
{
    const struct row_state *given = *state;
    const struct sequence_case *row = given->row;
    struct world *world = given->world;
    add_node(world, "n1", row->cluster);
    for (size_t i = 0; i < COUNT_OF(row->stages) && row->stages[i].tree; i++) {
        const struct sequence_step *stage = &row->stages[i];
        struct err err;
        world->commands.count = 0;
        assert_int_equal(try_configure(world, stage->tree, &err), 0);
        for (size_t app = 0; app < COUNT_OF(stage->apps) && stage->apps[app].size; app++)
            submit_ask(world, stage->apps[app]);
        world_settle(world);
        char grants[32] = "";
        ARRAY_FOREACH (command, &world->commands)
            if (command->message.kind == MESSAGE_LAUNCH)
                text_append(grants, sizeof grants, "%d", (int)command->message.launch.id.job - 1);
        assert_string_equal(grants, stage->grants);
    }
    assert_demotions(world, 0);
}

static const struct master_case {
    const char *name, *cluster, *tree;
    size_t users;
    const char *queue_limit, *user_limit;
} MASTER_CASES[] = {
    {"M1 one user", UNITS(80), "q 10% min_user:50 factor:5", 1, UNITS(8), UNITS(4)},
    {"M1 two users", UNITS(80), "q 10% min_user:50 factor:5", 2, UNITS(8), UNITS(4)}, /* YARN: 2 each */
    {"M2", UNITS(1600), "q 10% min_user:50 factor:5", 0, UNITS(160), UNITS(80)},
    {"M2 a larger cluster", UNITS(1920), "q 10% min_user:50 factor:5", 0, UNITS(192), UNITS(96)},
    {"M2 a larger share", UNITS(1600), "q 10% min_user:50 factor:5 masters:50", 0, UNITS(800), UNITS(400)},
};

static void test_master_limits(void **state)
{
    const struct row_state *given = *state;
    const struct master_case *row = given->row;
    struct world *world = given->world;
    add_node(world, "n1", row->cluster);
    configure(world, row->tree);
    for (size_t i = 0; i < row->users; i++)
        SUBMIT(world, UNITS(2), .master = true, .user = i ? "u1" : "u0");
    struct resources of_queue = queue_of(world, "q").master_limit;
    struct resources of_user = user_master_limit(world->cluster, queue_named(world->cluster, "q"));
    assert_amounts(world, &of_queue, row->queue_limit);
    assert_amounts(world, &of_user, row->user_limit);
}

int main(void)
{
    return RUN_TABLE(test_headroom_is_what_asking_gets, HEADROOM_CASES) +
           RUN_TABLE(test_order_of_grants, SEQUENCE_CASES) + RUN_TABLE(test_master_limits, MASTER_CASES);
}
