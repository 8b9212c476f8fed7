/* Grouping, barriers, and commits that fail. */
#include <errno.h>
#include <signal.h>
#include <sys/resource.h>

#include "allocator/core/view.h"
#include "tests/unit/allocator_store/fixture.h"

struct waiter {
    struct store_barrier barrier;
    int calls;
    bool durable;
};

static void on_reached(void *context, bool durable)
{
    struct waiter *waiter = context;
    waiter->calls++;
    waiter->durable = durable;
}

static void wait_for_barrier(struct fixture *fixture, struct waiter *waiter)
{
    *waiter = (struct waiter){.barrier = {.reached = on_reached, .context = waiter}};
    store_barrier_wait(fixture->store, &waiter->barrier);
}

static void commit_once(struct fixture *fixture)
{
    store_flush(fixture->store);
    uv_run(&fixture->loop, UV_RUN_ONCE);
}

static int read_job(struct fixture *fixture, uint64_t job)
{
    return store_read_job(fixture->store, job, &(struct stored_job){0}, &fixture->err);
}

static void a_barrier_with_nothing_pending_is_immediate(void **state)
{
    struct waiter waiter;
    fixture_settle(*state);
    wait_for_barrier(*state, &waiter);
    assert_int_equal(waiter.calls, 1);
    assert_true(waiter.durable);
}

static void what_happens_during_a_commit_is_the_next_group(void **state)
{
    struct fixture *fixture = *state;
    struct waiter early, late, cancelled;
    uint64_t first = fixture_submit(fixture, "ada", 1, NULL), last = 0;
    store_flush(fixture->store);
    wait_for_barrier(fixture, &early);
    for (int i = 0; i < 100; i++) {
        last = fixture_submit(fixture, "ada", 1, NULL);
        store_flush(fixture->store);
    }
    wait_for_barrier(fixture, &cancelled);
    wait_for_barrier(fixture, &late);
    store_barrier_cancel(fixture->store, &cancelled.barrier);
    assert_int_equal(early.calls, 0);

    commit_once(fixture);
    assert_int_equal(early.calls, 1);
    assert_int_equal(late.calls, 0);
    assert_int_equal(read_job(fixture, first), 0);
    assert_int_equal(read_job(fixture, last), -ENOENT);

    commit_once(fixture);
    assert_int_equal(fixture->commits, 2);
    assert_true(late.durable);
    assert_int_equal(cancelled.calls, 0);
    assert_int_equal(read_job(fixture, last), 0);
}

static void assert_key_belongs(struct fixture *fixture, uint64_t job)
{
    uint64_t found = 0;
    uint8_t digest[REQUEST_DIGEST_SIZE];
    assert_int_equal(store_find_submission(fixture->store, "ada", "k", &found, digest, &fixture->err), 0);
    assert_int_equal(found, job);
    assert_int_equal(digest[2], 3);
    assert_int_equal(store_find_submission(fixture->store, "bob", "k", &found, digest, &fixture->err),
                     -ENOENT);
    assert_int_equal(store_find_submission(fixture->store, "ad", "ak", &found, digest, &fixture->err),
                     -ENOENT);
}

static void an_idempotency_key_is_found_before_during_and_after_its_commit(void **state)
{
    struct fixture *fixture = *state;
    uint64_t job = fixture_submit(fixture, "ada", 1, "k");
    assert_key_belongs(fixture, job);
    store_flush(fixture->store);
    assert_key_belongs(fixture, job);
    fixture_settle(fixture);
    assert_key_belongs(fixture, job);
    fixture_restart(fixture);
    assert_key_belongs(fixture, job);
}

static void assert_submitted_in_order(struct fixture *fixture, size_t job_count)
{
    stored_event_list events = {0};
    assert_int_equal(
        store_list_events(fixture->store, 0, (struct page){.limit = 100}, &events, &fixture->err), 0);
    size_t submitted = 0;
    ARRAY_FOREACH (event, &events)
        if (event->record.kind == EVENT_SUBMITTED)
            assert_int_equal(event->record.id.job, ++submitted);
    assert_int_equal(submitted, job_count);
    ARRAY_FREE(&events);
}

/* A limit on file size stands in for a full disk. It would also stop a redirected report, so checks wait. */
static void a_failed_commit_is_retried_in_order_with_its_submissions_withdrawn(void **state)
{
    struct fixture *fixture = *state;
    uint64_t durable = fixture_submit(fixture, "ada", 1, NULL);
    fixture_settle(fixture);
    size_t commits_before = fixture->commits;
    uint64_t failed = fixture_submit(fixture, "ada", 1, "k");
    struct waiter waiting, meanwhile;
    wait_for_barrier(fixture, &waiting);

    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1, usual.rlim_max}), 0);
    commit_once(fixture);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);

    assert_non_null(store_failure(fixture->store));
    assert_int_equal(fixture->commits, commits_before);
    assert_true(waiting.calls == 1 && !waiting.durable);
    wait_for_barrier(fixture, &meanwhile);
    assert_true(meanwhile.calls == 1 && !meanwhile.durable);
    assert_int_equal(read_job(fixture, durable), 0);
    assert_int_equal(read_job(fixture, failed), -ENOENT);
    assert_true(store_has_withdrawn(fixture->store, failed));
    assert_false(store_has_withdrawn(fixture->store, durable));

    uint64_t again = fixture_submit(fixture, "ada", 1, "k");
    fixture_settle(fixture);
    assert_null(store_failure(fixture->store));
    fixture_restart(fixture);
    assert_submitted_in_order(fixture, 3);
    assert_key_belongs(fixture, again);
    assert_null(view_job(fixture->cluster, failed));
    assert_non_null(view_job(fixture->cluster, again));
}

static void a_commit_that_fails_halfway_leaves_nothing_behind(void **state)
{
    struct fixture *fixture = *state;
    fixture_execute(fixture,
                    "CREATE TRIGGER fault BEFORE INSERT ON programs BEGIN SELECT raise(FAIL, 'no'); END");
    uint64_t job = fixture_submit(fixture, "ada", 1, NULL);
    commit_once(fixture);
    assert_string_equal(store_failure(fixture->store), "no");
    assert_int_equal(read_job(fixture, job), -ENOENT);
    fixture_execute(fixture, "DROP TRIGGER fault");
    fixture_settle(fixture);
    assert_submitted_in_order(fixture, 1);
}

static void closing_during_a_commit_calls_nobody_back(void **state)
{
    struct fixture *fixture = *state;
    struct waiter waiter;
    fixture_submit(fixture, "ada", 1, "k");
    wait_for_barrier(fixture, &waiter);
    store_flush(fixture->store);
    fixture_submit(fixture, "ada", 1, "never flushed");
    fixture_restart(fixture);
    assert_int_equal(waiter.calls, 0);
    assert_submitted_in_order(fixture, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_barrier_with_nothing_pending_is_immediate),
        FIXTURE_TEST(what_happens_during_a_commit_is_the_next_group),
        FIXTURE_TEST(an_idempotency_key_is_found_before_during_and_after_its_commit),
        FIXTURE_TEST(a_failed_commit_is_retried_in_order_with_its_submissions_withdrawn),
        FIXTURE_TEST(a_commit_that_fails_halfway_leaves_nothing_behind),
        FIXTURE_TEST(closing_during_a_commit_calls_nobody_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
