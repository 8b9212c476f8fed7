/* Where the plans meet the queue tree. */
#pragma once

#include "allocator/core/plan.h"

/* Shares its queue's guarantee out: to the reservations, oldest first, and the rest to the ordinary jobs. */
void plan_divide(struct queue_plan *plan);
/* The leaf for its jobs, made if it has none yet. Its plan must have a queue. */
struct queue *reservation_leaf(struct reservation *reservation);
/* Frees the leaf unless it has jobs. */
void reservation_trim_leaf(struct reservation *reservation);

/* -EBUSY if the configuration would leave bookings without their queue. */
int plans_check_config(const struct cluster *cluster, const struct cluster_config *config, struct err *err);
/* The leaf of the job's reservation, or NULL if it has none that can be followed. */
struct queue *reserved_leaf_of(const struct cluster *cluster, const struct job_record *job);

/* What counts where a queue's size matters beyond this instant: for a reservation, its peak. */
static inline const struct resources *queue_full_size(const struct queue *queue)
{
    return queue->reservation ? &queue->reservation->peak : &queue->guarantee;
}
