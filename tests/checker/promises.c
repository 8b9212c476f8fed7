#include <errno.h>
#include <inttypes.h>

#include "allocator/core/node.h"
#include "tests/checker/checker.h"

static bool stays_within(struct resources taken, const struct resources *request,
                         const struct resources *limit)
{
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        if (request->of[kind] > 0 && taken.of[kind] + request->of[kind] > limit->of[kind])
            return false;
    return true;
}

bool checked_within_limits(const struct member *member, const struct resources *request)
{
    for (const struct queue *queue = member->queue; queue; queue = queue->parent)
        if (queue->bounded && !stays_within(queue->taken[LINE_OWN], request, &queue->maximum))
            return false;
    return stays_within(member->taken[LINE_OWN], request, &member->queue->user_cap);
}

bool checked_lane_could_own(const struct cluster *cluster, const struct lane *lane)
{
    if (!checked_within_limits(lane->member, lane_request(lane)))
        return false;
    ARRAY_FOREACH (node, &cluster->nodes) {
        struct room room = (*node)->capacity;
        room.amounts = checked_free_room(*node);
        if ((*node)->gatherer == lane)
            resources_add(&room.amounts, &lane->gathered);
        if (node_is_open(*node) && room_fits(&lane->shape->need, &room))
            return true;
    }
    return false;
}

static int check_batch_is_still(const struct cluster *cluster, const struct batch *batch, struct err *err)
{
    if (batch->standing[LINE_OWN].tickets > 0 && checked_lane_could_own(cluster, batch->lane))
        return err_set(err, -EINVAL, "job %" PRIu64 " waits beside guaranteed room that it could use",
                       batch->record.job);
    const struct lane *lane = batch->lane;
    if (lane->gather_node && checked_within_limits(lane->member, lane_request(lane))) {
        struct resources room = checked_room_of_gatherer(lane);
        REQUIRE(!resources_fit(lane_request(lane), &room), "job %" PRIu64 " is delayed by backfill",
                batch->record.job);
    }
    ARRAY_FOREACH (node, &cluster->nodes)
        if (batch->standing[LINE_BORROW].tickets > 0 &&
            node_fits(*node, MEASURE_LENDABLE, &batch->lane->shape->need))
            return err_set(err, -EINVAL, "job %" PRIu64 " waits beside room that %s would lend it",
                           batch->record.job, node_name(*node));
    return 0;
}

int check_line_is_still(const struct cluster *cluster, struct err *err)
{
    for (const struct job *job = cluster->jobs; job; job = job->hh.next)
        for (const struct batch *batch = job->batches; batch; batch = batch->next)
            if (check_batch_is_still(cluster, batch, err) < 0)
                return -EINVAL;
    ARRAY_FOREACH (node, &cluster->nodes) {
        struct resources room = checked_free_room(*node);
        const struct container *container;
        DL_FOREACH2 ((*node)->containers, container, node_next)
            if (container->hold && container->record.stopping == END_NONE && node_is_open(*node) &&
                resources_fit(container_request(container), &room))
                return err_set(err, -EINVAL,
                               "job %" PRIu64 " has a hold elsewhere though its own node has room",
                               container->key.job);
    }
    return 0;
}
