#include <errno.h>
#include <inttypes.h>

#include "allocator/core/line.h"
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
        struct room room = {checked_free_room(*node), (*node)->capacity.labels};
        if ((*node)->gatherer == lane)
            resources_add(&room.amounts, &lane->gathered);
        if (node_is_open(*node) && room_fits(&lane->shape->need, &room))
            return true;
    }
    return false;
}

int check_line_is_still(const struct cluster *cluster, struct err *err)
{
    const struct lane *lane;
    DL_FOREACH2 (cluster->lanes[LINE_OWN], lane, standing[LINE_OWN].next)
        if (checked_lane_could_own(cluster, lane))
            return err_set(err, -EINVAL, "job %" PRIu64 " waits beside guaranteed room that it could use",
                           lane_head(lane, LINE_OWN)->record.job);
    ARRAY_FOREACH (node, &cluster->nodes) {
        DL_FOREACH2 (cluster->lanes[LINE_BORROW], lane, standing[LINE_BORROW].next)
            if (node_fits(*node, MEASURE_LENDABLE, &lane->shape->need))
                return err_set(err, -EINVAL, "job %" PRIu64 " waits beside room that %s would lend it",
                               lane_head(lane, LINE_BORROW)->record.job, node_name(*node));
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
