#include "allocator/core/liveness.h"

#include "allocator/core/container.h"
#include "allocator/core/effects.h"
#include "allocator/core/gather.h"
#include "allocator/core/job.h"
#include "allocator/core/node.h"
#include "shared/units.h"

enum { REPORT_STALE_MS = 3 * REPORT_INTERVAL_MS };

struct attempt_ids node_attempts(const struct node *node)
{
    struct attempt_ids attempts = {0};
    const struct container *container;
    DL_FOREACH2 (node->containers, container, node_next)
        ARRAY_PUSH(&attempts.ids, container->record.id);
    return attempts;
}

struct container *node_attempt(const struct cluster *cluster, const struct node *node, struct attempt_id id)
{
    struct container *container = container_find(cluster, id.job, id.index);
    return container && container->node == node && container->record.id.attempt == id.attempt ? container
                                                                                              : NULL;
}

void node_heard(struct cluster *cluster, struct node *node)
{
    if (node->written_off)
        cluster->live_node_count++;
    else
        DL_DELETE(cluster->by_silence, node);
    DL_APPEND(cluster->by_silence, node);
    node->written_off = false;
    node->heard_ms = cluster->now.monotonic_ms;
    node->excused_ms = cluster->excused_ms;
    if (node->quiet) {
        node->quiet = false;
        node_gained_room(cluster, node);
    }
}

void node_disconnect(struct cluster *cluster, struct node *node)
{
    if (!node->session)
        return;
    HASH_DELETE(by_session, cluster->sessions, node);
    node->session = 0;
    node->reporting = false;
    node->report.launches_seen = 0;
    node->unreflected.count = node->strays.count = 0;
    node_give_up_holds(cluster, node);
}

void node_give_up_holds(struct cluster *cluster, struct node *node)
{
    while (node->holds)
        container_revoke(cluster, node->holds, "");
    if (node->gatherer)
        gather_release(cluster, node->gatherer);
    node_changed(cluster, node);
    cluster->wants_walk[LINE_OWN] = true;
}

void node_stop_stray(struct cluster *cluster, struct node *node, struct attempt_id id)
{
    /* The node takes no work until it is gone: its room is not in the books. A repeated launch may
     * count on that room even so, which is why it is demoted first. */
    struct message *message = send_to(cluster, node, MESSAGE_RECLASS);
    message->reclass.id = id;
    message->reclass.borrower = true;
    message = send_to(cluster, node, MESSAGE_STOP);
    message->stop.id = id;
    message->stop.reason = END_SUPERSEDED;
    text_copy(message->stop.detail, sizeof message->stop.detail, "the allocator had given this attempt up");
    ARRAY_PUSH(&node->strays, id);
    node_give_up_holds(cluster, node);
}

void container_lost(struct cluster *cluster, struct container *container, const char *why)
{
    struct job *job = container->batch->job;
    struct attempt_end end = {.reason = END_NODE_LOST, .exit_code = -1};
    text_format(end.detail, sizeof end.detail, "node %s %s", node_name(container->node), why);
    container_ended(cluster, container, &end);
    job_settle(cluster, job);
}

static void end_attempts(struct cluster *cluster, struct node *node, bool only_cancelled, const char *why)
{
    struct attempt_ids attempts = node_attempts(node);
    ARRAY_FOREACH (id, &attempts.ids) {
        struct container *container = node_attempt(cluster, node, *id);
        if (container && (!only_cancelled || container->record.stopping == END_CANCELLED))
            container_lost(cluster, container, why);
    }
    ARRAY_FREE(&attempts.ids);
}

static void end_silent_attempts(struct cluster *cluster, struct node *node, bool only_cancelled)
{
    char why[64];
    text_format(why, sizeof why, "has been silent for %s",
                duration_text(cluster->now.monotonic_ms - node->heard_ms).text);
    end_attempts(cluster, node, only_cancelled, why);
}

static void lose(struct cluster *cluster, struct node *node)
{
    node_disconnect(cluster, node);
    node_set_state(cluster, node, NODE_LOST);
    save_node(cluster, node);
    log_event(cluster, EVENT_NODE_LOST, (struct event_subject){.node = node}, "silent for %s",
              duration_text(cluster->now.monotonic_ms - node->heard_ms).text);
    end_silent_attempts(cluster, node, true);
}

static void write_off(struct cluster *cluster, struct node *node)
{
    DL_DELETE(cluster->by_silence, node);
    cluster->live_node_count--;
    node->written_off = true;
    end_silent_attempts(cluster, node, false);
}

void node_abandon(struct cluster *cluster, struct node *node, const char *why)
{
    node_disconnect(cluster, node);
    node_set_state(cluster, node, NODE_LOST);
    end_attempts(cluster, node, false, why);
    if (!node->written_off)
        write_off(cluster, node);
}

void cluster_excuse_silence(struct cluster *cluster, int64_t duration_ms)
{
    cluster->excused_ms += duration_ms;
}

static int64_t unexcused_silence_ms(const struct cluster *cluster, const struct node *node)
{
    return cluster->now.monotonic_ms - node->heard_ms - (cluster->excused_ms - node->excused_ms);
}

void nodes_check_silence(struct cluster *cluster)
{
    int64_t now_ms = cluster->now.monotonic_ms;
    /* The gap between two reports is no silence, however short the timeout. */
    int64_t timeout_ms = cluster->config.node_timeout_ms;
    timeout_ms = timeout_ms > 2 * REPORT_INTERVAL_MS ? timeout_ms : 2 * REPORT_INTERVAL_MS;
    /* Half of it, so that nodes cut off together are all seen as silent before the first is written off. */
    int64_t silent_ms = timeout_ms / 2 < REPORT_STALE_MS ? timeout_ms / 2 : REPORT_STALE_MS;

    size_t silent = 0;
    struct node *node, *next;
    for (node = cluster->by_silence; node && now_ms - node->heard_ms > silent_ms; node = node->next)
        silent++;
    /* Then the fault is more likely ours, and their work is probably running well. */
    if (2 * silent > cluster->live_node_count)
        cluster->cut_off_ms = now_ms;

    for (node = cluster->by_silence; silent > 0; node = next, silent--) {
        next = node->next;
        if (!node->quiet && now_ms - node->heard_ms > REPORT_STALE_MS) {
            node->quiet = true;
            node->reporting = false;
            if (node->gatherer)
                gather_release(cluster, node->gatherer);
            node_changed(cluster, node);
        }
        if (unexcused_silence_ms(cluster, node) <= timeout_ms ||
            now_ms - cluster->awake_since_ms <= timeout_ms)
            continue;
        if (node->record.state != NODE_LOST)
            lose(cluster, node);
        if (!node->containers || now_ms - cluster->cut_off_ms > timeout_ms)
            write_off(cluster, node);
    }
}
