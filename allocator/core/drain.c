/* A launch that fails makes its node rest, which sends the retry elsewhere. Whether node or job is at fault
 * shows only in what happens next: a batch that fails on several nodes and starts on none is no evidence. */
#include "allocator/core/drain.h"

#include <errno.h>

#include "allocator/core/effects.h"
#include "allocator/core/liveness.h"
#include "allocator/core/node.h"

enum {
    REST_FIRST_MS = 2000, /* Longer than a borrower's back-off, so that its retry goes elsewhere too. */
    REST_DOUBLINGS_MAX = 4,
    STRIKES_TO_DRAIN = 3,
};

static void drain(struct cluster *cluster, struct node *node, enum drain_cause cause, const char *reason)
{
    node->record.drained_by = cause;
    text_copy(node->record.drain_reason, sizeof node->record.drain_reason, reason);
    if (node->record.state == NODE_READY)
        node_set_state(cluster, node, NODE_DRAINING);
    node_give_up_holds(cluster, node);
    save_node(cluster, node);
    log_event(cluster, EVENT_NODE_DRAINED, (struct event_subject){.node = node}, "%s", reason);
}

static void resume(struct cluster *cluster, struct node *node, const char *why)
{
    node->record.drained_by = DRAIN_NONE;
    node->record.drain_reason[0] = '\0';
    node->faults = (struct node_faults){0};
    if (node->record.state == NODE_DRAINING)
        node_set_state(cluster, node, NODE_READY);
    save_node(cluster, node);
    log_event(cluster, EVENT_NODE_RESUMED, (struct event_subject){.node = node}, "%s", why);
}

static int find_node(const struct cluster *cluster, const char *name, struct node **node, struct err *err)
{
    *node = node_named(cluster, name);
    return *node ? 0 : err_set(err, -ENOENT, "there is no node '%s'", name);
}

int cluster_drain_node(struct cluster *cluster, const char *name, const char *reason, struct err *err)
{
    struct node *node;
    int rc = find_node(cluster, name, &node, err);
    if (rc == 0)
        drain(cluster, node, DRAIN_ADMIN, reason);
    return rc;
}

int cluster_resume_node(struct cluster *cluster, const char *name, struct err *err)
{
    struct node *node;
    int rc = find_node(cluster, name, &node, err);
    if (rc == 0 && node->record.drained_by != DRAIN_NONE)
        resume(cluster, node, "by an admin");
    return rc;
}

int cluster_remove_node(struct cluster *cluster, const char *name, struct err *err)
{
    struct node *node;
    int rc = find_node(cluster, name, &node, err);
    if (rc < 0)
        return rc;
    if (node->session && !node->quiet)
        return err_set(err, -EBUSY,
                       "node %s is connected, and would join again at once: drain it, then stop its agent, "
                       "and wait a few seconds",
                       name);
    log_event(cluster, EVENT_NODE_REMOVED, (struct event_subject){.node = node}, "by an admin");
    node_abandon(cluster, node, "has been removed");
    node->record.removed = true;
    save_node(cluster, node);
    node_forget(cluster, node);
    return 0;
}

void node_checked_health(struct cluster *cluster, struct node *node, const char *problem)
{
    if (problem[0] && node->record.drained_by == DRAIN_NONE)
        drain(cluster, node, DRAIN_HEALTH_CHECK, problem);
    else if (!problem[0] && node->record.drained_by == DRAIN_HEALTH_CHECK)
        resume(cluster, node, "its health check passes again");
}

static void rest(struct cluster *cluster, struct node *node, uint32_t doublings)
{
    doublings = doublings < REST_DOUBLINGS_MAX ? doublings : REST_DOUBLINGS_MAX;
    node->rest_until_ms = cluster->now.monotonic_ms + ((int64_t)REST_FIRST_MS << doublings);
    cluster->resting_count++;
    node_give_up_holds(cluster, node);
}

void nodes_end_rests(struct cluster *cluster)
{
    for (size_t i = 0; cluster->resting_count > 0 && i < cluster->nodes.count; i++) {
        struct node *node = cluster->nodes.items[i];
        if (node->rest_until_ms && node->rest_until_ms <= cluster->now.monotonic_ms) {
            node->rest_until_ms = 0;
            cluster->resting_count--;
            node_gained_room(cluster, node);
        }
    }
}

static void note_job(struct node_faults *faults, uint64_t job)
{
    for (size_t i = 0; i < faults->job_count; i++)
        if (faults->jobs[i] == job)
            return;
    if (faults->job_count < COUNT_OF(faults->jobs))
        faults->jobs[faults->job_count++] = job;
}

bool node_failed_launch(struct cluster *cluster, struct container *container, const char *detail)
{
    struct node *node = container->node, *large_enough[2];
    struct node_faults *faults = &node->faults;
    struct batch *batch = container->batch;
    uint64_t serial = node->serial;
    batch->failed_widely |= batch->failed_on && batch->failed_on != serial;
    batch->failed_on = serial;
    bool blames_node = batch->has_started || !batch->failed_widely;
    bool known_to_fail = faults->strikes > 0;

    /* Launches that were already on their way when it began to rest are one strike. */
    if (!node->rest_until_ms) {
        rest(cluster, node, blames_node ? faults->strikes : 0);
        faults->strikes += blames_node;
    }
    if (!blames_node)
        return true;
    note_job(faults, batch->record.job);
    if (node->record.drained_by == DRAIN_NONE &&
        (faults->job_count == COUNT_OF(faults->jobs) ||
         (batch->has_started && faults->strikes >= STRIKES_TO_DRAIN))) {
        char reason[DETAIL_SIZE];
        text_format(reason, sizeof reason, "launches keep failing: %s", detail);
        drain(cluster, node, DRAIN_LAUNCH_FAULTS, reason);
    }
    return !known_to_fail ||
           nodes_find(cluster, MEASURE_CAPACITY, &batch->lane->shape->need, large_enough, 2) < 2;
}

void node_launched(struct container *container)
{
    container->batch->has_started = true;
    container->node->faults = (struct node_faults){0};
}
