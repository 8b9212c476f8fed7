/* A plan is tried on the real books: each victim is charged back as it is chosen, so that the next choice
 * sees the donors as they would then stand, and all is restored before anything is done. */
#include "allocator/core/preempt.h"

#include <math.h>

#include "allocator/core/books.h"
#include "allocator/core/container.h"
#include "allocator/core/fair_share.h"
#include "allocator/core/gather.h"
#include "allocator/core/line.h"
#include "allocator/core/node.h"
#include "allocator/core/queue.h"
#include "allocator/core/victim.h"

struct plan {
    struct asker asker;
    struct node *node;
    struct resources room; /* On the node, with the victims gone. */
    ARRAY(struct victim) victims;
    bool took_gathered;
};

static void set_aside(struct plan *plan, struct victim victim, bool taken)
{
    const struct resources *amounts = victim_amounts(victim);
    if (victim.container) {
        member_charge(victim.lane->member, LINE_OWN, amounts, taken ? -1 : 1);
        books_list_victim(victim.container, !taken);
    } else {
        plan->took_gathered = taken;
    }
    if (!victim.container || container_room_node(victim.container) == plan->node)
        (taken ? resources_add : resources_subtract)(&plan->room, amounts);
}

static void restore(struct plan *plan)
{
    ARRAY_FOREACH (victim, &plan->victims)
        set_aside(plan, *victim, false);
}

static bool relieves(const struct resources *amounts, const struct resources *request,
                     const struct resources *room)
{
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        if (amounts->of[kind] > 0 && request->of[kind] > 0 && request->of[kind] > room->of[kind])
            return true;
    return false;
}

/* Whether the donor's containers count against a maximum, or a cap, that stands in the asker's way. */
static bool relieves_limit(const struct asker *asker, const struct lane *donor)
{
    const struct member *me = asker->lane->member;
    const struct resources *request = lane_request(asker->lane);
    struct resources left = resources_excess(&me->queue->user_cap, &me->taken[LINE_OWN]);
    if (donor->member == me && relieves(lane_request(donor), request, &left))
        return true;
    for (const struct queue *mine = me->queue, *theirs = donor->member->queue; mine; mine = mine->parent) {
        while (theirs->depth > mine->depth)
            theirs = theirs->parent;
        left = resources_excess(&mine->maximum, &mine->taken[LINE_OWN]);
        if (mine == theirs && mine->bounded && relieves(lane_request(donor), request, &left))
            return true;
    }
    return false;
}

static void consider(const struct asker *asker, struct victim *best, struct victim victim)
{
    if ((!best->lane || victim_gives_first(asker, victim, *best)) && victim_is_permitted(asker, victim))
        *best = victim;
}

static void consider_on_node(const struct plan *plan, struct victim *best, struct victim victim)
{
    bool available = victim.container ? victim.container->in_victims.position != 0 : !plan->took_gathered;
    if (available && relieves(victim_amounts(victim), lane_request(plan->asker.lane), &plan->room))
        consider(&plan->asker, best, victim);
}

static struct victim best_on_node(const struct plan *plan)
{
    struct victim best = {0};
    struct container *container;
    if (plan->node->gatherer)
        consider_on_node(plan, &best, (struct victim){plan->node->gatherer, NULL});
    DL_FOREACH2 (plan->node->holds, container, hold_next)
        consider_on_node(plan, &best, (struct victim){container->batch->lane, container});
    DL_FOREACH2 (plan->node->containers, container, node_next)
        if (!container->record.borrower)
            consider_on_node(plan, &best, (struct victim){container->batch->lane, container});
    return best;
}

/* The first victims of each lane that may give. All of a lane are one size, so if its first may not, none
 * may. */
struct donors {
    ARRAY(struct victim) firsts;
};

static void add_member(const struct asker *asker, const struct member *member, struct donors *donors)
{
    for (struct lane *lane = member->lanes; lane; lane = lane->hh.next) {
        for (size_t kind = 0; kind < VICTIM_KIND_COUNT; kind++) {
            const struct heap_item *top = heap_top(&lane->victims[kind]);
            struct victim victim = {lane, top ? OWNER_OF(top, struct container, in_victims) : NULL};
            if (top && victim_is_permitted(asker, victim))
                ARRAY_PUSH(&donors->firsts, victim);
        }
    }
}

static void add_queue(const struct asker *asker, const struct queue *queue, struct donors *donors)
{
    for (const struct member *member = queue->members; member; member = member->hh.next)
        add_member(asker, member, donors);
}

/* From this queue only, if one is given. */
static struct donors find_donors(const struct asker *asker, const struct queue *only)
{
    struct donors donors = {0};
    if (only) {
        add_queue(asker, only, &donors);
    } else if (!asker->within_queue) {
        ARRAY_FOREACH (queue, &asker->cluster->donors)
            add_queue(asker, *queue, &donors);
    } else if (asker->under_limit) {
        add_queue(asker, asker->lane->member->queue, &donors);
    } else {
        add_member(asker, asker->lane->member, &donors);
    }
    return donors;
}

/* Room under a maximum can be won on any node. */
static struct victim best_for_limit(const struct asker *asker)
{
    struct victim best = {0};
    struct donors donors = find_donors(asker, NULL);
    ARRAY_FOREACH (victim, &donors.firsts)
        if (relieves_limit(asker, victim->lane))
            consider(asker, &best, *victim);
    ARRAY_FREE(&donors.firsts);
    return best;
}

static bool is_enough(const struct plan *plan)
{
    return resources_fit(lane_request(plan->asker.lane), &plan->room) &&
           lane_is_within_limits(plan->asker.lane);
}

/* A later, larger victim may have made an earlier one needless. */
static void spare_needless(struct plan *plan)
{
    for (size_t i = plan->victims.count; i-- > 0;) {
        struct victim victim = plan->victims.items[i];
        set_aside(plan, victim, false);
        if (is_enough(plan))
            plan->victims.items[i] = plan->victims.items[--plan->victims.count];
        else
            set_aside(plan, victim, true);
    }
}

static bool try_node(struct plan *plan, struct node *node)
{
    const struct room *need = &plan->asker.lane->shape->need;
    uint64_t search = plan->asker.cluster->search_serial;
    if (!node || node->searched == search || !node_is_open(node) || !room_fits(need, &node->capacity))
        return false;
    node->searched = search;
    plan->asker.cluster->search_steps++;
    plan->node = node;
    plan->room = node_measure(node, MEASURE_FREE).amounts;
    plan->victims.count = 0;
    while (!is_enough(plan)) {
        bool fits = resources_fit(&need->amounts, &plan->room);
        struct victim victim = fits ? best_for_limit(&plan->asker) : best_on_node(plan);
        if (!victim.lane) {
            restore(plan);
            return false;
        }
        ARRAY_PUSH(&plan->victims, victim);
        set_aside(plan, victim, true);
    }
    spare_needless(plan);
    restore(plan);
    return true;
}

static void add_hope(struct node *node, const struct resources *amounts)
{
    node->hope.cpu_milli += amounts->of[RESOURCE_CPU];
    node->hope.memory_bytes += amounts->of[RESOURCE_MEMORY];
}

/* Adds the victim to what its node could free, and tries the node once that might be enough. Where a donor's
 * containers are small and scattered, this saves looking through every node that they are on. */
static bool try_with(struct plan *plan, const struct container *victim)
{
    struct cluster *cluster = plan->asker.cluster;
    struct node *node = container_room_node(victim);
    const struct resources *request = lane_request(plan->asker.lane);
    if (node->hoped != cluster->search_serial) {
        node->hoped = cluster->search_serial;
        node->hope =
            (struct usage){node->counted_free.of[RESOURCE_CPU], node->counted_free.of[RESOURCE_MEMORY]};
        if (node->gatherer)
            add_hope(node, &node->gatherer->gathered);
    }
    add_hope(node, container_request(victim));
    cluster->search_steps++;
    return node->hope.cpu_milli >= request->of[RESOURCE_CPU] &&
           node->hope.memory_bytes >= request->of[RESOURCE_MEMORY] && try_node(plan, node);
}

static bool try_nodes_of(struct plan *plan, struct victim first)
{
    /* Copied, because trying a plan reorders the heap. */
    const struct heap *victims = &first.lane->victims[container_victim_kind(first.container)];
    size_t count = victims->slots.count;
    AUTO_FREE struct heap_item **items = xreallocarray(NULL, count, sizeof *items);
    memcpy(items, victims->slots.items, count * sizeof *items);
    for (size_t i = 0; i < count; i++)
        if (try_with(plan, OWNER_OF(items[i], struct container, in_victims)))
            return true;
    return false;
}

/* Starts where the donor that should give first has its room, and goes on down the donors. */
static bool try_donors(struct plan *plan, struct donors *donors)
{
    while (donors->firsts.count > 0) {
        struct victim *best = donors->firsts.items;
        ARRAY_FOREACH (victim, &donors->firsts)
            if (victim_gives_first(&plan->asker, *victim, *best))
                best = victim;
        if (try_node(plan, container_room_node(best->container)) || try_nodes_of(plan, *best))
            return true;
        *best = donors->firsts.items[--donors->firsts.count];
    }
    return false;
}

/* Taking what is merely gathered harms nobody's work. */
static bool try_gathered(struct plan *plan)
{
    struct lane *lane;
    DL_FOREACH2 (plan->asker.cluster->gatherers, lane, gather_next) {
        struct resources room = lane->gather_node->counted_free;
        resources_add(&room, &lane->gathered);
        if (resources_fit(lane_request(plan->asker.lane), &room) &&
            victim_is_permitted(&plan->asker, (struct victim){lane, NULL}) &&
            try_node(plan, lane->gather_node))
            return true;
    }
    return false;
}

static bool search(struct plan *plan, const struct queue *only, struct node *gathered_on)
{
    const struct lane *lane = plan->asker.lane;
    const struct container *head = batch_head(lane_head(lane, LINE_OWN), LINE_OWN);
    struct donors donors = find_donors(&plan->asker, only);
    bool any = donors.firsts.count > 0;
    bool found = (any && head && try_node(plan, head->node)) || try_gathered(plan) ||
                 (any && try_node(plan, node_find_for_owner(plan->asker.cluster, &lane->shape->need))) ||
                 try_donors(plan, &donors) || (any && try_node(plan, gathered_on));
    ARRAY_FREE(&donors.firsts);
    return found;
}

static const struct queue *first_donor_queue(const struct asker *asker, bool owed)
{
    const struct queue *first = NULL;
    ARRAY_FOREACH (slot, &asker->cluster->donors) {
        const struct queue *queue = *slot;
        if ((owed || queue->standing.can_spare) &&
            (!first || (queue->parent == first->parent ? queue->standing.level > first->standing.level
                                                       : compare_donor_queues(asker, queue, first) > 0)))
            first = queue;
    }
    return first;
}

bool lane_is_owed(const struct lane *lane)
{
    const struct queue *queue = lane->member->queue;
    struct resources left = resources_excess(&queue->guarantee, &queue->taken[LINE_OWN]);
    return resources_fit(lane_request(lane), &left);
}

static bool search_other_queues(struct plan *plan, struct node *gathered_on)
{
    const struct lane *lane = plan->asker.lane;
    const struct queue *queue = lane->member->queue;
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        if (lane_request(lane)->of[kind] > 0 && queue->guarantee.of[kind] == 0)
            return false;
    bool owed = lane_is_owed(lane);
    struct shape *shape = lane->shape;
    uint64_t walk = plan->asker.cluster->walk_serial;
    if (shape->no_victims.walk == walk && shape->no_victims.parent == queue->parent &&
        (shape->no_victims.owed || !owed) && !gathered_on)
        return false;
    /* The queue that should give first usually can, and then the others need no look. */
    const struct queue *first = first_donor_queue(&plan->asker, owed);
    if (first ? search(plan, first, gathered_on) || search(plan, NULL, gathered_on) : try_gathered(plan))
        return true;
    if (lane_is_within_limits(lane)) {
        shape->no_victims.walk = walk;
        shape->no_victims.parent = queue->parent;
        shape->no_victims.owed = owed;
    }
    return false;
}

/* The resources, as bits, of which this ask can get no more, for want of room on the right nodes or under a
 * maximum. */
static uint32_t short_resources(const struct asker *asker)
{
    const struct room *need = &asker->lane->shape->need;
    struct resources allowed = queue_room(asker->lane->member->queue);
    uint32_t wanted = 0, lacking = 0;
    for (size_t kind = 0; kind < resource_kind_count(&asker->cluster->names); kind++) {
        struct room alone = {.labels = need->labels, .filter = need->filter};
        if ((alone.amounts.of[kind] = need->amounts.of[kind]) == 0)
            continue;
        wanted |= 1U << kind;
        /* A node with no CPU left is not in the index, so then only the cluster's sum can tell. */
        bool found = lacking & 1U << RESOURCE_CPU ? need->amounts.of[kind] <= asker->cluster->free.of[kind]
                                                  : node_find(asker->cluster, MEASURE_FREE, &alone) != NULL;
        if (!found || need->amounts.of[kind] > allowed.of[kind])
            lacking |= 1U << kind;
    }
    return lacking ? lacking : wanted;
}

/* Works out the user limits for a queue that cannot grow in what the asker lacks. */
static void weigh_users(struct asker *asker)
{
    struct cluster *cluster = asker->cluster;
    const struct member *me = asker->lane->member;
    struct queue *queue = me->queue;
    if (HASH_COUNT(queue->members) == 1)
        return;
    uint32_t lacking = short_resources(asker);
    asker->reach = queue_reach(cluster, queue);
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        if (lacking & 1U << kind)
            asker->reach.of[kind] = queue->taken[LINE_OWN].of[kind];
    asker->level = fair_level(cluster, queue, &asker->reach);
    asker->limit = asker_limit_of(asker, me);
    asker->under_limit = is_under_limit(&me->taken[LINE_OWN], &asker->limit);
    cluster->search_steps += asker->under_limit ? HASH_COUNT(queue->members) : 0;
}

static bool outranks_own_work(const struct member *member)
{
    int32_t asking = INT32_MIN, owning = INT32_MAX;
    for (const struct lane *lane = member->lanes; lane; lane = lane->hh.next) {
        const struct lane_standing *standing = &lane->standing[LINE_OWN];
        if (standing->tickets > 0 && standing->head.priority > asking)
            asking = standing->head.priority;
        if (lane->gather_node && standing->head.priority < owning)
            owning = standing->head.priority;
        for (size_t kind = 0; kind < VICTIM_KIND_COUNT; kind++) {
            const struct heap_item *top = heap_top(&lane->victims[kind]);
            if (top && OWNER_OF(top, struct container, in_victims)->batch->job->record.priority < owning)
                owning = OWNER_OF(top, struct container, in_victims)->batch->job->record.priority;
        }
    }
    return asking > owning;
}

bool preempt_may_help_within(struct cluster *cluster, struct queue *queue)
{
    double richest = 0, poorest_after = INFINITY;
    for (const struct member *member = queue->members; member; member = member->hh.next) {
        if (member->uses_priorities && outranks_own_work(member))
            return true;
        struct resources held = member->taken[LINE_OWN];
        for (const struct lane *lane = member->lanes; lane; lane = lane->hh.next) {
            struct resources after = member->taken[LINE_OWN];
            resources_add(&after, lane_request(lane));
            resources_add(&held, &lane->gathered);
            if (lane->standing[LINE_OWN].tickets > 0)
                poorest_after =
                    fmin(poorest_after,
                         resources_dominant_share(&after, &cluster->load.capacity) / member->weight);
        }
        richest = fmax(richest, resources_dominant_share(&held, &cluster->load.capacity) / member->weight);
    }
    return HASH_COUNT(queue->members) > 1 && poorest_after < richest;
}

static void carry_out(struct plan *plan)
{
    ARRAY_FOREACH (victim, &plan->victims) {
        char why[DETAIL_SIZE];
        explain_victim(&plan->asker, *victim, why, sizeof why);
        if (victim->container)
            container_revoke(plan->asker.cluster, victim->container, why);
        else
            gather_release(plan->asker.cluster, victim->lane);
    }
}

struct node *preempt_for(struct cluster *cluster, struct lane *lane, bool within_queue,
                         struct node *gathered_on)
{
    if (!shape_is_possible(cluster, lane->shape))
        return NULL;
    struct plan plan = {.asker = {.cluster = cluster,
                                  .lane = lane,
                                  .within_queue = within_queue,
                                  .priority = lane_head(lane, LINE_OWN)->job->record.priority}};
    cluster->search_serial++;
    if (within_queue)
        weigh_users(&plan.asker);
    bool found = within_queue ? search(&plan, NULL, gathered_on) : search_other_queues(&plan, gathered_on);
    if (found)
        carry_out(&plan);
    ARRAY_FREE(&plan.victims);
    return found ? plan.node : NULL;
}
