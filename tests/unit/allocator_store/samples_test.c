/* The history of totals is thinned, bounded and durable, and a search for jobs does bounded work. */
#include "allocator/store/internal.h"
#include "shared/units.h"
#include "tests/unit/allocator_store/fixture.h"

enum { HOUR_S = 3600, DAY_S = 24 * HOUR_S, START_S = 20000 * DAY_S };

static void write_sample(struct fixture *fixture, int64_t time_s, int64_t cpus)
{
    struct sample sample = {time_s, {[SERIES_OWNERS] = {cpus * 1000, cpus * GIB}}};
    assert_int_equal(sample_write(&fixture->store->writer, &sample, &fixture->err), 0);
}

static sample_list list(struct fixture *fixture, int64_t now_s, int64_t span_s, int64_t expected_step_s)
{
    sample_list samples = {0};
    int64_t step_s;
    assert_int_equal(store_list_samples(fixture->store, now_s, span_s, &step_s, &samples, &fixture->err), 0);
    assert_int_equal(step_s, expected_step_s);
    return samples;
}

static void longer_spans_give_means_and_outlast_a_restart(void **state)
{
    struct fixture *fixture = *state;
    write_sample(fixture, START_S, 3);
    write_sample(fixture, START_S + 10, 6);
    store_take_sample(fixture->store, START_S + 20);
    fixture_settle(fixture);
    fixture_restart(fixture);

    sample_list fine = list(fixture, START_S + 25, HOUR_S, 10);
    assert_int_equal(fine.count, 3);
    assert_int_equal(fine.items[1].of[SERIES_OWNERS].cpu_milli, 6000);
    sample_list coarse = list(fixture, START_S + 25, DAY_S, 240);
    assert_int_equal(coarse.count, 1);
    assert_int_equal(coarse.items[0].of[SERIES_OWNERS].cpu_milli, 3000);
    assert_int_equal(coarse.items[0].of[SERIES_OWNERS].memory_bytes, 3 * GIB);
    ARRAY_FREE(&fine);
    ARRAY_FREE(&coarse);
}

static void two_years_leave_only_each_tiers_span(void **state)
{
    struct fixture *fixture = *state;
    struct database *database = &fixture->store->writer;
    assert_int_equal(database_script(database, "BEGIN", &fixture->err), 0);
    for (int64_t day = 0; day < 730; day++)
        write_sample(fixture, START_S + day * DAY_S, 1);
    assert_int_equal(database_script(database, "COMMIT", &fixture->err), 0);
    struct query query = PLAIN_QUERY(database, "SELECT count(*) FROM samples");
    assert_true(query_next(&query));
    assert_int_equal(column_integer(&query), (1 + 2 + 8 + 31 + 367) * SERIES_COUNT);
    assert_int_equal(query_close(&query, &fixture->err), 0);
}

static void a_search_stops_at_its_limit_and_says_where_to_go_on(void **state)
{
    struct fixture *fixture = *state;
    uint64_t wanted = fixture_submit(fixture, "ada", 1, NULL);
    for (int i = 0; i < SEARCHED_JOBS_MAX; i++)
        fixture_submit(fixture, "bob", 1, NULL);
    fixture_settle(fixture);
    struct page page = {.limit = 5, .newest_first = true};
    for (size_t round = 0; round < 2; round++) {
        stored_job_list jobs = {0};
        assert_int_equal(store_search_jobs(fixture->store, (struct job_filter){.text = "AD"}, page, &jobs,
                                           &page.after, &fixture->err),
                         0);
        assert_int_equal(jobs.count, round);
        assert_int_equal(page.after, round == 0 ? wanted + 1 : 0);
        ARRAY_FOREACH (job, &jobs)
            assert_int_equal(job->record.id, wanted);
        ARRAY_FREE(&jobs);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(longer_spans_give_means_and_outlast_a_restart),
        FIXTURE_TEST(two_years_leave_only_each_tiers_span),
        FIXTURE_TEST(a_search_stops_at_its_limit_and_says_where_to_go_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
