#include "allocator/core/hold.h"

#include "allocator/core/container.h"
#include "allocator/core/node.h"

static int compare_tickets(const void *a, const void *b)
{
    const struct container_key *first = &(*(struct container *const *)a)->key;
    const struct container_key *second = &(*(struct container *const *)b)->key;
    if (first->job != second->job)
        return first->job < second->job ? -1 : 1;
    return (first->index > second->index) - (first->index < second->index);
}

/* Whether the container would fit on the node once `leaving`, if any, has given up its hold there. */
static bool fits_instead(const struct container *container, const struct node *node,
                         const struct container *leaving)
{
    struct room room = node_measure(node, MEASURE_FREE);
    if (leaving)
        resources_add(&room.amounts, container_request(leaving));
    return room_fits(&container->batch->lane->shape->need, &room);
}

static void try_to_promote(struct cluster *cluster, struct container *local)
{
    struct node *here = local->node, *there = local->hold;
    if (there == here || fits_instead(local, here, NULL)) {
        container_grant(cluster, local, here);
        return;
    }
    struct container *remote, *partner = NULL;
    DL_FOREACH2 (here->holds, remote, hold_next)
        if ((!partner || remote->node == there) && fits_instead(local, here, remote) &&
            fits_instead(remote, there, local))
            partner = remote; /* Best is one that runs there: it is promoted too. */
    if (partner) {
        container_grant(cluster, local, here);
        container_grant(cluster, partner, there);
    }
}

static void settle(struct cluster *cluster, struct node *node)
{
    ARRAY(struct container *) locals = {0};
    struct container *container;
    DL_FOREACH2 (node->containers, container, node_next)
        if (container->hold && container->record.stopping == END_NONE)
            ARRAY_PUSH(&locals, container);
    if (locals.count > 1)
        qsort(locals.items, locals.count, sizeof *locals.items, compare_tickets);
    ARRAY_FOREACH (local, &locals)
        if ((*local)->hold)
            try_to_promote(cluster, *local);
    ARRAY_FREE(&locals);
}

void holds_settle(struct cluster *cluster)
{
    while (cluster->unsettled.count > 0) {
        struct node *node = cluster->unsettled.items[--cluster->unsettled.count];
        node->unsettled = false;
        if (cluster->hold_count > 0 && node_is_open(node) && node->borrowed.of[RESOURCE_CPU] > 0)
            settle(cluster, node);
    }
}
