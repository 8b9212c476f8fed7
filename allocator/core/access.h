/* Which queue a user's job goes to, and whether it may. */
#pragma once

#include "allocator/core/model.h"

/* The queue that users see as the leaf of that name, or the user's default one if the name is NULL. -ENOENT
 * otherwise. */
int access_find_leaf(const struct cluster *cluster, const struct principal *who, const char *name,
                     struct queue **out, struct err *err);
bool access_may_submit(const struct queue *queue, const struct principal *who);

/* As a reservation_spec names it. -ENOENT otherwise. */
int access_find_reservable(const struct cluster *cluster, const struct principal *who, const char *name,
                           struct queue **out, struct err *err);
int access_find_reservation(const struct cluster *cluster, uint64_t id, struct reservation **out,
                            struct err *err);
/* The same, but its queue must be reservable now, and be `queue` unless that is NULL. */
int access_find_followed(const struct cluster *cluster, uint64_t id, const char *queue,
                         struct reservation **out, struct err *err);
/* -EACCES unless the user may use, change and delete it. */
int access_check_reservation(const struct reservation *reservation, const struct principal *who,
                             bool by_admin, struct err *err);
