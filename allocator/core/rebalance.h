/* Decides whose turn it is to preempt. Most queues are ruled out by what is remembered of them, so a cluster
 * that is in balance costs little. */
#pragma once

#include "allocator/core/model.h"

/* For when the line stands still. Wins room for one ticket and grants it, or returns false. */
bool rebalance(struct cluster *cluster);
