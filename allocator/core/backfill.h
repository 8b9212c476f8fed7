/* A job with a time limit may start as an owner in a hold that is still gathering, if it must end before the
 * limits of that node's owners complete the hold. Should the hold be complete sooner but for it, it is
 * demoted, so it never delays the gatherer. */
#pragma once

#include "allocator/core/model.h"

static inline bool container_backfills(const struct container *container, const struct lane *gatherer)
{
    return gatherer->backfill_serial != 0 && container->backfills == gatherer->backfill_serial &&
           container->batch->lane->member->queue->preemptable;
}

/* Call when the batch's tickets or its job's time limit may have changed. */
void backfill_update_batch(struct cluster *cluster, struct batch *batch);
/* Once the line stands still. Starts one container, and returns whether it did. */
bool backfill_one(struct cluster *cluster);

/* What containers take of the lane's hold on that node. */
struct resources backfilled_room(const struct lane *gatherer, const struct node *node);
/* Demotes them if the lane's head then fits there. Returns whether it does. */
bool backfill_reclaim(struct cluster *cluster, struct lane *gatherer, struct node *node);

/* Whether the hold, with what is free beside it, has room for the need. */
bool backfill_has_room(const struct lane *gatherer, const struct room *need);
/* How long it is until time limits complete the hold. 0 if they never would. */
int64_t backfill_window_ms(const struct cluster *cluster, const struct lane *gatherer);
