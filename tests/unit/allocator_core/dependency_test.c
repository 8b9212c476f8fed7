#include "allocator/core/job.h"
#include "tests/unit/allocator_core/queues.h"

enum { CHAIN = 10000 };

static void a_pipeline_whose_middle_fails_and_is_retried(void **state)
{
    struct world *world = *state;
    struct err err;
    uint32_t retried;
    add_node(world, "n1", UNITS(8));
    uint64_t first = SUBMIT(world, UNITS(1)), middle = SUBMIT(world, UNITS(1), .after = first);
    struct ask last_ask = {UNITS(1), .after = middle};
    uint64_t last = submit_ask(world, last_ask);
    uint64_t alarm = SUBMIT(world, UNITS(1), .after_failure = last);
    uint64_t needless = SUBMIT(world, UNITS(1), .after_failure = first);
    uint64_t tidy = SUBMIT(world, UNITS(1), .after = first, .after_any = middle);
    finish(world, first);
    assert_place(world, needless, "cancelled");
    assert_string_equal(reason_text(world, tidy, "dependency"),
                        "it waits for job 2 (running) to finish; 1 of its 2 conditions hold");
    end_container(world, middle, 0, END_EXITED, 1);
    assert_place(world, last, "cancelled");
    assert_int_equal(job_of(world, last)->failed_dependency, middle);
    assert_place(world, alarm, "owns on n1");
    assert_place(world, tidy, "owns on n1");

    assert_int_equal(try_retry(world, last, last_ask, &retried, &err), -EINVAL);
    assert_mentions(err.message, "needs job 2 to succeed, and that has failed: retry that one first");
    assert_int_equal(try_retry(world, middle, (struct ask){UNITS(1)}, &retried, &err), 0);
    assert_int_equal(try_retry(world, last, last_ask, &retried, &err), 0);
    assert_string_equal(wait_code(world, last), "dependency");
    finish(world, middle);
    assert_place(world, last, "owns on n1");
    assert_int_equal(job_of(world, last)->failed_dependency, 0);
}

static void a_result_that_is_already_known_counts_at_once(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(8));
    uint64_t done = SUBMIT(world, UNITS(1));
    finish(world, done);
    assert_place(world, SUBMIT(world, UNITS(1), .after = done), "owns on n1");
    assert_place(world, SUBMIT(world, UNITS(1), .after_failure = done), "cancelled");
    assert_refused(world, (struct ask){.after = 99}, -ESRCH, "no job 99");
    world->finished.count = 0;
    assert_refused(world, (struct ask){.after = done}, -EAGAIN, "being stored");
}

static void a_job_that_is_retried_is_awaited_again(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(8));
    uint64_t flaky = SUBMIT(world, UNITS(1)), slow = SUBMIT(world, UNITS(1));
    uint64_t job = SUBMIT(world, UNITS(1), .after = slow, .after_any = flaky);
    end_container(world, flaky, 0, END_EXITED, 1);
    assert_int_equal(try_retry(world, flaky, (struct ask){UNITS(1)}, &(uint32_t){0}, &(struct err){0}), 0);
    finish(world, slow);
    assert_place(world, job, "waits");
    job_find(world->cluster, job)->unmet_count++;
    assert_caught(world, check_terms, "wrong number of jobs");
    job_find(world->cluster, job)->unmet_count--;
    finish(world, flaky);
    assert_place(world, job, "owns on n1");
}

static void waiting_for_another_job_takes_no_place_among_running_ones(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(8));
    configure(world, "default 100% running:1");
    uint64_t first = SUBMIT(world, UNITS(1), .held = true);
    uint64_t second = SUBMIT(world, UNITS(1), .after = first, .priority = 5);
    hold_job(world, first, false);
    finish(world, first);
    assert_place(world, second, "owns on n1");
}

static void a_long_chain_survives_a_restart_and_falls_at_once(void **state)
{
    struct world *world = *state;
    struct err err;
    world->unchecked = true;
    for (uint64_t id = 1; id <= CHAIN; id++)
        SUBMIT(world, UNITS(1), .after = id - 1);

    struct cluster *before = world->cluster;
    struct resource_spec size = spec_of(UNITS(1));
    world->cluster = cluster_create(world->now);
    cluster_restore_totals(world->cluster, &before->totals);
    for (uint64_t id = 1; id <= CHAIN; id++) {
        struct job_terms terms = {.dependency_count = id > 1, .dependencies = &(struct dependency){id - 1}};
        assert_int_equal(cluster_restore_job(world->cluster, view_job(before, id), &err), 0);
        assert_int_equal(cluster_restore_terms(world->cluster, id, &terms, &err), 0);
        assert_int_equal(cluster_restore_batch(world->cluster, &world->batches.items[id - 1], &size, &err),
                         0);
    }
    cluster_destroy(before);
    world->unchecked = false;
    add_node(world, "n1", UNITS(8));
    finish(world, 1);
    assert_place(world, 3, "waits");
    end_container(world, 2, 0, END_EXITED, 1);
    assert_int_equal(world->finished.count, CHAIN);
    assert_int_equal(job_of(world, CHAIN)->failed_dependency, CHAIN - 1);
    assert_null(world->cluster->awaited);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_pipeline_whose_middle_fails_and_is_retried),
        WORLD_TEST(a_result_that_is_already_known_counts_at_once),
        WORLD_TEST(a_job_that_is_retried_is_awaited_again),
        WORLD_TEST(waiting_for_another_job_takes_no_place_among_running_ones),
        WORLD_TEST(a_long_chain_survives_a_restart_and_falls_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
