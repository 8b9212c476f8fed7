#include "allocator/core/backfill.h"

#include <inttypes.h>

#include "allocator/core/container.h"
#include "allocator/core/effects.h"
#include "allocator/core/gather.h"
#include "allocator/core/line.h"
#include "allocator/core/node.h"
#include "allocator/core/queue.h"
#include "shared/units.h"

enum {
    CANDIDATES_MAX = 128
}; /* Of one size for one hold, so that a pass costs the same however many wait. */

static int64_t limit_ms(const struct batch *batch)
{
    return batch->job->record.policy.stop.time_limit_ms;
}

static struct batch *batch_at(const struct heap_item *item)
{
    return OWNER_OF(item, struct batch, in_limited);
}

static bool limit_order(const struct heap_item *a, const struct heap_item *b)
{
    const struct batch *first = batch_at(a), *second = batch_at(b);
    return limit_ms(first) != limit_ms(second) ? limit_ms(first) < limit_ms(second)
                                               : first->record.job < second->record.job;
}

void backfill_update_batch(struct cluster *cluster, struct batch *batch)
{
    bool was = batch->in_limited.position != 0;
    bool is = limit_ms(batch) > 0 && !batch->job->record.master &&
              batch->standing[LINE_OWN].tickets > (int64_t)batch->borrowers.slots.count;
    if (!was && !is)
        return;
    (is ? heap_place : heap_remove)(&batch->lane->shape->limited, &batch->in_limited, limit_order);
    cluster->limited_count += (size_t)(is - was);
}

struct resources backfilled_room(const struct lane *gatherer, const struct node *node)
{
    struct resources room = {0};
    for (const struct container *container = gatherer->backfill_serial ? node->containers : NULL; container;
         container = container->node_next)
        if (container_backfills(container, gatherer))
            resources_add(&room, container_request(container));
    return room;
}

bool backfill_reclaim(struct cluster *cluster, struct lane *gatherer, struct node *node)
{
    const struct resources *request = lane_request(gatherer);
    struct resources room = backfilled_room(gatherer, node);
    resources_add(&room, &node->counted_free);
    if (!resources_fit(request, &room))
        return false;
    char why[DETAIL_SIZE];
    text_format(why, sizeof why,
                "for job %" PRIu64 ": it had started in room held for that job, which needs it now",
                lane_head(gatherer, LINE_OWN)->record.job);
    while (!resources_fit(request, &node->counted_free)) {
        struct resources missing = resources_excess(request, &node->counted_free);
        struct container *container, *newest = NULL;
        DL_FOREACH2 (node->containers, container, node_next) {
            struct resources relief = missing;
            resources_cap(&relief, container_request(container));
            if (container_backfills(container, gatherer) && !resources_are_zero(&relief) &&
                (!newest || container->launch_serial > newest->launch_serial))
                newest = container;
        }
        container_revoke(cluster, newest, why);
    }
    return true;
}

static struct resources room_with_hold(const struct lane *gatherer)
{
    struct resources room = gatherer->gather_node->counted_free;
    resources_add(&room, &gatherer->gathered);
    return room;
}

bool backfill_has_room(const struct lane *gatherer, const struct room *need)
{
    struct resources room = room_with_hold(gatherer);
    return resources_fit(&need->amounts, &room) && room_is_eligible(need, &gatherer->gather_node->capacity);
}

struct ending {
    int64_t in_ms;
    const struct resources *frees;
};

static int compare_endings(const void *a, const void *b)
{
    int64_t first = ((const struct ending *)a)->in_ms, second = ((const struct ending *)b)->in_ms;
    return (first > second) - (first < second);
}

/* By the wall clock, which a restart keeps. If that jumps, a wrong window costs only a demotion. */
int64_t backfill_window_ms(const struct cluster *cluster, const struct lane *gatherer)
{
    struct resources room = room_with_hold(gatherer);
    ARRAY(struct ending) endings = {0};
    const struct container *container;
    DL_FOREACH2 (gatherer->gather_node->containers, container, node_next) {
        int64_t left_ms = container->record.started_ms + limit_ms(container->batch) - cluster->now.wall_ms;
        if (container_backfills(container, gatherer))
            resources_add(&room, container_request(container));
        else if (!container->record.borrower && limit_ms(container->batch) > 0)
            ARRAY_PUSH(&endings, ((struct ending){left_ms, container_request(container)}));
    }
    if (endings.count > 1)
        qsort(endings.items, endings.count, sizeof *endings.items, compare_endings);
    int64_t window_ms = 0;
    for (size_t i = 0; i < endings.count && !resources_fit(lane_request(gatherer), &room); i++) {
        resources_add(&room, endings.items[i].frees);
        window_ms = endings.items[i].in_ms;
    }
    ARRAY_FREE(&endings);
    return window_ms > 0 && resources_fit(lane_request(gatherer), &room) ? window_ms : 0;
}

/* The line's order, but for users' fair shares. */
static bool goes_first(const struct cluster *cluster, const struct batch *a, const struct batch *b)
{
    const struct member *first = a->lane->member, *second = b->lane->member;
    if (first == second)
        return ticket_before(&a->standing[LINE_OWN].ticket, &b->standing[LINE_OWN].ticket);
    double a_level = queue_level(cluster, first->queue), b_level = queue_level(cluster, second->queue);
    return a_level != b_level ? a_level < b_level : a->record.job < b->record.job;
}

static struct batch *choose(const struct cluster *cluster, const struct lane *gatherer, int64_t *window_ms)
{
    struct batch *best = NULL;
    *window_ms = -1;
    for (const struct shape *shape = cluster->shapes; shape && *window_ms != 0; shape = shape->hh.next) {
        if (!heap_top(&shape->limited) || !backfill_has_room(gatherer, &shape->need))
            continue;
        if (*window_ms < 0)
            *window_ms = backfill_window_ms(cluster, gatherer);
        for (size_t i = 0; i < shape->limited.slots.count && i < CANDIDATES_MAX; i++) {
            struct batch *batch = batch_at(shape->limited.slots.items[i]);
            /* A queue that is not preemptable has been promised that it is never demoted. */
            if (limit_ms(batch) <= *window_ms && batch->lane->member->queue->preemptable &&
                (!best || goes_first(cluster, batch, best)) && lane_is_within_limits(batch->lane))
                best = batch;
        }
    }
    return best;
}

static void start_in_hold(struct cluster *cluster, struct lane *gatherer, struct batch *batch)
{
    struct node *node = gatherer->gather_node;
    struct resources kept = room_with_hold(gatherer);
    resources_subtract(&kept, lane_request(batch->lane));
    resources_cap(&kept, &gatherer->gathered);
    gather_set(cluster, gatherer, node, &kept);
    if (!gatherer->backfill_serial)
        gatherer->backfill_serial = ++cluster->backfill_serial;
    struct container *container = batch_first_waiting(batch, LINE_OWN);
    if (!container)
        container = container_create_next(cluster, batch);
    container_launch(cluster, container, node, false);
    container->backfills = gatherer->backfill_serial;
}

bool backfill_one(struct cluster *cluster)
{
    for (struct lane *gatherer = cluster->limited_count ? cluster->gatherers : NULL; gatherer;
         gatherer = gatherer->gather_next) {
        int64_t window_ms;
        struct batch *batch = choose(cluster, gatherer, &window_ms);
        if (!batch)
            continue;
        log_event(
            cluster, EVENT_CHANGED, (struct event_subject){.job = batch->job, .node = gatherer->gather_node},
            "it backfills room held for job %" PRIu64 ": its time limit is %s, and the rest comes free in %s",
            lane_head(gatherer, LINE_OWN)->record.job, duration_text(limit_ms(batch)).text,
            duration_text(window_ms).text);
        start_in_hold(cluster, gatherer, batch);
        return true;
    }
    return false;
}
