/* A bad configuration names its line and its cause, and changes nothing. */
#include "tests/unit/allocator_core/queues.h"

static const struct bad_tree {
    const char *tree, *message;
} BAD_TREES[] = {
    {"a; b/c", "line 2: queue 'b/c': use letters, digits"},
    {"a; a..b", "line 2: queue 'a..b': use letters, digits"},
    {"a; a.", "line 2: queue 'a.': use letters, digits"},
    {"a.a.a.a.a.a.a.a.a", "deeper than the limit of 8 levels"},
    {"a; b; a", "line 3: queue 'a': it is already defined on line 1"},
    {"a; b.c", "line 2: queue 'b.c': its parent, queue 'b', is not defined"},
    {"a 60%; b 50%", "line 2: queue 'b': with its siblings, the guarantees add up to 110%"},
    {"a 60% max:50%", "its guarantee, 60% of the cluster, is above its maximum, 50%"},
    {"a " UNITS(4) " max:memory=2G", "its guarantee is above its maximum in memory"},
    {"p " UNITS(4) "; p.a " UNITS(3) "; p.b " UNITS(2),
     "add up to 5 CPUs, 5 GiB, but the parent has only 4 CPUs"},
    {"a cpus=4", "a guarantee needs both cpus and memory"},
    {"a min_user:101", "min_user_percent must be from 0 to 100"},
    {"a min_user:nan", "min_user_percent must be from 0 to 100"},
    {"a masters:-1", "max_master_percent must be from 0 to 100"},
    {"a factor:-1", "user_limit_factor must be from 0"},
    {"a weight:ann=0", "the weight of ann must be from 0.001 to 1000"},
    {"p default_for:ann; p.a", "line 1: the default queue of ann, 'p', has queues below it"},
};

static void test_a_bad_tree_changes_nothing(void **state)
{
    const struct row_state *given = *state;
    const struct bad_tree *row = given->row;
    struct world *world = given->world;
    add_node(world, "n1", UNITS(10));
    configure(world, "old 50% max:70%");
    uint64_t job = SUBMIT(world, UNITS(1), .count = 10);
    struct err err;
    assert_true(try_configure(world, row->tree, &err) < 0);
    assert_mentions(err.message, row->message);
    world_settle(world);
    assert_int_equal(view_queue_count(world->cluster), 1);
    assert_string_equal(queue_of(world, "old").state, "running");
    assert_owners(world, job, 7);
}

static void assert_rejected(struct cluster_config config, const char *message)
{
    struct err err;
    assert_true(cluster_config_check(&config, &err) < 0);
    assert_mentions(err.message, message);
    cluster_config_free(&config);
}

static void test_settings_outside_the_tree_are_checked(void **state)
{
    (void)state;
    struct cluster_config timeout = cluster_config_default();
    struct cluster_config request = timeout, least = timeout, mapped = timeout, crowded = timeout;
    timeout.node_timeout_ms = 1;
    assert_rejected(timeout, "node_timeout must be at least");
    request.default_request.cpu_milli = 0;
    assert_rejected(request, "default_resources needs some CPU and some memory");
    least.min_allocation.memory_bytes = 0;
    assert_rejected(least, "min_allocation needs some CPU and some memory");
    ARRAY_PUSH(&mapped.default_queues, ((struct queue_mapping){"@lab", "x", 7}));
    assert_rejected(mapped, "line 7: the default queue of @lab, 'x', is not defined");
    while (crowded.queues.count <= QUEUES_MAX)
        ARRAY_PUSH(&crowded.queues, queue_config_default("q"));
    assert_rejected(crowded, "10001 queues are more than the limit of 10000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_settings_outside_the_tree_are_checked)};
    return RUN_TABLE(test_a_bad_tree_changes_nothing, BAD_TREES) + cmocka_run_group_tests(tests, NULL, NULL);
}
