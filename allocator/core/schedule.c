/* One scheduling pass: holds, then the line, then preemption for those whom the line could not serve, then
 * backfill, then borrowers. */
#include "allocator/core/backfill.h"
#include "allocator/core/container.h"
#include "allocator/core/gate.h"
#include "allocator/core/gather.h"
#include "allocator/core/hold.h"
#include "allocator/core/line.h"
#include "allocator/core/node.h"
#include "allocator/core/plan_hosts.h"
#include "allocator/core/queue.h"
#include "allocator/core/rebalance.h"
#include "allocator/core/reservation.h"
#include "allocator/core/walk.h"

enum turn {
    TURN_SERVED,
    TURN_PASSED,  /* The lane's head must wait. */
    TURN_RESTART, /* Room has come free that an earlier ticket might use. */
};

struct walk {
    struct cluster *cluster;
    enum line line;
    struct shape *hopeful; /* No shape before this one, in the cluster's list, can gain from the walk. */
    ARRAY(const struct room *) heads; /* The first ticket of each sort that fitted nowhere. */
};

/* A ticket that waits for a GPU, a label or a named node is not in the way of one that waits for a large
 * plain node. */
static bool compete_for_nodes(const struct room *a, const struct room *b)
{
    for (size_t kind = RESOURCE_FIRST_COUNTABLE; kind < RESOURCE_KINDS_MAX; kind++)
        if ((a->amounts.of[kind] > 0) != (b->amounts.of[kind] > 0))
            return false;
    return a->filter == b->filter && memcmp(&a->labels, &b->labels, sizeof a->labels) == 0;
}

static bool would_be_head(const struct walk *walk, struct shape *shape)
{
    if (walk->heads.count == GATHERERS_MAX) /* More would crowd each other out for ever. */
        return false;
    ARRAY_FOREACH (head, &walk->heads)
        if (compete_for_nodes(*head, &shape->need))
            return false;
    return shape_is_possible(walk->cluster, shape);
}

/* Room only shrinks during a walk, so a shape that fitted nowhere is not looked for again. */
static struct node *find_room(const struct walk *walk, struct shape *shape)
{
    if (shape->unfit_walk == walk->cluster->walk_serial)
        return NULL;
    struct node *node = walk->line == LINE_OWN ? node_find_for_owner(walk->cluster, &shape->need)
                                               : node_find(walk->cluster, MEASURE_LENDABLE, &shape->need);
    if (!node)
        shape->unfit_walk = walk->cluster->walk_serial;
    return node;
}

static struct node *find_guaranteed_room(const struct walk *walk, struct lane *lane, struct node *gathered_on)
{
    const struct container *head = batch_head(lane_head(lane, LINE_OWN), LINE_OWN);
    if (head && head->node && node_fits(head->node, MEASURE_FREE, &lane->shape->need))
        return head->node;
    if (gathered_on && node_fits(gathered_on, MEASURE_FREE, &lane->shape->need))
        return gathered_on;
    return find_room(walk, lane->shape);
}

static bool fits_a_passed_shape(const struct cluster *cluster, const struct node *node)
{
    for (const struct shape *shape = cluster->shapes; shape; shape = shape->hh.next)
        if (shape->unfit_walk == cluster->walk_serial && node_fits(node, MEASURE_FREE, &shape->need))
            return true;
    return false;
}

static enum turn serve_owner(struct walk *walk, struct lane *lane)
{
    struct cluster *cluster = walk->cluster;
    struct node *former = lane->gather_node, *node = NULL;
    struct resources gathered = lane->gathered;
    bool within_limits = lane_is_within_limits(lane), crowded_out = false, reclaimed = false;

    gather_set(cluster, lane, NULL, NULL); /* What it has gathered is its own to use. */
    if (within_limits && !(node = find_guaranteed_room(walk, lane, former)) && former &&
        lane->backfill_serial && (reclaimed = backfill_reclaim(cluster, lane, former)))
        node = former;
    if (node) {
        lane->backfill_serial = 0;
        container_grant(cluster, container_at_head(cluster, lane, LINE_OWN), node);
        lane->fresh_round = cluster->round;
    } else {
        bool head = within_limits && would_be_head(walk, lane->shape);
        if (head)
            ARRAY_PUSH(&walk->heads, &lane->shape->need);
        /* Holds stay as they are until room is freed, so that free room is what headroom says it is. */
        if (former && !cluster->room_freed)
            gather_set(cluster, lane, former, &gathered);
        else if (within_limits &&
                 (former || (head && (cluster->room_freed || lane->fresh_round == cluster->round))))
            gather_on_best_node(cluster, lane, former);
        crowded_out = gather_trim(cluster);
    }

    bool moved = former && former != (node ? node : lane->gather_node);
    if (moved)
        node_gained_room(cluster, former);
    if (crowded_out || reclaimed || (moved && fits_a_passed_shape(cluster, former)))
        return TURN_RESTART;
    return node ? TURN_SERVED : TURN_PASSED;
}

static enum turn serve_borrower(const struct walk *walk, struct lane *lane)
{
    /* Where its guaranteed room is gathering, it can later be promoted in place. */
    struct node *node = lane->gather_node;
    if (!node || !node_fits(node, MEASURE_LENDABLE, &lane->shape->need))
        node = find_room(walk, lane->shape);
    if (!node)
        return TURN_PASSED;
    struct node *host = lane->member->queue->reservation ? plan_host_for(walk->cluster, lane) : NULL;
    container_launch(walk->cluster, container_at_head(walk->cluster, lane, LINE_BORROW), host ? host : node,
                     true);
    return TURN_SERVED;
}

/* Lets a walk stop once the room is gone, however many still wait. */
static bool anyone_may_gain(struct walk *walk)
{
    for (struct shape *shape; (shape = walk->hopeful); walk->hopeful = shape->hh.next)
        if (shape->waiting_lanes[walk->line] > 0 &&
            (find_room(walk, shape) || (walk->line == LINE_OWN && would_be_head(walk, shape))))
            return true;
    return walk->line == LINE_OWN && gather_any_complete(walk->cluster);
}

/* Returns whether it came to the end of the line. */
static bool walk_line(struct cluster *cluster, enum line line, size_t *budget)
{
    struct walk walk = {.cluster = cluster, .line = line, .hopeful = cluster->shapes};
    enum turn turn = TURN_SERVED;
    cluster->walk_serial++;
    for (struct lane *lane;
         *budget > 0 && turn != TURN_RESTART && (lane = walk_next(cluster, &cluster->root, line));) {
        turn = line == LINE_OWN ? serve_owner(&walk, lane) : serve_borrower(&walk, lane);
        if (turn != TURN_PASSED) {
            (*budget)--;
            continue;
        }
        walk_pass(cluster, lane, line);
        if (lane->shape->unfit_walk == cluster->walk_serial &&
            (line == LINE_BORROW || !would_be_head(&walk, lane->shape)))
            walk_pass_shape(cluster, lane->shape);
        if (!anyone_may_gain(&walk))
            break;
    }
    walk_end(cluster, line);
    ARRAY_FREE(&walk.heads);
    return *budget > 0 && turn != TURN_RESTART;
}

static void serve_owners(struct cluster *cluster, size_t *budget)
{
    holds_settle(cluster);
    gates_open(cluster);
    if (!walk_line(cluster, LINE_OWN, budget) || cluster->unsettled.count > 0)
        return;
    if (rebalance(cluster)) {
        (*budget)--;
        return;
    }
    if (cluster->room_freed)
        gather_top_up(cluster);
    if (backfill_one(cluster)) {
        (*budget)--;
        return;
    }
    cluster->wants_walk[LINE_OWN] = cluster->room_freed = false;
    cluster->round++;
}

bool cluster_wants_pass(const struct cluster *cluster)
{
    return cluster->wants_walk[LINE_OWN] || cluster->wants_walk[LINE_BORROW];
}

void cluster_schedule(struct cluster *cluster, size_t budget)
{
    reservations_follow(cluster);
    while (budget > 0 && cluster_wants_pass(cluster)) {
        if (cluster->wants_walk[LINE_OWN])
            serve_owners(cluster, &budget);
        else if (walk_line(cluster, LINE_BORROW, &budget))
            cluster->wants_walk[LINE_BORROW] = false;
    }
}
