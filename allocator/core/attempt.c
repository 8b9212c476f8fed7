/* How an attempt begins, and what follows from the way it ends. */
#include <inttypes.h>

#include "allocator/core/books.h"
#include "allocator/core/container.h"
#include "allocator/core/drain.h"
#include "allocator/core/effects.h"
#include "allocator/core/line.h"
#include "allocator/core/node.h"
#include "shared/saturate.h"
#include "shared/units.h"

enum {
    NODE_FAULTS_MAX = 5, /* Starts that may fail for a node's reasons before the container does. */
    BACKOFF_FIRST_MS = 1000,
    BACKOFF_DOUBLINGS_MAX = 8, /* A little over four minutes. */
};

static bool backoff_order(const struct heap_item *a, const struct heap_item *b)
{
    return OWNER_OF(a, struct container, in_backoff)->borrow_after_ms <
           OWNER_OF(b, struct container, in_backoff)->borrow_after_ms;
}

void containers_end_backoffs(struct cluster *cluster)
{
    for (struct heap_item *top; (top = heap_top(&cluster->backoff));) {
        struct container *container = OWNER_OF(top, struct container, in_backoff);
        if (container->borrow_after_ms > cluster->now.monotonic_ms)
            break;
        heap_remove(&cluster->backoff, top, backoff_order);
        container->awaits_retry = false;
        line_update_container(cluster, container);
    }
}

static bool is_own_fault(enum end_reason reason)
{
    return reason == END_EXITED || reason == END_OUT_OF_MEMORY || reason == END_TIME_LIMIT ||
           reason == END_LAUNCH_FAILED;
}

/* Before the retry that it has last used. */
static int64_t retry_delay_ms(const struct container *container)
{
    int64_t first_ms = container->batch->job->record.policy.retry_delay_ms, delay_ms = first_ms;
    for (uint32_t retry = 1; retry < container->record.retries && delay_ms < RETRY_DELAY_MS_MAX; retry++)
        delay_ms *= 2;
    return clamped(delay_ms, 0, first_ms > RETRY_DELAY_MS_MAX ? first_ms : RETRY_DELAY_MS_MAX);
}

static void await_retry(struct cluster *cluster, struct container *container, int64_t wait_ms)
{
    if (wait_ms <= 0)
        return;
    container->awaits_retry = true;
    container->borrow_after_ms = cluster->now.monotonic_ms + wait_ms;
    heap_place(&cluster->backoff, &container->in_backoff, backoff_order);
}

void container_resume_retry_delay(struct cluster *cluster, struct container *container)
{
    const struct live_record *record = &container->record;
    if (record->retries == 0 || !container->end || !is_own_fault(container->end->reason))
        return;
    int64_t delay_ms = retry_delay_ms(container);
    await_retry(cluster, container, delay_ms - clamped(cluster->now.wall_ms - record->ended_ms, 0, delay_ms));
}

/* The container must be out of the books. */
static void record_attempt(struct cluster *cluster, struct container *container, struct node *node,
                           bool borrower)
{
    struct live_record *record = &container->record;
    heap_remove(&cluster->backoff, &container->in_backoff, backoff_order);
    container->node = node;
    container->hold = NULL;
    container->awaits_retry = false;
    container->backfills = 0;
    container->launch_serial = ++cluster->launch_serial;
    record->id.attempt++;
    record->borrower = borrower;
    text_copy(record->node, sizeof record->node, node_name(node));
    record->started_ms = cluster->now.wall_ms;
    record->ended_ms = 0;
    container_set_end(container, NULL);
}

static void begin_attempt(struct cluster *cluster, struct container *container, struct node *node,
                          bool borrower)
{
    record_attempt(cluster, container, node, borrower);
    container_send_launch(cluster, container);
}

void container_adopt(struct cluster *cluster, struct container *container, struct node *node,
                     const struct known_attempt *known)
{
    books_remove(cluster, container);
    if (container->node)
        node_gained_room(cluster, container->node);
    record_attempt(cluster, container, node, known->borrower);
    container->record.id = known->id;
    container->record.state = STATE_PENDING;
    container->record.pid = 0;
    container->record.stopping = END_NONE;
    books_add(cluster, container);
}

void container_launch(struct cluster *cluster, struct container *container, struct node *node, bool borrower)
{
    books_remove(cluster, container);
    begin_attempt(cluster, container, node, borrower);
    books_add(cluster, container);
}

/* STATE_PENDING if it is to run again. */
static enum run_state outcome_of(const struct container *container, const struct attempt_end *end)
{
    if (container->record.stopping == END_CANCELLED)
        return STATE_CANCELLED;
    switch (end->reason) {
    case END_EXITED:
        return end->exit_code == 0 ? STATE_SUCCEEDED : STATE_FAILED;
    case END_CANCELLED:
        return STATE_CANCELLED;
    case END_DECLINED:
        return STATE_PENDING;
    case END_NODE_FAULT:
        return container->record.node_faults <= NODE_FAULTS_MAX ? STATE_PENDING : STATE_FAILED;
    case END_EVICTED:
    case END_NODE_LOST:
    case END_SUPERSEDED:
        return container->batch->job->record.requeue ? STATE_PENDING : STATE_FAILED;
    default:
        return STATE_FAILED;
    }
}

struct failure_text {
    char text[64];
};

/* Not the end's detail: events are public, and it may quote the command. */
static struct failure_text failure_text(const struct attempt_end *end)
{
    struct failure_text failure;
    if (end->reason == END_EXITED)
        text_format(failure.text, sizeof failure.text, "failed with exit code %d", end->exit_code);
    else
        text_format(failure.text, sizeof failure.text, "failed: %s", end_reason_names[end->reason]);
    return failure;
}

/* The container must be out of the books. */
static void finish(struct cluster *cluster, struct container *container, enum run_state outcome,
                   const struct node *node)
{
    struct job_record *job = &container->batch->job->record;
    const struct attempt_end *end = container->end;
    heap_remove(&cluster->backoff, &container->in_backoff, backoff_order);
    container_drop_hold(cluster, container);
    container->record.state = outcome;
    container->record.ended_ms = cluster->now.wall_ms;
    job->counts.succeeded += outcome == STATE_SUCCEEDED;
    job->counts.failed += outcome == STATE_FAILED;
    job->counts.cancelled += outcome == STATE_CANCELLED;
    if (batch_is_master(container->batch))
        job->master_result = outcome;
    struct event_subject subject = {.container = container, .node = node};
    if (outcome == STATE_FAILED)
        log_event(cluster, EVENT_ENDED, subject, "%s", failure_text(end).text);
    else
        log_event(cluster, EVENT_ENDED, subject, "%s", run_state_names[outcome]);
    books_add(cluster, container);
    container_destroy(cluster, container);
}

/* It keeps its ticket. Only its next loan is put off, and never for a first eviction. */
static void requeue(struct cluster *cluster, struct container *container)
{
    struct live_record *record = &container->record;
    record->state = STATE_PENDING;
    record->pid = 0;
    if (job_free_slots(container->batch->job) == 0)
        container_drop_hold(cluster, container);
    if (container->hold) {
        begin_attempt(cluster, container, container->hold, false);
    } else if (container->end->reason != END_EVICTED || record->evictions > 1) {
        uint32_t doublings = container->end->reason == END_EVICTED ? record->evictions - 2 : 0;
        doublings = doublings < BACKOFF_DOUBLINGS_MAX ? doublings : BACKOFF_DOUBLINGS_MAX;
        container->borrow_after_ms = cluster->now.monotonic_ms + ((int64_t)BACKOFF_FIRST_MS << doublings);
        heap_place(&cluster->backoff, &container->in_backoff, backoff_order);
    }
    books_add(cluster, container);
}

static bool may_retry(const struct container *container)
{
    const struct job_record *job = &container->batch->job->record;
    return job->requeue && container->record.retries < job->policy.retries &&
           is_own_fault(container->end->reason);
}

/* It keeps its ticket, but not its hold: that room would be idle throughout the delay. */
static void retry(struct cluster *cluster, struct container *container, const struct node *node)
{
    struct live_record *record = &container->record;
    record->state = STATE_PENDING;
    record->pid = 0;
    record->retries++;
    container_drop_hold(cluster, container);
    await_retry(cluster, container, retry_delay_ms(container));
    log_event(cluster, EVENT_REQUEUED, (struct event_subject){.container = container, .node = node},
              "%s; retry %" PRIu32 " of %" PRIu32 " in %s", failure_text(container->end).text,
              record->retries, container->batch->job->record.policy.retries,
              duration_text(retry_delay_ms(container)).text);
    books_add(cluster, container);
}

void container_ended(struct cluster *cluster, struct container *container, const struct attempt_end *end)
{
    struct live_record *record = &container->record;
    struct node *node = container->node;
    struct event_subject subject = {.container = container, .node = node};
    if (end->reason == END_NODE_FAULT)
        record->node_faults += node_failed_launch(cluster, container, end->detail);
    enum run_state outcome = outcome_of(container, end);

    books_remove(cluster, container);
    node_gained_room(cluster, node);
    container->node = NULL;
    container->used = (struct usage){0};
    container_set_end(container, end);
    record->ended_ms = cluster->now.wall_ms;
    if (end->reason == END_EVICTED && !record->borrower && record->stopping == END_NONE) {
        cluster->totals.owners_killed++;
        cluster->totals.owner_killed_ms = cluster->now.wall_ms;
    }
    record->stopping = END_NONE;
    if (outcome == STATE_CANCELLED)
        container->end->reason = END_CANCELLED;
    if (container->end->reason == END_EVICTED) {
        record->evictions++;
        cluster->totals.evictions++;
        add_saturating(&cluster->totals.wasted_cpu_us, end->cpu_us);
        save_totals(cluster);
        log_event(cluster, EVENT_EVICTED, subject, "%s", end->detail);
    } else if (outcome == STATE_PENDING) {
        log_event(cluster, EVENT_REQUEUED, subject, "%s: %s", end_reason_names[end->reason], end->detail);
    }
    record->state = outcome;
    ARRAY_PUSH(&cluster->effects.ended_attempts, container_record_of(container));
    if (outcome == STATE_PENDING)
        requeue(cluster, container);
    else if (outcome == STATE_FAILED && may_retry(container))
        retry(cluster, container, node);
    else
        finish(cluster, container, outcome, node);
}

void container_give_up(struct cluster *cluster, struct container *container, const char *detail)
{
    books_remove(cluster, container);
    container_set_end(container, &(struct attempt_end){.reason = END_NODE_LOST, .exit_code = -1});
    text_copy(container->end->detail, sizeof container->end->detail, detail);
    finish(cluster, container, STATE_FAILED, NULL);
}

void container_cancel(struct cluster *cluster, struct container *container)
{
    struct attempt_end cancelled = {.reason = END_CANCELLED, .exit_code = -1};
    if (!container->node) {
        books_remove(cluster, container);
        container_set_end(container, &cancelled);
        if (container->batch->job->record.failed_dependency)
            container->end->reason = END_DEPENDENCY_FAILED;
        finish(cluster, container, STATE_CANCELLED, NULL);
    } else if (container->node->record.state == NODE_LOST) {
        container_ended(cluster, container, &cancelled); /* If it returns, the attempt is a stray. */
    } else if (container->record.stopping != END_CANCELLED) {
        container_stop(cluster, container, END_CANCELLED);
    }
}
