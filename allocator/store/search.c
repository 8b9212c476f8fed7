/* Finding jobs by a piece of text. No index serves that, so one call looks at only so many. */
#include "allocator/store/internal.h"

/* Reads the rest of the row. */
static bool matches(struct query *query, struct job_filter filter, const char *text)
{
    const char *id = column_text(query);
    unsigned state = column_choice(query, run_state_names, STATE_COUNT);
    const char *user = column_text(query), *queue = column_text(query), *name = column_text(query);
    if ((filter.states && !(filter.states & 1U << state)) ||
        (filter.user && strcmp(filter.user, user) != 0) || (filter.queue && strcmp(filter.queue, queue) != 0))
        return false;
    return strcmp(id, text) == 0 || strcasestr(name, text) || strcasestr(user, text) ||
           strcasestr(queue, text);
}

int store_search_jobs(struct store *store, const char *text, struct job_filter filter, struct page page,
                      stored_job_list *out, uint64_t *resume_after, struct err *err)
{
    static const char *const sql[] =
        PAGE_QUERIES("SELECT id, CAST(id AS TEXT), state, jobs.user, queue, ifnull(name, '')"
                     " FROM jobs LEFT JOIN submissions ON job = id WHERE",
                     "id");
    struct page reach = {page.after, SEARCHED_JOBS_MAX, page.newest_first};
    struct query query = QUERY(&store->reader, sql[page.newest_first], PAGE_VALUES(reach));
    int rc = 0;
    *resume_after = 0;
    for (size_t seen = 1; rc == 0 && out->count < page.limit && query_next(&query); seen++) {
        uint64_t id = column_id(&query);
        if (matches(&query, filter, text))
            rc = store_read_job(store, id, ARRAY_ADD(out), err);
        if (seen == SEARCHED_JOBS_MAX)
            *resume_after = id;
    }
    return query_close_after(&query, rc, err);
}
