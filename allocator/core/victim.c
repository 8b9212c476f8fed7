#include "allocator/core/victim.h"

#include <inttypes.h>

#include "allocator/core/backfill.h"
#include "allocator/core/books.h"
#include "allocator/core/fair_share.h"
#include "allocator/core/line.h"
#include "allocator/core/queue.h"

static const struct queue *common_ancestor(const struct queue *a, const struct queue *b)
{
    while (a != b) {
        if (a->depth > b->depth)
            a = a->parent;
        else
            b = b->parent;
    }
    return a;
}

static const struct queue *child_towards(const struct queue *ancestor, const struct queue *queue)
{
    while (queue->parent != ancestor)
        queue = queue->parent;
    return queue;
}

bool donor_can_spare(const struct resources *taken, const struct resources *share,
                     const struct resources *amounts, bool owed)
{
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        if (amounts->of[kind] > 0 && taken->of[kind] - (owed ? 1 : amounts->of[kind]) >= share->of[kind])
            return true;
    return false;
}

static bool may_give(struct resources taken, const struct resources *share, struct victim victim, bool owed)
{
    if (!victim.container)
        resources_add(&taken,
                      victim_amounts(victim)); /* A gathering hold is in nobody's books but the node's. */
    return donor_can_spare(&taken, share, victim_amounts(victim), owed || !victim.container);
}

static bool fits_within(const struct resources *request, const struct resources *taken,
                        const struct resources *share)
{
    struct resources left = resources_excess(share, taken);
    return resources_fit(request, &left);
}

static bool permitted_between_queues(const struct asker *asker, struct victim victim)
{
    const struct queue *mine = asker->lane->member->queue, *theirs = victim.lane->member->queue;
    const struct queue *top = common_ancestor(mine, theirs);
    const struct resources *request = lane_request(asker->lane);
    if (mine == theirs)
        return false;
    bool owed = true;
    for (; mine != top; mine = mine->parent) {
        if (queue_level(asker->cluster, mine) >= 1)
            return false;
        owed &= fits_within(request, &mine->taken[LINE_OWN], &mine->guarantee);
    }
    for (; theirs != top; theirs = theirs->parent)
        if (!may_give(theirs->taken[LINE_OWN], &theirs->guarantee, victim, owed))
            return false;
    return true;
}

struct resources asker_limit_of(const struct asker *asker, const struct member *member)
{
    return fair_limit(asker->cluster, member->queue, member->weight, asker->level, &asker->reach);
}

static bool permitted_between_users(const struct asker *asker, struct victim victim)
{
    const struct member *me = asker->lane->member, *donor = victim.lane->member;
    if (!asker->under_limit)
        return false;
    struct resources their_limit = donor->weight == me->weight ? asker->limit : asker_limit_of(asker, donor);
    struct resources after = me->taken[LINE_OWN];
    resources_add(&after, lane_request(asker->lane));
    if (!may_give(donor->taken[LINE_OWN], &their_limit, victim, resources_fit(&after, &asker->limit)))
        return false;
    /* It must leave the two more even than they were, or they could take turns for ever. */
    return !victim.container ||
           resources_dominant_share(&after, &asker->cluster->load.capacity) / me->weight <
               member_share(asker->cluster, donor, LINE_OWN);
}

static const struct batch *victim_batch(struct victim victim)
{
    return victim.container ? victim.container->batch : lane_head(victim.lane, LINE_OWN);
}

static bool runs_in_askers_hold(const struct asker *asker, struct victim victim)
{
    return victim.container && container_backfills(victim.container, asker->lane);
}

bool victim_is_permitted(const struct asker *asker, struct victim victim)
{
    const struct member *me = asker->lane->member, *donor = victim.lane->member;
    if (!donor->queue->preemptable)
        return false;
    if (runs_in_askers_hold(asker, victim))
        return true;
    if (!asker->within_queue)
        return permitted_between_queues(asker, victim);
    if (donor == me)
        return victim_batch(victim)->job->record.priority < asker->priority;
    return donor->queue == me->queue && permitted_between_users(asker, victim);
}

/* From the root down: a debt between large branches is settled before one between siblings, and at each fork
 * the queue that is furthest over gives, so that donors end in proportion to their guarantees. */
int compare_donor_queues(const struct asker *asker, const struct queue *a, const struct queue *b)
{
    if (a == b)
        return 0;
    const struct queue *mine = asker->lane->member->queue;
    size_t a_depth = common_ancestor(mine, a)->depth, b_depth = common_ancestor(mine, b)->depth;
    if (a_depth != b_depth)
        return a_depth < b_depth ? 1 : -1;
    const struct queue *fork = common_ancestor(a, b);
    double first = queue_level(asker->cluster, child_towards(fork, a));
    double second = queue_level(asker->cluster, child_towards(fork, b));
    return (first > second) - (first < second);
}

bool victim_gives_first(const struct asker *asker, struct victim a, struct victim b)
{
    if (!a.container || !b.container)
        return b.container != NULL;
    enum victim_kind a_kind = container_victim_kind(a.container), b_kind = container_victim_kind(b.container);
    if ((a_kind == VICTIM_HOLD) != (b_kind == VICTIM_HOLD))
        return a_kind == VICTIM_HOLD;
    if (runs_in_askers_hold(asker, a) != runs_in_askers_hold(asker, b))
        return runs_in_askers_hold(asker, a);
    const struct member *first = a.lane->member, *second = b.lane->member;
    int order = compare_donor_queues(asker, first->queue, second->queue);
    if (order != 0)
        return order > 0;
    if (a_kind != b_kind)
        return a_kind < b_kind;
    if (first == second)
        return victim_before(a.container, b.container);
    if (first == asker->lane->member || second == asker->lane->member)
        return second == asker->lane->member;
    double a_share = member_share(asker->cluster, first, LINE_OWN),
           b_share = member_share(asker->cluster, second, LINE_OWN);
    return a_share != b_share ? a_share > b_share : a.container->launch_serial > b.container->launch_serial;
}

void explain_victim(const struct asker *asker, struct victim victim, char *out, size_t size)
{
    const struct member *me = asker->lane->member, *donor = victim.lane->member;
    const struct resource_names *names = &asker->cluster->names;
    text_format(out, size, "for job %" PRIu64 ": ", lane_head(asker->lane, LINE_OWN)->record.job);
    if (runs_in_askers_hold(asker, victim)) {
        text_append(out, size, "it had started in room held for that job, which needs it now");
    } else if (!asker->within_queue) {
        text_append(out, size,
                    "queue %s has %s, over its guarantee of %s, and queue %s is at %.0f%% of its own",
                    donor->queue->name, resources_text(names, &donor->queue->taken[LINE_OWN]).text,
                    resources_text(names, &donor->queue->guarantee).text, me->queue->name,
                    100 * queue_level(asker->cluster, me->queue));
    } else if (donor == me) {
        text_append(out, size, "the same user gave it priority %d, above this job's %d", asker->priority,
                    victim_batch(victim)->job->record.priority);
    } else {
        struct resources limit = asker_limit_of(asker, donor);
        text_append(out, size, "user %s has %s, over the limit of %s, and user %s is under it", donor->user,
                    resources_text(names, &donor->taken[LINE_OWN]).text, resources_text(names, &limit).text,
                    me->user);
    }
}
