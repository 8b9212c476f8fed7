/* Goes through a line in order: queue by level, then user limit, then age. Serving a ticket changes the
 * order, so the walk is a heap at each level of the tree. While it lasts, only the lane that it gave may
 * change. */
#pragma once

#include "allocator/core/model.h"

void walk_begin(struct cluster *cluster, enum line line);
/* The lane whose turn it is. NULL at the end. */
struct lane *walk_next(struct cluster *cluster, enum line line);
/* After that lane's head was served, or if it cannot be: then the lane has no further turn. */
void walk_advance(struct cluster *cluster, enum line line, struct lane *lane, bool served);
void walk_end(struct cluster *cluster);
