#include "allocator/core/rebalance.h"

#include "allocator/core/container.h"
#include "allocator/core/gather.h"
#include "allocator/core/line.h"
#include "allocator/core/node.h"
#include "allocator/core/preempt.h"
#include "allocator/core/queue.h"
#include "allocator/core/victim.h"
#include "allocator/core/walk.h"

enum {
    /* Once this many lanes and nodes have been tried in vain, the queues that fail pause. */
    LONG_SEARCH_STEPS = 512,
    /* That pause, and how soon a queue that has not changed itself is looked at again. */
    RETRY_MS = 1000,
};

struct candidate {
    struct queue *queue;
    bool between_queues, within_queue;
};

struct survey {
    ARRAY(struct candidate) candidates;
    bool any_debt, any_spare;
};

static bool must_wait_until(struct cluster *cluster, int64_t until_ms)
{
    if (cluster->now.monotonic_ms >= until_ms)
        return false;
    if (!cluster->walk_again_ms || until_ms < cluster->walk_again_ms)
        cluster->walk_again_ms = until_ms;
    return true;
}

static void learn_standing(const struct cluster *cluster, struct queue *queue)
{
    struct queue_standing *standing = &queue->standing;
    *standing = (struct queue_standing){.known = true,
                                        .level = queue_level(cluster, queue),
                                        .waits = heap_top(&queue->walk[LINE_OWN].below) != NULL,
                                        .search_after_ms = standing->search_after_ms};
    struct resources left = resources_excess(&queue->guarantee, &queue->taken[LINE_OWN]);
    bool over = standing->level > 1 && queue->preemptable, under = standing->level < 1 && standing->waits;
    for (const struct member *member = queue->members; member && (over || under); member = member->hh.next) {
        for (const struct lane *lane = member->lanes; lane; lane = lane->hh.next) {
            standing->is_owed |=
                under && lane->standing[LINE_OWN].tickets > 0 && resources_fit(lane_request(lane), &left);
            standing->can_spare |= over && donor_can_spare(&queue->taken[LINE_OWN], &queue->guarantee,
                                                           lane_request(lane), false);
        }
        if (standing->is_owed || standing->can_spare)
            break;
    }
}

static void survey_donors(struct cluster *cluster, struct survey *survey)
{
    cluster->donors.count = 0;
    ARRAY_FOREACH (slot, &cluster->busy_queues) {
        struct queue *queue = *slot;
        if (!queue->standing.known)
            learn_standing(cluster, queue);
        if (queue->standing.level > 1 && queue->preemptable)
            ARRAY_PUSH(&cluster->donors, queue);
        survey->any_spare |= queue->standing.can_spare;
    }
    survey->any_debt = cluster->donors.count > 0;
    const struct lane *lane;
    DL_FOREACH2 (cluster->gatherers, lane, gather_next) {
        const struct queue *queue = lane->member->queue;
        struct resources taken = queue->taken[LINE_OWN];
        resources_add(&taken, &lane->gathered);
        survey->any_debt |= donor_can_spare(&taken, &queue->guarantee, &lane->gathered, true);
    }
}

static void survey_askers(struct cluster *cluster, struct survey *survey)
{
    ARRAY_FOREACH (slot, &cluster->busy_queues) {
        struct queue *queue = *slot;
        const struct queue_standing *standing = &queue->standing;
        if (!standing->waits || must_wait_until(cluster, standing->search_after_ms))
            continue;
        struct candidate candidate = {
            .queue = queue,
            .between_queues =
                standing->level < 1 && (survey->any_spare || (survey->any_debt && standing->is_owed)),
            .within_queue = queue->preemptable && cluster->now.monotonic_ms >= standing->balanced_until_ms,
        };
        if (cluster->room_freed && queue->preemptable)
            must_wait_until(cluster, standing->balanced_until_ms);
        if (candidate.between_queues || candidate.within_queue)
            ARRAY_PUSH(&survey->candidates, candidate);
    }
}

static bool serve_by_preempting(struct cluster *cluster, struct lane *lane, bool within_queue)
{
    /* Each rule of preemption settles by itself, but with several resources they can undo each other.
     * Taking what is owed only ever lessens a debt, so it cannot keep a circle going. */
    const struct container *head = batch_head(lane_head(lane, LINE_OWN), LINE_OWN);
    if (head && cluster->now.monotonic_ms < head->preempt_after_ms && (within_queue || !lane_is_owed(lane)))
        return false;
    struct node *former = lane->gather_node;
    struct resources gathered = lane->gathered;
    gather_set(cluster, lane, NULL, NULL);
    struct node *node = preempt_for(cluster, lane, within_queue, former);
    if (!node) {
        gather_set(cluster, lane, former, &gathered);
        return false;
    }
    struct container *winner = container_at_head(cluster, lane, LINE_OWN);
    lane->backfill_serial = 0;
    winner->won_round = cluster->round + 1;
    container_grant(cluster, winner, node);
    if (former)
        node_gained_room(cluster, former);
    return true;
}

static bool try_lanes(struct cluster *cluster, struct queue *queue, bool within_queue)
{
    struct lane *lane;
    while ((lane = walk_next(cluster, queue, LINE_OWN)) &&
           !serve_by_preempting(cluster, lane, within_queue)) {
        cluster->search_steps++;
        walk_pass(cluster, lane, LINE_OWN);
    }
    walk_end(cluster, LINE_OWN);
    return lane != NULL;
}

static bool try_queue(struct cluster *cluster, struct candidate candidate)
{
    struct queue *queue = candidate.queue;
    size_t steps_before = cluster->search_steps;
    /* A queue that can grow at others' expense does not turn on its own users. */
    if ((candidate.between_queues && try_lanes(cluster, queue, false)) ||
        (candidate.within_queue && preempt_may_help_within(cluster, queue) &&
         try_lanes(cluster, queue, true)))
        return true;
    if (candidate.within_queue)
        queue->standing.balanced_until_ms = cluster->now.monotonic_ms + RETRY_MS;
    if (cluster->search_steps > LONG_SEARCH_STEPS && cluster->search_steps > steps_before) {
        queue->standing.search_after_ms = cluster->now.monotonic_ms + RETRY_MS;
        must_wait_until(cluster, queue->standing.search_after_ms);
    }
    return false;
}

static int compare_candidates(const void *a, const void *b)
{
    const struct queue *first = ((const struct candidate *)a)->queue,
                       *second = ((const struct candidate *)b)->queue;
    if (first->standing.level != second->standing.level)
        return first->standing.level < second->standing.level ? -1 : 1;
    return first->walk[LINE_OWN].oldest < second->walk[LINE_OWN].oldest ? -1 : 1;
}

bool rebalance(struct cluster *cluster)
{
    walk_refresh(cluster);
    bool reconnecting = HASH_CNT(by_session, cluster->sessions) < cluster->live_node_count;
    if (!heap_top(&cluster->root.walk[LINE_OWN].below) ||
        (reconnecting && must_wait_until(cluster, cluster->reconnecting_until_ms)))
        return false;
    struct survey survey = {0};
    survey_donors(cluster, &survey);
    survey_askers(cluster, &survey);
    cluster->walk_serial++;
    cluster->search_steps = 0;
    bool served = false;
    for (size_t tried = 0; tried < survey.candidates.count && !served; tried++) {
        struct candidate *rest = survey.candidates.items + tried, *first = rest;
        size_t count = survey.candidates.count - tried;
        /* The first usually succeeds, so the others are sorted only if it does not. */
        if (tried == 1)
            qsort(rest, count, sizeof *rest, compare_candidates);
        for (size_t i = 1; tried == 0 && i < count; i++)
            if (compare_candidates(&rest[i], first) < 0)
                first = &rest[i];
        struct candidate candidate = *first;
        *first = *rest;
        served = try_queue(cluster, candidate);
    }
    ARRAY_FREE(&survey.candidates);
    return served;
}
