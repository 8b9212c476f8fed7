/* The first start from a backup, whose unfinished jobs may have moved on since it was taken. */
#pragma once

#include "allocator/core/model.h"

/* Such a job stands in no line until the nodes have said what they run. */
static inline bool job_is_in_doubt(const struct cluster *cluster, uint64_t job)
{
    return job <= cluster->totals.last_doubted_job_id;
}

/* Call once the totals are restored. */
void recovery_begin(struct cluster *cluster);
/* Brings the books up to what a node lists, before the usual reconciling. */
void recovery_hear(struct cluster *cluster, struct node *node, const struct hello *hello);
void recovery_end_if_due(struct cluster *cluster);
