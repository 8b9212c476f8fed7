/* Which queue a user's job goes to, and whether it may. */
#pragma once

#include "allocator/core/model.h"

/* The leaf of that name, or the user's default one if the name is NULL. -ENOENT otherwise. */
int access_find_leaf(const struct cluster *cluster, const struct principal *who, const char *name,
                     struct queue **out, struct err *err);
bool access_may_submit(const struct queue *queue, const struct principal *who);
