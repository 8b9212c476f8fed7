/* Sentences, with their numbers, about why work waits. */
#pragma once

#include "allocator/core/model.h"

struct explanation {
    struct cluster *cluster;
    const struct job *job;
    struct why_view *out;
    size_t wanted;
};

struct reason_view *add_reason(struct explanation *why, const char *code, const char *remedy,
                               const char *format, ...) __attribute__((format(printf, 4, 5)));

/* In why_terms.c: the waits that a job's own terms cause. */
void explain_terms(struct explanation *why);
void explain_retry_delay(struct explanation *why, const struct container *container);
void explain_backfill(struct explanation *why, const struct batch *batch);

/* The eligible node that comes nearest to the need, by this measure. NULL if there is none. */
const struct node *nearest_node(const struct cluster *cluster, enum node_measure measure,
                                const struct room *need);
/* For a need that no known node could ever meet. */
void explain_misfit(const struct cluster *cluster, const struct room *need, char *out, size_t size);
