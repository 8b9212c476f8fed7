/* Makes room for an asker by demoting others. Nothing is killed here: the demoted run on as borrowers. */
#pragma once

#include "allocator/core/model.h"

/* For a lane whose head cannot be placed. Frees enough on one node, and under every limit, and returns that
 * node; or changes nothing and returns NULL. `gathered_on` is where the lane was gathering, if anywhere. */
struct node *preempt_for(struct cluster *cluster, struct lane *lane, struct node *gathered_on);
