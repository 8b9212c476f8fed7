/* What agents say, starting with the HELLO in which both sides reconcile. */
#include <errno.h>

#include "allocator/core/container.h"
#include "allocator/core/drain.h"
#include "allocator/core/effects.h"
#include "allocator/core/job.h"
#include "allocator/core/liveness.h"
#include "allocator/core/node.h"
#include "allocator/core/recovery.h"
#include "shared/saturate.h"

static struct node *node_of_session(const struct cluster *cluster, uint64_t session)
{
    struct node *node;
    HASH_FIND(by_session, cluster->sessions, &session, sizeof session, node);
    return node;
}

static void forget_stray(struct cluster *cluster, struct node *node, struct attempt_id id)
{
    ARRAY_FOREACH (stray, &node->strays) {
        if (attempt_id_equal(*stray, id)) {
            *stray = node->strays.items[--node->strays.count];
            node_gained_room(cluster, node);
            return;
        }
    }
}

static void on_ended(struct cluster *cluster, struct node *node, struct attempt_id id,
                     const struct attempt_end *end)
{
    struct container *container = node_attempt(cluster, node, id);
    send_to(cluster, node, MESSAGE_FORGET)->forget = id;
    if (!container) {
        forget_stray(cluster, node, id);
        return;
    }
    struct job *job = container->batch->job;
    container_ended(cluster, container, end);
    job_settle(cluster, job);
}

static void reconcile_running(struct cluster *cluster, struct node *node, const struct known_attempt *known)
{
    struct container *container = node_attempt(cluster, node, known->id);
    if (container) {
        container->listed = true;
        if (known->pid)
            container_started(cluster, container, known->pid);
    }
    if (known->end.reason != END_NONE)
        return;
    if (!container) {
        node_stop_stray(cluster, node, known->id);
        return;
    }
    if (container->record.borrower && !known->borrower)
        container_send_class(cluster, container);
    if (container->batch->job->record.policy.stop.time_limit_ms != known->time_limit_ms)
        container_send_limit(cluster, container);
    if (container->record.stopping != END_NONE)
        container_send_stop(cluster, container);
}

static void reconcile_unlisted(struct cluster *cluster, struct container *container, bool same_epoch)
{
    if (!same_epoch)
        container_lost(cluster, container, "has rebooted or lost its state");
    else if (container->record.pid || container->record.stopping != END_NONE)
        container_lost(cluster, container, "has no record of it");
    else
        container_send_launch(cluster, container);
}

/* For an agent that came back smaller than it was. */
static void demote_beyond_capacity(struct cluster *cluster, struct node *node)
{
    while (!resources_fit(&node->owned, &node->capacity.amounts)) {
        struct resources excess = resources_excess(&node->owned, &node->capacity.amounts);
        struct container *container, *newest = NULL;
        DL_FOREACH2 (node->containers, container, node_next) {
            struct resources relief = excess;
            resources_cap(&relief, container_request(container));
            if (!container->record.borrower && !resources_are_zero(&relief) &&
                (!newest || container->launch_serial > newest->launch_serial))
                newest = container;
        }
        container_revoke(cluster, newest, "its node came back with less capacity than its owners ask for");
    }
}

static void reconcile(struct cluster *cluster, struct node *node, const struct hello *hello, bool same_epoch)
{
    /* Whatever makes room is sent before whatever takes it, so that the node's owners never exceed it. */
    struct attempt_ids expected = node_attempts(node);
    struct container *container;
    DL_FOREACH2 (node->containers, container, node_next)
        container->listed = false;
    for (size_t i = 0; i < hello->attempt_count; i++)
        reconcile_running(cluster, node, &hello->attempts[i]);
    for (size_t i = 0; i < hello->attempt_count; i++)
        if (hello->attempts[i].end.reason != END_NONE)
            on_ended(cluster, node, hello->attempts[i].id, &hello->attempts[i].end);
    demote_beyond_capacity(cluster, node);
    for (size_t i = 0; i < hello->attempt_count; i++)
        if ((container = node_attempt(cluster, node, hello->attempts[i].id)) && hello->attempts[i].borrower &&
            !container->record.borrower)
            container_send_class(cluster, container);
    ARRAY_FOREACH (id, &expected.ids)
        if ((container = node_attempt(cluster, node, *id)) && !container->listed)
            reconcile_unlisted(cluster, container, same_epoch);
    ARRAY_FREE(&expected.ids);
}

static int on_hello(struct cluster *cluster, uint64_t session, const uint8_t key[NODE_KEY_SIZE],
                    const struct hello *hello, struct err *err)
{
    struct node *node = node_named(cluster, hello->node->name);
    if (node && memcmp(node->record.key, key, NODE_KEY_SIZE) != 0)
        return err_set(
            err, -EACCES,
            "the name '%s' belongs to an agent with another key: use that agent's state folder, or "
            "another --name, or free the name with 'sublet node remove %s'",
            hello->node->name, hello->node->name);
    if (hello->node->capacity.cpu_milli <= 0 || hello->node->capacity.memory_bytes <= 0)
        return err_set(err, -EINVAL, "a node needs some CPU and some memory");
    bool same_epoch = node && strcmp(node->record.description.epoch, hello->node->epoch) == 0;
    bool joins = !node || node->record.state == NODE_LOST;

    struct node_record record = {.description = *hello->node, .state = NODE_READY};
    if (node && node->record.drained_by != DRAIN_NONE)
        record.state = NODE_DRAINING;
    memcpy(record.key, key, NODE_KEY_SIZE);
    int rc = node_describe(cluster, &record, &node, err);
    if (rc < 0)
        return rc;
    node_disconnect(cluster, node);
    node->session = session;
    HASH_ADD(by_session, cluster->sessions, session, sizeof node->session, node);
    node_heard(cluster, node);
    save_node(cluster, node);
    if (joins)
        log_event(cluster, EVENT_NODE_JOINED, (struct event_subject){.node = node}, "with %s",
                  resources_text(&cluster->names, &node->capacity.amounts).text);
    send_to(cluster, node, MESSAGE_WELCOME);
    recovery_hear(cluster, node, hello);
    reconcile(cluster, node, hello, same_epoch);
    node_gained_room(cluster, node);
    return 0;
}

static int on_report(struct cluster *cluster, struct node *node, const struct report *report, struct err *err)
{
    uint64_t reflected = report->launches_seen - node->report.launches_seen;
    if (reflected > node->unreflected.count)
        return err_set(err, -EPROTO, "node %s reports launches that it was never sent", node_name(node));
    node->unreflected.count -= reflected;
    if (reflected)
        memmove(node->unreflected.items, node->unreflected.items + reflected,
                node->unreflected.count * sizeof *node->unreflected.items);
    for (size_t i = 0; i < report->usage_count; i++) {
        struct container *container = node_attempt(cluster, node, report->usages[i].id);
        if (container)
            container->used = report->usages[i].used;
    }
    add_saturating(&cluster->totals.harvested_cpu_us, report->harvested_cpu_us);

    struct resources before = node->counted_load.lendable;
    node->report = *report;
    node->report.usages = NULL;
    node->reporting = true;
    node_reported(cluster, node);
    if (cluster->root.pending_containers > 0 && !resources_fit(&node->counted_load.lendable, &before))
        cluster->wants_walk[LINE_BORROW] = true;
    return 0;
}

static void on_starved(struct cluster *cluster, struct container *container)
{
    if (!container->record.borrower || container->record.stopping != END_NONE ||
        !container->batch->job->record.requeue)
        return;
    const struct node *lender = node_find(cluster, MEASURE_LENDABLE, &container->batch->lane->shape->need);
    /* That is where it would go next: starving there again would gain nothing. */
    if (container->hold || (lender && lender != container->node))
        container_stop(cluster, container, END_EVICTED);
}

int cluster_receive(struct cluster *cluster, uint64_t session, const uint8_t key[NODE_KEY_SIZE],
                    const struct message *message, struct err *err)
{
    struct node *node = node_of_session(cluster, session);
    struct container *container;
    if (!node && message->kind == MESSAGE_HELLO)
        return on_hello(cluster, session, key, &message->hello, err);
    if (!node)
        return err_set(err, -ENOTCONN, "the session belongs to no node now, so the agent must join again");
    node_heard(cluster, node);
    switch (message->kind) {
    case MESSAGE_REPORT:
        return on_report(cluster, node, &message->report, err);
    case MESSAGE_STARTED:
        if ((container = node_attempt(cluster, node, message->started.id)))
            container_started(cluster, container, message->started.pid);
        return 0;
    case MESSAGE_ENDED:
        on_ended(cluster, node, message->ended.id, &message->ended.end);
        return 0;
    case MESSAGE_HEALTH:
        node_checked_health(cluster, node, message->health.problem);
        return 0;
    case MESSAGE_STARVED:
        if ((container = node_attempt(cluster, node, message->starved)))
            on_starved(cluster, container);
        return 0;
    default:
        return err_set(err, -EPROTO, "node %s sent a message that is out of place", node_name(node));
    }
}

void cluster_disconnect(struct cluster *cluster, uint64_t session)
{
    struct node *node = node_of_session(cluster, session);
    if (node)
        node_disconnect(cluster, node);
}
