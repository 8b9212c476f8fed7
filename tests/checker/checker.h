/* Recomputes from scratch what the allocator's core keeps incrementally. Each returns 0, or names what is
 * wrong. */
#pragma once

#include "allocator/core/model.h"

/* Holds after every event. */
int check_books(const struct cluster *cluster, struct err *err);
/* Holds whenever the core wants no pass: nobody waits for room that is there. */
int check_line_is_still(const struct cluster *cluster, struct err *err);

/* The checker's own arithmetic, from the containers alone. */
struct resources checked_free_room(const struct node *node);
bool checked_within_limits(const struct member *member, const struct resources *request);
/* Whether some node that takes work has room for the lane's head, counting what the lane has gathered. */
bool checked_lane_could_own(const struct cluster *cluster, const struct lane *lane);
