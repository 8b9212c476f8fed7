/* Recomputes from scratch what the allocator's core keeps incrementally. Each returns 0, or names what is
 * wrong. */
#pragma once

#include <errno.h>

#include "allocator/core/model.h"

#define REQUIRE(condition, ...) \
    if (!(condition))           \
    return err_set(err, -EINVAL, __VA_ARGS__)

/* Holds after every event. */
int check_books(const struct cluster *cluster, struct err *err);
/* So does this: dependencies, user holds, max_parallel, named nodes, retries and backfill are kept to. */
int check_terms(const struct cluster *cluster, struct err *err);
/* Holds whenever the core wants no pass: nobody waits for room that is there. */
int check_line_is_still(const struct cluster *cluster, struct err *err);
/* These too. Bookings are guaranteed their amounts, and those not marked at risk fit their plan. */
int check_plans(const struct cluster *cluster, struct err *err);
/* A reservation that asks has its amount, unless no permitted victims make room and `why` says so. */
int check_reservations_served(struct cluster *cluster, struct err *err);
/* Holds right after it is booked or changed: in its first `span_s` it is within the plan and the quotas. */
int check_booking(const struct cluster *cluster, const struct reservation *reservation, int64_t span_s,
                  struct err *err);
/* Holds right after it has started in a hold: time limits complete that hold, but not before its own ends. */
int check_backfill(const struct cluster *cluster, const struct container *container, struct err *err);

/* The checker's own arithmetic, from the containers alone. */
struct resources checked_free_room(const struct node *node);
/* What would be free on the lane's node if it gave up its hold, and those that started in it were demoted. */
struct resources checked_room_of_gatherer(const struct lane *lane);
struct resources checked_amount(const struct reservation *reservation, int64_t at_s);
bool checked_within_limits(const struct member *member, const struct resources *request);
/* Whether some node that takes work has room for the lane's head, counting what the lane has gathered. */
bool checked_lane_could_own(const struct cluster *cluster, const struct lane *lane);
