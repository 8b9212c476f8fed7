/* What a user may do to an unfinished job, short of cancelling it. */
#include <errno.h>
#include <inttypes.h>

#include "allocator/core/access.h"
#include "allocator/core/books.h"
#include "allocator/core/container.h"
#include "allocator/core/effects.h"
#include "allocator/core/gate.h"
#include "allocator/core/job.h"
#include "allocator/core/line.h"
#include "allocator/core/plan_queue.h"
#include "allocator/core/queue.h"
#include "allocator/core/submit.h"
#include "shared/signals.h"
#include "shared/units.h"

int cluster_hold(struct cluster *cluster, uint64_t job_id, bool held, struct err *err)
{
    struct job *job;
    int rc = job_find_unfinished(cluster, job_id, &job, err);
    if (rc < 0 || job->record.held == held)
        return rc;
    job->record.held = held;
    gate_review(cluster, job, false);
    line_update_job(cluster, job);
    job->member->queue->standing.search_after_ms = 0;
    cluster->wants_walk[LINE_OWN] = true; /* Less demand raises other users' limits. */
    save_job(cluster, job);
    log_event(cluster, EVENT_CHANGED, (struct event_subject){.job = job}, held ? "held" : "released");
    return 0;
}

static void rerank_victims(struct job *job)
{
    struct container *container;
    DL_FOREACH2 (job->containers, container, job_next) {
        container->importance = job_importance(&job->record);
        if (container_room_node(container))
            books_list_victim(container, true);
    }
}

static int refuse_move(const struct job *job, const struct queue *queue, const char *limit, struct err *err)
{
    return err_set(err, -EDQUOT, "job %" PRIu64 " runs, and would take queue '%s' past %s", job->record.id,
                   queue->name, limit);
}

/* What runs cannot wait at the gate, or for room, so it must be within the new limits as it is. */
static int check_move_of_running(const struct job *job, const struct queue *leaf, struct err *err)
{
    static const struct member newcomer;
    const struct member *member = member_find(leaf, job->record.user);
    member = member ? member : &newcomer;
    if (job->record.master)
        return err_set(err, -EINVAL, "a job with a master cannot change its queue while it runs");
    for (const struct queue *queue = leaf; !queue_is_within(job->member->queue, queue);
         queue = queue->parent) {
        struct resources left = resources_excess(&queue->maximum, &queue->taken[LINE_OWN]);
        if (queue->config->limits.running && queue->admitted_count >= queue->config->limits.running)
            return refuse_move(job, queue, "max_running_jobs", err);
        if (queue->bounded && !resources_fit(&job->taken[LINE_OWN], &left))
            return refuse_move(job, queue, "its maximum", err);
    }
    uint32_t per_user = leaf->config->limits.running_per_user;
    if (per_user && member->admitted_count >= per_user)
        return refuse_move(job, leaf, "max_running_jobs_per_user", err);
    struct resources left = resources_excess(&leaf->user_cap, &member->taken[LINE_OWN]);
    return resources_fit(&job->taken[LINE_OWN], &left) ? 0 : refuse_move(job, leaf, "user_limit_factor", err);
}

/* Gives NULL if the job stays where it is. */
static int find_destination(struct cluster *cluster, const struct job *job, const struct job_update *update,
                            struct queue **leaf, struct err *err)
{
    struct queue *queue;
    int rc;
    *leaf = NULL;
    if (!update->queue)
        return 0;
    if (access_find_leaf(cluster, &update->who, update->queue, &queue, err) < 0)
        return -ENXIO;
    if (queue == queue_as_seen(job->member->queue))
        return 0;
    if (job->member->queue->reservation)
        return err_set(err, -EINVAL, "job %" PRIu64 " is in reservation %" PRIu64 ", and stays in its queue",
                       job->record.id, job->record.reservation);
    queues_follow_capacity(cluster);
    if ((rc = check_queue(queue, job->member->queue, &update->who, update->by_admin, err)) < 0 ||
        (job->launched > 0 && (rc = check_move_of_running(job, queue_ordinary_leaf(queue), err)) < 0))
        return rc;
    *leaf = queue_ordinary_leaf(queue);
    return 0;
}

static void set_priority(struct cluster *cluster, struct job *job, int32_t priority)
{
    log_event(cluster, EVENT_CHANGED, (struct event_subject){.job = job}, "priority %d, was %d", priority,
              job->record.priority);
    job->record.priority = priority;
    gate_reorder(job);
    rerank_victims(job);
}

static void set_time_limit(struct cluster *cluster, struct job *job, int64_t limit_ms)
{
    int64_t former_ms = job->record.policy.stop.time_limit_ms;
    log_event(cluster, EVENT_CHANGED, (struct event_subject){.job = job}, "time limit %s, was %s",
              limit_ms ? duration_text(limit_ms).text : "none",
              former_ms ? duration_text(former_ms).text : "none");
    job->record.policy.stop.time_limit_ms = limit_ms;
    const struct container *container;
    DL_FOREACH2 (job->containers, container, job_next)
        if (container->node)
            container_send_limit(cluster, container);
}

static void set_queue(struct cluster *cluster, struct job *job, struct queue *leaf)
{
    log_event(cluster, EVENT_CHANGED, (struct event_subject){.job = job}, "queue %s, was %s",
              queue_as_seen(leaf)->name, job->record.queue);
    if (job->launched == 0)
        gate_leave(cluster, job); /* So that it meets the new queue's limits as a new job would. */
    job_move(cluster, job, leaf);
    cluster->room_freed = cluster->wants_walk[LINE_BORROW] = true; /* Under the former queue's maximum. */
}

int cluster_update(struct cluster *cluster, uint64_t job_id, const struct job_update *update, struct err *err)
{
    struct job *job;
    struct queue *leaf;
    int rc;
    if ((rc = job_find_unfinished(cluster, job_id, &job, err)) < 0 ||
        (update->sets_priority && (rc = check_priority(update->priority, err)) < 0) ||
        (rc = find_destination(cluster, job, update, &leaf, err)) < 0)
        return rc;
    if (update->sets_time_limit && update->time_limit_ms < 0)
        return err_set(err, -EINVAL, "a time limit cannot be negative");
    if (update->sets_priority && update->priority != job->record.priority)
        set_priority(cluster, job, update->priority);
    if (update->sets_time_limit && update->time_limit_ms != job->record.policy.stop.time_limit_ms)
        set_time_limit(cluster, job, update->time_limit_ms);
    line_update_job(cluster, job);
    if (leaf)
        set_queue(cluster, job, leaf);
    job->member->queue->standing = (struct queue_standing){0};
    cluster->wants_walk[LINE_OWN] = true;
    save_job(cluster, job);
    return 0;
}

static bool is_reachable(const struct container *container)
{
    return container->record.state == STATE_RUNNING && container->node->session;
}

int cluster_signal(struct cluster *cluster, uint64_t job_id, const uint32_t *index, int32_t number,
                   uint32_t *signalled, struct err *err)
{
    struct job *job;
    int rc = job_find_unfinished(cluster, job_id, &job, err);
    if (rc < 0)
        return rc;
    if (number < 1 || number > SIGNAL_MAX)
        return err_set(err, -EINVAL, "a signal's number must be from 1 to %d", SIGNAL_MAX);
    *signalled = 0;
    const struct container *container;
    DL_FOREACH2 (job->containers, container, job_next) {
        if (!is_reachable(container) || (index && *index != container->record.id.index))
            continue;
        struct message *message = send_to(cluster, container->node, MESSAGE_SIGNAL);
        message->signal.id = container->record.id;
        message->signal.number = number;
        (*signalled)++;
    }
    if (*signalled > 0)
        log_event(cluster, EVENT_CHANGED, (struct event_subject){.job = job},
                  "SIG%s sent to %" PRIu32 " container%s", signal_name(number), *signalled,
                  *signalled == 1 ? "" : "s");
    return 0;
}

int cluster_take_input(struct cluster *cluster, uint64_t job_id, bool has_bytes, struct input_target *target,
                       struct err *err)
{
    struct job *job;
    int rc = job_find_unfinished(cluster, job_id, &job, err);
    if (rc < 0)
        return rc;
    if (job->record.container_count != 1 || job->record.master)
        return err_set(err, -EINVAL,
                       "job %" PRIu64 " has a master or several containers, so it takes no input", job_id);
    const struct container *container = job->containers;
    /* One that is being moved would lose the bytes, and with them its right to run again. */
    if (!container || !is_reachable(container) || container->record.stopping == END_EVICTED)
        return err_set(err, -EAGAIN, "job %" PRIu64 " is not running on a connected node", job_id);
    *target = (struct input_target){container->record.id, container->node->session};
    if (!has_bytes || job->record.input_passed)
        return 0;
    job->record.input_passed = true;
    job->record.requeue = false;
    rerank_victims(job);
    save_job(cluster, job);
    log_event(cluster, EVENT_CHANGED, (struct event_subject){.job = job},
              "it has been passed input, so it is never run again");
    return 0;
}
