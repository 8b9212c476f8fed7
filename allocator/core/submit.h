/* The checks that a job passes on its way into a queue, whether it is new, retried or moved. */
#pragma once

#include "allocator/core/model.h"

int check_priority(int32_t priority, struct err *err);
/* For the queue as users see it. `former` is the leaf that the job leaves, or NULL. */
int check_queue(const struct queue *leaf, const struct queue *former, const struct principal *who,
                bool by_admin, struct err *err);
/* With `wait_for_node`, a need that no known node could meet is no error. */
int check_size(struct cluster *cluster, const struct room *need, uint32_t count, bool wait_for_node,
               struct err *err);
