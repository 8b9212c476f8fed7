/* Sentences, with their numbers, about why work waits. */
#pragma once

#include "allocator/core/model.h"

/* The node with the labels that comes nearest to the need, by this measure. NULL if there is none. */
const struct node *nearest_node(const struct cluster *cluster, enum node_measure measure,
                                const struct room *need);
/* For a need that no known node could ever meet. */
void explain_misfit(const struct cluster *cluster, const struct room *need, char *out, size_t size);
