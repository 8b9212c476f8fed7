#include "allocator/core/plan_hosts.h"

#include "allocator/core/books.h"
#include "allocator/core/node.h"
#include "allocator/core/plan.h"

/* For one borrower, so that placing it costs the same in any cluster. */
enum { HOSTS_TRIED_MAX = 4, OWNERS_TRIED_MAX = 64 };

/* Whether the plan's other owners there have room enough for its borrowers there, and this one. */
static bool can_host(const struct node *node, const struct lane *lane)
{
    const struct queue *leaf = lane->member->queue;
    if (!node_fits(node, MEASURE_LENDABLE, &lane->shape->need))
        return false;
    struct resources room = {0};
    const struct container *container;
    DL_FOREACH2 (node->containers, container, node_next) {
        const struct queue *theirs = container->batch->lane->member->queue;
        if (theirs->parent != leaf->parent)
            continue;
        if (!container->record.borrower && theirs != leaf)
            resources_add(&room, container_request(container));
        else if (container->record.borrower && theirs->reservation)
            resources_subtract(&room, container_request(container));
    }
    return resources_fit(lane_request(lane), &room);
}

/* Each look goes on where the last one stopped. */
static struct node *node_among_owners(struct queue *host, const struct lane *lane)
{
    size_t tries = OWNERS_TRIED_MAX;
    for (const struct member *member = host->members; member; member = member->hh.next) {
        for (struct lane *theirs = member->lanes; theirs; theirs = theirs->hh.next) {
            const struct heap *owners = &theirs->victims[VICTIM_OWNER];
            for (size_t i = 0; i < owners->slots.count; i++, theirs->host_cursor++) {
                const struct heap_item *item = owners->slots.items[theirs->host_cursor % owners->slots.count];
                struct node *node = OWNER_OF(item, struct container, in_victims)->node;
                if (can_host(node, lane))
                    return node;
                if (--tries == 0)
                    return NULL;
            }
        }
    }
    return NULL;
}

/* The CPU that it will own beyond its booking at that time, less what already borrows beside it. */
static int64_t spare_at(const struct queue *leaf, int64_t at_s)
{
    int64_t next_s, kept = leaf->reservation
                               ? reservation_amount_at(leaf->reservation, at_s, &next_s).of[RESOURCE_CPU]
                               : 0;
    return leaf->taken[LINE_OWN].of[RESOURCE_CPU] - kept - leaf->hosted.of[RESOURCE_CPU];
}

struct node *plan_host_for(const struct cluster *cluster, const struct lane *lane)
{
    const struct queue *leaf = lane->member->queue;
    int64_t peak_s = reservation_peak_time(leaf->reservation, now_s(cluster));
    struct queue *tried[HOSTS_TRIED_MAX];
    for (size_t count = 0; count < HOSTS_TRIED_MAX; count++) {
        struct queue *best = NULL, *other;
        int64_t most = INT64_MIN;
        DL_FOREACH (leaf->parent->children, other) {
            bool eligible = other != leaf && other->taken[LINE_OWN].of[RESOURCE_CPU] > 0;
            for (size_t i = 0; i < count; i++)
                eligible &= tried[i] != other;
            if (eligible && spare_at(other, peak_s) > most) {
                most = spare_at(other, peak_s);
                best = other;
            }
        }
        if (!best)
            break;
        struct node *node = node_among_owners(tried[count] = best, lane);
        if (node) {
            resources_add(&best->hosted, lane_request(lane));
            return node;
        }
    }
    return NULL;
}
