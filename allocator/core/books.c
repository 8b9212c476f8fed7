#include "allocator/core/books.h"

#include "allocator/core/effects.h"
#include "allocator/core/line.h"
#include "allocator/core/node.h"
#include "allocator/core/queue.h"

struct node *container_room_node(const struct container *container)
{
    return container->node && !container->record.borrower ? container->node : container->hold;
}

enum victim_kind container_victim_kind(const struct container *container)
{
    if (batch_is_master(container->batch))
        return VICTIM_MASTER;
    return container->hold ? VICTIM_HOLD : VICTIM_OWNER;
}

bool victim_before(const struct container *a, const struct container *b)
{
    return a->importance != b->importance ? a->importance < b->importance
                                          : a->launch_serial > b->launch_serial;
}

static bool victim_order(const struct heap_item *a, const struct heap_item *b)
{
    return victim_before(OWNER_OF(a, struct container, in_victims),
                         OWNER_OF(b, struct container, in_victims));
}

void books_list_victim(struct container *container, bool listed)
{
    struct heap *victims = &container->batch->lane->victims[container_victim_kind(container)];
    (listed ? heap_place : heap_remove)(victims, &container->in_victims, victim_order);
}

static void apply(struct resources *sum, const struct resources *term, int sign)
{
    if (sign > 0)
        resources_add(sum, term);
    else
        resources_subtract(sum, term);
}

void books_add_pending(struct cluster *cluster, struct batch *batch, int64_t count)
{
    batch->job->record.counts.pending += (uint32_t)count;
    for (struct queue *queue = batch->job->member->queue; queue; queue = queue->parent)
        queue->pending_containers += (uint64_t)count;
    for (size_t kind = 0; kind < resource_kind_count(&cluster->names); kind++) {
        cluster->pending_requested.of[kind] += count * lane_request(batch->lane)->of[kind];
        cluster->requested.of[kind] += count * lane_request(batch->lane)->of[kind];
    }
}

static void count_state(struct cluster *cluster, struct container *container, int sign)
{
    struct job_counts *counts = &container->batch->job->record.counts;
    bool borrower = container->record.borrower;
    if (container->record.state == STATE_PENDING) {
        books_add_pending(cluster, container->batch, sign);
    } else if (container->record.state == STATE_RUNNING) {
        struct class_view *started = &container->node->started[borrower ? LINE_BORROW : LINE_OWN];
        *(borrower ? &counts->opportunistic : &counts->guaranteed) += (uint32_t)sign;
        started->containers += (uint64_t)sign;
        apply(&started->allocated, container_request(container), sign);
        apply(&cluster->requested, container_request(container), sign);
    }
}

static void charge(struct container *container, enum line line, struct resources *on_node, int sign)
{
    struct job *job = container->batch->job;
    apply(on_node, container_request(container), sign);
    apply(&job->taken[line], container_request(container), sign);
    member_charge(job->member, line, container_request(container), sign);
}

static void count(struct cluster *cluster, struct container *container, int sign)
{
    struct node *node = container->node, *hold = container->hold;
    count_state(cluster, container, sign);
    if (container_room_node(container))
        books_list_victim(container, sign > 0);
    if (node) {
        bool borrower = container->record.borrower;
        charge(container, borrower ? LINE_BORROW : LINE_OWN, borrower ? &node->borrowed : &node->owned, sign);
        container->batch->job->launched += (uint32_t)sign;
        if (sign > 0)
            DL_APPEND2(node->containers, container, node_prev, node_next);
        else
            DL_DELETE2(node->containers, container, node_prev, node_next);
        node_changed(cluster, node);
    }
    if (hold) {
        charge(container, LINE_OWN, &hold->held, sign);
        cluster->hold_count += (size_t)sign;
        if (sign > 0)
            DL_APPEND2(hold->holds, container, hold_prev, hold_next);
        else
            DL_DELETE2(hold->holds, container, hold_prev, hold_next);
        node_changed(cluster, hold);
    }
}

void books_remove(struct cluster *cluster, struct container *container)
{
    count(cluster, container, -1);
}

static void save(struct cluster *cluster, struct container *container)
{
    struct job *job = container->batch->job;
    job->record.state =
        job->record.counts.guaranteed + job->record.counts.opportunistic ? STATE_RUNNING : STATE_PENDING;
    save_container(cluster, container);
    save_job(cluster, job);
}

void books_add(struct cluster *cluster, struct container *container)
{
    count(cluster, container, 1);
    line_update_container(cluster, container);
    save(cluster, container);
}

void books_count_running(struct cluster *cluster, struct container *container)
{
    count_state(cluster, container, -1);
    container->record.state = STATE_RUNNING;
    count_state(cluster, container, 1);
    node_changed(cluster, container->node);
    save(cluster, container);
}
