/* The cluster's life, its configuration and the passing of time. */
#include "allocator/core/container.h"
#include "allocator/core/drain.h"
#include "allocator/core/effects.h"
#include "allocator/core/job.h"
#include "allocator/core/line.h"
#include "allocator/core/liveness.h"
#include "allocator/core/node.h"
#include "allocator/core/plan_queue.h"
#include "allocator/core/queue.h"
#include "allocator/core/recovery.h"
#include "allocator/core/reservation.h"
#include "allocator/core/risk.h"

enum {
    STALL_MS = 2000, /* Between ticks: we were stopped, so the nodes' silence proves nothing. */
    HARVEST_SAVE_INTERVAL_MS = 10000, /* It grows with every report, and is not worth a commit each. */
};

struct cluster *cluster_create(struct cluster_time now)
{
    struct cluster *cluster = xcalloc(1, sizeof *cluster);
    cluster->now = now;
    cluster->ticked_ms = cluster->awake_since_ms = cluster->cut_off_ms = now.monotonic_ms;
    cluster->effects_generation = 1;
    cluster->root_config = cluster->removed_config = queue_config_default("");
    struct cluster_config config = cluster_config_default();
    struct err err;
    INVARIANT(cluster_configure(cluster, &config, &err) == 0);
    return cluster;
}

void cluster_destroy(struct cluster *cluster)
{
    if (!cluster)
        return;
    /* Every job leaves the lines first, since freeing one looks at the others. */
    for (struct job *job = cluster->jobs; job; job = job->hh.next) {
        job->admitted = false;
        line_update_job(cluster, job);
    }
    while (cluster->jobs)
        job_destroy(cluster, cluster->jobs);
    HASH_CLEAR(by_session, cluster->sessions);
    ARRAY_FOREACH (node, &cluster->nodes)
        node_destroy(*node);
    ARRAY_FREE(&cluster->nodes);
    for (size_t measure = 0; measure < MEASURE_COUNT; measure++) {
        ARRAY_FREE(&cluster->stale[measure]);
        room_index_free(&cluster->indexes[measure]);
    }
    ARRAY_FREE(&cluster->spare_slots);
    ARRAY_FREE(&cluster->unsettled);
    ARRAY_FREE(&cluster->donors);
    ARRAY_FREE(&cluster->verdicts);
    ARRAY_FREE(&cluster->stale_members);
    ARRAY_FREE(&cluster->stale_queues);
    ARRAY_FREE(&cluster->passed_queues);
    ARRAY_FREE(&cluster->members_at_limit);
    ARRAY_FREE(&cluster->passed_lanes);
    ARRAY_FREE(&cluster->backoff.slots);
    queues_destroy(cluster);
    reservations_destroy(cluster);
    cluster_config_free(&cluster->config);
    effects_free(&cluster->effects);
    free(cluster);
}

int cluster_configure(struct cluster *cluster, const struct cluster_config *config, struct err *err)
{
    int rc = cluster_config_check(config, err);
    if (rc < 0 || (rc = plans_check_config(cluster, config, err)) < 0)
        return rc;
    cluster_config_free(&cluster->config);
    cluster_config_copy(&cluster->config, config);
    if (config->queues.count == 0) {
        struct queue_config only = queue_config_default("default");
        only.guarantee = (struct share){.form = SHARE_FRACTION, .fraction = 1};
        ARRAY_PUSH(&cluster->config.queues, only);
    }
    queues_rebuild(cluster);
    for (struct job *job = cluster->jobs; job; job = job->hh.next) {
        struct queue *reserved = reserved_leaf_of(cluster, &job->record);
        if (reserved && reserved != job->member->queue)
            job_move(cluster, job, reserved); /* Its queue is reservable again. */
        line_update_job(cluster, job);        /* Its queue's order may have changed. */
    }
    cluster->room_freed = cluster->wants_walk[LINE_OWN] = cluster->wants_walk[LINE_BORROW] = true;
    return 0;
}

void cluster_set_time(struct cluster *cluster, struct cluster_time now)
{
    cluster->now = now;
}

void cluster_tick(struct cluster *cluster)
{
    int64_t now_ms = cluster->now.monotonic_ms;
    if (now_ms - cluster->ticked_ms > STALL_MS)
        cluster->awake_since_ms = now_ms;
    if (now_ms / HARVEST_SAVE_INTERVAL_MS != cluster->ticked_ms / HARVEST_SAVE_INTERVAL_MS &&
        cluster->load.opportunistic.containers > 0)
        save_totals(cluster);
    cluster->ticked_ms = now_ms;
    uint64_t lost_before = cluster->node_counts[NODE_LOST];
    nodes_check_silence(cluster);
    reservations_follow(cluster);
    plans_assess_risk(cluster, cluster->node_counts[NODE_LOST] > lost_before);
    nodes_end_rests(cluster);
    recovery_end_if_due(cluster);
    containers_end_backoffs(cluster);
    if (cluster->walk_again_ms && now_ms >= cluster->walk_again_ms) {
        cluster->walk_again_ms = 0;
        cluster->wants_walk[LINE_OWN] = true;
    }
}
