/* What an agent has learned, and keeps across a restart. Indexes are RESOURCE_CPU and RESOURCE_MEMORY. */
#pragma once

#include "agent/core/predictor.h"
#include "shared/array.h"
#include "shared/attempt.h"

/* What the node would have lent under --lend watch. */
struct watch_totals {
    int64_t watched_ms;
    double offered[LENT_KINDS]; /* Thousandths of a CPU, and bytes, times milliseconds. */
};

/* These two hold no pointers and are saved as they are: a change to either needs a new version of the file.
 */
struct node_history {
    struct predictor predictors[LENT_KINDS]; /* Of the owners past their warm-up and the outside, together. */
    struct trend outside[LENT_KINDS];        /* Of the whole host. */
    struct watch_totals watch;
};

struct owner_history {
    struct attempt_id id;
    struct trend trends[LENT_KINDS];
};

struct agent_history {
    struct node_history node;
    ARRAY(struct owner_history) owners;
};
