/* Sums over the attempts that ended in a span of time. It has a connection of its own, so any thread may make
 * one. */
#pragma once

#include "allocator/store/store.h"

enum {
    REPORT_READS_MAX = 2 * 1000 * 1000, /* Rows of jobs and of attempts. */
    REPORT_ROWS_MAX = 1000,
};

enum report_key { BY_USER, BY_QUEUE, BY_NAME, REPORT_KEY_COUNT };

static const char *const report_key_names[REPORT_KEY_COUNT] = {"user", "queue", "name"};

/* An empty filter lets all through. */
struct report_question {
    enum report_key by;
    int64_t from_ms, to_ms;
    char user[NAME_SIZE], queue[QUEUE_NAME_SIZE], name[JOB_NAME_SIZE];
};

struct report_sums {
    uint64_t jobs, attempts, lost_attempts;
    double run_s;
    double asked_cpu_s, used_cpu_s, borrowed_cpu_s, lost_cpu_s;
    double asked_mib_s, used_mib_s;
    int64_t peak_memory_bytes;
};

struct suggestion {
    uint64_t job; /* 0: there is none. */
    char name[JOB_NAME_SIZE];
    struct usage asked, better;
};

struct report_row {
    char key[JOB_NAME_SIZE];
    struct report_sums sums;
    struct suggestion suggestion;
};

struct report_table {
    ARRAY(struct report_row) rows; /* The largest first. */
    struct report_sums total;
    bool complete;
};

/* The caller frees the rows, also after an error. */
int report_make(const char *database_path, const struct report_question *question, struct report_table *out,
                struct err *err);
/* For report_make. Lasts as long as the store. */
const char *store_path(const struct store *store);
