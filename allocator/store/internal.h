/* What the store's own files share. */
#pragma once

#include <uthash.h>

#include "allocator/store/database.h"
#include "allocator/store/samples.h"
#include "allocator/store/store.h"

enum { TOKEN_HASH_SIZE = 32 };

/* Strings back to back, each with its NUL. */
struct packed_strings {
    char *bytes;
    size_t length;
};

/* What a batch runs, on its way to the database. */
struct new_program {
    uint64_t job;
    uint32_t first_index;
    char *idempotency_key;
    uint8_t digest[REQUEST_DIGEST_SIZE];
    struct packed_strings arguments, variables;
    char *directory, *script, *output_pattern, *error_pattern;
    bool input, slurm_variables, has_items;
};

/* A job's terms, as their row has them. */
struct terms_row {
    char *ranges, *dependencies[DEPENDENCY_KIND_COUNT], *nodes, *excluded;
};

/* A submission on its way to the database. */
struct new_submission {
    uint64_t job;
    char *user, *name, *idempotency_key;
    uint8_t digest[REQUEST_DIGEST_SIZE];
    struct packed_strings items;
    struct terms_row *terms; /* NULL: none. */
    char *lookup_key;        /* In the store's `unsettled_keys`, if there is an idempotency key. */
    UT_hash_handle hh;
};

struct token_change {
    bool revoke; /* Then only the id counts. */
    struct stored_token token;
    uint8_t hash[TOKEN_HASH_SIZE];
};

/* What one transaction writes. */
struct group {
    uint64_t number; /* From 1, in order. */
    struct effects effects;
    int64_t prune_ms; /* The wall clock, if it is to delete history. */
    struct retention retention;
    ARRAY(struct new_submission *) submissions;
    ARRAY(struct new_program) programs;
    ARRAY(uint64_t) empty_inputs; /* Job ids. */
    bool reopens;                 /* A finished job. Then it deletes no history, which could take that job. */
    ARRAY(struct token_change) token_changes;
    struct sample sample; /* Time 0: none. */
};

enum commit_phase { COMMIT_IDLE, COMMIT_WRITING, COMMIT_AWAITING_RETRY };

struct store {
    struct cluster *cluster;
    struct database reader;
    unsigned snapshot_depth;
    struct group gathering;
    struct new_submission *unsettled_keys;
    uint64_t last_token_id;
    struct store_barrier *barriers;
    struct store_watcher *watchers;
    enum commit_phase phase;
    bool failing;
    struct err failure;
    uint64_t first_withdrawn, last_withdrawn; /* Job ids. */
    int64_t prune_due_ms;
    bool closing;
    uv_timer_t retry_timer;
    uv_work_t work;

    /* The worker's, during COMMIT_WRITING. */
    struct database writer;
    struct group sealed;
    struct group sequel; /* After a failure: what had gathered, and the withdrawals. Written with `sealed`. */
    bool more_to_prune;
    int write_rc;
    struct err write_err;
};

/* A page as a range of ids, without its ends. */
static inline struct value page_above(struct page page)
{
    return sql_id(page.newest_first ? 0 : page.after);
}

static inline struct value page_below(struct page page)
{
    return sql_id(page.newest_first && page.after ? page.after : INT64_MAX);
}

/* The two statements for a page, indexed by `newest_first`. Their last three parameters are PAGE_VALUES. */
#define PAGE_QUERY(start, id, order) (start " " id " > ? AND " id " < ? ORDER BY " id " " order " LIMIT ?")
#define PAGE_QUERIES(start, id)                                     \
    {                                                               \
        PAGE_QUERY(start, id, "ASC"), PAGE_QUERY(start, id, "DESC") \
    }
#define PAGE_VALUES(page) page_above(page), page_below(page), sql_id((page).limit)

bool group_has_rows(const struct group *group);
/* Writes the sealed group and its sequel, all or nothing. */
int groups_write(struct store *store, struct err *err);
void group_free(struct store *store, struct group *group);

int submission_write(struct database *database, const struct new_submission *submission, struct err *err);
/* Frees its idempotency key for another try. */
void submission_drop_key(struct store *store, struct new_submission *submission);
void submission_destroy(struct store *store, struct new_submission *submission);

/* NULL if there are none. */
struct terms_row *terms_row_create(const struct job_terms *terms);
void terms_row_destroy(struct terms_row *row);
int terms_write(struct database *database, uint64_t job, const struct terms_row *row, struct err *err);
int terms_read(struct database *database, uint64_t job, struct job_terms *out, struct err *err);
/* Reads the next column, which is NULL or empty if the job is no array. */
void column_ranges(struct query *query, struct ranges *out);

struct packed_strings strings_pack(const char *const *strings, size_t count);
int items_write(struct database *database, uint64_t job, struct packed_strings items, struct err *err);

/* Adds the attempts that have ended to their jobs' tallies, and revises each job whose containers changed. */
int tallies_write(struct database *database, const struct effects *effects, struct err *err);

int empty_input_write(struct database *database, uint64_t job, struct err *err);
int program_write(struct database *database, const struct new_program *program, struct err *err);
void program_destroy(struct new_program *program);

int token_change_write(struct database *database, const struct token_change *change, struct err *err);
int token_read_last_id(struct database *database, uint64_t *id, struct err *err);

int reservation_write(struct database *database, const struct reservation_record *record, struct err *err);
int reservations_restore(struct database *database, struct cluster *cluster, struct err *err);

int prune_write(struct database *database, const struct retention *retention, int64_t now_ms, bool *more,
                struct err *err);

int sample_write(struct database *database, const struct sample *sample, struct err *err);

int restore_cluster(struct database *database, struct cluster *cluster, struct err *err);
