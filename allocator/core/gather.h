/* A hold that grows. The head of the line, when it fits nowhere, sets aside what is free on one node, so that
 * small jobs cannot starve it. A node has one gatherer at a time, or two could block each other for ever. */
#pragma once

#include "allocator/core/model.h"

enum { GATHERERS_MAX = 32 };

/* Sets aside exactly this much there. With no node it sets aside nothing, and wakes nobody. */
void gather_set(struct cluster *cluster, struct lane *lane, struct node *node,
                const struct resources *amounts);
/* Gives up what the lane has gathered, for others to use. */
void gather_release(struct cluster *cluster, struct lane *lane);
/* Gathers on the node that is nearest to fitting the lane's head, staying on `former` unless another is
 * nearer. */
void gather_on_best_node(struct cluster *cluster, struct lane *lane, struct node *former);
/* If too many gather, the one that has gone longest without a turn gives up. Returns whether one did. */
bool gather_trim(struct cluster *cluster);
/* Whether some gatherer's node now has all that it needs. */
bool gather_any_complete(const struct cluster *cluster);
/* When nobody who waits can use the free room, every gatherer takes what it lacks on its own node. */
void gather_top_up(struct cluster *cluster);
