/* Jobs and their batches, from creation to their result. */
#pragma once

#include "allocator/core/model.h"

struct job *job_find(const struct cluster *cluster, uint64_t id);
/* -ENOENT otherwise. */
int job_find_unfinished(const struct cluster *cluster, uint64_t id, struct job **job, struct err *err);
/* With no batches, and not yet admitted. */
struct job *job_create(struct cluster *cluster, const struct job_record *record, struct queue *queue,
                       const struct label_set *labels);
/* One past the highest index of its containers. */
uint32_t job_end_index(const struct job *job);
struct batch *job_add_batch(struct cluster *cluster, struct job *job, const struct batch_record *record);
/* NULL if that container's batch has finished. */
struct batch *job_batch_of(const struct job *job, uint32_t index);
/* Cancels the containers that have no record. Returns how many. */
uint32_t batch_cancel_unstarted(struct cluster *cluster, struct batch *batch);
/* To another leaf, with its containers as they are and whatever that leaf's limits. Not during a walk. */
void job_move(struct cluster *cluster, struct job *job, struct queue *leaf);
/* Call job_settle afterwards. */
void job_cancel_containers(struct cluster *cluster, struct job *job);
/* Call after containers have ended. Frees batches that are done, and the job once it has its result. Jobs
 * that awaited it may then be freed too. */
void job_settle(struct cluster *cluster, struct job *job);
/* For the cluster's end only: it keeps no books. */
void job_destroy(struct cluster *cluster, struct job *job);
