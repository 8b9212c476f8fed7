#include <inttypes.h>

#include "allocator/core/dependency.h"
#include "allocator/core/job.h"
#include "allocator/core/node.h"
#include "tests/checker/checker.h"

static bool may_use(const struct job *job, const struct node *node)
{
    if (!node || !job->filter)
        return true;
    bool listed = false;
    for (size_t i = 0; i < job->filter->count; i++)
        listed |= strcmp(job->filter->names[i], node_name(node)) == 0;
    return listed == job->filter->only;
}

static int check_container(const struct job *job, const struct container *container, struct err *err)
{
    uint64_t id = job->record.id;
    REQUIRE(job->array.count == 0 || ranges_contain(&job->array, container->record.id.index),
            "job %" PRIu64 " has a container outside its array", id);
    REQUIRE(may_use(job, container->node) && may_use(job, container->hold) &&
                may_use(job, container->batch->lane->gather_node),
            "job %" PRIu64 " has room on a node that it may not use", id);
    REQUIRE(container->record.retries <= job->record.policy.retries, "job %" PRIu64 " is retried too often",
            id);
    REQUIRE(!container->awaits_retry || (!container->node && container->in_backoff.position),
            "job %" PRIu64 " runs during its retry delay, or the delay never ends", id);
    REQUIRE(!container->backfills || !container->node || !container->record.borrower,
            "job %" PRIu64 " backfills as a borrower", id);
    return 0;
}

static int check_conditions(const struct cluster *cluster, const struct job *job, struct err *err)
{
    uint32_t unfinished = 0;
    for (size_t i = 0; i < job->condition_count; i++)
        unfinished += job_find(cluster, job->conditions[i].on->job) != NULL;
    REQUIRE(unfinished == job->unmet_count && job->record.awaiting == (unfinished > 0),
            "job %" PRIu64 " awaits the wrong number of jobs", job->record.id);
    return 0;
}

static int check_job(const struct cluster *cluster, const struct job *job, struct err *err)
{
    const struct job_record *record = &job->record;
    uint32_t launched = 0;
    const struct container *container;
    DL_FOREACH2 (job->containers, container, job_next) {
        if (check_container(job, container, err) < 0)
            return -EINVAL;
        launched += container->node != NULL;
    }
    REQUIRE(!record->policy.max_parallel || launched <= record->policy.max_parallel,
            "job %" PRIu64 " runs more than its max_parallel", record->id);
    REQUIRE(!record->awaiting || launched == 0, "job %" PRIu64 " runs before its dependencies", record->id);
    bool counts_against_limits = job->admitted || job->in_gate.position;
    REQUIRE(counts_against_limits == (!record->awaiting && (!record->held || launched > 0)),
            "job %" PRIu64 " is on the wrong side of the gate", record->id);
    return check_conditions(cluster, job, err);
}

int check_terms(const struct cluster *cluster, struct err *err)
{
    for (const struct job *job = cluster->jobs; job; job = job->hh.next)
        if (check_job(cluster, job, err) < 0)
            return -EINVAL;
    return 0;
}

static bool is_in_hold_of(const struct container *container, const struct lane *lane)
{
    return lane->backfill_serial && container->backfills == lane->backfill_serial &&
           container->batch->job->member->queue->preemptable;
}

struct resources checked_room_of_gatherer(const struct lane *lane)
{
    struct resources room = checked_free_room(lane->gather_node);
    resources_add(&room, &lane->gathered);
    const struct container *container;
    DL_FOREACH2 (lane->gather_node->containers, container, node_next)
        if (is_in_hold_of(container, lane))
            resources_add(&room, container_request(container));
    return room;
}

static bool is_complete_before(const struct lane *lane, int64_t wall_ms)
{
    struct resources room = checked_room_of_gatherer(lane);
    const struct container *owner;
    DL_FOREACH2 (lane->gather_node->containers, owner, node_next) {
        int64_t limit_ms = owner->batch->job->record.policy.stop.time_limit_ms;
        if (!owner->record.borrower && !is_in_hold_of(owner, lane) && limit_ms &&
            owner->record.started_ms + limit_ms < wall_ms)
            resources_add(&room, container_request(owner));
    }
    return resources_fit(lane_request(lane), &room);
}

int check_backfill(const struct cluster *cluster, const struct container *container, struct err *err)
{
    const struct lane *lane = container->node->gatherer;
    int64_t limit_ms = container->batch->job->record.policy.stop.time_limit_ms;
    REQUIRE(lane && is_in_hold_of(container, lane), "job %" PRIu64 " backfills no hold", container->key.job);
    REQUIRE(limit_ms > 0 && is_complete_before(lane, INT64_MAX) &&
                !is_complete_before(lane, cluster->now.wall_ms + limit_ms),
            "job %" PRIu64 " backfills a hold that it may outlast", container->key.job);
    return 0;
}
