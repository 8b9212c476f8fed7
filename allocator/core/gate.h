/* Jobs wait here, outside the line, while their queue or user runs too many jobs or too many masters. Once
 * admitted, a job counts against those limits until it finishes, whether it owns or borrows. */
#pragma once

#include "allocator/core/model.h"

enum gate_limit { GATE_OPEN, GATE_QUEUE_JOBS, GATE_USER_JOBS, GATE_QUEUE_MASTERS, GATE_USER_MASTERS };

/* For a job that has its first batch. One that was admitted before a restart passes whatever the limits. One
 * that awaits other jobs, or is held and runs nothing, stays outside and counts against none. */
void gate_enter(struct cluster *cluster, struct job *job, bool admitted_before);
void gate_leave(struct cluster *cluster, struct job *job);
/* Call when the job may have begun, or ceased, to be one that stays outside. */
void gate_review(struct cluster *cluster, struct job *job, bool admitted_before);
/* Call after its priority has changed. */
void gate_reorder(struct job *job);
/* Admits every job that the limits allow, oldest first. */
void gates_open(struct cluster *cluster);

/* What keeps the job out, and in which queue. */
enum gate_limit gate_check(const struct cluster *cluster, const struct job *job, const struct queue **where);
struct resources queue_master_limit(const struct cluster *cluster, const struct queue *queue);
struct resources user_master_limit(const struct cluster *cluster, const struct queue *queue);
