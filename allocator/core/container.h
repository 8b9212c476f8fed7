/* The life of a container.
 *
 *   waiting --launch--> starting --started--> running --ended--> succeeded, failed or cancelled
 *      ^                    |                    |
 *      +--------------------+--------------------+  evicted, declined, lost with its node, or retried
 *
 * Its record says "pending" until the agent confirms the start, so that "running" always comes with a pid. */
#pragma once

#include "allocator/core/model.h"

/* Among one user's victims, the least important gives first. */
static inline int64_t job_importance(const struct job_record *job)
{
    return 2 * (int64_t)job->priority + !job->requeue;
}

struct container *container_find(const struct cluster *cluster, uint64_t job, uint32_t index);
/* From a stored record. Not yet in the books. */
struct container *container_create(struct cluster *cluster, struct batch *batch,
                                   const struct container_record *record);
struct container_record container_record_of(const struct container *container);
/* Keeps a copy. NULL: it has none. */
void container_set_end(struct container *container, const struct attempt_end *end);
/* Gives the batch's next container a record. */
struct container *container_create_next(struct cluster *cluster, struct batch *batch);
/* The lane's first ticket, which gets a record if it has none. */
struct container *container_at_head(struct cluster *cluster, struct lane *lane, enum line line);
/* Frees it, without a word to the books. */
void container_destroy(struct cluster *cluster, struct container *container);

void container_launch(struct cluster *cluster, struct container *container, struct node *node, bool borrower);
/* Takes on an attempt that its node already has, in place of any earlier one. */
void container_adopt(struct cluster *cluster, struct container *container, struct node *node,
                     const struct known_attempt *known);
void container_started(struct cluster *cluster, struct container *container, int32_t pid);
/* Gives it guaranteed room there: it starts, is promoted, or keeps running with a hold. Any other hold goes.
 */
void container_grant(struct cluster *cluster, struct container *container, struct node *node);
/* Takes its guaranteed room away: a hold goes, and an owner is demoted. */
void container_revoke(struct cluster *cluster, struct container *container, const char *why);
/* For a container that is out of the books. */
void container_drop_hold(struct cluster *cluster, struct container *container);

/* Tells its agent to end the attempt. */
void container_stop(struct cluster *cluster, struct container *container, enum end_reason reason);
/* These three may free the container. Call job_settle afterwards. The first fails one that waits. */
void container_give_up(struct cluster *cluster, struct container *container, const char *detail);
void container_cancel(struct cluster *cluster, struct container *container);
void container_ended(struct cluster *cluster, struct container *container, const struct attempt_end *end);

/* For an agent that may have missed them. */
void container_send_launch(struct cluster *cluster, const struct container *container);
void container_send_class(struct cluster *cluster, const struct container *container);
void container_send_limit(struct cluster *cluster, const struct container *container);
void container_send_stop(struct cluster *cluster, const struct container *container);

/* For a restored container that is not in the books yet: it waits what is left of its delay, if it has one.
 */
void container_resume_retry_delay(struct cluster *cluster, struct container *container);
/* Puts containers whose back-off or retry delay has passed back in line. */
void containers_end_backoffs(struct cluster *cluster);
