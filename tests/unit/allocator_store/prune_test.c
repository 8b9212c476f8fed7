/* History is deleted in small batches, leaves no row behind, and its room is used again. */
#include <errno.h>

#include "allocator/store/internal.h"
#include "tests/unit/allocator_store/fixture.h"

static int64_t ask(struct fixture *fixture, const char *sql)
{
    struct query query = PLAIN_QUERY(&fixture->store->reader, sql);
    assert_true(query_next(&query));
    int64_t value = column_integer(&query);
    assert_int_equal(query_close(&query, &fixture->err), 0);
    return value;
}

static void prune_once(struct fixture *fixture, struct history_limit limit)
{
    fixture->store->prune_due_ms = 0;
    store_prune(fixture->store, &(struct retention){limit, limit},
                (struct cluster_time){1, INT64_C(1) << 50});
    fixture_settle(fixture);
}

static const struct history_limit nothing = {1, 1};

static void a_large_job_vanishes_at_once_and_its_rows_follow(void **state)
{
    struct fixture *fixture = *state;
    uint64_t job = fixture_submit(fixture, "ada", 1, "k");
    cluster_cancel(fixture->cluster, job);
    fixture_settle(fixture);
    fixture_execute(
        fixture,
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 5000)"
        "INSERT INTO attempts SELECT 1, 0, i, 'failed', 0, '', 0, '', 0, 0, 0, 0, '', 0, 0, 0, '', 0 FROM n");
    prune_once(fixture, nothing);
    assert_int_equal(store_read_job(fixture->store, job, &(struct stored_job){0}, &fixture->err), -ENOENT);
    assert_int_equal(ask(fixture, "SELECT count(*) FROM attempts"), 3000);
    fixture_restart(fixture);
    prune_once(fixture, nothing);
    prune_once(fixture, nothing);
    assert_int_equal(ask(fixture,
                         "SELECT count(*) FROM (SELECT job FROM attempts UNION SELECT job FROM purges"
                         " UNION SELECT job FROM batches UNION SELECT job FROM programs"
                         " UNION SELECT job FROM submissions UNION SELECT job FROM events)"),
                     0);
}

static void a_job_is_never_reopened_and_deleted_together(void **state)
{
    struct fixture *fixture = *state;
    struct store *store = fixture->store;
    uint64_t job = fixture_submit(fixture, "ada", 1, NULL);
    cluster_cancel(fixture->cluster, job);
    fixture_settle(fixture);
    assert_true(store_can_reopen(store));
    store_note_reopening(store);
    assert_false(store_can_reopen(store));
    prune_once(fixture, nothing);
    assert_int_equal(store_read_job(store, job, &(struct stored_job){0}, &fixture->err), 0);

    assert_true(store_can_reopen(store));
    store_prune(store, &(struct retention){nothing, nothing},
                (struct cluster_time){INT32_MAX, INT64_C(1) << 50});
    store_flush(store);
    assert_false(store_can_reopen(store));
    fixture_settle(fixture);
    assert_int_equal(store_read_job(store, job, &(struct stored_job){0}, &fixture->err), -ENOENT);
}

static void items_and_terms_go_with_their_job(void **state)
{
    struct fixture *fixture = *state;
    struct job_spec spec = {.user = "ada", .count = 1, .terms.exclude = {1, (const char *[]){"n1"}}};
    struct submission submission = {
        .user = "ada", .item_count = 1, .items = (const char *[]){"one"}, .terms = spec.terms};
    assert_int_equal(cluster_submit(fixture->cluster, &spec, &submission.job, &fixture->err), 0);
    store_add_submission(fixture->store, &submission);
    cluster_cancel(fixture->cluster, submission.job);
    fixture_settle(fixture);
    static const char rows[] = "SELECT (SELECT count(*) FROM items) + (SELECT count(*) FROM terms)";
    assert_int_equal(ask(fixture, rows), 2);
    prune_once(fixture, nothing);
    assert_int_equal(ask(fixture, rows), 0);
}

static void only_ended_reservations_go(void **state)
{
    struct fixture *fixture = *state;
    fixture_execute(fixture,
                    "INSERT INTO reservations VALUES (1, '', '', 'ended', '', 0, 0, 0, 'all', 0, 0, 1, 5),"
                    " (2, '', '', 'booked', '', 0, 0, 0, 'all', 0, 0, 1, 0);"
                    "INSERT INTO slots VALUES (1, 0, 0, 1, 0), (2, 0, 0, 1, 0)");
    prune_once(fixture, nothing);
    assert_int_equal(ask(fixture, "SELECT sum(id) FROM reservations"), 2);
    assert_int_equal(ask(fixture, "SELECT sum(reservation) FROM slots"), 2);
}

static void the_file_stops_growing(void **state)
{
    struct fixture *fixture = *state;
    int64_t pages[12];
    for (size_t round = 0; round < COUNT_OF(pages); round++) {
        for (int i = 0; i < 300; i++)
            cluster_cancel(fixture->cluster, fixture_submit(fixture, "ada", 1, NULL));
        fixture_settle(fixture);
        prune_once(fixture, nothing);
        pages[round] = ask(fixture, "PRAGMA page_count");
    }
    assert_true(pages[COUNT_OF(pages) - 1] <= pages[1] + pages[1] / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_large_job_vanishes_at_once_and_its_rows_follow),
        FIXTURE_TEST(a_job_is_never_reopened_and_deleted_together),
        FIXTURE_TEST(items_and_terms_go_with_their_job),
        FIXTURE_TEST(only_ended_reservations_go),
        FIXTURE_TEST(the_file_stops_growing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
