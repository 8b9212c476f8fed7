#include "allocator/core/line.h"

#include "allocator/core/gather.h"

struct lane *lane_join(struct cluster *cluster, struct member *member, const struct room *need)
{
    struct shape *shape;
    HASH_FIND(hh, cluster->shapes, need, sizeof *need, shape);
    if (!shape) {
        shape = xcalloc(1, sizeof *shape);
        shape->need = *need;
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
        HASH_DEL(cluster->shapes, lane->shape);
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

bool batch_before(const struct batch *a, const struct batch *b, enum line line)
{
    if (a->job->record.priority != b->job->record.priority)
        return a->job->record.priority > b->job->record.priority;
    if (a->standing[line].served != b->standing[line].served)
        return a->standing[line].served < b->standing[line].served;
    if (a->job != b->job)
        return a->record.job < b->record.job;
    return a->record.first_index < b->record.first_index;
}

static bool container_owns_first(const struct heap_item *a, const struct heap_item *b)
{
    return container_at(a, LINE_OWN)->key.index < container_at(b, LINE_OWN)->key.index;
}

static bool container_borrows_first(const struct heap_item *a, const struct heap_item *b)
{
    return container_at(a, LINE_BORROW)->key.index < container_at(b, LINE_BORROW)->key.index;
}

static bool batch_owns_first(const struct heap_item *a, const struct heap_item *b)
{
    return batch_before(batch_at(a, LINE_OWN), batch_at(b, LINE_OWN), LINE_OWN);
}

static bool batch_borrows_first(const struct heap_item *a, const struct heap_item *b)
{
    return batch_before(batch_at(a, LINE_BORROW), batch_at(b, LINE_BORROW), LINE_BORROW);
}

static heap_order *const container_order[LINE_COUNT] = {container_owns_first, container_borrows_first};
static heap_order *const batch_order[LINE_COUNT] = {batch_owns_first, batch_borrows_first};

static bool class_stands_in(enum job_class class, enum line line)
{
    return class != (line == LINE_OWN ? CLASS_OPPORTUNISTIC : CLASS_GUARANTEED);
}

static bool container_stands_in(const struct container *container, enum line line)
{
    const struct container_record *record = &container->record;
    if (record->state > STATE_RUNNING || record->stopping == END_CANCELLED || container->hold)
        return false;
    if (line == LINE_OWN)
        return !container->node || record->borrower;
    return !container->node && container->in_backoff.position == 0;
}

static int64_t tickets_of(const struct batch *batch, enum line line)
{
    const struct job *job = batch->job;
    bool awaits_master = job->record.master && !batch_is_master(batch) && job->record.started_ms == 0;
    if (!job->admitted || awaits_master || !class_stands_in(job->record.class, line))
        return 0;
    return (int64_t)batch->line[line].slots.count + batch_unstarted(batch);
}

static void add_tickets(struct cluster *cluster, struct lane *lane, enum line line, int64_t added)
{
    if (added > 0) {
        cluster->wants_walk[line] = true;
        lane->fresh |= line == LINE_OWN;
        if (lane->standing[line].tickets == 0)
            DL_APPEND2(cluster->lanes[line], lane, standing[line].prev, standing[line].next);
    }
    lane->standing[line].tickets += added;
    if (added < 0 && lane->standing[line].tickets == 0) {
        DL_DELETE2(cluster->lanes[line], lane, standing[line].prev, standing[line].next);
        if (line == LINE_OWN)
            gather_release(cluster, lane);
    }
}

void line_update_batch(struct cluster *cluster, struct batch *batch)
{
    struct lane *lane = batch->lane;
    bool fair = lane->member->queue->config->fair;
    for (enum line line = 0; line < LINE_COUNT; line++) {
        struct batch_standing *standing = &batch->standing[line];
        int64_t tickets = tickets_of(batch, line);
        standing->served =
            fair ? resources_dominant_share(&batch->job->taken[line], &cluster->load.capacity) : 0;
        (tickets ? heap_place : heap_remove)(&lane->standing[line].batches, &standing->in_lane,
                                             batch_order[line]);
        add_tickets(cluster, lane, line, tickets - standing->tickets);
        standing->tickets = tickets;
    }
}

void line_update_job(struct cluster *cluster, struct job *job)
{
    struct batch *batch;
    DL_FOREACH (job->batches, batch)
        line_update_batch(cluster, batch);
}

void line_update_container(struct cluster *cluster, struct container *container)
{
    struct batch *batch = container->batch;
    for (enum line line = 0; line < LINE_COUNT; line++) {
        bool stands = class_stands_in(batch->job->record.class, line) && container_stands_in(container, line);
        (stands ? heap_place : heap_remove)(&batch->line[line], &container->in_line[line],
                                            container_order[line]);
    }
    if (batch->lane->member->queue->config->fair)
        line_update_job(cluster, batch->job);
    else
        line_update_batch(cluster, batch);
}

struct batch *lane_head(const struct lane *lane, enum line line)
{
    const struct heap_item *top = heap_top(&lane->standing[line].batches);
    return top ? batch_at(top, line) : NULL;
}

struct container *batch_head(const struct batch *batch, enum line line)
{
    const struct heap_item *top = heap_top(&batch->line[line]);
    return top ? container_at(top, line) : NULL;
}
