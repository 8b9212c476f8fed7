#include "allocator/core/container.h"
#include "allocator/core/job.h"
#include "tests/unit/allocator_core/queues.h"

static void an_index_is_a_value_of_the_array(void **state)
{
    static const uint32_t values[] = {3, 6, 9, 2000000000};
    struct world *world = *state;
    add_node(world, "n1", UNITS(8));
    uint64_t job = SUBMIT(world, UNITS(1), .array = "2000000000,3-10:3");
    assert_int_equal(job_of(world, job)->container_count, 4);
    assert_owners(world, job, 4);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        end_container(world, job, values[i], END_EXITED, 0);
    assert_place(world, job, "succeeded");
}

static void a_million_are_one_record_and_survive_a_restart(void **state)
{
    struct world *world = *state;
    struct ask ask = {UNITS(1), .array = "1-2000000:2", .policy.max_parallel = 2};
    uint64_t id = submit_ask(world, ask);
    assert_int_equal(world->batches.count, 1);
    assert_null(world->cluster->containers);

    struct err err;
    struct job_record job = *job_of(world, id);
    struct job_terms terms = terms_of(world, &ask);
    struct resource_spec size = spec_of(ask.size);
    cluster_destroy(world->cluster);
    world->cluster = cluster_create(world->now);
    cluster_restore_totals(world->cluster, &(struct totals_record){.last_job_id = id});
    assert_int_equal(cluster_restore_job(world->cluster, &job, &err), 0);
    assert_int_equal(cluster_restore_terms(world->cluster, id, &terms, &err), 0);
    assert_int_equal(cluster_restore_batch(world->cluster, world->batches.items, &size, &err), 0);
    add_node(world, "n1", UNITS(8));
    assert_string_equal(place_of(world, id, 3), "owns on n1");
    assert_string_equal(reason_text(world, id, "max_parallel"),
                        "it runs its limit of 2 containers at once, and 999998 more wait");
    cancel(world, id);
    assert_int_equal(job_of(world, id)->counts.cancelled, 1000000);
}

static void max_parallel_counts_borrowers_and_still_promotes_them(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(4));
    uint64_t owner = SUBMIT(world, UNITS(4));
    lend(world, "n1", UNITS(4));
    uint64_t job = SUBMIT(world, UNITS(1), .count = 5, .policy.max_parallel = 2);
    assert_borrowers(world, job, 2);
    finish(world, owner);
    assert_owners(world, job, 2);
    finish(world, job);
    assert_owners(world, job, 2);
    assert_string_equal(place_of(world, job, 2), "owns on n1");

    job_find(world->cluster, job)->record.policy.max_parallel = 1;
    assert_caught(world, check_terms, "more than its max_parallel");
}

static void a_failure_is_retried_after_a_delay_that_doubles(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(1));
    uint64_t job = SUBMIT(world, UNITS(1), .policy = {.retries = 2, .retry_delay_ms = 2000});
    end_container(world, job, 0, END_NODE_LOST, -1);
    assert_int_equal(container_find(world->cluster, job, 0)->record.retries, 0);
    for (int64_t delay_ms = 2000; delay_ms <= 4000; delay_ms *= 2) {
        end_container(world, job, 0, delay_ms == 2000 ? END_EXITED : END_TIME_LIMIT, 1);
        world_wait(world, delay_ms - TICK_INTERVAL_MS);
        assert_string_equal(wait_code(world, job), "retry_delay");
        assert_mentions(reason_text(world, job, "retry_delay"),
                        delay_ms == 2000 ? "retry 1 of 2" : "retry 2 of 2");
        world_wait(world, TICK_INTERVAL_MS);
        assert_place(world, job, "owns on n1");
    }
    end_container(world, job, 0, END_OUT_OF_MEMORY, 137);
    assert_place(world, job, "failed");
}

static void a_retry_runs_only_what_did_not_succeed(void **state)
{
    struct world *world = *state;
    struct ask ask = {UNITS(1), .array = "10-50:10", .policy.max_parallel = 1};
    struct err err;
    uint32_t retried;
    add_node(world, "n1", UNITS(4));
    uint64_t job = submit_ask(world, ask);
    end_container(world, job, 10, END_EXITED, 1);
    end_container(world, job, 20, END_EXITED, 0);
    assert_int_equal(try_retry(world, job, ask, &retried, &err), -EBUSY);
    cancel(world, job);
    assert_int_equal(try_retry(world, job, ask, &retried, &err), 0);
    assert_int_equal(retried, 4);
    assert_int_equal(container_find(world->cluster, job, 10)->record.id.attempt, 2);
    for (uint32_t index = 10; index <= 50; index += index == 10 ? 20 : 10) {
        assert_owners(world, job, 1);
        end_container(world, job, index, END_EXITED, 0);
    }
    assert_place(world, job, "succeeded");
    assert_int_equal(try_retry(world, job, ask, &retried, &err), -EINVAL);
    assert_mentions(err.message, "nothing to retry");
}

static void terms_that_contradict_each_other_are_refused(void **state)
{
    struct world *world = *state;
    assert_refused(world, (struct ask){.master = true, .array = "1-2"}, -EINVAL, "master");
    assert_refused(world, (struct ask){.no_requeue = true, .policy.retries = 1}, -EINVAL, "started twice");
    assert_refused(world, (struct ask){.class = CLASS_OPPORTUNISTIC, .policy.exclusive_cores = true}, -EINVAL,
                   "only owners");
    assert_refused(world, (struct ask){.node = "n1", .exclude = "n1"}, -EINVAL, "also excluded");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(an_index_is_a_value_of_the_array),
        WORLD_TEST(a_million_are_one_record_and_survive_a_restart),
        WORLD_TEST(max_parallel_counts_borrowers_and_still_promotes_them),
        WORLD_TEST(a_failure_is_retried_after_a_delay_that_doubles),
        WORLD_TEST(a_retry_runs_only_what_did_not_succeed),
        WORLD_TEST(terms_that_contradict_each_other_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
