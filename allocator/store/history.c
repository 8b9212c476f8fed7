/* Reading jobs, containers, attempts and events. Every query walks an index, and only as far as its page. */
#include <errno.h>

#include "allocator/store/internal.h"
#include "allocator/store/rows.h"

/* Neither touches the file: the first read takes the snapshot, and reports any error. */
void store_snapshot_begin(struct store *store)
{
    query_run(PLAIN_QUERY(&store->reader, "BEGIN DEFERRED"), &(struct err){0});
}

void store_snapshot_end(struct store *store)
{
    query_run(PLAIN_QUERY(&store->reader, "ROLLBACK"), &(struct err){0});
}

int store_read_job(struct store *store, uint64_t job, struct stored_job *out, struct err *err)
{
    static const char sql[] =
        "SELECT " JOB_COLUMNS ", revision, (SELECT name FROM submissions WHERE job = ?1), " SPEC_COLUMNS
        " FROM jobs LEFT JOIN (SELECT job, " SPEC_COLUMNS " FROM batches WHERE first_index = 0) ON job = id"
        " WHERE id = ?1";
    struct query query = QUERY(&store->reader, sql, sql_id(job));
    if (query_next(&query)) {
        row_read_job(&query, &out->record);
        out->revision = column_id(&query);
        column_copy_text(&query, out->name, sizeof out->name);
        row_read_spec(&query, &out->request);
    }
    return query_close_found(&query, "job", err);
}

/* `state IN (...)` would sort every match. SQLite merges these ordered branches, and stops at the limit. */
#define JOBS_IN(filter, state) \
    "SELECT id FROM jobs WHERE " filter " state = " state " AND id > ?8 AND id < ?9"
#define AND_JOBS_IN(filter, state) " UNION ALL " JOBS_IN(filter, state)
#define JOBS_QUERY(filter, order)                                                                        \
    (JOBS_IN(filter, "?1") AND_JOBS_IN(filter, "?2") AND_JOBS_IN(filter, "?3") AND_JOBS_IN(filter, "?4") \
         AND_JOBS_IN(filter, "?5") " ORDER BY id " order " LIMIT ?10")
#define JOBS_QUERIES(filter)                                  \
    {                                                         \
        JOBS_QUERY(filter, "ASC"), JOBS_QUERY(filter, "DESC") \
    }

_Static_assert(STATE_COUNT == 5, "JOBS_QUERY has one branch for each state");

static struct value state_if_wanted(struct job_filter filter, enum run_state state)
{
    return sql_text(filter.states == 0 || filter.states & 1U << state ? run_state_names[state] : NULL);
}

int store_list_jobs(struct store *store, struct job_filter filter, struct page page, stored_job_list *out,
                    struct err *err)
{
    static const char *const sql[2][2][2] = {
        {JOBS_QUERIES(""), JOBS_QUERIES("queue = ?7 AND")},
        {JOBS_QUERIES("user = ?6 AND"),
         JOBS_QUERIES("user = ?6 AND +queue = ?7 AND")}, /* By the user's index. */
    };
    struct query query =
        QUERY(&store->reader, sql[filter.user != NULL][filter.queue != NULL][page.newest_first],
              state_if_wanted(filter, STATE_PENDING), state_if_wanted(filter, STATE_RUNNING),
              state_if_wanted(filter, STATE_SUCCEEDED), state_if_wanted(filter, STATE_FAILED),
              state_if_wanted(filter, STATE_CANCELLED), sql_text(filter.user), sql_text(filter.queue),
              PAGE_VALUES(page));
    int rc = 0;
    while (rc == 0 && query_next(&query))
        rc = store_read_job(store, column_id(&query), ARRAY_ADD(out), err);
    return query_close_after(&query, rc, err);
}

static void add_unstarted(const struct batch_record *batch, uint32_t from, uint32_t to,
                          stored_container_list *out)
{
    for (uint32_t index = from; index < to; index++) {
        struct container_record *container = ARRAY_ADD(out);
        container->id = (struct attempt_id){.job = batch->job, .index = index};
        container->state = batch->cancelled ? STATE_CANCELLED : STATE_PENDING;
        container->end.reason = batch->cancelled ? END_CANCELLED : END_NONE;
        container->end.exit_code = -1;
    }
}

static int list_batch(struct store *store, const struct batch_record *batch, uint32_t from, uint32_t to,
                      stored_container_list *out, struct err *err)
{
    static const char sql[] = "SELECT " CONTAINER_COLUMNS " FROM containers"
                              " WHERE job = ? AND position >= ? AND position < ? ORDER BY position";
    struct query query = QUERY(&store->reader, sql, sql_id(batch->job), sql_integer(from), sql_integer(to));
    while (query_next(&query)) {
        struct container_record container;
        row_read_container(&query, &container);
        add_unstarted(batch, from, container.id.index, out);
        ARRAY_PUSH(out, container);
        from = container.id.index + 1;
    }
    add_unstarted(batch, from, to, out);
    return query_close(&query, err);
}

int store_list_containers(struct store *store, uint64_t job, uint32_t first_index, size_t limit,
                          stored_container_list *out, struct err *err)
{
    /* Starts at the batch that holds first_index. */
    static const char sql[] = "SELECT " BATCH_COLUMNS " FROM batches WHERE job = ?1 AND first_index >="
                              " (SELECT max(first_index) FROM batches WHERE job = ?1 AND first_index <= ?2)"
                              " ORDER BY first_index";
    uint32_t end_index = limit < UINT32_MAX - first_index ? first_index + (uint32_t)limit : UINT32_MAX;
    struct query query = QUERY(&store->reader, sql, sql_id(job), sql_integer(first_index));
    int rc = 0;
    for (uint32_t from = first_index; rc == 0 && query_next(&query) && from < end_index;) {
        struct batch_record batch;
        row_read_batch(&query, &batch, &(struct resource_spec){0});
        uint32_t to = batch.end_index < end_index ? batch.end_index : end_index;
        rc = list_batch(store, &batch, from, to, out, err);
        from = to;
    }
    return rc < 0 ? query_close_after(&query, rc, err) : query_close_found(&query, "job", err);
}

int store_read_container(struct store *store, uint64_t job, uint32_t index, struct container_record *out,
                         struct err *err)
{
    stored_container_list found = {0};
    int rc = store_list_containers(store, job, index, 1, &found, err);
    if (rc == 0 && found.count == 0)
        rc = err_set(err, -ENOENT, "there is no such container");
    else if (rc == 0)
        *out = found.items[0];
    ARRAY_FREE(&found);
    return rc;
}

#define ATTEMPTS_OF_CONTAINER "SELECT " CONTAINER_COLUMNS " FROM attempts WHERE job = ? AND position = ? AND"

int store_read_attempt(struct store *store, struct attempt_id id, struct container_record *out,
                       struct err *err)
{
    struct query query = QUERY(&store->reader, ATTEMPTS_OF_CONTAINER " attempt = ?", sql_id(id.job),
                               sql_integer(id.index), sql_integer(id.attempt));
    if (query_next(&query))
        row_read_container(&query, out);
    return query_close_found(&query, "attempt", err);
}

int store_list_attempts(struct store *store, uint64_t job, uint32_t index, struct page page,
                        stored_container_list *out, struct err *err)
{
    static const char *const sql[] = PAGE_QUERIES(ATTEMPTS_OF_CONTAINER, "attempt");
    struct query query =
        QUERY(&store->reader, sql[page.newest_first], sql_id(job), sql_integer(index), PAGE_VALUES(page));
    while (query_next(&query))
        row_read_container(&query, ARRAY_ADD(out));
    return query_close(&query, err);
}

static int read_events(struct query query, stored_event_list *out, struct err *err)
{
    while (query_next(&query)) {
        struct stored_event *event = ARRAY_ADD(out);
        event->id = column_id(&query);
        row_read_event(&query, &event->record);
    }
    return query_close(&query, err);
}

int store_list_events(struct store *store, uint64_t job, struct page page, stored_event_list *out,
                      struct err *err)
{
    static const char *const all[] = PAGE_QUERIES("SELECT id, " EVENT_COLUMNS " FROM events WHERE", "id");
    static const char *const own[] =
        PAGE_QUERIES("SELECT id, " EVENT_COLUMNS " FROM events WHERE job = ? AND", "id");
    struct query query = job ? QUERY(&store->reader, own[page.newest_first], sql_id(job), PAGE_VALUES(page))
                             : QUERY(&store->reader, all[page.newest_first], PAGE_VALUES(page));
    return read_events(query, out, err);
}

int store_list_lending_events(struct store *store, struct page page, stored_event_list *out, struct err *err)
{
    /* A partial index serves only a query that repeats its condition. */
    static const char *const sql[] =
        PAGE_QUERIES("SELECT id, " EVENT_COLUMNS " FROM events INDEXED BY events_of_lending"
                     " WHERE kind IN ('promoted', 'demoted', 'evicted') AND",
                     "id");
    return read_events(QUERY(&store->reader, sql[page.newest_first], PAGE_VALUES(page)), out, err);
}
