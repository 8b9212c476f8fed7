#include "allocator/core/gather.h"

#include <math.h>

#include "allocator/core/backfill.h"
#include "allocator/core/line.h"
#include "allocator/core/node.h"

void gather_set(struct cluster *cluster, struct lane *lane, struct node *node,
                const struct resources *amounts)
{
    struct node *former = lane->gather_node;
    if (former) {
        DL_DELETE2(cluster->gatherers, lane, gather_prev, gather_next);
        resources_subtract(&former->held, &lane->gathered);
        former->gatherer = NULL;
        cluster->gatherer_count--;
        lane->member->queue->gatherer_count--;
        node_changed(cluster, former);
    }
    lane->gather_node = node;
    lane->gathered = node ? *amounts : (struct resources){0};
    if (node) {
        DL_APPEND2(cluster->gatherers, lane, gather_prev, gather_next);
        resources_add(&node->held, amounts);
        node->gatherer = lane;
        cluster->gatherer_count++;
        lane->member->queue->gatherer_count++;
        node_changed(cluster, node);
    }
}

void gather_release(struct cluster *cluster, struct lane *lane)
{
    struct node *node = lane->gather_node;
    if (!node)
        return;
    gather_set(cluster, lane, NULL, NULL);
    lane->backfill_serial = 0;
    node_gained_room(cluster, node);
}

bool gather_trim(struct cluster *cluster)
{
    if (cluster->gatherer_count <= GATHERERS_MAX || !cluster->room_freed)
        return false;
    gather_release(cluster, cluster->gatherers);
    return true;
}

static struct resources within_reach(const struct lane *lane)
{
    struct resources amounts = lane->gather_node->counted_free;
    resources_add(&amounts, &lane->gathered);
    resources_cap(&amounts, lane_request(lane));
    return amounts;
}

bool gather_any_complete(const struct cluster *cluster)
{
    const struct lane *lane;
    DL_FOREACH2 (cluster->gatherers, lane, gather_next) {
        struct resources amounts = within_reach(lane);
        if (lane->backfill_serial) {
            struct resources backfilled = backfilled_room(lane, lane->gather_node);
            resources_add(&amounts, &backfilled);
        }
        if (resources_fit(lane_request(lane), &amounts) && !lane->standing[LINE_OWN].passed)
            return true;
    }
    return false;
}

void gather_top_up(struct cluster *cluster)
{
    struct lane *lane;
    DL_FOREACH2 (cluster->gatherers, lane, gather_next) {
        struct resources amounts = within_reach(lane), added = resources_excess(&amounts, &lane->gathered);
        if (resources_are_zero(&added) || !lane_is_within_limits(lane))
            continue;
        lane->gathered = amounts;
        resources_add(&lane->gather_node->held, &added);
        node_changed(cluster, lane->gather_node);
    }
}

struct choice {
    const struct lane *lane;
    const struct room *need;
    struct node *node;
    double nearness;
};

/* The scarcest resource decides; the others break ties. */
static double nearness_of(const struct node *node, const struct lane *lane)
{
    const struct resources *request = lane_request(lane);
    struct resources room = backfilled_room(lane, node);
    resources_add(&room, &node->counted_free);
    double least = 1, sum = 0;
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++) {
        if (request->of[kind] == 0)
            continue;
        double part = fmin(1, (double)room.of[kind] / (double)request->of[kind]);
        least = fmin(least, part);
        sum += part;
    }
    return least + sum / 1000;
}

static void consider(struct choice *choice, struct node *node)
{
    if (!node || node->gatherer || !node_is_open(node) || !room_fits(choice->need, &node->capacity))
        return;
    double nearness = nearness_of(node, choice->lane);
    if (!choice->node || nearness > choice->nearness) {
        choice->node = node;
        choice->nearness = nearness;
    }
}

static void consider_found(struct cluster *cluster, struct choice *choice, enum node_measure measure,
                           const struct room *need)
{
    struct node *found[NODES_FOUND_MAX];
    size_t count = nodes_find(cluster, measure, need, found, NODES_FOUND_MAX);
    for (size_t i = 0; i < count; i++)
        consider(choice, found[i]);
}

void gather_on_best_node(struct cluster *cluster, struct lane *lane, struct node *former)
{
    struct choice choice = {.lane = lane, .need = &lane->shape->need};
    const struct container *head = batch_head(lane_head(lane, LINE_OWN), LINE_OWN);
    consider(&choice, former);
    consider(&choice, head ? head->node : NULL);

    /* A few probes of the index, rather than a look at every node. */
    for (int64_t eighths = 7; eighths > 0 && choice.nearness < (double)(eighths + 1) / 8; eighths -= 2) {
        struct room part = *choice.need;
        for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
            part.amounts.of[kind] = (part.amounts.of[kind] * eighths + 7) / 8;
        consider_found(cluster, &choice, MEASURE_FREE, &part);
    }
    if (!former)
        consider_found(cluster, &choice, MEASURE_CAPACITY, choice.need);
    /* Those were all away or taken, though some node is large enough. */
    if (!choice.node && shape_is_possible(cluster, lane->shape))
        for (size_t i = 0; i < cluster->nodes.count && !choice.node; i++)
            consider(&choice, cluster->nodes.items[i]);
    if (choice.node != former)
        lane->backfill_serial = 0;
    if (!choice.node)
        return;
    struct resources amounts = node_measure(choice.node, MEASURE_FREE).amounts;
    resources_cap(&amounts, &choice.need->amounts);
    gather_set(cluster, lane, choice.node, &amounts);
}
