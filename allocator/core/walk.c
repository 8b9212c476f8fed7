#include "allocator/core/walk.h"

#include <math.h>

#include "allocator/core/fair_share.h"
#include "allocator/core/line.h"
#include "allocator/core/plan_queue.h"
#include "allocator/core/queue.h"

/* How much a queue with no guarantee counts for when lent capacity is shared. */
static const double LEAST_BORROWING_WEIGHT = 0.01;

static struct lane_standing *standing_at(const struct heap_item *item)
{
    return OWNER_OF(item, struct lane_standing, in_member);
}

static struct walk_place *place_at(const struct heap_item *item)
{
    return OWNER_OF(item, struct walk_place, item);
}

static bool lane_order(const struct heap_item *a, const struct heap_item *b)
{
    return ticket_before(&standing_at(a)->head, &standing_at(b)->head);
}

static bool place_order(const struct heap_item *a, const struct heap_item *b)
{
    const struct walk_place *first = place_at(a), *second = place_at(b);
    if (first->at_limit != second->at_limit)
        return second->at_limit;
    return first->served != second->served ? first->served < second->served : first->oldest < second->oldest;
}

static void rank_member(const struct cluster *cluster, enum line line, struct member *member)
{
    struct walk_place *place = &member->walk[line];
    const struct heap_item *top = heap_top(&place->below);
    if (top) {
        bool by_share = line == LINE_BORROW || place->at_limit || member->queue->config->fair;
        place->served = by_share ? member_share(cluster, member, line) : 0;
        place->oldest = standing_at(top)->head.job;
    }
    (top ? heap_place : heap_remove)(&member->queue->walk[line].below, &place->item, place_order);
}

static double borrowing_level(const struct cluster *cluster, const struct queue *queue)
{
    const struct resources *capacity = &cluster->load.capacity;
    return resources_dominant_share(&queue->taken[LINE_BORROW], capacity) /
           fmax(resources_dominant_share(queue_full_size(queue), capacity), LEAST_BORROWING_WEIGHT);
}

static void rank_queue(const struct cluster *cluster, enum line line, struct queue *queue)
{
    struct walk_place *place = &queue->walk[line];
    const struct heap_item *top = queue->passed ? NULL : heap_top(&place->below);
    if (top) {
        place->served = line == LINE_OWN ? queue_level(cluster, queue) : borrowing_level(cluster, queue);
        place->oldest = place_at(top)->oldest;
    }
    (top ? heap_place : heap_remove)(&queue->parent->walk[line].below, &place->item, place_order);
}

static void mark_queue(struct cluster *cluster, struct queue *queue)
{
    if (!queue->rank_stale)
        ARRAY_PUSH(&cluster->stale_queues, queue);
    queue->rank_stale = true;
}

static void rerank_member(struct cluster *cluster, enum line line, struct member *member)
{
    rank_member(cluster, line, member);
    mark_queue(cluster, member->queue);
}

static void rank_marked_queues(struct cluster *cluster)
{
    ARRAY_FOREACH (leaf, &cluster->stale_queues) {
        (*leaf)->rank_stale = false;
        for (struct queue *queue = *leaf; queue->parent; queue = queue->parent)
            for (enum line line = 0; line < LINE_COUNT; line++)
                rank_queue(cluster, line, queue);
    }
    cluster->stale_queues.count = 0;
}

void walk_update_member(struct cluster *cluster, struct member *member)
{
    if (!member->rank_stale)
        ARRAY_PUSH(&cluster->stale_members, member);
    member->rank_stale = true;
    member->demand_as_of = 0;
    member->queue->standing.known = false;
}

static void place_lane(struct lane *lane, enum line line)
{
    struct lane_standing *standing = &lane->standing[line];
    const struct batch *head = standing->passed ? NULL : lane_head(lane, line);
    if (head)
        standing->head = head->standing[line].ticket;
    (head ? heap_place : heap_remove)(&lane->member->walk[line].below, &standing->in_member, lane_order);
}

void walk_update_lane(struct cluster *cluster, struct lane *lane, enum line line)
{
    place_lane(lane, line);
    walk_update_member(cluster, lane->member);
}

void walk_refresh(struct cluster *cluster)
{
    if (cluster->shares_changed) {
        ARRAY_FOREACH (queue, &cluster->busy_queues) {
            (*queue)->claims_known = false;
            (*queue)->standing.search_after_ms = 0;
            for (struct member *member = (*queue)->members; member; member = member->hh.next)
                walk_update_member(cluster, member);
        }
    }
    cluster->shares_changed = false;
    ARRAY_FOREACH (member, &cluster->stale_members) {
        (*member)->rank_stale = false;
        for (enum line line = 0; line < LINE_COUNT; line++)
            rerank_member(cluster, line, *member);
    }
    cluster->stale_members.count = 0;
    rank_marked_queues(cluster);
}

void walk_forget_queues(struct cluster *cluster)
{
    for (enum line line = 0; line < LINE_COUNT; line++) {
        heap_clear(&cluster->root.walk[line].below);
        ARRAY_FOREACH (queue, &cluster->queues)
            heap_clear(&(*queue)->walk[line].below);
        ARRAY_FOREACH (leaf, &cluster->busy_queues) /* Some are hidden. */
            heap_clear(&(*leaf)->walk[line].below);
    }
    cluster->shares_changed = true;
}

static bool has_rivals(const struct queue *queue)
{
    for (; queue->parent; queue = queue->parent)
        if (queue->parent->walk[LINE_OWN].below.slots.count > 1)
            return true;
    return false;
}

/* The limit last worked out, which holds for every user of that weight until something is granted. */
struct known_limit {
    double weight;
    struct resources amounts;
};

static bool has_reached_limit(struct cluster *cluster, const struct member *member, struct known_limit *limit)
{
    struct queue *queue = member->queue;
    if (resources_are_zero(&member->taken[LINE_OWN]))
        return false;
    if (limit->weight != member->weight) {
        struct resources reach = queue_reach(cluster, queue);
        if (has_rivals(queue)) {
            /* They may be about to take what is free, and the first users would overshoot only to be demoted.
             */
            struct resources certain = queue->taken[LINE_OWN];
            resources_raise(&certain, &queue->guarantee);
            resources_cap(&reach, &certain);
        }
        limit->weight = member->weight;
        limit->amounts =
            fair_limit(cluster, queue, member->weight, fair_level(cluster, queue, &reach), &reach);
    }
    return !is_under_limit(&member->taken[LINE_OWN], &limit->amounts);
}

/* NULL if all its lanes have been passed. */
static struct lane *first_of_leaf(struct cluster *cluster, struct queue *leaf, enum line line)
{
    if (!(leaf->waiting_shapes[line] & ~cluster->hopeless_shapes) && leaf->gatherer_count == 0) {
        leaf->passed = true;
        ARRAY_PUSH(&cluster->passed_queues, leaf);
        mark_queue(cluster, leaf);
        return NULL;
    }
    struct known_limit limit = {0};
    for (const struct heap *members = &leaf->walk[line].below; heap_top(members);) {
        struct walk_place *place = place_at(heap_top(members));
        struct member *member = OWNER_OF(place - line, struct member, walk);
        struct lane *lane = OWNER_OF(standing_at(heap_top(&place->below)) - line, struct lane, standing);
        /* Only whoever comes to the front is tested. Those at their limit go by who has least. */
        bool contested = line == LINE_OWN && members->slots.count > 1 && !place->at_limit;
        if (lane->shape->hopeless_walk == cluster->walk_serial && !lane->gather_node) {
            walk_pass(cluster, lane, line);
        } else if (contested && has_reached_limit(cluster, member, &limit)) {
            place->at_limit = true;
            ARRAY_PUSH(&cluster->members_at_limit, member);
            rerank_member(cluster, line, member);
        } else {
            return lane;
        }
    }
    return NULL;
}

struct lane *walk_next(struct cluster *cluster, struct queue *top, enum line line)
{
    for (walk_refresh(cluster); heap_top(&top->walk[line].below); walk_refresh(cluster)) {
        struct queue *queue = top;
        while (queue->children)
            queue = OWNER_OF(place_at(heap_top(&queue->walk[line].below)) - line, struct queue, walk);
        struct lane *lane = first_of_leaf(cluster, queue, line);
        if (lane)
            return lane;
    }
    return NULL;
}

void walk_pass(struct cluster *cluster, struct lane *lane, enum line line)
{
    lane->standing[line].passed = true;
    ARRAY_PUSH(&cluster->passed_lanes, lane);
    place_lane(lane, line);
    rerank_member(cluster, line, lane->member);
}

void walk_pass_shape(struct cluster *cluster, struct shape *shape)
{
    shape->hopeless_walk = cluster->walk_serial;
    if (shape->bit != SHARED_SHAPE_BIT)
        cluster->hopeless_shapes |= UINT64_C(1) << shape->bit;
}

void walk_end(struct cluster *cluster, enum line line)
{
    cluster->hopeless_shapes = 0;
    ARRAY_FOREACH (queue, &cluster->passed_queues) {
        (*queue)->passed = false;
        mark_queue(cluster, *queue);
    }
    ARRAY_FOREACH (member, &cluster->members_at_limit) {
        (*member)->walk[line].at_limit = false;
        rerank_member(cluster, line, *member);
    }
    ARRAY_FOREACH (lane, &cluster->passed_lanes) {
        (*lane)->standing[line].passed = false;
        place_lane(*lane, line);
        rerank_member(cluster, line, (*lane)->member);
    }
    cluster->passed_queues.count = cluster->members_at_limit.count = cluster->passed_lanes.count = 0;
    rank_marked_queues(cluster);
}
