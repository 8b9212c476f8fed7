/* The allocator's durable state: the core's records, and what the core never sees (names, programs, tokens).
 *
 * Call everything on the loop's thread. A write joins the next commit, together with the core's effects. One
 * commit is in flight at a time, on a worker thread; one that fails is kept and retried. Reads see only what
 * is durable, so a caller that must see the present waits for a barrier first. A read gives -ENOENT for what
 * does not exist, and -EIO if the database cannot be read. */
#pragma once

#include <uv.h>

#include "allocator/core/cluster.h"
#include "allocator/store/retention.h"

enum {
    JOB_NAME_SIZE = 256,
    IDEMPOTENCY_KEY_SIZE = 256,
    REQUEST_DIGEST_SIZE = 32,
    SEARCHED_JOBS_MAX = 10000,
    SEARCHED_CONTAINERS_MAX = 10000,
    TOKEN_SECRET_SIZE = 72, /* As text, with its NUL. */
};

struct store;

/* Creates or opens the database and restores `cluster`, which must be new and must outlive the store. A
 * damaged, foreign or newer file is an error, and is left as it is. */
int store_open(const char *path, uv_loop_t *loop, struct cluster *cluster, struct store **out,
               struct err *err);
/* Starts a commit, unless there is nothing to write or one is under way. The daemon calls it each turn. */
void store_flush(struct store *store);
/* Whether everything so far is durable. */
bool store_is_settled(const struct store *store);
/* Why the last commit failed, or NULL if it did not. Refuse new writes meanwhile. */
const char *store_failure(const struct store *store);
/* Whether the job was cancelled because its submission could not be committed. A launch of it may still be
 * among the commands, and must not be sent. */
bool store_has_withdrawn(const struct store *store, uint64_t job);
/* Call often. Every few seconds, or at once while there is more, the next commit deletes some history. */
void store_prune(struct store *store, const struct retention *retention, struct cluster_time now);
/* Drops what is not durable and calls nobody back. The memory is freed as the loop runs on. */
void store_close(struct store *store);

/* Between these two, all reads see the same commit. They nest. Do not return to the loop in between. */
void store_snapshot_begin(struct store *store);
void store_snapshot_end(struct store *store);

/* Barriers and watchers belong to the caller, who zeroes them and fills the first two fields. */
struct store_barrier {
    /* `durable` is false if a commit has failed. Reads still work then, and give the last durable state; the
     * submissions are withdrawn; other writes become durable if a retry succeeds. */
    void (*reached)(void *context, bool durable);
    void *context;
    uint64_t group; /* 0 while it does not wait. */
    struct store_barrier *prev, *next;
};

/* Calls back once, when everything up to now is durable, the core's untaken effects included. That is before
 * it returns if nothing is pending, or if the store is failing. */
void store_barrier_wait(struct store *store, struct store_barrier *barrier);
/* Harmless if it does not wait. */
void store_barrier_cancel(struct store *store, struct store_barrier *barrier);

struct store_watcher {
    /* After each commit, before its barriers, with what it held. It may unwatch itself, but no other. */
    void (*committed)(void *context, const struct effects *effects);
    void *context;
    struct store_watcher *prev, *next;
};

void store_watch(struct store *store, struct store_watcher *watcher);
void store_unwatch(struct store *store, struct store_watcher *watcher);

/* Jobs. */

static inline char *copy_optional(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

struct submission {
    uint64_t job;
    const char *user;                    /* Whose idempotency key it is. */
    const char *name;                    /* NULL: none. Shorter than JOB_NAME_SIZE. */
    const char *idempotency_key;         /* NULL: none. Shorter than IDEMPOTENCY_KEY_SIZE, and not in use. */
    uint8_t digest[REQUEST_DIGEST_SIZE]; /* Of the request that came with the key. */
    struct program program;              /* Of the job's first batch. Its two paths are patterns. */
    bool slurm_variables;
    size_t item_count;
    const char *const *items;
    struct job_terms terms;
};

/* Call straight after cluster_submit, so that both land in one commit. Copies what it is given. */
void store_add_submission(struct store *store, const struct submission *submission);
/* Also finds a key that is not durable yet: wait for a barrier before answering with its job. */
int store_find_submission(struct store *store, const char *user, const char *idempotency_key, uint64_t *job,
                          uint8_t digest[REQUEST_DIGEST_SIZE], struct err *err);

struct batch_program {
    uint64_t job;
    uint32_t first_index;
    const char *idempotency_key; /* As in a submission, but it belongs to the job. */
    uint8_t digest[REQUEST_DIGEST_SIZE];
    struct program program;
    bool slurm_variables, has_items;
};

/* Call straight after cluster_add_containers, so that both land in one commit. Copies what it is given. */
void store_add_program(struct store *store, const struct batch_program *batch);
/* Also finds a key that is not durable yet. */
int store_find_program(struct store *store, uint64_t job, const char *idempotency_key, uint32_t *first_index,
                       uint8_t digest[REQUEST_DIGEST_SIZE], struct err *err);

/* Later launches of the job read /dev/null: its input has ended with no byte. */
void store_note_empty_input(struct store *store, uint64_t job);

/* False while a finished job, as it is read, could be out of date or about to be deleted: ask again after a
 * barrier. */
bool store_can_reopen(const struct store *store);
/* Call straight after cluster_retry. */
void store_note_reopening(struct store *store);

/* Over attempts that have ended. */
struct job_tally {
    int64_t attempts, run_ms, cpu_us, peak_memory_bytes;
};

struct stored_job {
    struct job_record record;
    char name[JOB_NAME_SIZE];     /* Empty: none. */
    struct resource_spec request; /* Of each container of its first batch. */
    uint64_t revision;            /* Grows with each commit that changes the job or one of its containers. */
    struct job_tally tally;
    bool has_items;
};

struct stored_program {
    struct program program; /* Its two paths are patterns. */
    bool slurm_variables, has_items;
    bool input_empty;
};

struct stored_event {
    uint64_t id; /* From 1, increasing. */
    struct event_record record;
};

struct stored_token {
    uint64_t id;
    char user[NAME_SIZE];
    bool admin;
    int64_t created_ms;
    int64_t expires_ms; /* 0: never. */
};

/* Which rows of a list to read, by id. The cost follows `limit`, not the length of the list. */
struct page {
    uint64_t after; /* The last id of the page before, in either order. 0: from the start. */
    size_t limit;
    bool newest_first;
};

struct job_filter {
    unsigned states;   /* A bit for each run_state, as in 1U << STATE_RUNNING. 0: all. */
    const char *user;  /* NULL: all. */
    const char *queue; /* NULL: all. */
    /* No index serves the rest, so only store_search_jobs takes them. */
    const char *name; /* NULL: all. The whole name, or a pattern with * and ?. */
    const char *text; /* NULL: all. Its id, or a piece of its name, user or queue in any case. */
    bool borrowing;
};

/* A read appends to a zeroed list, and the caller passes it to ARRAY_FREE, also after an error. */
typedef ARRAY(struct stored_job) stored_job_list;
typedef ARRAY(struct container_record) stored_container_list;
typedef ARRAY(struct stored_event) stored_event_list;
typedef ARRAY(struct stored_token) stored_token_list;

int store_read_job(struct store *store, uint64_t job, struct stored_job *out, struct err *err);
int store_list_jobs(struct store *store, struct job_filter filter, struct page page, stored_job_list *out,
                    struct err *err);
/* Gives up after SEARCHED_JOBS_MAX jobs, and then sets *resume_after to the last that it saw, and otherwise
 * to 0. */
int store_search_jobs(struct store *store, struct job_filter filter, struct page page, stored_job_list *out,
                      uint64_t *resume_after, struct err *err);
/* What a filter's `name` means. */
bool job_name_matches(const char *pattern, const char *name);

/* Zeroed if the job has none. Dependencies come without their states. The caller passes it to
 * store_terms_free. */
int store_read_terms(struct store *store, const struct job_record *job, struct job_terms *out,
                     struct err *err);
void store_terms_free(struct job_terms *terms);

/* What the container with this index runs. The caller passes it to store_program_free. */
int store_read_program(struct store *store, uint64_t job, uint32_t index, struct stored_program *out,
                       struct err *err);
void store_program_free(struct stored_program *stored);
/* The caller frees it. */
int store_read_item(struct store *store, uint64_t job, uint32_t index, char **out, struct err *err);
/* Whether an attempt before this one may have run its command. */
int store_has_run_before(struct store *store, struct attempt_id id, bool *out, struct err *err);

/* These three make up the containers that have no row: pending or cancelled, with attempt 0. */
int store_read_container(struct store *store, uint64_t job, uint32_t index, struct container_record *out,
                         struct err *err);
int store_list_containers(struct store *store, uint64_t job, uint32_t first_index, size_t limit,
                          stored_container_list *out, struct err *err);
/* Those in one of `states`, as in a job_filter. Gives up after SEARCHED_CONTAINERS_MAX, and then sets
 * *resume_after to the last index that it saw, and otherwise to -1. */
int store_search_containers(struct store *store, uint64_t job, unsigned states, uint32_t first_index,
                            size_t limit, stored_container_list *out, int64_t *resume_after, struct err *err);
/* What cluster_retry needs: the first batch, and up to `limit` containers that have a row and did not
 * succeed. */
int store_read_unsuccessful(struct store *store, uint64_t job, size_t limit, struct batch_record *batch,
                            stored_container_list *out, struct err *err);

/* Attempts that have ended; a page's ids are attempt numbers. A running one is the container's own record. */
int store_read_attempt(struct store *store, struct attempt_id id, struct container_record *out,
                       struct err *err);
int store_list_attempts(struct store *store, uint64_t job, uint32_t index, struct page page,
                        stored_container_list *out, struct err *err);

/* `job` 0: those of every job and node. */
int store_list_events(struct store *store, uint64_t job, struct page page, stored_event_list *out,
                      struct err *err);
/* Promotions, demotions and evictions. */
int store_list_lending_events(struct store *store, struct page page, stored_event_list *out, struct err *err);

/* Reservations, also those that are over. */

struct reservation_filter {
    unsigned states;   /* A bit for each reservation_state. */
    const char *user;  /* NULL: all. */
    const char *queue; /* NULL: all. */
};

typedef ARRAY(uint64_t) stored_id_list;

int store_read_reservation(struct store *store, uint64_t id, struct reservation_record *out, struct err *err);
/* Gives ids, since a record is large. With a user or a queue, it also walks past the others' rows. */
int store_list_reservations(struct store *store, struct reservation_filter filter, struct page page,
                            stored_id_list *out, struct err *err);

/* Tokens. Only a hash of each secret is kept. The state folder's admin token is not one of them. */

/* A fresh secret that is stored nowhere. */
void store_make_secret(char secret[TOKEN_SECRET_SIZE]);
/* The caller fills in all but the id. The secret works once the commit is durable. */
void store_create_token(struct store *store, struct stored_token *token, char secret[TOKEN_SECRET_SIZE]);
/* Harmless if there is no such token. Ids are never reused. */
void store_revoke_token(struct store *store, uint64_t id);
int store_find_token(struct store *store, const char *secret, struct stored_token *out, struct err *err);
int store_read_token(struct store *store, uint64_t id, struct stored_token *out, struct err *err);
/* `user` NULL: everybody's. */
int store_list_tokens(struct store *store, const char *user, struct page page, stored_token_list *out,
                      struct err *err);
