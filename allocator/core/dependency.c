#include "allocator/core/dependency.h"

#include <errno.h>
#include <inttypes.h>

#include "allocator/core/effects.h"
#include "allocator/core/gate.h"
#include "allocator/core/job.h"

const char *const dependency_verbs[DEPENDENCY_KIND_COUNT] = {"succeed", "finish", "fail"};

static bool holds(const struct dependency *dependency)
{
    return dependency->kind == AFTER_ANY ||
           (dependency->kind == AFTER_SUCCESS) == (dependency->state == STATE_SUCCEEDED);
}

static struct awaited *awaited_find(const struct cluster *cluster, uint64_t job)
{
    struct awaited *awaited;
    HASH_FIND(hh, cluster->awaited, &job, sizeof job, awaited);
    return awaited;
}

int dependencies_check(const struct cluster *cluster, const struct job_terms *terms,
                       const struct dependency **failed, struct err *err)
{
    *failed = NULL;
    if (terms->dependency_count > DEPENDENCIES_MAX)
        return err_set(err, -E2BIG, "a job may depend on at most %d others", DEPENDENCIES_MAX);
    for (size_t i = 0; i < terms->dependency_count; i++) {
        const struct dependency *dependency = &terms->dependencies[i];
        if (dependency->job == 0 || dependency->job > cluster->totals.last_job_id)
            return err_set(err, -ESRCH, "there is no job %" PRIu64 " to depend on", dependency->job);
        if (job_find(cluster, dependency->job))
            continue;
        if (dependency->state <= STATE_RUNNING)
            return err_set(err, -EAGAIN, "the result of job %" PRIu64 " is being stored", dependency->job);
        if (!*failed && !holds(dependency))
            *failed = dependency;
    }
    return 0;
}

void dependencies_await(struct cluster *cluster, struct job *job, const struct job_terms *terms)
{
    for (size_t i = 0; i < terms->dependency_count; i++)
        job->unmet_count += job_find(cluster, terms->dependencies[i].job) != NULL;
    job->record.awaiting = job->unmet_count > 0;
    if (!job->record.awaiting)
        return;
    job->condition_count = (uint32_t)terms->dependency_count;
    job->conditions = xcalloc(job->condition_count, sizeof *job->conditions);
    for (size_t i = 0; i < job->condition_count; i++) {
        const struct dependency *dependency = &terms->dependencies[i];
        struct awaited *awaited = awaited_find(cluster, dependency->job);
        if (!awaited) {
            awaited = xcalloc(1, sizeof *awaited);
            awaited->job = dependency->job;
            HASH_ADD(hh, cluster->awaited, job, sizeof awaited->job, awaited);
        }
        struct condition *condition = &job->conditions[i];
        *condition = (struct condition){
            .job = job, .on = awaited, .kind = dependency->kind, .met = !job_find(cluster, dependency->job)};
        DL_APPEND(awaited->conditions, condition);
    }
}

void dependencies_forget(struct cluster *cluster, struct job *job)
{
    for (size_t i = 0; i < job->condition_count; i++) {
        struct condition *condition = &job->conditions[i];
        struct awaited *awaited = condition->on;
        DL_DELETE(awaited->conditions, condition);
        if (!awaited->conditions) {
            HASH_DEL(cluster->awaited, awaited);
            free(awaited);
        }
    }
    free(job->conditions);
    job->conditions = NULL;
    job->condition_count = job->unmet_count = 0;
}

void dependency_fail(struct cluster *cluster, struct job *job, const struct dependency *failed)
{
    job->record.failed_dependency = failed->job;
    log_event(cluster, EVENT_CHANGED, (struct event_subject){.job = job},
              "it can never start: it needed job %" PRIu64 " to %s, and that has %s%s", failed->job,
              dependency_verbs[failed->kind], failed->state == STATE_CANCELLED ? "been " : "",
              run_state_names[failed->state]);
    job_cancel_containers(cluster, job);
    job_settle(cluster, job);
}

static void let_in(struct cluster *cluster, struct job *job)
{
    dependencies_forget(cluster, job);
    job->record.awaiting = false;
    save_job(cluster, job);
    log_event(cluster, EVENT_CHANGED, (struct event_subject){.job = job}, "its dependencies are met");
    gate_review(cluster, job, false);
}

void dependencies_follow_result(struct cluster *cluster, uint64_t job_id, enum run_state result)
{
    const struct awaited *awaited = awaited_find(cluster, job_id);
    if (!awaited)
        return;
    bool within_cascade = cluster->verdicts.count > 0;
    struct condition *condition;
    DL_FOREACH (awaited->conditions, condition) {
        struct verdict verdict = {condition->job->record.id, {job_id, condition->kind, result}};
        condition->met = holds(&verdict.cause);
        if (!condition->met || --condition->job->unmet_count == 0)
            ARRAY_PUSH(&cluster->verdicts, verdict);
    }
    /* Only the outermost call goes on, so a chain of any length needs no stack. */
    if (within_cascade)
        return;
    for (size_t i = 0; i < cluster->verdicts.count; i++) {
        struct verdict verdict = cluster->verdicts.items[i];
        struct job *job = job_find(cluster, verdict.job);
        if (job && holds(&verdict.cause))
            let_in(cluster, job);
        else if (job)
            dependency_fail(cluster, job, &verdict.cause);
    }
    cluster->verdicts.count = 0;
}

void dependencies_follow_retry(struct cluster *cluster, uint64_t job_id)
{
    const struct awaited *awaited = awaited_find(cluster, job_id);
    for (struct condition *condition = awaited ? awaited->conditions : NULL; condition;
         condition = condition->next) {
        condition->met = false;
        condition->job->unmet_count++;
    }
}
