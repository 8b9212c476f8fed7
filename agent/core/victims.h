/* Chooses whom to evict. */
#pragma once

#include "shared/array.h"
#include "shared/resources.h"

struct victim_candidate {
    void *subject; /* The caller's. */
    const char *user;
    int32_t priority;
    bool master;
    int64_t lost_work;
    struct resources frees;
    bool chosen;
};

struct victim_candidates {
    ARRAY(struct victim_candidate) list;
};

/* Marks the set that covers the shortfall with the fewest masters, then the least lost work, then the fewest
 * members. Then a victim is spared wherever its own user's work of lower priority can go in its place. No
 * victim that is left could be spared. False, with nobody marked, if all of them together are not enough.
 *
 * The search is exact up to about fifteen candidates; beyond, it is cut short and keeps the best set found.
 */
bool victims_choose(struct victim_candidates *candidates, const struct resources *shortfall);
