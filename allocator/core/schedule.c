/* One scheduling pass: holds, then the line, then borrowers. */
#include "allocator/core/container.h"
#include "allocator/core/gate.h"
#include "allocator/core/gather.h"
#include "allocator/core/hold.h"
#include "allocator/core/line.h"
#include "allocator/core/node.h"
#include "allocator/core/preempt.h"
#include "allocator/core/queue.h"
#include "allocator/core/walk.h"

enum turn {
    TURN_SERVED,
    TURN_PASSED,  /* The lane's head must wait. */
    TURN_RESTART, /* Room has come free that an earlier ticket might use. */
};

struct pass {
    struct cluster *cluster;
    size_t budget;
    bool anyone_passed;
    ARRAY(const struct room *) heads; /* The first ticket of each sort that fitted nowhere. */
};

static struct container *head_with_record(struct cluster *cluster, struct lane *lane, enum line line)
{
    struct batch *batch = lane_head(lane, line);
    struct container *container = batch_head(batch, line);
    return container ? container : container_create_next(cluster, batch);
}

/* A ticket that waits for a GPU or a label is not in the way of one that waits for a large plain node. */
static bool compete_for_nodes(const struct room *a, const struct room *b)
{
    for (size_t kind = RESOURCE_FIRST_COUNTABLE; kind < RESOURCE_KINDS_MAX; kind++)
        if ((a->amounts.of[kind] > 0) != (b->amounts.of[kind] > 0))
            return false;
    return memcmp(&a->labels, &b->labels, sizeof a->labels) == 0;
}

static bool becomes_head(struct pass *pass, const struct room *need)
{
    ARRAY_FOREACH (head, &pass->heads)
        if (compete_for_nodes(*head, need))
            return false;
    if (!node_find(pass->cluster, MEASURE_CAPACITY, need))
        return false;
    ARRAY_PUSH(&pass->heads, need);
    return true;
}

static struct node *find_guaranteed_room(struct cluster *cluster, struct lane *lane, struct node *gathered_on)
{
    struct shape *shape = lane->shape;
    if (!gathered_on && shape->unfit_walk == cluster->walk_serial)
        return NULL;
    const struct container *head = batch_head(lane_head(lane, LINE_OWN), LINE_OWN);
    if (head && head->node && node_fits(head->node, MEASURE_FREE, &shape->need))
        return head->node;
    if (gathered_on && node_fits(gathered_on, MEASURE_FREE, &shape->need))
        return gathered_on;
    struct node *node = node_find_for_owner(cluster, &shape->need);
    if (!node)
        shape->unfit_walk = cluster->walk_serial;
    return node;
}

static enum turn serve_owner(struct pass *pass, struct lane *lane)
{
    struct cluster *cluster = pass->cluster;
    struct node *former = lane->gather_node;
    struct resources gathered = lane->gathered;
    struct resources allowed = member_room(lane->member->queue, lane->member);
    bool within_limits = resources_fit(lane_request(lane), &allowed);

    gather_set(cluster, lane, NULL, NULL); /* What it has gathered is its own to use. */
    struct node *node = within_limits ? find_guaranteed_room(cluster, lane, former) : NULL;
    bool preempted = !node && (node = preempt_for(cluster, lane, former));
    if (node) {
        container_grant(cluster, head_with_record(cluster, lane, LINE_OWN), node);
        lane->fresh = true;
    } else {
        /* Holds stay as they are until room is freed, so that free room is what headroom says it is. */
        bool head = within_limits && becomes_head(pass, &lane->shape->need);
        if (former && !cluster->room_freed)
            gather_set(cluster, lane, former, &gathered);
        else if (within_limits && (former || (head && (cluster->room_freed || lane->fresh))))
            gather_on_best_node(cluster, lane, former);
        lane->fresh = false;
    }
    bool moved = former && former != (node ? node : lane->gather_node);
    if (moved)
        node_gained_room(cluster, former);
    if (preempted || (moved && pass->anyone_passed))
        return TURN_RESTART;
    return node ? TURN_SERVED : TURN_PASSED;
}

static enum turn serve_borrower(struct pass *pass, struct lane *lane)
{
    struct cluster *cluster = pass->cluster;
    struct shape *shape = lane->shape;
    if (shape->unfit_walk == cluster->walk_serial)
        return TURN_PASSED;
    /* Where its guaranteed room is gathering, it can later be promoted in place. */
    struct node *node = lane->gather_node;
    if (!node || !node_fits(node, MEASURE_LENDABLE, &shape->need))
        node = node_find(cluster, MEASURE_LENDABLE, &shape->need);
    if (!node) {
        shape->unfit_walk = cluster->walk_serial;
        return TURN_PASSED;
    }
    container_launch(cluster, head_with_record(cluster, lane, LINE_BORROW), node, true);
    return TURN_SERVED;
}

static void walk_line(struct pass *pass, enum line line)
{
    struct cluster *cluster = pass->cluster;
    bool again = false, anyone_served = false;
    pass->anyone_passed = false;
    pass->heads.count = 0;
    walk_begin(cluster, line);
    for (struct lane *lane; !again && (lane = walk_next(cluster, line));) {
        enum turn turn = (line == LINE_OWN ? serve_owner : serve_borrower)(pass, lane);
        pass->anyone_passed |= turn == TURN_PASSED;
        anyone_served |= turn == TURN_SERVED;
        pass->budget -= turn != TURN_PASSED;
        again = turn == TURN_RESTART || pass->budget == 0;
        if (!again)
            walk_advance(cluster, line, lane, turn == TURN_SERVED);
    }
    walk_end(cluster);
    /* A grant can put a queue or a user over its share, and so give those who were passed someone to take
     * from. */
    again |= line == LINE_OWN && ((anyone_served && pass->anyone_passed) || cluster->unsettled.count > 0);
    cluster->wants_walk[line] = again;
    if (line == LINE_OWN && !again)
        cluster->room_freed = false;
}

bool cluster_wants_pass(const struct cluster *cluster)
{
    return cluster->wants_walk[LINE_OWN] || cluster->wants_walk[LINE_BORROW];
}

void cluster_schedule(struct cluster *cluster, size_t budget)
{
    struct pass pass = {.cluster = cluster, .budget = budget};
    while (pass.budget > 0 && cluster_wants_pass(cluster)) {
        if (cluster->wants_walk[LINE_OWN]) {
            holds_settle(cluster);
            gates_open(cluster);
            walk_line(&pass, LINE_OWN);
        } else {
            walk_line(&pass, LINE_BORROW);
        }
    }
    ARRAY_FREE(&pass.heads);
}
