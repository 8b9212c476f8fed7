/* Reading jobs: one, a page by the indexes, or a search of bounded length for what no index serves. */
#include "allocator/store/internal.h"
#include "allocator/store/rows.h"

#define JOB_NAME "(SELECT name FROM submissions WHERE job = id)"
#define STORED_JOBS                                                                                  \
    "SELECT " JOB_COLUMNS ", revision, ended_attempts, run_ms, cpu_us, peak_memory_bytes, " JOB_NAME \
    ", EXISTS (SELECT 1 FROM items WHERE job = id), " SPEC_COLUMNS                                   \
    " FROM jobs LEFT JOIN (SELECT job, " SPEC_COLUMNS " FROM batches WHERE first_index = 0) ON job = id"
#define SEARCHED_JOBS \
    "SELECT id, CAST(id AS TEXT), user, queue, ifnull(" JOB_NAME ", ''), opportunistic > 0 FROM jobs"

/* `state IN (...)` would sort every match. SQLite merges these ordered branches, and stops at the limit. */
#define IDS_IN(filter, state) "SELECT id FROM jobs WHERE " filter " state = " state " AND id > ?8 AND id < ?9"
#define OR_IN(filter, state) " UNION ALL " IDS_IN(filter, state)
#define JOBS_QUERY(select, filter, order)                                                 \
    (select " WHERE id IN (" IDS_IN(filter, "?1") OR_IN(filter, "?2") OR_IN(filter, "?3") \
         OR_IN(filter, "?4") OR_IN(filter, "?5") " ORDER BY id " order " LIMIT ?10) ORDER BY id " order)
#define IN_BOTH_ORDERS(select, filter)                                        \
    {                                                                         \
        JOBS_QUERY(select, filter, "ASC"), JOBS_QUERY(select, filter, "DESC") \
    }
/* By whether there is a user, whether there is a queue, and the order. With both, the user's index serves. */
#define JOBS_QUERIES(select)                                                                                 \
    {                                                                                                        \
        {IN_BOTH_ORDERS(select, ""), IN_BOTH_ORDERS(select, "queue = ?7 AND")},                              \
        {                                                                                                    \
            IN_BOTH_ORDERS(select, "user = ?6 AND"), IN_BOTH_ORDERS(select, "user = ?6 AND +queue = ?7 AND") \
        }                                                                                                    \
    }

_Static_assert(STATE_COUNT == 5, "JOBS_QUERY has one branch for each state");

static void read_stored_job(struct query *query, struct stored_job *out)
{
    row_read_job(query, &out->record);
    out->revision = column_id(query);
    out->tally.attempts = column_integer(query);
    out->tally.run_ms = column_integer(query);
    out->tally.cpu_us = column_integer(query);
    out->tally.peak_memory_bytes = column_integer(query);
    column_copy_text(query, out->name, sizeof out->name);
    out->has_items = column_bool(query);
    row_read_spec(query, &out->request);
}

int store_read_job(struct store *store, uint64_t job, struct stored_job *out, struct err *err)
{
    struct query query = QUERY(&store->reader, STORED_JOBS " WHERE id = ?", sql_id(job));
    if (query_next(&query))
        read_stored_job(&query, out);
    return query_close_found(&query, "job", err);
}

static struct value state_if_wanted(struct job_filter filter, enum run_state state)
{
    return sql_text(filter.states == 0 || filter.states & 1U << state ? run_state_names[state] : NULL);
}

static struct query query_jobs(struct store *store, const char *const sql[2][2][2], struct job_filter filter,
                               struct page page)
{
    return QUERY(&store->reader, sql[filter.user != NULL][filter.queue != NULL][page.newest_first],
                 state_if_wanted(filter, STATE_PENDING), state_if_wanted(filter, STATE_RUNNING),
                 state_if_wanted(filter, STATE_SUCCEEDED), state_if_wanted(filter, STATE_FAILED),
                 state_if_wanted(filter, STATE_CANCELLED), sql_text(filter.user), sql_text(filter.queue),
                 PAGE_VALUES(page));
}

int store_list_jobs(struct store *store, struct job_filter filter, struct page page, stored_job_list *out,
                    struct err *err)
{
    static const char *const sql[2][2][2] = JOBS_QUERIES(STORED_JOBS);
    struct query query = query_jobs(store, sql, filter, page);
    while (query_next(&query))
        read_stored_job(&query, ARRAY_ADD(out));
    return query_close(&query, err);
}

/* To SQLite a '[' would begin a set, so that "run[1]" would not find itself. */
bool job_name_matches(const char *pattern, const char *name)
{
    char escaped[3 * JOB_NAME_SIZE], *end = escaped;
    if (strlen(pattern) >= JOB_NAME_SIZE)
        return false;
    for (; *pattern; pattern++) {
        *end++ = *pattern;
        if (*pattern == '[')
            end = stpcpy(end, "[]");
    }
    *end = '\0';
    return sqlite3_strglob(escaped, name) == 0;
}

/* Reads the rest of the row. */
static bool matches(struct query *query, struct job_filter filter)
{
    const char *id = column_text(query), *user = column_text(query), *queue = column_text(query);
    const char *name = column_text(query), *text = filter.text;
    if ((filter.borrowing && !column_bool(query)) || (filter.name && !job_name_matches(filter.name, name)))
        return false;
    return !text || strcmp(id, text) == 0 || strcasestr(name, text) || strcasestr(user, text) ||
           strcasestr(queue, text);
}

int store_search_jobs(struct store *store, struct job_filter filter, struct page page, stored_job_list *out,
                      uint64_t *resume_after, struct err *err)
{
    static const char *const sql[2][2][2] = JOBS_QUERIES(SEARCHED_JOBS);
    *resume_after = 0;
    if (!filter.name && !filter.text && !filter.borrowing)
        return store_list_jobs(store, filter, page, out, err);
    struct page reach = {page.after, SEARCHED_JOBS_MAX, page.newest_first};
    struct query query = query_jobs(store, sql, filter, reach);
    int rc = 0;
    for (size_t seen = 1; rc == 0 && out->count < page.limit && query_next(&query); seen++) {
        uint64_t id = column_id(&query);
        if (matches(&query, filter))
            rc = store_read_job(store, id, ARRAY_ADD(out), err);
        if (seen == SEARCHED_JOBS_MAX)
            *resume_after = id;
    }
    return query_close_after(&query, rc, err);
}
