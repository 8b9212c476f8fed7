/* A reservation that asks for room within its amount must get it, if victims can surely be had. */
#include <errno.h>
#include <inttypes.h>

#include "allocator/core/books.h"
#include "allocator/core/node.h"
#include "allocator/core/plan.h"
#include "tests/checker/checker.h"

static bool is_beneath(const struct queue *queue, const struct queue *top)
{
    while (queue && queue != top)
        queue = queue->parent;
    return queue != NULL;
}

/* Whether it keeps its guarantee of CPU or of memory even if it loses all that it has on the node. */
static bool could_leave(const struct cluster *cluster, const struct queue *queue, const struct node *node)
{
    struct resources kept = queue->taken[LINE_OWN];
    for (const struct container *container = cluster->containers; container; container = container->hh.next)
        if (container_room_node(container) == node && is_beneath(container->batch->job->member->queue, queue))
            resources_subtract(&kept, container_request(container));
    return kept.of[RESOURCE_CPU] >= queue->guarantee.of[RESOURCE_CPU] ||
           kept.of[RESOURCE_MEMORY] >= queue->guarantee.of[RESOURCE_MEMORY];
}

static bool is_under_guarantee(const struct queue *queue)
{
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        if (queue->taken[LINE_OWN].of[kind] > 0 &&
            queue->taken[LINE_OWN].of[kind] >= queue->guarantee.of[kind])
            return false;
    return true;
}

/* Only where the order of victims cannot matter, so that the checker need not repeat the core's search. */
static bool surely_gives(const struct cluster *cluster, const struct queue *mine, const struct queue *theirs,
                         const struct node *node)
{
    if (mine == theirs || !theirs->preemptable)
        return false;
    for (; !is_beneath(theirs, mine); mine = mine->parent)
        if (!is_under_guarantee(mine))
            return false;
    for (; theirs != mine; theirs = theirs->parent)
        if (!could_leave(cluster, theirs, node))
            return false;
    return true;
}

static bool could_win(const struct cluster *cluster, const struct lane *lane, const struct node *node)
{
    struct room room = node->capacity;
    room.amounts = checked_free_room(node);
    for (const struct container *container = cluster->containers; container; container = container->hh.next)
        if (container_room_node(container) == node &&
            surely_gives(cluster, lane->member->queue, container->batch->job->member->queue, node))
            resources_add(&room.amounts, container_request(container));
    return node_is_open(node) && room_fits(&lane->shape->need, &room);
}

static bool why_blames_the_nodes(struct cluster *cluster, uint64_t job)
{
    struct why_view why;
    view_why(cluster, job, &why);
    for (size_t i = 0; i < why.count; i++)
        if (strcmp(why.reasons[i].code, "no_victims") == 0 ||
            strcmp(why.reasons[i].code, "no_node_fits") == 0 ||
            strcmp(why.reasons[i].code, "nodes_unavailable") == 0)
            return true;
    return false;
}

int check_reservations_served(struct cluster *cluster, struct err *err)
{
    if (HASH_CNT(by_session, cluster->sessions) < cluster->live_node_count &&
        cluster->now.monotonic_ms < cluster->reconnecting_until_ms + TICK_INTERVAL_MS)
        return 0;
    for (const struct job *job = cluster->jobs; job; job = job->hh.next) {
        const struct queue *leaf = job->member->queue;
        struct resources left = resources_excess(&leaf->guarantee, &leaf->taken[LINE_OWN]);
        for (const struct batch *batch = job->batches; batch && leaf->reservation; batch = batch->next) {
            const struct lane *lane = batch->lane;
            if (batch->standing[LINE_OWN].tickets == 0 || !is_under_guarantee(leaf) ||
                !resources_fit(lane_request(lane), &left) ||
                !checked_within_limits(job->member, lane_request(lane)))
                continue;
            ARRAY_FOREACH (node, &cluster->nodes)
                if (could_win(cluster, lane, *node))
                    return err_set(err, -EINVAL,
                                   "job %" PRIu64
                                   " waits within its reservation, though %s could be freed for it",
                                   job->record.id, node_name(*node));
            if (!why_blames_the_nodes(cluster, job->record.id))
                return err_set(err, -EINVAL,
                               "job %" PRIu64 " waits within its reservation, and why does not say so",
                               job->record.id);
        }
    }
    return 0;
}
