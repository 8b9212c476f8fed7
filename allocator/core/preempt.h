/* Makes room for an asker by demoting others. Nothing is killed here: the demoted run on as borrowers. */
#pragma once

#include "allocator/core/model.h"

/* Whether one more of its containers fits in what is left of its queue's guarantee. */
bool lane_is_owed(const struct lane *lane);

/* For a lane whose head cannot be placed. Frees enough on one node, and under every limit, and returns that
 * node; or changes nothing and returns NULL. Victims come from its own queue, or else from cluster->donors.
 * `gathered_on` is where the lane was gathering, if anywhere. */
struct node *preempt_for(struct cluster *cluster, struct lane *lane, bool within_queue,
                         struct node *gathered_on);

/* A quick test that spares a queue in balance a look at each of its tickets. */
bool preempt_may_help_within(struct cluster *cluster, struct queue *queue);
