#include "allocator/core/container.h"

#include "allocator/core/books.h"
#include "allocator/core/drain.h"
#include "allocator/core/effects.h"
#include "allocator/core/line.h"
#include "allocator/core/node.h"
#include "shared/units.h"

enum { REVERSAL_PAUSE_MS = 60 * 1000 };

struct container *container_find(const struct cluster *cluster, uint64_t job, uint32_t index)
{
    struct container_key key = {job, index};
    struct container *container;
    HASH_FIND(hh, cluster->containers, &key, sizeof key, container);
    return container;
}

_Static_assert(sizeof(struct live_record) + sizeof(struct attempt_end) == sizeof(struct container_record),
               "a new field belongs in both records, and in the two functions below");

static struct live_record live_record_of(const struct container_record *record)
{
    struct live_record live = {.id = record->id,
                               .state = record->state,
                               .borrower = record->borrower,
                               .pid = record->pid,
                               .stopping = record->stopping,
                               .evictions = record->evictions,
                               .node_faults = record->node_faults,
                               .retries = record->retries,
                               .started_ms = record->started_ms,
                               .ended_ms = record->ended_ms};
    memcpy(live.node, record->node, sizeof live.node);
    return live;
}

struct container_record container_record_of(const struct container *container)
{
    const struct live_record *live = &container->record;
    struct container_record record = {.id = live->id,
                                      .state = live->state,
                                      .borrower = live->borrower,
                                      .pid = live->pid,
                                      .stopping = live->stopping,
                                      .evictions = live->evictions,
                                      .node_faults = live->node_faults,
                                      .retries = live->retries,
                                      .started_ms = live->started_ms,
                                      .ended_ms = live->ended_ms,
                                      .end = container->end ? *container->end
                                                            : (struct attempt_end){.exit_code = -1}};
    memcpy(record.node, live->node, sizeof record.node);
    return record;
}

void container_set_end(struct container *container, const struct attempt_end *end)
{
    free(container->end);
    container->end = end ? memcpy(xcalloc(1, sizeof *end), end, sizeof *end) : NULL;
}

struct container *container_create(struct cluster *cluster, struct batch *batch,
                                   const struct container_record *record)
{
    struct container *container = xcalloc(1, sizeof *container);
    container->record = live_record_of(record);
    container_set_end(container, record->end.reason == END_NONE ? NULL : &record->end);
    container->batch = batch;
    container->importance = job_importance(&batch->job->record);
    container->key = (struct container_key){record->id.job, record->id.index};
    HASH_ADD(hh, cluster->containers, key, sizeof container->key, container);
    DL_APPEND2(batch->job->containers, container, job_prev, job_next);
    batch->container_count++;
    return container;
}

struct container *container_create_next(struct cluster *cluster, struct batch *batch)
{
    INVARIANT(batch_unstarted(batch) > 0);
    const struct ranges *array = &batch->job->array;
    uint32_t index = batch->record.next_index;
    if (array->count)
        index = ranges_value_at(array, ranges_rank(array, index));
    batch->record.next_index = index + 1;
    struct container_record record = {.id = {batch->record.job, index, 0}, .end.exit_code = -1};
    struct container *container = container_create(cluster, batch, &record);
    /* The books already count it as pending. */
    line_update_container(cluster, container);
    save_batch(cluster, batch);
    save_container(cluster, container);
    return container;
}

struct container *container_at_head(struct cluster *cluster, struct lane *lane, enum line line)
{
    struct batch *batch = lane_head(lane, line);
    struct container *container = batch_head(batch, line);
    return container ? container : container_create_next(cluster, batch);
}

void container_destroy(struct cluster *cluster, struct container *container)
{
    struct batch *batch = container->batch;
    HASH_DEL(cluster->containers, container);
    DL_DELETE2(batch->job->containers, container, job_prev, job_next);
    batch->container_count--;
    free(container->end);
    free(container);
}

void container_send_launch(struct cluster *cluster, const struct container *container)
{
    const struct job_record *job = &container->batch->job->record;
    struct launch *launch = &send_to(cluster, container->node, MESSAGE_LAUNCH)->launch;
    launch->id = container->record.id;
    launch->borrower = container->record.borrower;
    launch->master = batch_is_master(container->batch);
    launch->priority = job->priority;
    launch->exclusive_cores = job->policy.exclusive_cores;
    launch->terms = job->policy.stop;
    text_copy(launch->user, sizeof launch->user, job->user);
    resources_to_spec(&cluster->names, container_request(container), &launch->request);
    ARRAY_PUSH(&container->node->unreflected,
               ((struct usage){launch->request.cpu_milli, launch->request.memory_bytes}));
}

void container_send_class(struct cluster *cluster, const struct container *container)
{
    struct message *message = send_to(cluster, container->node, MESSAGE_RECLASS);
    message->reclass.id = container->record.id;
    message->reclass.borrower = container->record.borrower;
}

void container_send_limit(struct cluster *cluster, const struct container *container)
{
    struct message *message = send_to(cluster, container->node, MESSAGE_LIMIT);
    message->limit.id = container->record.id;
    message->limit.time_limit_ms = container->batch->job->record.policy.stop.time_limit_ms;
}

void container_send_stop(struct cluster *cluster, const struct container *container)
{
    struct message *message = send_to(cluster, container->node, MESSAGE_STOP);
    message->stop.id = container->record.id;
    message->stop.reason = container->record.stopping;
    if (container->record.stopping == END_EVICTED)
        text_format(message->stop.detail, sizeof message->stop.detail,
                    "It had starved for longer than it had usefully run, getting %s of its %s CPUs after %s, "
                    "and another node can run it.",
                    cpus_text(container->used.cpu_milli).text,
                    cpus_text(container_request(container)->of[RESOURCE_CPU]).text,
                    duration_text(cluster->now.wall_ms - container->record.started_ms).text);
}

void container_started(struct cluster *cluster, struct container *container, int32_t pid)
{
    struct job *job = container->batch->job;
    if (container->record.state == STATE_RUNNING)
        return;
    bool first = job->record.started_ms == 0;
    if (first)
        job->record.started_ms = cluster->now.wall_ms;
    container->record.pid = pid;
    node_launched(container);
    books_count_running(cluster, container);
    if (first && job->record.master)
        line_update_job(cluster, job);
    log_event(cluster, EVENT_STARTED, (struct event_subject){.container = container, .node = container->node},
              container->record.borrower ? "as a borrower" : "as an owner");
}

void container_drop_hold(struct cluster *cluster, struct container *container)
{
    if (container->hold)
        node_gained_room(cluster, container->hold);
    container->hold = NULL;
}

void container_grant(struct cluster *cluster, struct container *container, struct node *node)
{
    if (!container->node) {
        container_launch(cluster, container, node, false);
        return;
    }
    struct event_subject subject = {.container = container, .node = node};
    books_remove(cluster, container);
    container_drop_hold(cluster, container);
    if (node == container->node && container->record.stopping == END_NONE) {
        container->record.borrower = false;
        container_send_class(cluster, container);
        cluster->totals.promotions++;
        save_totals(cluster);
        log_event(cluster, EVENT_PROMOTED, subject, "its turn came, and its node has room for %s",
                  resources_text(&cluster->names, container_request(container)).text);
    } else {
        container->hold = node;
        node_unsettle(cluster, node);
        node_unsettle(cluster, container->node);
        log_event(cluster, EVENT_HELD, subject, "its turn came: %s are held for it here while it runs on %s",
                  resources_text(&cluster->names, container_request(container)).text,
                  node_name(container->node));
    }
    books_add(cluster, container);
}

void container_revoke(struct cluster *cluster, struct container *container, const char *why)
{
    if (container->won_round == cluster->round + 1)
        container->preempt_after_ms = cluster->now.monotonic_ms + REVERSAL_PAUSE_MS;
    books_remove(cluster, container);
    container->backfills = 0;
    if (container->hold) {
        container_drop_hold(cluster, container);
    } else {
        container->record.borrower = true;
        container_send_class(cluster, container);
        node_gained_room(cluster, container->node);
        cluster->totals.demotions++;
        save_totals(cluster);
        log_event(cluster, EVENT_DEMOTED,
                  (struct event_subject){.container = container, .node = container->node}, "%s", why);
    }
    books_add(cluster, container);
}

void container_stop(struct cluster *cluster, struct container *container, enum end_reason reason)
{
    books_remove(cluster, container);
    container->record.stopping = reason;
    if (reason == END_CANCELLED)
        container_drop_hold(cluster, container);
    books_add(cluster, container);
    container_send_stop(cluster, container);
}
