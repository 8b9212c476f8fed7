/* A hold that grows. The head of the line, when it fits nowhere, sets aside what is free on one node, so that
 * small jobs cannot starve it. A node has one gatherer at a time, or two could block each other for ever. */
#pragma once

#include "allocator/core/model.h"

/* Sets aside exactly this much there. With no node it sets aside nothing, and wakes nobody. */
void gather_set(struct cluster *cluster, struct lane *lane, struct node *node,
                const struct resources *amounts);
/* Gives up what the lane has gathered, for others to use. */
void gather_release(struct cluster *cluster, struct lane *lane);
/* Gathers on the node that is nearest to fitting the lane's head, staying on `former` unless another is
 * nearer. */
void gather_on_best_node(struct cluster *cluster, struct lane *lane, struct node *former);
