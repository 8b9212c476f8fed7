/* The programs of later batches, and snapshots. */
#include <errno.h>

#include "tests/unit/allocator_store/fixture.h"

static void assert_runs(struct fixture *fixture, uint64_t job, uint32_t index, const char *expected)
{
    struct stored_program stored;
    assert_int_equal(store_read_program(fixture->store, job, index, &stored, &fixture->err), 0);
    assert_string_equal(stored.program.arguments[0], expected);
    store_program_free(&stored);
}

static void assert_key_is_found(struct fixture *fixture, uint64_t job)
{
    uint32_t index = 0;
    uint8_t digest[REQUEST_DIGEST_SIZE];
    assert_int_equal(store_find_program(fixture->store, job, "key", &index, digest, &fixture->err), 0);
    assert_true(index == 2 && digest[0] == 7);
    assert_int_equal(store_find_program(fixture->store, job + 1, "key", &index, digest, &fixture->err),
                     -ENOENT);
}

static void add_program(struct fixture *fixture, uint64_t job)
{
    struct batch_program batch = {.job = job,
                                  .first_index = 2,
                                  .idempotency_key = "key",
                                  .digest = {7},
                                  .program = {.argument_count = 1, .arguments = (char *[]){"work"}}};
    store_add_program(fixture->store, &batch);
}

static void a_key_is_found_before_during_and_after_its_commit(void **state)
{
    struct fixture *fixture = *state;
    uint64_t job = fixture_submit(fixture, "ada", 4, NULL);
    add_program(fixture, job);
    assert_key_is_found(fixture, job);
    store_flush(fixture->store);
    assert_key_is_found(fixture, job);
    fixture_settle(fixture);
    fixture_restart(fixture);
    assert_key_is_found(fixture, job);
    assert_runs(fixture, job, 1, "echo");
    assert_runs(fixture, job, 2, "work");
    assert_runs(fixture, job, 3, "work");
}

static void a_snapshot_does_not_see_a_later_commit(void **state)
{
    struct fixture *fixture = *state;
    uint64_t id = fixture_submit(fixture, "ada", 1, NULL);
    fixture_settle(fixture);
    struct stored_job job;
    struct container_record container;
    store_snapshot_begin(fixture->store);
    assert_int_equal(store_read_job(fixture->store, id, &job, &fixture->err), 0);
    assert_int_equal(cluster_cancel(fixture->cluster, id), 0);
    fixture_settle(fixture);
    assert_int_equal(store_read_container(fixture->store, id, 0, &container, &fixture->err), 0);
    assert_int_equal(container.state, STATE_PENDING);
    store_snapshot_end(fixture->store);
    assert_int_equal(store_read_container(fixture->store, id, 0, &container, &fixture->err), 0);
    assert_int_equal(container.state, STATE_CANCELLED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_key_is_found_before_during_and_after_its_commit),
        FIXTURE_TEST(a_snapshot_does_not_see_a_later_commit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
