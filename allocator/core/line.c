#include "allocator/core/line.h"

#include "allocator/core/backfill.h"
#include "allocator/core/gather.h"
#include "allocator/core/node.h"
#include "allocator/core/queue.h"
#include "allocator/core/recovery.h"
#include "allocator/core/walk.h"

struct lane *lane_join(struct cluster *cluster, struct member *member, const struct room *need)
{
    struct shape *shape;
    HASH_FIND(hh, cluster->shapes, need, sizeof *need, shape);
    if (!shape) {
        shape = xcalloc(1, sizeof *shape);
        shape->need = *need;
        shape->bit = (unsigned)__builtin_ctzll(~cluster->shape_bits | UINT64_C(1) << SHARED_SHAPE_BIT);
        cluster->shape_bits |= UINT64_C(1) << shape->bit;
        HASH_ADD(hh, cluster->shapes, need, sizeof shape->need, shape);
    }
    struct lane *lane;
    HASH_FIND_PTR(member->lanes, &shape, lane);
    if (!lane) {
        lane = xcalloc(1, sizeof *lane);
        lane->shape = shape;
        lane->member = member;
        shape->lane_count++;
        HASH_ADD_PTR(member->lanes, shape, lane);
    }
    lane->batch_count++;
    return lane;
}

void lane_leave(struct cluster *cluster, struct lane *lane)
{
    if (--lane->batch_count > 0)
        return;
    HASH_DEL(lane->member->lanes, lane);
    if (--lane->shape->lane_count == 0) {
        cluster->shape_bits &= ~(UINT64_C(1) << lane->shape->bit);
        HASH_DEL(cluster->shapes, lane->shape);
        ARRAY_FREE(&lane->shape->limited.slots);
        free(lane->shape);
    }
    for (size_t line = 0; line < LINE_COUNT; line++)
        ARRAY_FREE(&lane->standing[line].batches.slots);
    for (size_t kind = 0; kind < VICTIM_KIND_COUNT; kind++)
        ARRAY_FREE(&lane->victims[kind].slots);
    free(lane);
}

static struct container *container_at(const struct heap_item *item, enum line line)
{
    return OWNER_OF(item - line, struct container, in_line);
}

static struct batch *batch_at(const struct heap_item *item, enum line line)
{
    return OWNER_OF(OWNER_OF(item, struct batch_standing, in_lane) - line, struct batch, standing);
}

bool ticket_before(const struct ticket *a, const struct ticket *b)
{
    if (a->priority != b->priority)
        return a->priority > b->priority;
    if (a->served != b->served)
        return a->served < b->served;
    return a->job != b->job ? a->job < b->job : a->first_index < b->first_index;
}

static bool container_owns_first(const struct heap_item *a, const struct heap_item *b)
{
    return container_at(a, LINE_OWN)->key.index < container_at(b, LINE_OWN)->key.index;
}

static bool container_borrows_first(const struct heap_item *a, const struct heap_item *b)
{
    return container_at(a, LINE_BORROW)->key.index < container_at(b, LINE_BORROW)->key.index;
}

static bool borrower_order(const struct heap_item *a, const struct heap_item *b)
{
    return OWNER_OF(a, struct container, in_borrowers)->key.index <
           OWNER_OF(b, struct container, in_borrowers)->key.index;
}

static bool batch_order(const struct heap_item *a, const struct heap_item *b)
{
    return ticket_before(&OWNER_OF(a, struct batch_standing, in_lane)->ticket,
                         &OWNER_OF(b, struct batch_standing, in_lane)->ticket);
}

static heap_order *const container_order[LINE_COUNT] = {container_owns_first, container_borrows_first};

static bool class_stands_in(enum job_class class, enum line line)
{
    return class != (line == LINE_OWN ? CLASS_OPPORTUNISTIC : CLASS_GUARANTEED);
}

static bool waits_to_start(const struct container *container, enum line line)
{
    if (container->node || container->record.state > STATE_RUNNING || container->awaits_retry)
        return false;
    return line == LINE_OWN || container->in_backoff.position == 0;
}

static bool waits_for_promotion(const struct container *container)
{
    const struct live_record *record = &container->record;
    return container->node && record->borrower && record->stopping != END_CANCELLED && !container->hold;
}

static int64_t tickets_of(const struct batch *batch, enum line line)
{
    const struct job *job = batch->job;
    bool awaits_master = job->record.master && !batch_is_master(batch) && job->record.started_ms == 0;
    if (!job->admitted || awaits_master || !class_stands_in(job->record.class, line))
        return 0;
    int64_t waiting = (int64_t)batch->line[line].slots.count + batch_unstarted(batch);
    int64_t slots = job_free_slots(job);
    return (waiting < slots ? waiting : slots) +
           (line == LINE_OWN ? (int64_t)batch->borrowers.slots.count : 0);
}

static void count_waiting(const struct lane *lane, enum line line, int sign)
{
    struct queue *queue = lane->member->queue;
    uint64_t bit = UINT64_C(1) << lane->shape->bit;
    lane->shape->waiting_lanes[line] += (size_t)sign;
    if ((queue->waiting_lanes[line][lane->shape->bit] += (uint32_t)sign) > 0)
        queue->waiting_shapes[line] |= bit;
    else
        queue->waiting_shapes[line] &= ~bit;
}

static void add_tickets(struct cluster *cluster, struct lane *lane, enum line line, int64_t added)
{
    if (added > 0) {
        cluster->wants_walk[line] = true;
        if (line == LINE_OWN)
            lane->fresh_round = cluster->round;
        if (lane->standing[line].tickets == 0)
            count_waiting(lane, line, 1);
    }
    lane->standing[line].tickets += added;
    if (added < 0 && lane->standing[line].tickets == 0) {
        count_waiting(lane, line, -1);
        if (line == LINE_OWN)
            gather_release(cluster, lane);
    }
}

void line_update_batch(struct cluster *cluster, struct batch *batch)
{
    struct lane *lane = batch->lane;
    bool fair = lane->member->queue->config->fair;
    lane->member->uses_priorities |= batch->job->record.priority != 0;
    for (enum line line = 0; line < LINE_COUNT; line++) {
        struct batch_standing *standing = &batch->standing[line];
        int64_t tickets = job_is_in_doubt(cluster, batch->record.job) ? 0 : tickets_of(batch, line);
        if (tickets == 0 && standing->tickets == 0)
            continue;
        standing->ticket = (struct ticket){
            .priority = batch->job->record.priority,
            .first_index = batch->record.first_index,
            .served = fair ? resources_dominant_share(&batch->job->taken[line], &cluster->load.capacity) : 0,
            .job = batch->record.job,
        };
        (tickets ? heap_place : heap_remove)(&lane->standing[line].batches, &standing->in_lane, batch_order);
        add_tickets(cluster, lane, line, tickets - standing->tickets);
        standing->tickets = tickets;
        walk_update_lane(cluster, lane, line);
    }
    backfill_update_batch(cluster, batch);
}

void line_update_job(struct cluster *cluster, struct job *job)
{
    job->member->queue->claims_known = false;
    struct batch *batch;
    DL_FOREACH (job->batches, batch)
        line_update_batch(cluster, batch);
}

void line_update_container(struct cluster *cluster, struct container *container)
{
    struct batch *batch = container->batch;
    enum job_class class = batch->job->record.class;
    bool promotable = class_stands_in(class, LINE_OWN) && waits_for_promotion(container);
    (promotable ? heap_place : heap_remove)(&batch->borrowers, &container->in_borrowers, borrower_order);
    for (enum line line = 0; line < LINE_COUNT; line++) {
        bool stands = class_stands_in(class, line) && waits_to_start(container, line);
        (stands ? heap_place : heap_remove)(&batch->line[line], &container->in_line[line],
                                            container_order[line]);
    }
    walk_update_member(cluster, batch->lane->member);
    if (!batch->lane->member->queue->config->fair) {
        line_update_batch(cluster, batch);
        return;
    }
    DL_FOREACH (container->batch->job->batches, batch)
        line_update_batch(cluster, batch);
}

struct batch *lane_head(const struct lane *lane, enum line line)
{
    const struct heap_item *top = heap_top(&lane->standing[line].batches);
    return top ? batch_at(top, line) : NULL;
}

struct container *batch_first_waiting(const struct batch *batch, enum line line)
{
    const struct heap_item *top = heap_top(&batch->line[line]);
    return top ? container_at(top, line) : NULL;
}

struct container *batch_head(const struct batch *batch, enum line line)
{
    struct container *waiting = batch_first_waiting(batch, line);
    const struct heap_item *top = line == LINE_OWN ? heap_top(&batch->borrowers) : NULL;
    if (!top)
        return waiting;
    struct container *borrower = OWNER_OF(top, struct container, in_borrowers);
    return waiting && job_free_slots(batch->job) > 0 && waiting->key.index < borrower->key.index ? waiting
                                                                                                 : borrower;
}

bool lane_is_within_limits(const struct lane *lane)
{
    struct resources allowed = member_room(lane->member->queue, lane->member);
    return resources_fit(lane_request(lane), &allowed);
}

bool shape_is_possible(struct cluster *cluster, struct shape *shape)
{
    if (shape->possible_as_of != cluster->descriptions)
        shape->possible = node_find(cluster, MEASURE_CAPACITY, &shape->need) != NULL;
    shape->possible_as_of = cluster->descriptions;
    return shape->possible;
}
