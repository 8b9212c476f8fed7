/* Sums over the stored jobs. */
#include "allocator/store/tallies.h"

#include <sys/param.h>

#include "allocator/store/internal.h"
#include "shared/saturate.h"

struct addition {
    uint64_t job;
    struct job_tally tally;
};

static int compare_additions(const void *a, const void *b)
{
    uint64_t left = ((const struct addition *)a)->job, right = ((const struct addition *)b)->job;
    return (left > right) - (left < right);
}

static struct job_tally tally_of(const struct container_record *attempt)
{
    return (struct job_tally){
        .attempts = 1,
        .run_ms = attempt->started_ms ? MAX(0, attempt->ended_ms - attempt->started_ms) : 0,
        .cpu_us = attempt->end.cpu_us,
        .peak_memory_bytes = attempt->end.peak_memory_bytes,
    };
}

static void add_tally(struct job_tally *sum, const struct job_tally *part)
{
    sum->attempts += part->attempts;
    add_saturating(&sum->run_ms, part->run_ms);
    add_saturating(&sum->cpu_us, part->cpu_us);
    sum->peak_memory_bytes = MAX(sum->peak_memory_bytes, part->peak_memory_bytes);
}

int tallies_write(struct database *database, const struct effects *effects, struct err *err)
{
    static const char sql[] = "UPDATE jobs SET revision = revision + 1, ended_attempts = ended_attempts + ?,"
                              " run_ms = run_ms + ?, cpu_us = cpu_us + ?,"
                              " peak_memory_bytes = max(peak_memory_bytes, ?) WHERE id = ?";
    ARRAY(struct addition) additions = {0};
    ARRAY_FOREACH (container, &effects->containers)
        ARRAY_ADD(&additions)->job = container->id.job;
    ARRAY_FOREACH (attempt, &effects->ended_attempts)
        ARRAY_PUSH(&additions, ((struct addition){attempt->id.job, tally_of(attempt)}));
    if (additions.count > 1)
        qsort(additions.items, additions.count, sizeof *additions.items, compare_additions);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < additions.count;) {
        uint64_t job = additions.items[i].job;
        struct job_tally sum = {0};
        for (; i < additions.count && additions.items[i].job == job; i++)
            add_tally(&sum, &additions.items[i].tally);
        rc = query_run(QUERY(database, sql, sql_integer(sum.attempts), sql_integer(sum.run_ms),
                             sql_integer(sum.cpu_us), sql_integer(sum.peak_memory_bytes), sql_id(job)),
                       err);
    }
    ARRAY_FREE(&additions);
    return rc;
}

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
