/* Sums over the stored jobs. */
#include "allocator/store/tallies.h"

#include "allocator/store/internal.h"

int store_count_jobs(struct store *store, int64_t counts[STATE_COUNT], struct err *err)
{
    int rc = 0;
    for (size_t state = 0; rc == 0 && state < STATE_COUNT; state++) {
        struct query query = QUERY(&store->reader, "SELECT count(*) FROM jobs WHERE state = ?",
                                   sql_text(run_state_names[state]));
        counts[state] = query_next(&query) ? column_integer(&query) : 0;
        rc = query_close(&query, err);
    }
    return rc;
}

#define RUNS_IN(table, until)                                                                  \
    "SELECT cpu_milli, memory_bytes, max(0, " until " - started_ms) / 1e3 AS seconds"          \
    " FROM batches AS batch CROSS JOIN " table " AS run WHERE batch.job = ?1 AND run.job = ?1" \
    " AND position >= first_index AND position < end_index AND started_ms > 0"

int store_sum_requested_time(struct store *store, uint64_t job, int64_t now_ms, struct requested_time *out,
                             struct err *err)
{
    static const char sql[] = "SELECT CAST(total(seconds * cpu_milli) / 1000 AS INTEGER),"
                              " CAST(total(seconds * memory_bytes) / 1048576 AS INTEGER)"
                              " FROM (" RUNS_IN("attempts", "ended_ms") " UNION ALL " RUNS_IN(
                                  "containers", "?2") " AND state = ?3)";
    struct query query = QUERY(&store->reader, sql, sql_id(job), sql_integer(now_ms),
                               sql_text(run_state_names[STATE_RUNNING]));
    if (query_next(&query)) {
        out->cpu_seconds = column_integer(&query);
        out->mib_seconds = column_integer(&query);
    }
    return query_close(&query, err);
}
