/* Reads the newest jobs first, a few at a time: one long read would keep the log from being folded in. */
#include "allocator/store/report.h"

#include <inttypes.h>
#include <sys/param.h>

#include "allocator/store/advice.h"
#include "allocator/store/internal.h"
#include "shared/units.h"

enum { JOBS_PER_READ = 256, KINDS_MAX = 100 * 1000 };

struct row_entry {
    char *key;
    struct report_sums sums;
    uint64_t last_job;
    const struct kind *most_wasteful; /* NULL: none over-asks. */
    double worth;                     /* Of the advice for it. */
    UT_hash_handle hh;
};

/* The jobs of one row that have the same user, name and request. */
struct kind {
    char *key;
    struct row_entry *entry;
    uint64_t newest_job;
    char *name;
    struct usage asked;
    struct evidence evidence;
    UT_hash_handle hh;
};

struct maker {
    struct database database;
    const struct report_question *question;
    struct report_table *report;
    struct row_entry *entries;
    struct kind *kinds;
    size_t reads;
};

/* One batch of a job. The strings last as long as its row. */
struct source {
    uint64_t job;
    const char *keys[REPORT_KEY_COUNT];
    uint32_t first_index, end_index;
    struct usage asked;
};

static struct row_entry *entry_for(struct maker *maker, const char *key)
{
    struct row_entry *entry;
    HASH_FIND_STR(maker->entries, key, entry);
    if (!entry) {
        entry = xcalloc(1, sizeof *entry);
        entry->key = xstrdup(key);
        HASH_ADD_KEYPTR(hh, maker->entries, entry->key, (unsigned)strlen(key), entry);
    }
    return entry;
}

static struct kind *kind_for(struct maker *maker, const struct source *source)
{
    const char *const *keys = source->keys;
    const char *queue = maker->question->by == BY_QUEUE ? keys[BY_QUEUE] : "";
    AUTO_FREE char *key = xasprintf("%" PRId64 " %" PRId64 " %s %s %s", source->asked.cpu_milli,
                                    source->asked.memory_bytes, keys[BY_USER], queue, keys[BY_NAME]);
    struct kind *kind;
    HASH_FIND_STR(maker->kinds, key, kind);
    if (!kind) {
        kind = xcalloc(1, sizeof *kind);
        *kind = (struct kind){.key = xstrdup(key),
                              .entry = entry_for(maker, keys[maker->question->by]),
                              .newest_job = source->job,
                              .name = xstrdup(keys[BY_NAME]),
                              .asked = source->asked};
        HASH_ADD_KEYPTR(hh, maker->kinds, kind->key, (unsigned)strlen(kind->key), kind);
    }
    return kind;
}

static void add_attempt(struct report_sums *sums, bool new_job, struct usage asked,
                        const struct container_record *attempt, int64_t run_ms)
{
    const struct attempt_end *end = &attempt->end;
    bool lost = end->reason == END_EVICTED || end->reason == END_NODE_LOST;
    double run_s = (double)run_ms / 1000, cpu_s = (double)end->cpu_us / 1e6;
    sums->jobs += new_job;
    sums->attempts++;
    sums->lost_attempts += lost;
    sums->run_s += run_s;
    sums->asked_cpu_s += run_s * (double)asked.cpu_milli / MILLI_PER_CPU;
    sums->used_cpu_s += cpu_s;
    sums->borrowed_cpu_s += attempt->borrower ? cpu_s : 0;
    sums->lost_cpu_s += lost ? cpu_s : 0;
    sums->asked_mib_s += run_s * (double)asked.memory_bytes / MIB;
    sums->used_mib_s += run_s * (double)end->peak_memory_bytes / MIB;
    sums->peak_memory_bytes = MAX(sums->peak_memory_bytes, end->peak_memory_bytes);
}

/* Counts one more row as read. */
static bool may_read(struct maker *maker)
{
    if (++maker->reads > REPORT_READS_MAX || HASH_COUNT(maker->kinds) > KINDS_MAX)
        maker->report->complete = false;
    return maker->report->complete;
}

static int add_attempts(struct maker *maker, const struct source *source, struct err *err)
{
    static const char sql[] =
        "SELECT borrower, started_ms, ended_ms, reason, exit_code, cpu_us,"
        " peak_memory_bytes FROM attempts WHERE job = ? AND position >= ? AND position < ?";
    struct query query = QUERY(&maker->database, sql, sql_id(source->job), sql_integer(source->first_index),
                               sql_integer(source->end_index));
    struct kind *kind = NULL;
    struct container_record attempt = {0};
    while (query_next(&query) && may_read(maker)) {
        attempt.borrower = column_bool(&query);
        attempt.started_ms = column_integer(&query);
        attempt.ended_ms = column_integer(&query);
        attempt.end.reason = column_choice(&query, end_reason_names, END_REASON_COUNT);
        attempt.end.exit_code = column_int32(&query);
        attempt.end.cpu_us = column_integer(&query);
        attempt.end.peak_memory_bytes = column_integer(&query);
        if (attempt.ended_ms < maker->question->from_ms || attempt.ended_ms > maker->question->to_ms ||
            attempt.end.reason == END_DECLINED || attempt.end.reason == END_NODE_FAULT)
            continue;
        kind = kind ? kind : kind_for(maker, source);
        int64_t run_ms = attempt.started_ms ? MAX(0, attempt.ended_ms - attempt.started_ms) : 0;
        bool new_job = kind->entry->last_job != source->job;
        kind->entry->last_job = source->job;
        add_attempt(&kind->entry->sums, new_job, source->asked, &attempt, run_ms);
        add_attempt(&maker->report->total, new_job, source->asked, &attempt, run_ms);
        evidence_add(&kind->evidence, &attempt, run_ms);
    }
    return query_close(&query, err);
}

static bool is_wanted(const struct report_question *question, const struct source *source)
{
    return (!question->user[0] || strcmp(question->user, source->keys[BY_USER]) == 0) &&
           (!question->queue[0] || strcmp(question->queue, source->keys[BY_QUEUE]) == 0) &&
           (!question->name[0] || job_name_matches(question->name, source->keys[BY_NAME]));
}

/* The next few jobs below *below, which it lowers: to 0 when none is left. */
static int add_jobs(struct maker *maker, uint64_t *below, struct err *err)
{
    static const char sql[] =
        "SELECT id, user, queue, ifnull((SELECT name FROM submissions WHERE job = id), ''), first_index,"
        " end_index, cpu_milli, memory_bytes FROM jobs CROSS JOIN batches ON job = id WHERE id < ?"
        " AND ended_attempts > 0 AND submitted_ms <= ? AND (finished_ms = 0 OR finished_ms >= ?)"
        " ORDER BY id DESC";
    const struct report_question *question = maker->question;
    struct query query = QUERY(&maker->database, sql, sql_id(*below), sql_integer(question->to_ms),
                               sql_integer(question->from_ms));
    uint64_t last = 0;
    int rc = 0;
    *below = 0;
    for (size_t seen = 0; rc == 0 && query_next(&query) && may_read(maker); seen++) {
        struct source source = {.job = column_id(&query)};
        if (seen >= JOBS_PER_READ && source.job != last) {
            *below = last;
            break;
        }
        last = source.job;
        for (size_t key = 0; key < REPORT_KEY_COUNT; key++)
            source.keys[key] = column_text(&query);
        source.first_index = column_count(&query);
        source.end_index = column_count(&query);
        source.asked.cpu_milli = column_integer(&query);
        source.asked.memory_bytes = column_integer(&query);
        if (is_wanted(question, &source))
            rc = add_attempts(maker, &source, err);
    }
    return query_close_after(&query, rc, err);
}

static void find_most_wasteful(const struct maker *maker)
{
    for (const struct kind *kind = maker->kinds; kind; kind = kind->hh.next) {
        double worth = advice_worth(&kind->evidence, kind->asked);
        if (worth > kind->entry->worth) {
            kind->entry->worth = worth;
            kind->entry->most_wasteful = kind;
        }
    }
}

static int compare_entries(const struct row_entry *a, const struct row_entry *b)
{
    double left = a->sums.asked_cpu_s, right = b->sums.asked_cpu_s;
    return left > right ? -1 : left < right ? 1 : strcmp(a->key, b->key);
}

static void fill_row(struct report_row *row, const struct row_entry *entry)
{
    const struct kind *kind = entry->most_wasteful;
    text_copy(row->key, sizeof row->key, entry->key);
    row->sums = entry->sums;
    if (!kind)
        return;
    row->suggestion = (struct suggestion){
        .job = kind->newest_job, .asked = kind->asked, .better = advice_for(&kind->evidence, kind->asked)};
    text_copy(row->suggestion.name, sizeof row->suggestion.name, kind->name);
}

static void fill_rows(struct maker *maker)
{
    struct report_table *report = maker->report;
    find_most_wasteful(maker);
    HASH_SORT(maker->entries, compare_entries);
    const struct row_entry *entry = maker->entries;
    for (; entry && report->rows.count < REPORT_ROWS_MAX; entry = entry->hh.next)
        fill_row(ARRAY_ADD(&report->rows), entry);
    report->complete = report->complete && !entry;
}

static void maker_free(struct maker *maker)
{
    struct kind *kind = maker->kinds;
    struct row_entry *entry = maker->entries;
    HASH_CLEAR(hh, maker->kinds);
    HASH_CLEAR(hh, maker->entries);
    for (struct kind *next; kind; kind = next) {
        next = kind->hh.next;
        free(kind->key);
        free(kind->name);
        free(kind);
    }
    for (struct row_entry *next; entry; entry = next) {
        next = entry->hh.next;
        free(entry->key);
        free(entry);
    }
    database_close(&maker->database);
}

int report_make(const char *database_path, const struct report_question *question, struct report_table *out,
                struct err *err)
{
    *out = (struct report_table){.complete = true};
    struct maker maker = {.question = question, .report = out};
    int rc = database_open(&maker.database, database_path, err);
    for (uint64_t below = INT64_MAX; rc == 0 && below > 0;)
        rc = add_jobs(&maker, &below, err);
    fill_rows(&maker);
    maker_free(&maker);
    return rc;
}

const char *store_path(const struct store *store)
{
    return sqlite3_db_filename(store->reader.handle, "main");
}
