/* No figure that an agent reports can overflow a sum. */
#include <errno.h>

#include "shared/units.h"
#include "tests/unit/allocator_core/world.h"

static struct status_view status_of(const struct world *world)
{
    struct status_view status;
    view_status(world->cluster, &status);
    return status;
}

static void test_cpu_totals_stop_at_their_end(void **state)
{
    struct world *world = *state;
    cluster_restore_totals(world->cluster, &(struct totals_record){.harvested_cpu_us = INT64_MAX - 1,
                                                                   .wasted_cpu_us = INT64_MAX - 1});
    add_node(world, "n1", "cpus=1,memory=1G");
    tell(world, "n1", &(struct message){.kind = MESSAGE_REPORT, .report.harvested_cpu_us = 2});
    end_container(world, SUBMIT(world, "cpus=1,memory=1G"), 0, END_EVICTED, 137);
    assert_int_equal(status_of(world).totals.harvested_cpu_us, INT64_MAX);
    assert_int_equal(status_of(world).totals.wasted_cpu_us, INT64_MAX);
}

static void test_a_node_adds_at_most_64_tib_to_any_sum(void **state)
{
    struct world *world = *state;
    struct node_description node = node_of("n1", "cpus=1,memory=65T");
    assert_int_equal(try_hello(world, &node, NULL, 0, 1), -E2BIG);
    add_node(world, "n1", "cpus=1,memory=64T");
    struct usage most = {CPU_MILLI_MAX, SIZE_BYTES_MAX};
    tell(world, "n1",
         &(struct message){.kind = MESSAGE_REPORT, .report = {.lendable = most, .outside_used = most}});
    assert_int_equal(status_of(world).load.outside_used.memory_bytes, 64 * (1024 * GIB));
    assert_int_equal(status_of(world).load.lendable.of[RESOURCE_MEMORY], 64 * (1024 * GIB));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_cpu_totals_stop_at_their_end),
        WORLD_TEST(test_a_node_adds_at_most_64_tib_to_any_sum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
