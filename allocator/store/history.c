/* Reading attempts and events. Every query walks an index, and only as far as its page. */
#include "allocator/store/internal.h"
#include "allocator/store/rows.h"

/* Neither touches the file: the first read takes the snapshot, and reports any error. */
void store_snapshot_begin(struct store *store)
{
    if (store->snapshot_depth++ == 0)
        query_run(PLAIN_QUERY(&store->reader, "BEGIN DEFERRED"), &(struct err){0});
}

void store_snapshot_end(struct store *store)
{
    if (--store->snapshot_depth == 0)
        query_run(PLAIN_QUERY(&store->reader, "ROLLBACK"), &(struct err){0});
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

int store_has_run_before(struct store *store, struct attempt_id id, bool *out, struct err *err)
{
    static const char sql[] = "SELECT 1 FROM attempts WHERE job = ? AND position = ? AND attempt < ?"
                              " AND reason NOT IN ('declined', 'node_fault', 'launch_failed')";
    struct query query =
        QUERY(&store->reader, sql, sql_id(id.job), sql_integer(id.index), sql_integer(id.attempt));
    *out = query_next(&query);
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
