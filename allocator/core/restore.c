/* Rebuilds the cluster from stored records. Holds are not stored: the line hands them out again. */
#include <errno.h>
#include <inttypes.h>

#include "allocator/core/books.h"
#include "allocator/core/container.h"
#include "allocator/core/dependency.h"
#include "allocator/core/gate.h"
#include "allocator/core/job.h"
#include "allocator/core/liveness.h"
#include "allocator/core/node.h"
#include "allocator/core/plan_queue.h"
#include "allocator/core/queue.h"
#include "allocator/core/recovery.h"

enum { RECONNECT_WAIT_MS = 10 * 1000 };

/* What was read from the store need not be written back. */
static void drop_effects(struct cluster *cluster)
{
    cluster->effects.jobs.count = cluster->effects.batches.count = cluster->effects.containers.count = 0;
    cluster->effects_generation++;
}

void cluster_restore_totals(struct cluster *cluster, const struct totals_record *record)
{
    cluster->totals = *record;
    recovery_begin(cluster);
}

int cluster_restore_node(struct cluster *cluster, const struct node_record *record, struct err *err)
{
    struct node *node;
    int rc = node_describe(cluster, record, &node, err);
    if (rc < 0)
        return err_wrap(err, rc, "node %s", record->description.name);
    if (record->state != NODE_LOST) {
        node_heard(cluster, node);
        cluster->reconnecting_until_ms = cluster->now.monotonic_ms + RECONNECT_WAIT_MS;
    }
    return 0;
}

int cluster_restore_job(struct cluster *cluster, const struct job_record *record, struct err *err)
{
    struct label_set labels;
    if (job_find(cluster, record->id) || record->id > cluster->totals.last_job_id)
        return err_set(err, -EINVAL, "job %" PRIu64 " is stored twice, or was never submitted", record->id);
    int rc = label_set_from_names(&cluster->labels, record->labels.names, record->labels.count, true, &labels,
                                  err);
    if (rc < 0)
        return err_wrap(err, rc, "job %" PRIu64, record->id);
    struct queue *reserved = reserved_leaf_of(cluster, record);
    job_create(cluster, record, reserved ? reserved : queue_for_restored_job(cluster, record->queue),
               &labels);
    return 0;
}

int cluster_restore_terms(struct cluster *cluster, uint64_t job_id, const struct job_terms *terms,
                          struct err *err)
{
    struct job *job = job_find(cluster, job_id);
    bool sound = job && !job->batches &&
                 (terms->array.count == 0 || ranges_size(&terms->array) == job->record.container_count);
    for (size_t i = 0; i < terms->dependency_count; i++)
        sound &= terms->dependencies[i].job < job_id;
    if (!sound)
        return err_set(err, -EINVAL, "job %" PRIu64 " contradicts its array or its dependencies", job_id);
    int rc = node_filter_join(&cluster->filters, terms, &job->filter, err);
    if (rc < 0)
        return err_wrap(err, rc, "job %" PRIu64, job_id);
    job->array = ranges_copy(&terms->array);
    if (job->record.awaiting)
        dependencies_await(cluster, job, terms);
    return 0;
}

int cluster_restore_batch(struct cluster *cluster, const struct batch_record *record,
                          const struct resource_spec *request, struct err *err)
{
    struct job *job = job_find(cluster, record->job);
    struct batch_record batch = *record;
    int rc;
    if (!job || batch.first_index > batch.next_index || batch.next_index > batch.end_index ||
        batch.end_index > job_end_index(job))
        return err_set(err, -EINVAL, "job %" PRIu64 " has containers that it does not count", record->job);
    if ((rc = resource_names_learn(&cluster->names, request, err)) < 0 ||
        (rc = resources_from_spec(&cluster->names, request, &batch.request, err)) < 0)
        return err_wrap(err, rc, "job %" PRIu64, record->job);
    bool first = !job->batches;
    job_add_batch(cluster, job, &batch);
    if (first)
        gate_enter(cluster, job, job->record.started_ms || batch.next_index > batch.first_index);
    drop_effects(cluster);
    return 0;
}

int cluster_restore_container(struct cluster *cluster, const struct container_record *record, struct err *err)
{
    struct job *job = job_find(cluster, record->id.job);
    struct batch *batch = job ? job_batch_of(job, record->id.index) : NULL;
    bool launched = record->id.attempt > 0 && record->end.reason == END_NONE;
    struct node *node = launched ? node_named(cluster, record->node) : NULL;
    if (!batch || record->id.index >= batch->record.next_index || record->state > STATE_RUNNING ||
        container_find(cluster, record->id.job, record->id.index) ||
        ((launched || record->state == STATE_RUNNING) && !node))
        return err_set(err, -EINVAL,
                       "container %" PRIu32 " of job %" PRIu64 " contradicts its job or its node",
                       record->id.index, record->id.job);
    struct container *container = container_create(cluster, batch, record);
    container->node = node;
    batch->has_started |= record->state == STATE_RUNNING;
    /* Start times keep the order of work at risk. */
    container->launch_serial = (uint64_t)record->started_ms;
    if (container->launch_serial > cluster->launch_serial)
        cluster->launch_serial = container->launch_serial;
    if (node && node->written_off)
        node_heard(cluster, node); /* Lost while most nodes were silent, with its work not yet requeued. */
    container_resume_retry_delay(cluster, container);
    books_add(cluster, container);
    if (job->record.held)
        gate_review(cluster, job, true);
    drop_effects(cluster);
    return 0;
}
