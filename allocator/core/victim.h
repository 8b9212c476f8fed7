/* Who may be made to give up guaranteed room for an asker, and who gives first. */
#pragma once

#include "allocator/core/model.h"

struct asker {
    struct cluster *cluster;
    struct lane *lane;
    int32_t priority;
    bool within_queue; /* Looks to its own queue, not to others. */

    /* Within a queue. */
    bool under_limit;
    double level;
    struct resources reach, limit;
};

/* An owner, a complete hold, or with no container what the lane has gathered. */
struct victim {
    struct lane *lane;
    struct container *container;
};

static inline const struct resources *victim_amounts(struct victim victim)
{
    return victim.container ? lane_request(victim.lane) : &victim.lane->gathered;
}

/* A donor gives only while it is over its share, and only what lessens that debt in some resource. Unless the
 * ask is `owed` in full, it must also be left with its share. */
bool donor_can_spare(const struct resources *taken, const struct resources *share,
                     const struct resources *amounts, bool owed);
bool victim_is_permitted(const struct asker *asker, struct victim victim);
/* Positive if the first queue, or user, should give before the second. */
int compare_donor_queues(const struct asker *asker, const struct queue *a, const struct queue *b);
bool victim_gives_first(const struct asker *asker, struct victim a, struct victim b);
/* The user's limit, as this asker sees the queue. */
struct resources asker_limit_of(const struct asker *asker, const struct member *member);
void explain_victim(const struct asker *asker, struct victim victim, char *out, size_t size);
