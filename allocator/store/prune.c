/* Deletes old history, a little in each commit. A job vanishes at once; its other rows, of which there may be
 * millions, follow while it stands in `purges`. SQLite reuses the pages, so the file stops growing. */
#include "allocator/store/internal.h"

enum { OWNERS_PER_BATCH = 500, ROWS_PER_BATCH = 2000 };

/* The end time up to which rows go, by age (?1) or for being beyond the newest ?2. */
#define EXPIRED(table)                                                                                     \
    "SELECT id FROM " table " WHERE finished_ms > 0 AND finished_ms <= max(?1, ifnull((SELECT finished_ms" \
    "  FROM " table " WHERE finished_ms > 0 ORDER BY finished_ms DESC LIMIT 1 OFFSET ?2), 0))"             \
    " ORDER BY finished_ms, id LIMIT ?3"
#define PURGE(table, key) \
    "DELETE FROM " table " WHERE (" key ") IN (SELECT " key " FROM " table " WHERE job IN purges LIMIT ?)"

struct batch_run {
    struct database *database;
    bool filled; /* Some statement reached its limit. */
    int rc;
    struct err *err;
};

static void run_expiry(struct batch_run *run, const char *sql, struct history_limit limit, int64_t now_ms,
                       int most)
{
    if (run->rc < 0)
        return;
    run->rc = query_run(QUERY(run->database, sql, sql_integer(now_ms - limit.age_ms),
                              sql_integer(limit.count), sql_integer(most)),
                        run->err);
    run->filled |= sqlite3_changes(run->database->handle) >= most;
}

static int purge_jobs(struct database *database, bool *more, struct err *err)
{
    static const char *const deletions[] = {
        "DELETE FROM jobs WHERE id IN (SELECT id FROM jobs WHERE id IN purges LIMIT ?)",
        PURGE("submissions", "job"),
        PURGE("terms", "job"),
        PURGE("items", "job, first_index"),
        PURGE("batches", "job, first_index"),
        PURGE("programs", "job, first_index"),
        PURGE("containers", "job, position"),
        PURGE("attempts", "job, position, attempt"),
    };
    bool filled = false;
    for (size_t i = 0; i < COUNT_OF(deletions); i++) {
        int rc = query_run(QUERY(database, deletions[i], sql_integer(ROWS_PER_BATCH)), err);
        if (rc < 0)
            return rc;
        filled |= sqlite3_changes(database->handle) >= ROWS_PER_BATCH;
    }
    *more |= filled;
    return filled ? 0 : query_run(PLAIN_QUERY(database, "DELETE FROM purges WHERE job > 0"), err);
}

int prune_write(struct database *database, const struct retention *retention, int64_t now_ms, bool *more,
                struct err *err)
{
    static const char *const reservations[] = {
        "DELETE FROM stages WHERE reservation IN (" EXPIRED("reservations") ")",
        "DELETE FROM slots WHERE reservation IN (" EXPIRED("reservations") ")",
        "DELETE FROM reservations WHERE id IN (" EXPIRED("reservations") ")",
    };
    static const char jobs[] = "INSERT OR IGNORE INTO purges " EXPIRED("jobs");
    static const char events[] = "DELETE FROM events WHERE id IN (SELECT id FROM events ORDER BY id LIMIT ?3)"
                                 " AND (time_ms <= ?1 OR id <= (SELECT max(id) FROM events) - ?2)";
    struct batch_run run = {.database = database, .err = err};
    for (size_t i = 0; i < COUNT_OF(reservations); i++)
        run_expiry(&run, reservations[i], retention->jobs, now_ms, OWNERS_PER_BATCH);
    run_expiry(&run, jobs, retention->jobs, now_ms, OWNERS_PER_BATCH);
    run_expiry(&run, events, retention->events, now_ms, ROWS_PER_BATCH);
    *more = run.filled;
    return run.rc < 0 ? run.rc : purge_jobs(database, more, err);
}
