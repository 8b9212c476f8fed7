/* Sentences, with their numbers, about why work waits. */
#pragma once

#include "allocator/core/model.h"

/* For a need that no known node could ever meet. */
void explain_misfit(const struct cluster *cluster, const struct room *need, char *out, size_t size);
