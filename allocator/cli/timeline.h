/* A queue's plan as rows of characters, one for each stretch of time. */
#pragma once

#include "allocator/cli/fields.h"

struct timeline {
    int64_t from_s, to_s;
    int width; /* Of a whole line. */
};

/* Draws those of `reservations` that are in `queue`, and beneath them the total from `plan`, which is the
 * answer of /v1/queues/NAME/plan or NULL. */
void timeline_print(struct timeline timeline, const char *queue, const cJSON *reservations,
                    const cJSON *plan);
void timeline_print_legend(void);
