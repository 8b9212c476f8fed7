/* Goes through a line in order: queue by level, then user limit, then age.
 *
 * Each level of the tree keeps a heap of what waits below it. A walk takes out the lanes that it passes and
 * puts them back at its end, so it costs what it visits, not what waits. */
#pragma once

#include "allocator/core/model.h"

/* Call when the lane's head may have changed, or the member's use. */
void walk_update_lane(struct cluster *cluster, struct lane *lane, enum line line);
void walk_update_member(struct cluster *cluster, struct member *member);
/* Brings the heaps up to date with those calls. Do so before freeing a member. */
void walk_refresh(struct cluster *cluster);
/* Before the tree is rebuilt. */
void walk_forget_queues(struct cluster *cluster);

/* The lane beneath `top` whose turn it is. NULL at the end. */
struct lane *walk_next(struct cluster *cluster, struct queue *top, enum line line);
/* The lane has no further turn in this walk. */
void walk_pass(struct cluster *cluster, struct lane *lane, enum line line);
/* Nor has any lane of this shape, unless it gathers. */
void walk_pass_shape(struct cluster *cluster, struct shape *shape);
void walk_end(struct cluster *cluster, enum line line);
