#include "allocator/core/job.h"

#include <errno.h>
#include <inttypes.h>

#include "allocator/core/books.h"
#include "allocator/core/container.h"
#include "allocator/core/dependency.h"
#include "allocator/core/effects.h"
#include "allocator/core/gate.h"
#include "allocator/core/line.h"
#include "allocator/core/queue.h"
#include "allocator/core/walk.h"

struct job *job_find(const struct cluster *cluster, uint64_t id)
{
    struct job *job;
    HASH_FIND(hh, cluster->jobs, &id, sizeof id, job);
    return job;
}

int job_find_unfinished(const struct cluster *cluster, uint64_t id, struct job **job, struct err *err)
{
    *job = job_find(cluster, id);
    return *job ? 0 : err_set(err, -ENOENT, "job %" PRIu64 " is unknown or has finished", id);
}

struct job *job_create(struct cluster *cluster, const struct job_record *record, struct queue *queue,
                       const struct label_set *labels)
{
    struct job *job = xcalloc(1, sizeof *job);
    job->record = *record;
    job->record.counts.pending = job->record.counts.guaranteed = job->record.counts.opportunistic = 0;
    job->labels = *labels;
    job->member = member_join(cluster, queue, record->user);
    HASH_ADD(hh, cluster->jobs, record.id, sizeof job->record.id, job);
    return job;
}

uint32_t job_end_index(const struct job *job)
{
    return job->array.count ? job->array.items[job->array.count - 1].last + 1 : job->record.container_count;
}

struct batch *job_add_batch(struct cluster *cluster, struct job *job, const struct batch_record *record)
{
    struct batch *batch = xcalloc(1, sizeof *batch);
    batch->record = *record;
    batch->job = job;
    batch->lane =
        lane_join(cluster, job->member,
                  &(struct room){.amounts = record->request, .labels = job->labels, .filter = job->filter});
    DL_APPEND(job->batches, batch);
    job->member->queue->claims_known = false;
    job->member->queue->standing.search_after_ms = 0;
    books_add_pending(cluster, batch, batch_unstarted(batch));
    line_update_batch(cluster, batch);
    save_batch(cluster, batch);
    save_job(cluster, job);
    return batch;
}

struct batch *job_batch_of(const struct job *job, uint32_t index)
{
    struct batch *batch;
    DL_FOREACH (job->batches, batch)
        if (index >= batch->record.first_index && index < batch->record.end_index)
            return batch;
    return NULL;
}

uint32_t batch_cancel_unstarted(struct cluster *cluster, struct batch *batch)
{
    uint32_t count = batch_unstarted(batch);
    if (count == 0)
        return 0;
    books_add_pending(cluster, batch, -(int64_t)count);
    batch->job->record.counts.cancelled += count;
    batch->record.cancelled = true;
    line_update_batch(cluster, batch);
    save_batch(cluster, batch);
    save_job(cluster, batch->job);
    cluster->wants_walk[LINE_OWN] = true; /* Less demand raises other users' limits. */
    return count;
}

static void batch_destroy(struct cluster *cluster, struct batch *batch)
{
    DL_DELETE(batch->job->batches, batch);
    for (size_t line = 0; line < LINE_COUNT; line++)
        ARRAY_FREE(&batch->line[line].slots);
    ARRAY_FREE(&batch->borrowers.slots);
    lane_leave(cluster, batch->lane);
    free(batch);
}

void job_destroy(struct cluster *cluster, struct job *job)
{
    while (job->containers)
        container_destroy(cluster, job->containers);
    while (job->batches)
        batch_destroy(cluster, job->batches);
    dependencies_forget(cluster, job);
    node_filter_leave(&cluster->filters, job->filter);
    ranges_free(&job->array);
    HASH_DEL(cluster->jobs, job);
    member_leave(cluster, job->member);
    free(job);
}

void job_move(struct cluster *cluster, struct job *job, struct queue *leaf)
{
    struct member *former = job->member;
    bool admitted = job->admitted;
    struct container *container;
    struct batch *batch;
    gate_leave(cluster, job);
    line_update_job(cluster, job);
    DL_FOREACH2 (job->containers, container, job_next)
        books_remove(cluster, container);
    DL_FOREACH (job->batches, batch)
        books_add_pending(cluster, batch, -(int64_t)batch_unstarted(batch));

    job->member = member_join(cluster, leaf, job->record.user);
    text_copy(job->record.queue, sizeof job->record.queue, queue_as_seen(leaf)->name);
    DL_FOREACH (job->batches, batch) {
        struct lane *lane = batch->lane;
        batch->lane = lane_join(cluster, job->member, &lane->shape->need);
        lane_leave(cluster, lane);
        books_add_pending(cluster, batch, batch_unstarted(batch));
    }
    DL_FOREACH2 (job->containers, container, job_next)
        books_add(cluster, container);
    gate_enter(cluster, job, admitted);
    save_job(cluster, job);
    leaf->standing.search_after_ms = 0;
    walk_update_member(cluster, former);
    member_leave(cluster, former);
}

void job_cancel_containers(struct cluster *cluster, struct job *job)
{
    job->record.cancelling = true;
    struct batch *batch;
    DL_FOREACH (job->batches, batch)
        batch_cancel_unstarted(cluster, batch);
    struct container *container, *next;
    DL_FOREACH_SAFE2 (job->containers, container, next, job_next)
        container_cancel(cluster, container);
    save_job(cluster, job);
}

static enum run_state result_of(const struct job_record *job)
{
    if (job->master && job->master_result != STATE_PENDING)
        return job->master_result;
    if (job->counts.cancelled)
        return STATE_CANCELLED;
    return job->counts.failed ? STATE_FAILED : STATE_SUCCEEDED;
}

static void finish(struct cluster *cluster, struct job *job)
{
    uint64_t id = job->record.id;
    enum run_state result = job->record.state = result_of(&job->record);
    job->record.finished_ms = cluster->now.wall_ms;
    save_job(cluster, job);
    log_event(cluster, EVENT_FINISHED, (struct event_subject){.job = job}, "%s%s", run_state_names[result],
              job->record.failed_dependency ? ": dependency_failed" : "");
    gate_leave(cluster, job);
    job_destroy(cluster, job);
    dependencies_follow_result(cluster, id, result);
}

void job_settle(struct cluster *cluster, struct job *job)
{
    job->member->queue->claims_known = false;
    if (job->record.master_result != STATE_PENDING && !job->record.cancelling)
        job_cancel_containers(cluster, job); /* Workers do not outlive their master. */
    struct batch *batch, *next;
    DL_FOREACH_SAFE (job->batches, batch, next)
        if (batch->container_count == 0 && batch_unstarted(batch) == 0)
            batch_destroy(cluster, batch);
    if (!job->batches)
        finish(cluster, job);
    else if (job->record.held)
        gate_review(cluster, job, false);
}

int cluster_cancel(struct cluster *cluster, uint64_t job_id)
{
    struct job *job = job_find(cluster, job_id);
    if (!job)
        return -ENOENT;
    job_cancel_containers(cluster, job);
    job_settle(cluster, job);
    return 0;
}
