/* Keeps tickets in their lanes, in order. */
#pragma once

#include "allocator/core/model.h"

/* Count a batch in, or out. The last one out takes the lane with it. */
struct lane *lane_join(struct cluster *cluster, struct member *member, const struct room *need);
void lane_leave(struct cluster *cluster, struct lane *lane);

/* Call after anything that may change whether, or where, they stand in a line. */
void line_update_container(struct cluster *cluster, struct container *container);
void line_update_batch(struct cluster *cluster, struct batch *batch);
void line_update_job(struct cluster *cluster, struct job *job);

/* NULL if the lane has no ticket in this line. */
struct batch *lane_head(const struct lane *lane, enum line line);
/* NULL if the first ticket has no record yet. */
struct container *batch_head(const struct batch *batch, enum line line);
/* The same, leaving out running borrowers. */
struct container *batch_first_waiting(const struct batch *batch, enum line line);
bool ticket_before(const struct ticket *a, const struct ticket *b);
/* Whether its queue's maximums and its user's cap allow one more of its containers to own. */
bool lane_is_within_limits(const struct lane *lane);
/* Whether any known node is large enough. */
bool shape_is_possible(struct cluster *cluster, struct shape *shape);
