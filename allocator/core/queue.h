/* The queue tree: its shape, each queue's share of the cluster, and the users in its leaves. */
#pragma once

#include "allocator/core/model.h"

/* Gives the tree the shape of cluster->config. Queues that are left out stay while they have jobs. */
void queues_rebuild(struct cluster *cluster);
/* Works out guarantees and maximums again if the cluster's capacity has changed. Call it before a decision
 * that reads them: it costs a look at every queue, so nodes that come together share one. */
void queues_follow_capacity(struct cluster *cluster);
void queues_destroy(struct cluster *cluster);
/* Hangs the queue beneath the parent, and adds what it has to the sums above it. */
void queue_adopt(struct queue *parent, struct queue *queue);
void queue_destroy(struct queue *queue);

/* One that is configured, else one that drains, else NULL. */
struct queue *queue_named(const struct cluster *cluster, const char *name);
/* The leaf for a stored job, made as a draining one if the configuration no longer has it. */
struct queue *queue_for_restored_job(struct cluster *cluster, const char *name);

/* Whether `queue`, which may be NULL, is `top` or lies beneath it. */
bool queue_is_within(const struct queue *queue, const struct queue *top);

/* The largest of taken / guarantee: below 1 is under the guarantee, above 1 is over it. */
double queue_level(const struct cluster *cluster, const struct queue *queue);
/* What the queue may still take under its own and its ancestors' maximums. */
struct resources queue_room(const struct queue *queue);
/* What it has, and could get without preemption. */
struct resources queue_reach(const struct cluster *cluster, const struct queue *queue);
/* Scales amounts, rounding up to min_allocation. */
struct resources scaled_up(const struct cluster *cluster, const struct resources *amounts, double factor);

struct member *member_find(const struct queue *queue, const char *user);
double member_weight(const struct queue *queue, const char *user);
/* Count a job in, or out. The last one out takes the member with it, and a draining queue or a reservation's
 * leaf too. */
struct member *member_join(struct cluster *cluster, struct queue *queue, const char *user);
void member_leave(struct cluster *cluster, struct member *member);
/* What the user may still take under the queue's room and user_limit_factor. `member` may be NULL. */
struct resources member_room(const struct queue *queue, const struct member *member);
/* Adds or takes away, for the member and every queue above it. */
void member_charge(struct member *member, enum line line, const struct resources *amounts, int sign);
