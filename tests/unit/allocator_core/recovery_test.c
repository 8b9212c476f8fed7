/* A start from a backup in which job 1 was in its first attempt on n1, an hour ago. */
#include "allocator/core/container.h"
#include "tests/unit/allocator_core/world.h"

#define ONE "cpus=1,memory=1G"

static struct world *restore(void **state)
{
    struct world *world = *state;
    struct cluster *cluster = world->cluster;
    struct err err;
    struct resource_spec size = spec_of(ONE);
    world->deaf = true;
    cluster_restore_totals(
        cluster, &(struct totals_record){.last_job_id = 1, .backup_ms = world->now.wall_ms - 3600 * 1000});
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(
            cluster_restore_node(cluster, &(struct node_record){.description = node_of(i ? "n2" : "n1", ONE)},
                                 &err),
            0);
    struct job_record job = {.id = 1, .user = "u", .queue = "default", .requeue = true, .container_count = 1};
    assert_int_equal(cluster_restore_job(cluster, &job, &err), 0);
    assert_int_equal(cluster_restore_batch(cluster,
                                           &(struct batch_record){.job = 1, .next_index = 1, .end_index = 1},
                                           &size, &err),
                     0);
    assert_int_equal(
        cluster_restore_container(cluster, &(struct container_record){.id = {1, 0, 1}, .node = "n1"}, &err),
        0);
    return world;
}

/* Attempt 0: it has none. */
static void come_back(struct world *world, const char *name, uint32_t attempt)
{
    struct node_description node = node_of(name, ONE);
    assert_int_equal(
        try_hello(world, &node, &(struct known_attempt){.id = {1, 0, attempt}, .pid = 7}, attempt > 0, 0), 0);
}

static void a_later_attempt_is_adopted_however_late_its_node_is(void **state)
{
    struct world *world = restore(state);
    come_back(world, "n1", 0);
    world_wait(world, 60 * 1000);
    assert_string_equal(wait_code(world, 1), "restoring");
    come_back(world, "n2", 3);
    world_wait(world, 1000);
    assert_place(world, 1, "owns on n2");
    assert_int_equal(container_find(world->cluster, 1, 0)->record.id.attempt, 3);
    assert_int_equal(commands_sent(world, MESSAGE_LAUNCH) + commands_sent(world, MESSAGE_STOP), 0);
}

static void of_two_attempts_the_earlier_is_stopped(void **state)
{
    struct world *world = restore(state);
    come_back(world, "n1", 1);
    come_back(world, "n2", 2);
    assert_place(world, 1, "owns on n2");
    assert_int_equal(commands_sent(world, MESSAGE_STOP), 1);
}

static void removing_a_missing_node_ends_the_wait(void **state)
{
    struct world *world = restore(state);
    come_back(world, "n2", 0);
    assert_int_equal(cluster_remove_node(world->cluster, "n1", &(struct err){0}), 0);
    world_wait(world, 11 * 1000);
    assert_place(world, 1, "owns on n2");
    assert_true(SUBMIT(world, ONE) > 3600 * 10000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_later_attempt_is_adopted_however_late_its_node_is),
        WORLD_TEST(of_two_attempts_the_earlier_is_stopped),
        WORLD_TEST(removing_a_missing_node_ends_the_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
