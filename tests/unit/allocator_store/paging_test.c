/* Pages hold the right rows, and cost the same however long the history is. */
#include <inttypes.h>

#include "allocator/store/internal.h"
#include "tests/unit/allocator_store/fixture.h"

enum { PENDING = 1U << STATE_PENDING, CANCELLED = 1U << STATE_CANCELLED };

static void add_finished_jobs(struct fixture *fixture, const char *user, int count)
{
    for (int i = 0; i < count; i++)
        assert_int_equal(cluster_cancel(fixture->cluster, fixture_submit(fixture, user, 1, NULL)), 0);
    fixture_settle(fixture);
}

static void assert_jobs(struct fixture *fixture, struct job_filter filter, struct page page,
                        const char *expected)
{
    stored_job_list jobs = {0};
    assert_int_equal(store_list_jobs(fixture->store, filter, page, &jobs, &fixture->err), 0);
    char ids[64] = "";
    ARRAY_FOREACH (job, &jobs)
        text_append(ids, sizeof ids, "%s%" PRIu64, *ids ? " " : "", job->record.id);
    assert_string_equal(ids, expected);
    ARRAY_FREE(&jobs);
}

static void jobs_are_filtered_and_paged_both_ways(void **state)
{
    struct fixture *fixture = *state;
    for (int round = 0; round < 2; round++) {
        fixture_submit(fixture, "ada", 1, NULL);
        add_finished_jobs(fixture, "ada", 1);
        add_finished_jobs(fixture, "bob", 1);
    }
    struct job_filter all = {0};
    assert_jobs(fixture, all, (struct page){.limit = 4}, "1 2 3 4");
    assert_jobs(fixture, all, (struct page){.after = 4, .limit = 4}, "5 6");
    assert_jobs(fixture, all, (struct page){.after = UINT64_MAX, .limit = 4}, "");
    assert_jobs(fixture, all, (struct page){.limit = 4, .newest_first = true}, "6 5 4 3");
    assert_jobs(fixture, all, (struct page){.after = 3, .limit = 4, .newest_first = true}, "2 1");
    struct page whole = {.limit = 9};
    assert_jobs(fixture, (struct job_filter){.states = PENDING}, whole, "1 4");
    assert_jobs(fixture, (struct job_filter){.user = "bob"}, whole, "3 6");
    assert_jobs(fixture, (struct job_filter){.user = "bob", .queue = "default"}, whole, "3 6");
    assert_jobs(fixture, (struct job_filter){.queue = "other"}, whole, "");
    assert_jobs(fixture, (struct job_filter){.states = CANCELLED, .user = "ada"}, whole, "2 5");
    assert_jobs(fixture, (struct job_filter){.states = PENDING | CANCELLED, .user = "ada"}, whole, "1 2 4 5");
}

static int count_step(void *steps)
{
    ++*(uint64_t *)steps;
    return 0;
}

/* In steps of SQLite's machine, which do not depend on the load of the host. */
static uint64_t cost_of_reads(struct fixture *fixture)
{
    static const struct job_filter filters[] = {{0},
                                                {.states = PENDING},
                                                {.user = "ada"},
                                                {.user = "bob"},
                                                {.states = PENDING, .user = "ada"},
                                                {.queue = "default"},
                                                {.queue = "other"},
                                                {.user = "bob", .queue = "default"}};
    uint64_t steps = 0, job;
    sqlite3_progress_handler(fixture->store->reader.handle, 1, count_step, &steps);
    for (int order = 0; order < 2; order++) {
        struct page page = {.limit = 5, .newest_first = order};
        stored_job_list jobs = {0};
        stored_event_list events = {0};
        for (size_t i = 0; i < COUNT_OF(filters); i++)
            assert_int_equal(store_list_jobs(fixture->store, filters[i], page, &jobs, &fixture->err), 0);
        for (job = 0; job < 2; job++)
            assert_int_equal(store_list_events(fixture->store, job, page, &events, &fixture->err), 0);
        ARRAY_FREE(&jobs);
        ARRAY_FREE(&events);
    }
    uint8_t digest[REQUEST_DIGEST_SIZE];
    assert_true(store_find_submission(fixture->store, "ada", "unused", &job, digest, &fixture->err) < 0);
    struct container_record container;
    assert_int_equal(store_read_container(fixture->store, 1, 0, &container, &fixture->err), 0);
    sqlite3_progress_handler(fixture->store->reader.handle, 0, NULL, NULL);
    return steps;
}

static void reads_do_not_grow_with_finished_jobs(void **state)
{
    struct fixture *fixture = *state;
    fixture_submit(fixture, "bob", 1, NULL);
    add_finished_jobs(fixture, "ada", 20);
    cost_of_reads(fixture); /* Prepares the statements. */
    uint64_t short_history = cost_of_reads(fixture);
    add_finished_jobs(fixture, "ada", 3000);
    assert_in_range(cost_of_reads(fixture), 1, short_history + short_history / 10);
}

static int count_statement(unsigned kind, void *count, void *statement, void *text)
{
    (void)kind, (void)statement, (void)text;
    ++*(size_t *)count;
    return 0;
}

static void a_page_of_jobs_is_one_statement(void **state)
{
    struct fixture *fixture = *state;
    add_finished_jobs(fixture, "ada", 50);
    size_t statements = 0;
    stored_job_list jobs = {0};
    sqlite3_trace_v2(fixture->store->reader.handle, SQLITE_TRACE_STMT, count_statement, &statements);
    assert_int_equal(store_list_jobs(fixture->store, (struct job_filter){0}, (struct page){.limit = 99},
                                     &jobs, &fixture->err),
                     0);
    sqlite3_trace_v2(fixture->store->reader.handle, 0, NULL, NULL);
    assert_int_equal(jobs.count, 50);
    assert_int_equal(statements, 1);
    ARRAY_FREE(&jobs);
}

static void a_search_of_containers_gives_up_and_goes_on(void **state)
{
    struct fixture *fixture = *state;
    uint64_t job = fixture_submit(fixture, "ada", SEARCHED_CONTAINERS_MAX + 1, NULL);
    fixture_settle(fixture);
    stored_container_list found = {0};
    int64_t after = -1;
    for (int round = 0; round < 2; round++) {
        assert_int_equal(store_search_containers(fixture->store, job, 1U << STATE_FAILED,
                                                 (uint32_t)(after + 1), 5, &found, &after, &fixture->err),
                         0);
        assert_int_equal(found.count, 0);
        assert_int_equal(after, round == 0 ? SEARCHED_CONTAINERS_MAX - 1 : -1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(jobs_are_filtered_and_paged_both_ways),
        FIXTURE_TEST(a_page_of_jobs_is_one_statement),
        FIXTURE_TEST(a_search_of_containers_gives_up_and_goes_on),
        FIXTURE_TEST(reads_do_not_grow_with_finished_jobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
