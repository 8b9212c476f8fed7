/* A booking is at risk if at some time it and the older ones need more of a resource than there is. */
#include "allocator/core/risk.h"

#include <inttypes.h>

#include "allocator/core/effects.h"
#include "allocator/core/plan.h"

static struct reservation *swept_at(const struct heap_item *item)
{
    return OWNER_OF(item, struct reservation, sweep.item);
}

static bool newest_first(const struct heap_item *a, const struct heap_item *b)
{
    return swept_at(a)->head.id > swept_at(b)->head.id;
}

/* `sums` is a Fenwick tree of the amounts, by rank from 1. */
static int64_t sum_up_to(const int64_t *sums, size_t rank)
{
    int64_t sum = 0;
    for (; rank > 0; rank &= rank - 1)
        sum += sums[rank];
    return sum;
}

static void sweep(const struct cluster *cluster, const struct edges *edges, size_t kind, int64_t capacity)
{
    size_t count = cluster->reservations.count;
    AUTO_FREE int64_t *sums = xcalloc(count + 1, sizeof *sums);
    struct heap safe = {0}; /* Those that have an amount, and have not been found short yet. */
    ARRAY_FOREACH (edge, &edges->all)
        edge->of->sweep.amount = 0;
    ARRAY_FOREACH (edge, &edges->all) {
        struct reservation *reservation = edge->of;
        int64_t added = edge->count * edge->size->of[kind];
        for (size_t rank = reservation->sweep.rank; rank <= count; rank += rank & -rank)
            sums[rank] += added;
        reservation->sweep.amount += added;
        bool watched = reservation->sweep.amount > 0 && !reservation->sweep.exposed;
        (watched ? heap_place : heap_remove)(&safe, &reservation->sweep.item, newest_first);

        int64_t holds_until_s = edge + 1 < edges->all.items + edges->all.count ? edge[1].at_s : NEVER_S;
        if (holds_until_s <= later(edge->at_s, now_s(cluster)))
            continue;
        for (struct heap_item *top;
             (top = heap_top(&safe)) && sum_up_to(sums, swept_at(top)->sweep.rank) > capacity;) {
            swept_at(top)->sweep.exposed = true;
            heap_remove(&safe, top, newest_first);
        }
    }
    heap_clear(&safe);
    ARRAY_FREE(&safe.slots);
}

static void mark(struct cluster *cluster, struct reservation *reservation)
{
    struct queue_plan *plan = reservation->plan;
    reservation->at_risk = reservation->sweep.exposed;
    plan->at_risk_count += reservation->at_risk ? 1 : SIZE_MAX;
    log_event(cluster, EVENT_RESERVATION, (struct event_subject){0},
              "reservation %" PRIu64 " of %s is %s: the plan of queue %s has %s", reservation->head.id,
              reservation->head.user, reservation->at_risk ? "at risk" : "no longer at risk", plan->name,
              resources_are_zero(&plan->assured) ? "nothing"
                                                 : resources_text(&cluster->names, &plan->assured).text);
}

static void assess(struct cluster *cluster, struct queue_plan *plan)
{
    struct rhythm rhythm = plan_rhythm(plan, now_s(cluster), 0);
    int64_t wanted_s = rhythm.settled_s + rhythm.cycle_s, known_s = wanted_s;
    struct edges edges = plan_edges(plan, now_s(cluster), &known_s);
    plan->assess_at_s = known_s < wanted_s ? now_s(cluster) + (known_s - now_s(cluster)) / 8 + 1 : NEVER_S;
    size_t rank = 0;
    ARRAY_FOREACH (reservation, &cluster->reservations) {
        (*reservation)->sweep.rank = ++rank;
        (*reservation)->sweep.exposed = false;
    }
    for (size_t kind = 0; kind < resource_kind_count(&cluster->names); kind++)
        sweep(cluster, &edges, kind, plan->assured.of[kind]);
    ARRAY_FREE(&edges.all);
    ARRAY_FOREACH (reservation, &cluster->reservations)
        if ((*reservation)->plan == plan && (*reservation)->at_risk != (*reservation)->sweep.exposed)
            mark(cluster, *reservation);
}

void plans_assess_risk(struct cluster *cluster, bool node_lost)
{
    ARRAY_FOREACH (slot, &cluster->plans) {
        struct queue_plan *plan = *slot;
        struct resources capacity = plan_capacity(plan);
        if (!plan->shrunk)
            plan->shrunk_ms = cluster->now.monotonic_ms;
        plan->shrunk = !resources_fit(&plan->assured, &capacity);
        if (plan->shrunk &&
            (node_lost || cluster->now.monotonic_ms - plan->shrunk_ms >= cluster->config.node_timeout_ms)) {
            plan->assured = capacity;
            plan->shrunk = false;
            plan->assess_at_s = 0;
        }
        if (plan->assess_at_s <= now_s(cluster))
            assess(cluster, plan);
    }
}
