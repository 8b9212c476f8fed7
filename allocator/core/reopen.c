/* Brings a finished job back from its stored records, to run again what did not succeed. */
#include <errno.h>
#include <inttypes.h>

#include "allocator/core/access.h"
#include "allocator/core/books.h"
#include "allocator/core/container.h"
#include "allocator/core/dependency.h"
#include "allocator/core/effects.h"
#include "allocator/core/gate.h"
#include "allocator/core/job.h"
#include "allocator/core/plan_queue.h"
#include "allocator/core/submit.h"

static int check_retryable(const struct cluster *cluster, const struct retry_spec *spec, struct err *err)
{
    const struct job_record *job = spec->job;
    if (job_find(cluster, job->id) || job->state <= STATE_RUNNING)
        return err_set(err, -EBUSY, "job %" PRIu64 " has not finished: wait for it, or cancel it", job->id);
    if (job->state == STATE_SUCCEEDED)
        return err_set(err, -EINVAL, "job %" PRIu64 " has succeeded, so there is nothing to retry", job->id);
    if (job->master)
        return err_set(err, -EINVAL, "job %" PRIu64 " has a master, which decides what runs: submit it again",
                       job->id);
    if (job->input_passed)
        return err_set(err, -EINVAL,
                       "job %" PRIu64 " was passed standard input, which is not kept: run it anew", job->id);
    if (spec->container_count > RETRIED_CONTAINERS_MAX)
        return err_set(err, -E2BIG, "more than %d containers of job %" PRIu64 " have failed: submit it again",
                       RETRIED_CONTAINERS_MAX, job->id);
    return 0;
}

static uint32_t position_of(const struct retry_spec *spec, uint32_t index)
{
    return spec->terms.array.count ? ranges_rank(&spec->terms.array, index) : index;
}

/* The records may have been read while the job was being pruned. */
static int check_records(const struct retry_spec *spec, struct err *err)
{
    const struct job_record *job = spec->job;
    const struct batch_record *batch = spec->batch;
    bool sound = batch->first_index == 0 && batch->next_index <= batch->end_index &&
                 position_of(spec, batch->end_index) == job->container_count &&
                 spec->container_count + job->counts.succeeded == position_of(spec, batch->next_index);
    for (size_t i = 0; i < spec->container_count; i++) {
        const struct container_record *container = &spec->containers[i];
        sound &= container->id.job == job->id && container->id.index < batch->next_index &&
                 container->state > STATE_SUCCEEDED;
    }
    return sound ? 0
                 : err_set(err, -EINVAL, "the records of job %" PRIu64 " are no longer complete", job->id);
}

static int check_conditions(const struct cluster *cluster, const struct retry_spec *spec, struct err *err)
{
    const struct dependency *failed = NULL;
    int rc = spec->job->awaiting ? dependencies_check(cluster, &spec->terms, &failed, err) : 0;
    if (rc < 0 || !failed)
        return rc;
    return err_set(err, -EINVAL, "job %" PRIu64 " needs job %" PRIu64 " to %s, and that has %s%s%s",
                   spec->job->id, failed->job, dependency_verbs[failed->kind],
                   failed->state == STATE_CANCELLED ? "been " : "", run_state_names[failed->state],
                   failed->kind == AFTER_SUCCESS ? ": retry that one first" : "");
}

/* Its nodes may have gone since, and then it waits for them. */
static int resolve_need(struct cluster *cluster, const struct retry_spec *spec, uint32_t count,
                        struct room *need, struct err *err)
{
    const struct job_labels *labels = &spec->job->labels;
    int rc;
    if ((rc = resource_names_learn(&cluster->names, spec->request, err)) < 0 ||
        (rc = resources_from_spec(&cluster->names, spec->request, &need->amounts, err)) < 0 ||
        (rc = label_set_from_names(&cluster->labels, labels->names, labels->count, true, &need->labels,
                                   err)) < 0)
        return rc;
    return check_size(cluster, need, count, true, err);
}

static struct job_record reopened_job(struct job_record job)
{
    job.state = STATE_PENDING;
    job.counts = (struct job_counts){.succeeded = job.counts.succeeded};
    job.cancelling = job.held = false;
    job.failed_dependency = 0;
    job.finished_ms = 0;
    return job;
}

/* Its attempts go on counting, so that each keeps its own record and output. */
static struct container_record reopened_container(struct container_record container)
{
    container.state = STATE_PENDING;
    container.pid = 0;
    container.retries = container.node_faults = 0;
    if (container.id.attempt == 0) {
        container.end = (struct attempt_end){.exit_code = -1};
        container.ended_ms = 0;
    }
    return container;
}

int cluster_retry(struct cluster *cluster, const struct retry_spec *spec, uint32_t *retried, struct err *err)
{
    struct job_record record = reopened_job(*spec->job);
    uint32_t count = record.container_count - record.counts.succeeded;
    struct node_filter *filter;
    struct queue *queue;
    struct room need = {0};
    int rc;
    if ((rc = check_retryable(cluster, spec, err)) < 0 || (rc = check_records(spec, err)) < 0 ||
        (rc = check_conditions(cluster, spec, err)) < 0 ||
        (rc = access_find_leaf(cluster, &spec->who, record.queue, &queue, err)) < 0 ||
        (rc = check_queue(queue, NULL, &spec->who, spec->by_admin, err)) < 0 ||
        (rc = resolve_need(cluster, spec, count, &need, err)) < 0 ||
        (rc = node_filter_join(&cluster->filters, &spec->terms, &filter, err)) < 0)
        return rc;

    struct queue *reserved = reserved_leaf_of(cluster, &record);
    struct job *job =
        job_create(cluster, &record, reserved ? reserved : queue_ordinary_leaf(queue), &need.labels);
    job->filter = filter;
    job->array = ranges_copy(&spec->terms.array);
    if (record.awaiting)
        dependencies_await(cluster, job, &spec->terms);
    struct batch *batch = job_add_batch(cluster, job,
                                        &(struct batch_record){record.id, 0, spec->batch->next_index,
                                                               spec->batch->end_index, false, need.amounts});
    for (size_t i = 0; i < spec->container_count; i++) {
        struct container_record container = reopened_container(spec->containers[i]);
        books_add(cluster, container_create(cluster, batch, &container));
    }
    gate_enter(cluster, job, false);
    dependencies_follow_retry(cluster, record.id);
    log_event(cluster, EVENT_CHANGED, (struct event_subject){.job = job},
              "retried: %" PRIu32 " of its %" PRIu32 " containers run again", count, record.container_count);
    *retried = count;
    return 0;
}
