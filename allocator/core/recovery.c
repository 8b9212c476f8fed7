#include "allocator/core/recovery.h"

#include "allocator/core/books.h"
#include "allocator/core/container.h"
#include "allocator/core/effects.h"
#include "allocator/core/gate.h"
#include "allocator/core/job.h"
#include "allocator/core/line.h"
#include "allocator/core/liveness.h"

enum {
    IDS_PER_MS = 10, /* More than an allocator can give out, so that none is given twice. */
    AGE_MS_LEAST = 60 * 1000,
    WAIT_MS_LEAST = 10 * 1000, /* For nodes that joined after the backup. */
    RECORDS_MAX = 100 * 1000,  /* Made for one batch at once. */
};

void recovery_begin(struct cluster *cluster)
{
    struct totals_record *totals = &cluster->totals;
    cluster->recovering_until_ms = cluster->now.monotonic_ms + WAIT_MS_LEAST;
    if (!totals->backup_ms)
        return;
    int64_t age_ms = cluster->now.wall_ms - totals->backup_ms;
    uint64_t gap = IDS_PER_MS * (uint64_t)(age_ms > AGE_MS_LEAST ? age_ms : AGE_MS_LEAST);
    totals->backup_ms = 0;
    totals->last_doubted_job_id = totals->last_job_id;
    totals->last_job_id += gap;
    totals->last_reservation_id += gap;
    save_totals(cluster);
}

/* NULL unless the attempt is of an unfinished container, and later than the backup knows. */
static struct container *overtaken_by(struct cluster *cluster, struct attempt_id id)
{
    struct job *job = job_is_in_doubt(cluster, id.job) ? job_find(cluster, id.job) : NULL;
    struct batch *batch = job && job->admitted ? job_batch_of(job, id.index) : NULL;
    if (!batch ||
        job_position(job, id.index) > (uint64_t)job_position(job, batch->record.next_index) + RECORDS_MAX)
        return NULL;
    while (batch_unstarted(batch) && batch->record.next_index <= id.index)
        container_create_next(cluster, batch);
    struct container *container = container_find(cluster, id.job, id.index);
    return container && container->record.id.attempt < id.attempt &&
                   container->record.stopping != END_CANCELLED
               ? container
               : NULL;
}

static void adopt(struct cluster *cluster, struct node *node, const struct known_attempt *known)
{
    struct container *container = overtaken_by(cluster, known->id);
    if (!container)
        return;
    if (container->node && container->node != node && container->node->session)
        node_stop_stray(cluster, container->node, container->record.id);
    container_adopt(cluster, container, node, known);
}

static bool lists(const struct hello *hello, struct attempt_id id)
{
    for (size_t i = 0; i < hello->attempt_count; i++)
        if (attempt_id_equal(hello->attempts[i].id, id))
            return true;
    return false;
}

void recovery_hear(struct cluster *cluster, struct node *node, const struct hello *hello)
{
    if (!cluster->totals.last_doubted_job_id)
        return;
    gates_open(cluster);
    for (size_t i = 0; i < hello->attempt_count; i++)
        adopt(cluster, node, &hello->attempts[i]);
    /* Even one that the backup never saw start may have run, and been forgotten. */
    struct attempt_ids expected = node_attempts(node);
    ARRAY_FOREACH (id, &expected.ids) {
        struct container *container = node_attempt(cluster, node, *id);
        if (container && job_is_in_doubt(cluster, id->job) && !lists(hello, *id))
            container_lost(cluster, container, "no longer has it: it ended after the backup was taken");
    }
    ARRAY_FREE(&expected.ids);
}

/* Nobody can tell whether they have run since the backup. May free the job. */
static void give_up_waiting(struct cluster *cluster, struct job *job)
{
    struct batch *batch;
    DL_FOREACH (job->batches, batch) {
        for (size_t made = 0; made < RECORDS_MAX && batch_unstarted(batch); made++)
            container_create_next(cluster, batch);
        batch_cancel_unstarted(cluster, batch);
    }
    struct container *container, *next;
    DL_FOREACH_SAFE2 (job->containers, container, next, job_next)
        if (!container->node)
            container_give_up(cluster, container, "It may have run after the backup that was restored.");
    job_settle(cluster, job);
}

void recovery_end_if_due(struct cluster *cluster)
{
    uint64_t last = cluster->totals.last_doubted_job_id;
    if (!last || cluster->now.monotonic_ms < cluster->recovering_until_ms ||
        HASH_CNT(by_session, cluster->sessions) < cluster->live_node_count)
        return;
    cluster->totals.last_doubted_job_id = 0;
    save_totals(cluster);
    ARRAY(uint64_t) unrepeatable = {0};
    for (struct job *job = cluster->jobs; job; job = job->hh.next) {
        line_update_job(cluster, job);
        if (job->record.id <= last && !job->record.requeue)
            ARRAY_PUSH(&unrepeatable, job->record.id);
    }
    ARRAY_FOREACH (id, &unrepeatable) {
        struct job *job = job_find(cluster, *id); /* It may have gone with one that it awaited. */
        if (job)
            give_up_waiting(cluster, job);
    }
    ARRAY_FREE(&unrepeatable);
}
