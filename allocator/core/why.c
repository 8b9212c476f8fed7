#include "allocator/core/why.h"

#include <inttypes.h>

#include "allocator/core/fair_share.h"
#include "allocator/core/gate.h"
#include "allocator/core/job.h"
#include "allocator/core/line.h"
#include "allocator/core/node.h"
#include "allocator/core/plan.h"
#include "allocator/core/preempt.h"
#include "allocator/core/queue.h"
#include "allocator/core/recovery.h"
#include "shared/units.h"

static struct resources_text amounts(const struct explanation *why, const struct resources *resources)
{
    return resources_text(&why->cluster->names, resources);
}

struct reason_view *add_reason(struct explanation *why, const char *code, const char *remedy,
                               const char *format, ...)
{
    INVARIANT(why->out->count < REASONS_MAX);
    struct reason_view *reason = &why->out->reasons[why->out->count++];
    *reason = (struct reason_view){.code = code, .remedy = remedy};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(reason->message, sizeof reason->message, format, arguments);
    va_end(arguments);
    return reason;
}

static void add_numbers(struct reason_view *reason, const struct resources *needed,
                        struct resources available)
{
    reason->has_numbers = true;
    reason->needed = *needed;
    reason->available = resources_excess(&available, &(struct resources){0});
}

const struct node *nearest_node(const struct cluster *cluster, enum node_measure measure,
                                const struct room *need)
{
    const struct node *nearest = NULL;
    double least = 0;
    ARRAY_FOREACH (node, &cluster->nodes) {
        bool usable = measure == MEASURE_CAPACITY
                          ? room_is_eligible(need, &(*node)->capacity)
                          : node_is_open(*node) && room_fits(need, &(*node)->capacity);
        if (!usable)
            continue;
        struct resources room = node_measure(*node, measure).amounts;
        struct resources missing = resources_excess(&need->amounts, &room);
        double distance = resources_dominant_share(&missing, &need->amounts);
        if (!nearest || distance < least) {
            nearest = *node;
            least = distance;
        }
    }
    return nearest;
}

static const char *which_nodes(const struct room *need)
{
    return !need->filter ? "" : need->filter->only ? " that it asks for" : " that it does not exclude";
}

void explain_misfit(const struct cluster *cluster, const struct room *need, char *out, size_t size)
{
    const struct node *nearest = nearest_node(cluster, MEASURE_CAPACITY, need);
    bool labelled = !label_set_covers(&(struct label_set){0}, &need->labels);
    text_format(out, size, "no node%s can fit %s: ", which_nodes(need),
                resources_text(&cluster->names, &need->amounts).text);
    if (!nearest) {
        text_append(out, size, "%s",
                    cluster->nodes.count == 0             ? "no agent has joined yet"
                    : labelled                            ? "none has all the required labels"
                    : need->filter && !need->filter->only ? "it excludes them all"
                                                          : "no such node has joined");
        return;
    }
    struct resources missing = resources_excess(&need->amounts, &nearest->capacity.amounts);
    text_append(out, size, "the nearest, %s, has %s and is short of %s", node_name(nearest),
                resources_text(&cluster->names, &nearest->capacity.amounts).text,
                resources_text(&cluster->names, &missing).text);
}

static void explain_gate(struct explanation *why)
{
    const struct member *member = why->job->member;
    const struct queue *queue;
    enum gate_limit limit = gate_check(why->cluster, why->job, &queue);
    if (limit == GATE_QUEUE_JOBS) {
        add_reason(why, "queue_job_limit",
                   "It enters the line when one of them ends, or max_running_jobs is raised.",
                   "queue %s already runs its limit of %" PRIu32 " jobs", queue->name,
                   queue->config->limits.running);
    } else if (limit == GATE_USER_JOBS) {
        add_reason(why, "user_job_limit",
                   "It enters the line when one of them ends, or max_running_jobs_per_user is raised.",
                   "user %s already runs the limit of %" PRIu32 " jobs in queue %s", member->user,
                   queue->config->limits.running_per_user, queue->name);
    } else if (limit == GATE_OPEN) {
        add_reason(why, "behind_own_job",
                   "It enters the line after that job, or ahead of it with a higher priority.",
                   "an earlier job of user %s waits for the master limit of queue %s", member->user,
                   queue->name);
    } else {
        bool whole = limit == GATE_QUEUE_MASTERS;
        struct resources most = (whole ? queue_master_limit : user_master_limit)(why->cluster, queue);
        const struct resources *masters = whole ? &queue->masters : &member->masters;
        struct reason_view *reason = add_reason(
            why, "master_limit", "It enters the line when a master ends, or max_master_percent is raised.",
            "the masters of %s %s take %s of a limit of %s, and this one needs %s", whole ? "queue" : "user",
            whole ? queue->name : member->user, amounts(why, masters).text, amounts(why, &most).text,
            amounts(why, &why->job->master_charge).text);
        add_numbers(reason, &why->job->master_charge, resources_excess(&most, masters));
    }
}

static bool explain_limit(struct explanation *why, const struct resources *request)
{
    const struct member *member = why->job->member;
    for (const struct queue *queue = member->queue; queue; queue = queue->parent) {
        struct resources left = resources_excess(&queue->maximum, &queue->taken[LINE_OWN]);
        if (!queue->bounded || resources_fit(request, &left))
            continue;
        const char *remedy =
            resources_fit(request, &queue->maximum)
                ? "It gets its turn when containers of that queue end, or the maximum is raised."
                : "Ask for less, use another queue, or have the maximum raised.";
        add_numbers(
            add_reason(why, "queue_maximum", remedy, "it needs %s, and queue %s has %s of its maximum of %s",
                       amounts(why, request).text, queue->name, amounts(why, &queue->taken[LINE_OWN]).text,
                       amounts(why, &queue->maximum).text),
            request, left);
        return true;
    }
    struct resources left = member_room(member->queue, member), cap = member->queue->user_cap;
    if (resources_fit(request, &left))
        return false;
    resources_cap(&cap, &member->queue->maximum);
    resources_cap(&left, &cap);
    const char *remedy =
        resources_fit(request, &cap)
            ? "It gets its turn when the user's containers end, or user_limit_factor is raised."
            : "Ask for less, use another queue, or have user_limit_factor raised.";
    add_numbers(add_reason(why, "user_limit", remedy,
                           "it needs %s, and user %s has %s of the %s that one user may have in queue %s",
                           amounts(why, request).text, member->user,
                           amounts(why, &member->taken[LINE_OWN]).text, amounts(why, &cap).text,
                           member->queue->name),
                request, left);
    return true;
}

static void explain_room(struct explanation *why, const struct lane *lane, const struct node *nearest)
{
    const struct resources *request = lane_request(lane);
    if (lane->gather_node) {
        add_numbers(add_reason(why, "no_room",
                               "It gets the rest as owners end there, or sooner on another node.",
                               "no node%s has %s unbooked; %s is held so far on %s",
                               which_nodes(&lane->shape->need), amounts(why, request).text,
                               amounts(why, &lane->gathered).text, node_name(lane->gather_node)),
                    request, lane->gathered);
        return;
    }
    struct resources room = node_measure(nearest, MEASURE_FREE).amounts;
    add_numbers(add_reason(why, "no_room",
                           "It gets room in its turn as owners end. A smaller request may fit sooner.",
                           "no node%s has %s unbooked; the nearest, %s, has %s",
                           which_nodes(&lane->shape->need), amounts(why, request).text, node_name(nearest),
                           amounts(why, &room).text),
                request, room);
}

/* Says nothing if the job's reservation has room for it: then the cause lies on the nodes. */
static void explain_reservation(struct explanation *why, const struct resources *request)
{
    const struct queue *leaf = why->job->member->queue;
    const struct reservation *reservation = leaf->reservation;
    struct resources left = resources_excess(&leaf->guarantee, &leaf->taken[LINE_OWN]);
    struct reason_view *reason;
    if (resources_fit(request, &left))
        return;
    if (resources_are_zero(&reservation->amount))
        reason = add_reason(
            why, "reservation_not_begun", "Until then it gets only room that is unallocated or idle.",
            "reservation %" PRIu64 " has nothing booked for now, and grows in %s", reservation->head.id,
            duration_text(1000 * later(reservation->next_change_s - now_s(why->cluster), 0)).text);
    else if (!resources_fit(&reservation->amount, &leaf->guarantee))
        reason = add_reason(
            why, "reservation_at_risk", "It gets the rest when the plan grows again, or older bookings end.",
            "reservation %" PRIu64 " booked %s, but the plan has shrunk and older bookings leave it %s",
            reservation->head.id, amounts(why, &reservation->amount).text,
            amounts(why, &leaf->guarantee).text);
    else
        reason =
            add_reason(why, "reservation_full",
                       "It gets its turn when containers of the reservation end, or more is booked.",
                       "it needs %s, and reservation %" PRIu64 " has %s of the %s booked for now",
                       amounts(why, request).text, reservation->head.id,
                       amounts(why, &leaf->taken[LINE_OWN]).text, amounts(why, &reservation->amount).text);
    add_numbers(reason, request, left);
}

static void explain_booked_plan(struct explanation *why, const struct queue *queue)
{
    struct resources booked = resources_excess(&queue->guarantee, &queue->ordinary->guarantee);
    if (!resources_are_zero(&booked))
        add_reason(why, "plan_booked", "A job without a reservation is guaranteed only what is not booked.",
                   "reservations have booked %s of the %s of queue %s for now", amounts(why, &booked).text,
                   amounts(why, &queue->guarantee).text, queue->name);
}

/* Why nobody is demoted for it. */
static void explain_standing(struct explanation *why, const struct batch *batch)
{
    const struct member *member = why->job->member;
    struct queue *queue = member->queue;
    bool under = queue_level(why->cluster, queue) < 1;
    add_numbers(
        add_reason(why, under ? "no_victims" : "queue_at_guarantee",
                   under ? "A smaller request, one that fits inside the guarantee, can win room back."
                         : "Only a queue under its guarantee takes room back from others.",
                   "queue %s has %s of its guarantee of %s%s", queue->name,
                   amounts(why, &queue->taken[LINE_OWN]).text, amounts(why, &queue->guarantee).text,
                   under ? ", but demoting what other queues can spare would not make room on any node" : ""),
        lane_request(batch->lane), resources_excess(&queue->guarantee, &queue->taken[LINE_OWN]));
    if (queue->parent->ordinary == queue)
        explain_booked_plan(why, queue->parent);

    struct resources reach = queue_reach(why->cluster, queue);
    struct resources limit =
        fair_limit(why->cluster, queue, member->weight, fair_level(why->cluster, queue, &reach), &reach);
    if (HASH_COUNT(queue->members) > 1 && !is_under_limit(&member->taken[LINE_OWN], &limit))
        add_reason(why, "user_at_fair_share", "Users under their share are served first.",
                   "user %s has %s, and a fair share of queue %s is %s", member->user,
                   amounts(why, &member->taken[LINE_OWN]).text, queue->name, amounts(why, &limit).text);
    const struct batch *head = lane_head(batch->lane, LINE_OWN);
    const struct container *first = head ? batch_head(head, LINE_OWN) : NULL;
    if (first && first->preempt_after_ms > why->cluster->now.monotonic_ms && !lane_is_owed(batch->lane))
        add_reason(why, "preemption_paused",
                   "It keeps its place for free room, and may preempt again after that.",
                   "room that was won for it was taken back at once, so it demotes nobody for %s",
                   duration_text(first->preempt_after_ms - why->cluster->now.monotonic_ms).text);
    if (head && head->job != why->job)
        add_reason(why, "behind_own_job", "A higher priority puts a job ahead of its user's others.",
                   "job %" PRIu64 " of the same user, with containers of the same size, is ahead of it",
                   head->record.job);
}

static void explain_lending(struct explanation *why, const struct batch *batch, const struct node *nearest)
{
    const struct room *need = &batch->lane->shape->need;
    const struct resources *lendable = &nearest->counted_load.lendable;
    struct resources needed = need->amounts;
    needed.of[RESOURCE_CPU] = (needed.of[RESOURCE_CPU] + 1) / 2;
    struct reason_view *reason = add_reason(
        why, "nothing_to_borrow", "It borrows when owners use less, or new containers have warmed up.",
        "to borrow it needs %s idle (half of its CPU is enough); %s%s can lend %s",
        amounts(why, &needed).text, why->wanted > 1 ? "at best, " : "", node_name(nearest),
        amounts(why, lendable).text);
    add_numbers(reason, &needed, *lendable);
    bool short_of_cpu = needed.of[RESOURCE_CPU] > lendable->of[RESOURCE_CPU];
    bool short_of_memory = needed.of[RESOURCE_MEMORY] > lendable->of[RESOURCE_MEMORY];
    const char *cause = nearest->record.description.lend != LEND_ON ? "lending is switched off there"
                        : !nearest->reporting                       ? "its last report is too old"
                        : nearest->report.pressure                  ? "it is under pressure for memory or CPU"
                        : short_of_cpu && short_of_memory ? "too little of its CPU and memory is idle"
                        : short_of_cpu                    ? "too little of its CPU is idle"
                        : short_of_memory                 ? "too little of its memory is idle"
                                                          : NULL;
    if (cause)
        text_append(reason->message, sizeof reason->message, ": %s", cause);
}

static void explain_batch(struct explanation *why, const struct batch *batch)
{
    const struct room *need = &batch->lane->shape->need;
    if (!node_find(why->cluster, MEASURE_CAPACITY, need)) {
        struct reason_view *reason =
            add_reason(why, "no_node_fits", "Ask for less, or add a node that fits.", "%s", "");
        explain_misfit(why->cluster, need, reason->message, sizeof reason->message);
        return;
    }
    /* A gatherer's node will do, and spares the commonest question a look at every node. */
    const struct node *nearest = batch->lane->gather_node;
    if (!nearest && !(nearest = nearest_node(why->cluster, MEASURE_FREE, need))) {
        add_reason(
            why, "nodes_unavailable", "It starts when one of them is back.",
            "every node that could fit %s%s is draining, lost or not connected, or has just failed a launch",
            amounts(why, &need->amounts).text, need->filter ? " and that it may use" : "");
        return;
    }
    if (batch->standing[LINE_OWN].tickets > 0) {
        if (why->job->member->queue->reservation)
            explain_reservation(why, &need->amounts);
        if (!explain_limit(why, &need->amounts))
            explain_room(why, batch->lane, nearest);
        if (why->wanted > 1)
            explain_backfill(why, batch);
        struct resources most = batch->lane->member->queue->user_cap;
        resources_cap(&most, &batch->lane->member->queue->maximum);
        if (why->wanted > 1 && resources_fit(&need->amounts, &most))
            explain_standing(why, batch);
    }
    if (batch->standing[LINE_BORROW].tickets == 0)
        return;
    if (why->wanted > 1 || why->out->count == 0 || !node_is_open(nearest))
        nearest = nearest_node(why->cluster, MEASURE_LENDABLE, need);
    if (nearest)
        explain_lending(why, batch, nearest);
}

/* Those that stand in no line, though they are not running as owners. The first of each sort speaks for it.
 */
static void explain_containers(struct explanation *why)
{
    bool starting = false, held = false, backing_off = false, retrying = false;
    const struct container *container;
    DL_FOREACH2 (why->job->containers, container, job_next) {
        uint32_t index = container->record.id.index;
        if (why->out->count >= why->wanted)
            return;
        bool launched = container->node && container->record.state == STATE_PENDING;
        if (!starting && launched && (!container->node->session || container->node->quiet)) {
            starting = true;
            add_reason(why, "node_silent",
                       "It may have started there, so it is requeued only after node_timeout.",
                       "container %" PRIu32 " was sent to %s, which has been silent for %s of the %s allowed",
                       index, node_name(container->node),
                       duration_text(why->cluster->now.monotonic_ms - container->node->heard_ms).text,
                       duration_text(why->cluster->config.node_timeout_ms).text);
        } else if (!starting && launched) {
            starting = true;
            add_reason(why, "starting",
                       "It may be waiting for a borrower there to give up a countable resource.",
                       "container %" PRIu32 " is being started on %s", index, node_name(container->node));
        } else if (!held && container->hold) {
            held = true;
            add_reason(why, "held_elsewhere",
                       "It is promoted if its own node frees, and restarts on the hold if evicted.",
                       "container %" PRIu32 " borrows on %s, and its guaranteed room is held on %s", index,
                       node_name(container->node), node_name(container->hold));
        } else if (!retrying && container->awaits_retry) {
            retrying = true;
            explain_retry_delay(why, container);
        } else if (!backing_off && container->in_backoff.position && !container->awaits_retry &&
                   why->job->record.class != CLASS_GUARANTEED) {
            backing_off = true;
            add_reason(why, "backing_off",
                       "It borrows again after that, and keeps its place for guaranteed room.",
                       "container %" PRIu32 " has been evicted %" PRIu32
                       " times, and waits %s before it borrows again",
                       index, container->record.evictions,
                       duration_text(container->borrow_after_ms - why->cluster->now.monotonic_ms).text);
        }
    }
}

static void explain(struct cluster *cluster, uint64_t job_id, size_t wanted, struct why_view *out)
{
    struct explanation why = {cluster, job_find(cluster, job_id), out, wanted};
    out->count = 0;
    if (!why.job || why.job->record.cancelling)
        return;
    if (job_is_in_doubt(cluster, job_id) && why.job->record.counts.pending > 0) {
        add_reason(&why, "restoring", "It goes on once each node is back, lost, or removed.", "%s",
                   "the job comes from a restored backup, and the nodes have yet to say what they run");
        return;
    }
    queues_follow_capacity(cluster);
    explain_terms(&why);
    if (why.job->in_gate.position)
        explain_gate(&why);
    if (!why.job->admitted)
        return;
    const struct batch *batch = why.job->batches;
    while (batch && batch->standing[LINE_OWN].tickets == 0 && batch->standing[LINE_BORROW].tickets == 0)
        batch = batch->next;
    if (batch)
        explain_batch(&why, batch);
    explain_containers(&why);
}

void view_why(struct cluster *cluster, uint64_t job_id, struct why_view *out)
{
    explain(cluster, job_id, REASONS_MAX, out);
}

bool view_wait(struct cluster *cluster, uint64_t job_id, struct wait_view *out)
{
    struct why_view why;
    explain(cluster, job_id, 1, &why);
    if (why.count == 0)
        return false;
    out->code = why.reasons[0].code;
    text_copy(out->message, sizeof out->message, why.reasons[0].message);
    /* A flexible job waits for two reasons: it can neither own nor borrow. */
    if (why.count > 1)
        text_append(out->message, sizeof out->message, "; %s", why.reasons[1].message);
    return true;
}
