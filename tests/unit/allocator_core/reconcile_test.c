/* Agents that go silent, come back, or come back different. */
#include <errno.h>

#include "allocator/core/node.h"
#include "tests/unit/allocator_core/world.h"

#define UNIT "cpus=1,memory=1G"
#define TIMEOUT_MS (5 * 60 * 1000)

static void come_back(struct world *world, const char *epoch, const struct known_attempt *attempts,
                      size_t count)
{
    struct node_description node = node_of("n1", "cpus=2,memory=2G");
    text_copy(node.epoch, sizeof node.epoch, epoch);
    assert_int_equal(try_hello(world, &node, attempts, count, 1), 0);
}

static void test_what_happened_in_the_gap_is_taken_in(void **state)
{
    struct world *world = *state;
    come_back(world, "1", NULL, 0);
    uint64_t running = SUBMIT(world, UNIT), ended = SUBMIT(world, UNIT);
    disconnect_node(world, "n1");
    struct known_attempt attempts[] = {
        {.id = {running, 0, 1}, .pid = 4242, .borrower = true},
        {.id = {ended, 0, 1}, .pid = 4242, .end = {.reason = END_EXITED, .exit_code = 7}},
    };
    come_back(world, "1", attempts, 2);
    assert_place(world, running, "owns on n1");
    assert_place(world, ended, "failed");
    assert_int_equal(commands_sent(world, MESSAGE_LAUNCH), 2);
    assert_int_equal(commands_sent(world, MESSAGE_RECLASS), 1);
    assert_int_equal(commands_sent(world, MESSAGE_FORGET), 1);
}

static void test_a_launch_that_never_arrived_is_repeated_unless_the_node_may_have_forgotten_it(void **state)
{
    struct world *world = *state;
    come_back(world, "1", NULL, 0);
    world->deaf = true;
    uint64_t job = SUBMIT(world, UNIT, .no_requeue = true);
    come_back(world, "1", NULL, 0);
    assert_int_equal(commands_sent(world, MESSAGE_LAUNCH), 2);
    assert_int_equal(world->commands.items[world->commands.count - 1].message.launch.id.attempt, 1);
    come_back(world, "2", NULL, 0);
    assert_place(world, job, "failed");
}

static void test_a_silent_nodes_work_is_requeued_and_its_old_attempt_killed(void **state)
{
    struct world *world = *state;
    come_back(world, "1", NULL, 0);
    uint64_t job = SUBMIT(world, UNIT);
    add_node(world, "n2", UNIT);
    disconnect_node(world, "n1");
    world_wait(world, TIMEOUT_MS);
    assert_place(world, job, "owns on n1");
    world_wait(world, 1000);
    assert_place(world, job, "owns on n2");

    world->deaf = true;
    come_back(world, "1", &(struct known_attempt){.id = {job, 0, 1}, .pid = 4242}, 1);
    assert_int_equal(commands_sent(world, MESSAGE_STOP), 1);
    uint64_t next = SUBMIT(world, UNIT);
    assert_place(world, next, "waits");
    tell(world, "n1",
         &(struct message){.kind = MESSAGE_ENDED, .ended = {{job, 0, 1}, {.reason = END_EXITED}}});
    assert_place(world, job, "owns on n2");
    assert_place(world, next, "owns on n1");
}

static void test_time_in_which_nobody_listened_is_no_silence(void **state)
{
    struct world *world = *state;
    cluster_excuse_silence(world->cluster, 60000); /* Before the node was heard, so it is of no help. */
    come_back(world, "1", NULL, 0);
    uint64_t job = SUBMIT(world, UNIT);
    add_node(world, "n2", UNIT);
    disconnect_node(world, "n1");
    world_wait(world, TIMEOUT_MS);
    cluster_excuse_silence(world->cluster, 5000);
    world_wait(world, 5000);
    assert_place(world, job, "owns on n1");
    world_wait(world, 1000);
    assert_place(world, job, "owns on n2");
}

static void test_nothing_is_requeued_while_most_nodes_are_silent(void **state)
{
    struct world *world = *state;
    const char *names[] = {"a", "b", "n1"};
    for (size_t i = 0; i < 3; i++)
        add_node(world, names[i], UNIT);
    uint64_t job = SUBMIT(world, UNIT, .count = 3);
    disconnect_node(world, "a");
    disconnect_node(world, "b");
    world_wait(world, 3 * TIMEOUT_MS);
    assert_int_equal(world->cluster->node_counts[NODE_LOST], 2);
    assert_int_equal(job_of(world, job)->counts.guaranteed, 3);
}

static void test_a_node_that_has_gone_quiet_gets_no_work(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=2,memory=2G");
    world->deaf = true;
    uint64_t sent = SUBMIT(world, UNIT);
    world->now.monotonic_ms += 3001;
    cluster_set_time(world->cluster, world->now);
    cluster_tick(world->cluster);
    assert_string_equal(wait_code(world, sent), "node_silent");
    uint64_t next = SUBMIT(world, UNIT);
    assert_place(world, next, "waits");
    lend(world, "n1", "");
    assert_place(world, next, "owns on n1");
}

static void test_a_name_belongs_to_its_key(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNIT);
    struct node_description node = node_of("n1", UNIT);
    assert_int_equal(try_hello(world, &node, NULL, 0, 2), -EACCES);
    assert_int_equal(node_named(world->cluster, "n1")->session, 1);
}

static void test_a_node_that_shrank_demotes_its_newest_owners(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=3,memory=3G");
    uint64_t job = SUBMIT(world, UNIT, .count = 3);
    struct known_attempt attempts[3];
    for (uint32_t index = 0; index < 3; index++)
        attempts[index] = (struct known_attempt){.id = {job, index, 1}, .pid = 4242};
    come_back(world, "1", attempts, 3);
    assert_string_equal(place_of(world, job, 1), "owns on n1");
    assert_string_equal(place_of(world, job, 2), "borrows on n1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_what_happened_in_the_gap_is_taken_in),
        WORLD_TEST(test_a_launch_that_never_arrived_is_repeated_unless_the_node_may_have_forgotten_it),
        WORLD_TEST(test_a_silent_nodes_work_is_requeued_and_its_old_attempt_killed),
        WORLD_TEST(test_time_in_which_nobody_listened_is_no_silence),
        WORLD_TEST(test_nothing_is_requeued_while_most_nodes_are_silent),
        WORLD_TEST(test_a_node_that_has_gone_quiet_gets_no_work),
        WORLD_TEST(test_a_name_belongs_to_its_key),
        WORLD_TEST(test_a_node_that_shrank_demotes_its_newest_owners),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
