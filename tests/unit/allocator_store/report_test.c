/* The report's sums and advice, over attempts that are written straight into the database. */
#include <inttypes.h>

#include "allocator/store/advice.h"
#include "allocator/store/report.h"
#include "shared/units.h"
#include "tests/unit/allocator_store/fixture.h"

static const int64_t START_MS = 1700000000000;

/* Of the job's first container, for 10 s, with 2 s of CPU and 100 MiB. */
static void add_attempt(struct fixture *fixture, const char *jobs, int attempt, bool borrower,
                        const char *reason)
{
    int64_t started_ms = START_MS + 10000 * (attempt - 1);
    AUTO_FREE char *sql =
        xasprintf("INSERT INTO attempts SELECT id, 0, %d, 'failed', %d, 'n1', 1, 'none', 0, 0, %" PRId64
                  ", %" PRId64 ", '%s', 0, 2000000, 104857600, '', 0 FROM jobs WHERE %s; UPDATE jobs SET "
                  "ended_attempts = 1 WHERE %s",
                  attempt, borrower, started_ms, started_ms + 10000, reason, jobs, jobs);
    fixture_execute(fixture, sql);
}

static struct report_table make(struct fixture *fixture, struct report_question question)
{
    struct report_table report;
    assert_int_equal(report_make(fixture->path, &question, &report, &fixture->err), 0);
    return report;
}

static void every_job_counts_once_in_its_row(void **state)
{
    struct fixture *fixture = *state;
    for (int i = 0; i < 601; i++)
        fixture_submit(fixture, i ? "ada" : "bob", 1, NULL);
    fixture_settle(fixture);
    add_attempt(fixture, "user = 'bob'", 1, true, "evicted");
    add_attempt(fixture, "user = 'bob'", 2, true, "declined");
    add_attempt(fixture, "true", 3, false, "exited");

    struct report_table report = make(fixture, (struct report_question){.to_ms = INT64_MAX});
    assert_true(report.complete);
    assert_int_equal(report.total.jobs, 601);
    assert_int_equal(report.rows.count, 2);
    assert_string_equal(report.rows.items[0].key, "ada");
    assert_int_equal(report.rows.items[0].suggestion.job, 601);
    const struct report_row *bob = &report.rows.items[1];
    assert_int_equal(bob->sums.attempts, 2);
    assert_int_equal(bob->sums.lost_attempts, 1);
    assert_true(bob->sums.asked_cpu_s == 20 && bob->sums.used_cpu_s == 4);
    assert_true(bob->sums.borrowed_cpu_s == 2 && bob->sums.lost_cpu_s == 2);
    assert_true(bob->sums.asked_mib_s == 20 * 1024 && bob->sums.used_mib_s == 20 * 100);
    assert_int_equal(bob->suggestion.better.cpu_milli, 300);
    assert_int_equal(bob->suggestion.better.memory_bytes, 128 * MIB);
    ARRAY_FREE(&report.rows);

    report = make(fixture, (struct report_question){.to_ms = START_MS + 10000});
    assert_int_equal(report.total.attempts, 1);
    assert_int_equal(report.rows.items[0].suggestion.job, 0); /* None has succeeded by then. */
    ARRAY_FREE(&report.rows);
}

static void rows_past_the_limit_are_left_out_but_counted(void **state)
{
    struct fixture *fixture = *state;
    for (int i = 0; i <= REPORT_ROWS_MAX; i++)
        fixture_submit(fixture, "ada", 1, NULL);
    fixture_settle(fixture);
    fixture_execute(fixture, "UPDATE submissions SET name = job");
    add_attempt(fixture, "true", 1, false, "exited");
    struct report_table report = make(fixture, (struct report_question){.by = BY_NAME, .to_ms = INT64_MAX});
    assert_false(report.complete);
    assert_int_equal(report.rows.count, REPORT_ROWS_MAX);
    assert_int_equal(report.total.jobs, REPORT_ROWS_MAX + 1);
    ARRAY_FREE(&report.rows);
}

static void advice_needs_evidence_and_a_large_gain(void **state)
{
    (void)state;
    const struct usage asked = {4000, 8 * GIB};
    const struct {
        struct evidence evidence;
        struct usage better;
    } cases[] = {
        {{.succeeded = true, .cpu_known = true, .most = {1000, GIB}}, {1300, 1280 * MIB}},
        {{.succeeded = true, .cpu_known = true, .most = {1700, 4 * GIB}}, asked},
        {{.succeeded = true, .cpu_known = true, .most = {0, 0}}, {100, 8 * GIB}},
        {{.succeeded = true, .most = {10, MIB}}, {4000, 64 * MIB}},
        {{.succeeded = true, .out_of_memory = true, .most = {10, MIB}}, asked},
        {{.cpu_known = true, .most = {10, MIB}}, asked},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct usage better = advice_for(&cases[i].evidence, asked);
        assert_int_equal(better.cpu_milli, cases[i].better.cpu_milli);
        assert_int_equal(better.memory_bytes, cases[i].better.memory_bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(every_job_counts_once_in_its_row),
        FIXTURE_TEST(rows_past_the_limit_are_left_out_but_counted),
        cmocka_unit_test(advice_needs_evidence_and_a_large_gain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
