/* Jobs that await other jobs' results. Until all of a job's conditions hold at once, each follows the latest
 * result: if a job that met one is retried, it is awaited again. So a restart needs only to know which jobs
 * are unfinished. */
#pragma once

#include "allocator/core/model.h"

struct condition {
    struct job *job;
    struct awaited *on;
    enum dependency_kind kind;
    bool met;
    struct condition *prev, *next;
};

/* A job, finished or not, that some condition names. */
struct awaited {
    uint64_t job;
    struct condition *conditions;
    UT_hash_handle hh;
};

/* What each kind asks of the other job: "succeed", "finish", "fail". */
extern const char *const dependency_verbs[DEPENDENCY_KIND_COUNT];

/* Errors as for cluster_submit. Gives the first that can no longer hold, or NULL. */
int dependencies_check(const struct cluster *cluster, const struct job_terms *terms,
                       const struct dependency **failed, struct err *err);
/* For a job that has not entered the gate. Those on finished jobs count as met. Sets `awaiting`. */
void dependencies_await(struct cluster *cluster, struct job *job, const struct job_terms *terms);
/* Cancels the job, which has started nothing, because that one's result is what it is. Frees it. */
void dependency_fail(struct cluster *cluster, struct job *job, const struct dependency *failed);
void dependencies_forget(struct cluster *cluster, struct job *job);

/* Lets in or cancels the jobs that awaited this one, and so on down the chain. */
void dependencies_follow_result(struct cluster *cluster, uint64_t job_id, enum run_state result);
void dependencies_follow_retry(struct cluster *cluster, uint64_t job_id);
