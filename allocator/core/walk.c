#include "allocator/core/walk.h"

#include <math.h>

#include "allocator/core/fair_share.h"
#include "allocator/core/line.h"
#include "allocator/core/queue.h"

/* How much a queue with no guarantee counts for when lent capacity is shared. */
static const double LEAST_BORROWING_WEIGHT = 0.01;

static struct lane *lane_at(const struct heap_item *item)
{
    return OWNER_OF(item, struct lane, in_walk);
}

static struct walk_place *place_at(const struct heap_item *item)
{
    return OWNER_OF(item, struct walk_place, item);
}

static bool lane_owns_first(const struct heap_item *a, const struct heap_item *b)
{
    return batch_before(lane_head(lane_at(a), LINE_OWN), lane_head(lane_at(b), LINE_OWN), LINE_OWN);
}

static bool lane_borrows_first(const struct heap_item *a, const struct heap_item *b)
{
    return batch_before(lane_head(lane_at(a), LINE_BORROW), lane_head(lane_at(b), LINE_BORROW), LINE_BORROW);
}

static heap_order *const lane_order[LINE_COUNT] = {lane_owns_first, lane_borrows_first};

static bool place_order(const struct heap_item *a, const struct heap_item *b)
{
    const struct walk_place *first = place_at(a), *second = place_at(b);
    if (first->at_limit != second->at_limit)
        return second->at_limit;
    return first->served != second->served ? first->served < second->served : first->oldest < second->oldest;
}

static void rank_member(const struct cluster *cluster, enum line line, struct member *member)
{
    struct walk_place *place = &member->walk;
    const struct heap_item *top = heap_top(&place->below);
    if (!top) {
        heap_remove(&member->queue->walk.below, &place->item, place_order);
        return;
    }
    bool by_share = line == LINE_BORROW || place->at_limit || member->queue->config->fair;
    place->served = by_share ? member_share(cluster, member, line) : 0;
    place->oldest = lane_head(lane_at(top), line)->record.job;
    heap_place(&member->queue->walk.below, &place->item, place_order);
}

static double borrowing_level(const struct cluster *cluster, const struct queue *queue)
{
    const struct resources *capacity = &cluster->load.capacity;
    return resources_dominant_share(&queue->taken[LINE_BORROW], capacity) /
           fmax(resources_dominant_share(&queue->guarantee, capacity), LEAST_BORROWING_WEIGHT);
}

static void rank_queue(const struct cluster *cluster, enum line line, struct queue *queue)
{
    struct walk_place *place = &queue->walk;
    const struct heap_item *top = heap_top(&place->below);
    if (!top) {
        heap_remove(&queue->parent->walk.below, &place->item, place_order);
        return;
    }
    place->served = line == LINE_OWN ? queue_level(cluster, queue) : borrowing_level(cluster, queue);
    place->oldest = place_at(top)->oldest;
    heap_place(&queue->parent->walk.below, &place->item, place_order);
}

static void rank_path(const struct cluster *cluster, enum line line, struct member *member)
{
    rank_member(cluster, line, member);
    for (struct queue *queue = member->queue; queue->parent; queue = queue->parent)
        rank_queue(cluster, line, queue);
}

void walk_begin(struct cluster *cluster, enum line line)
{
    cluster->walk_serial++;
    struct lane *lane;
    DL_FOREACH2 (cluster->lanes[line], lane, standing[line].next) {
        struct member *member = lane->member;
        member->walk.at_limit = false;
        heap_place(&member->walk.below, &lane->in_walk, lane_order[line]);
        if (heap_top(&member->walk.below) != &lane->in_walk)
            continue;
        rank_member(cluster, line, member);
        const struct heap_item *changed = &member->walk.item;
        for (struct queue *queue = member->queue; queue->parent && heap_top(&queue->walk.below) == changed;
             changed = &queue->walk.item, queue = queue->parent)
            rank_queue(cluster, line, queue);
    }
}

static bool has_reached_limit(struct cluster *cluster, const struct member *member)
{
    struct resources reach = queue_reach(cluster, member->queue);
    double level = fair_level(cluster, member->queue, &reach);
    struct resources limit = fair_limit(cluster, member->queue, member->weight, level, &reach);
    return !is_under_limit(&member->taken[LINE_OWN], &limit);
}

struct lane *walk_next(struct cluster *cluster, enum line line)
{
    while (heap_top(&cluster->root.walk.below)) {
        struct queue *queue = &cluster->root;
        while (queue->children)
            queue = OWNER_OF(place_at(heap_top(&queue->walk.below)), struct queue, walk);
        struct member *member = OWNER_OF(place_at(heap_top(&queue->walk.below)), struct member, walk);
        /* During a walk limits only fall and use only rises, so it is enough to test whoever comes to the
         * front. */
        bool contested = line == LINE_OWN && queue->walk.below.slots.count > 1 && !member->walk.at_limit;
        if (!contested || !has_reached_limit(cluster, member))
            return lane_at(heap_top(&member->walk.below));
        member->walk.at_limit = true;
        rank_path(cluster, line, member);
    }
    return NULL;
}

void walk_advance(struct cluster *cluster, enum line line, struct lane *lane, bool served)
{
    bool stays = served && lane_head(lane, line);
    (stays ? heap_place : heap_remove)(&lane->member->walk.below, &lane->in_walk, lane_order[line]);
    rank_path(cluster, line, lane->member);
}

static void clear_queue(struct queue *queue)
{
    ARRAY_FOREACH (item, &queue->walk.below.slots) {
        if (queue->children)
            clear_queue(OWNER_OF(place_at(*item), struct queue, walk));
        else
            heap_clear(&place_at(*item)->below);
    }
    heap_clear(&queue->walk.below);
}

void walk_end(struct cluster *cluster)
{
    clear_queue(&cluster->root);
}
