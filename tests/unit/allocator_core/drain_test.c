/* Drains, removals, and nodes that cannot launch. */
#include <errno.h>

#include "allocator/core/container.h"
#include "allocator/core/node.h"
#include "tests/unit/allocator_core/world.h"

#define ONE "cpus=1,memory=1G"

static const struct node_record *record_of(const struct world *world, const char *name)
{
    return &node_named(world->cluster, name)->record;
}

/* Answers each launch: it fails on the node `sick` and for the jobs up to `bad_jobs`, and otherwise starts.
 */
static bool answer_a_launch(struct world *world, const char *sick, uint64_t bad_jobs)
{
    for (struct container *container = world->cluster->containers; container;
         container = container->hh.next) {
        struct attempt_id id = container->record.id;
        if (!container->node || container->record.state != STATE_PENDING)
            continue;
        if (id.job <= bad_jobs || strcmp(node_name(container->node), sick) == 0)
            end_container(world, id.job, id.index, END_NODE_FAULT, -1);
        else
            tell(world, node_name(container->node),
                 &(struct message){.kind = MESSAGE_STARTED, .started = {id, 7}});
        return true;
    }
    return false;
}

static void run_for(struct world *world, int seconds, const char *sick, uint64_t bad_jobs)
{
    world->deaf = true;
    for (int second = 0; second < seconds; second++) {
        while (answer_a_launch(world, sick, bad_jobs))
            continue;
        world_wait(world, 1000);
    }
}

static struct world *two_nodes(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", "cpus=2,memory=8G");
    add_node(world, "n2", "cpus=4,memory=8G");
    world->deaf = true;
    return world;
}

static void a_drain_keeps_work_and_gives_up_holds(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", ONE);
    add_node(world, "n2", ONE);
    uint64_t first = SUBMIT(world, ONE), second = SUBMIT(world, ONE);
    lend(world, "n1", ONE);
    uint64_t borrower = SUBMIT(world, ONE);
    finish(world, second);
    assert_place(world, borrower, "borrows on n1, held on n2");
    assert_int_equal(cluster_drain_node(world->cluster, "n2", "fans", &(struct err){0}), 0);
    assert_int_equal(cluster_drain_node(world->cluster, "n1", "fans", &(struct err){0}), 0);
    world_settle(world);
    assert_place(world, first, "owns on n1");
    assert_place(world, borrower, "borrows on n1");
    assert_int_equal(cluster_resume_node(world->cluster, "n2", &(struct err){0}), 0);
    world_settle(world);
    assert_place(world, borrower, "borrows on n1, held on n2");
}

static void removal_requeues_and_frees_the_name(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", ONE);
    uint64_t job = SUBMIT(world, ONE);
    assert_int_equal(cluster_remove_node(world->cluster, "n1", &(struct err){0}), -EBUSY);
    disconnect_node(world, "n1");
    assert_int_equal(cluster_remove_node(world->cluster, "n1", &(struct err){0}), 0);
    world_settle(world);
    assert_place(world, job, "waits");
    struct node_description twin = node_of("n1", ONE);
    assert_int_equal(try_hello(world, &twin, NULL, 0, 99), 0);
    assert_place(world, job, "owns on n1");
}

static void a_failed_launch_is_retried_elsewhere(void **state)
{
    struct world *world = two_nodes(state);
    uint64_t job = SUBMIT(world, ONE, .no_requeue = true);
    assert_place(world, job, "owns on n1");
    run_for(world, 5, "n1", 0);
    assert_place(world, job, "owns on n2");
    assert_int_equal(record_of(world, "n1")->state, NODE_READY);
}

static void a_sick_node_fails_no_part_of_one_big_job(void **state)
{
    struct world *world = two_nodes(state);
    uint64_t job = SUBMIT(world, ONE, .count = 50);
    run_for(world, 300, "n1", 0);
    assert_int_equal(job_of(world, job)->counts.failed, 0);
    assert_int_equal(record_of(world, "n1")->drained_by, DRAIN_LAUNCH_FAULTS);
}

static void a_job_outlasts_a_sick_node_while_the_healthy_one_is_full(void **state)
{
    struct world *world = two_nodes(state);
    uint64_t filler = SUBMIT(world, "cpus=4,memory=1G"), job = SUBMIT(world, ONE);
    run_for(world, 600, "n1", 0);
    finish(world, filler);
    run_for(world, 5, "n1", 0);
    assert_place(world, job, "owns on n2");
}

static void failures_of_several_jobs_drain_a_node(void **state)
{
    struct world *world = two_nodes(state);
    for (int i = 0; i < 3; i++) {
        SUBMIT(world, ONE);
        run_for(world, 10, "n1", 0);
    }
    assert_int_equal(record_of(world, "n1")->state, NODE_DRAINING);
    assert_int_equal(record_of(world, "n2")->state, NODE_READY);
}

static void a_bad_job_fails_and_drains_nothing(void **state)
{
    struct world *world = two_nodes(state);
    uint64_t job = SUBMIT(world, ONE, .count = 20);
    run_for(world, 120, "", job);
    assert_place(world, job, "failed");
    assert_int_equal(world->cluster->node_counts[NODE_READY], 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_drain_keeps_work_and_gives_up_holds),
        WORLD_TEST(removal_requeues_and_frees_the_name),
        WORLD_TEST(a_failed_launch_is_retried_elsewhere),
        WORLD_TEST(a_sick_node_fails_no_part_of_one_big_job),
        WORLD_TEST(a_job_outlasts_a_sick_node_while_the_healthy_one_is_full),
        WORLD_TEST(failures_of_several_jobs_drain_a_node),
        WORLD_TEST(a_bad_job_fails_and_drains_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
