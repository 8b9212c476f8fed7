#include "allocator/core/plan_queue.h"

#include <errno.h>
#include <inttypes.h>

#include "allocator/core/queue.h"
#include "allocator/core/reservation.h"

static void take_shares(struct queue *leaf, const struct resources *guarantee)
{
    leaf->guarantee = *guarantee;
    leaf->maximum = leaf->parent->maximum;
    leaf->bounded = false;
    leaf->hosted = (struct resources){0};
    /* A booking has passed its own quotas, so user_limit_factor does not cut it. */
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        leaf->user_cap.of[kind] = leaf->reservation ? INT64_MAX : leaf->parent->user_cap.of[kind];
}

void plan_divide(struct queue_plan *plan)
{
    struct resources left = plan_capacity(plan);
    if (!resources_fit(&left, &plan->assured) && plan->at_risk_count > 0)
        plan->assess_at_s = 0;
    resources_raise(&plan->assured, &left);
    struct reservation *reservation;
    DL_FOREACH (plan->current, reservation) {
        reservation->guarantee = reservation->amount;
        resources_cap(&reservation->guarantee, &left);
        resources_subtract(&left, &reservation->guarantee);
    }
    for (struct queue *leaf = plan->queue ? plan->queue->children : NULL; leaf; leaf = leaf->next)
        take_shares(leaf, leaf->reservation ? &leaf->reservation->guarantee : &left);
}

struct queue *reservation_leaf(struct reservation *reservation)
{
    if (reservation->leaf)
        return reservation->leaf;
    struct queue *parent = reservation->plan->queue, *leaf = reservation->leaf = xcalloc(1, sizeof *leaf);
    text_format(leaf->name, sizeof leaf->name, "%s (reservation %" PRIu64 ")", parent->name,
                reservation->head.id);
    leaf->reservation = reservation;
    leaf->config = parent->config;
    queue_adopt(parent, leaf);
    take_shares(leaf, &reservation->guarantee);
    return leaf;
}

void reservation_trim_leaf(struct reservation *reservation)
{
    struct queue *leaf = reservation->leaf;
    if (leaf->members)
        return;
    DL_DELETE(leaf->parent->children, leaf);
    queue_destroy(leaf);
    reservation->leaf = NULL;
}

int plans_check_config(const struct cluster *cluster, const struct cluster_config *config, struct err *err)
{
    ARRAY_FOREACH (plan, &cluster->plans) {
        bool kept = !(*plan)->queue || (*plan)->count == 0;
        ARRAY_FOREACH (queue, &config->queues)
            kept = kept || (queue->reservable && strcmp(queue->name, (*plan)->name) == 0);
        if (!kept)
            return err_set(
                err, -EBUSY,
                "queue '%s' must stay reservable while it has reservations (now %zu): delete them, or "
                "stop the queue and let them end",
                (*plan)->name, (*plan)->count);
    }
    return 0;
}

struct queue *reserved_leaf_of(const struct cluster *cluster, const struct job_record *job)
{
    struct reservation *reservation = reservation_find(cluster, job->reservation);
    bool followed =
        reservation && reservation->plan->queue && strcmp(reservation->head.queue, job->queue) == 0;
    return followed ? reservation_leaf(reservation) : NULL;
}
