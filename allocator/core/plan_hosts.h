/* Where a reservation should borrow, so that it can later be promoted without moving. */
#pragma once

#include "allocator/core/model.h"

/* A node that would lend to the lane's head, and on which other owners of the same plan have room that they
 * may have to give up. NULL if a bounded look finds none. */
struct node *plan_host_for(const struct cluster *cluster, const struct lane *lane);
