/* The agent's side of the protocol: what it is told, and what it has yet to tell. */
#include <errno.h>

#include "agent/core/state.h"
#include "shared/units.h"

enum {
    REPORT_EARLY_MS = 200, /* A sample this close to the next report serves for it. */
    NOTICEABLE_CPU_MILLI = 20,
    NOTICEABLE_SHARE = 20,
};

static struct agent_effect *send_message(struct agent *agent, const struct message *message)
{
    struct agent_effect *effect = agent_emit(agent, AGENT_SEND, (struct attempt_id){0});
    effect->message = *message;
    return effect;
}

void agent_session_up(struct agent *agent)
{
    agent->session = SESSION_GREETED;
    agent->launches_seen = 0;
    struct {
        struct node_description node;
        struct known_attempt attempts[];
    } *owned = xcalloc(1, sizeof *owned + HASH_COUNT(agent->attempts) * sizeof owned->attempts[0]);
    owned->node = agent->node;
    size_t count = 0;
    for (struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next) {
        attempt->told_start = attempt->pid != 0;
        attempt->told_end = attempt->state == ATTEMPT_ENDED;
        attempt->told_usage = false;
        owned->attempts[count++] =
            (struct known_attempt){.id = attempt->id,
                                   .borrower = attempt->launch.borrower,
                                   .pid = attempt->pid,
                                   .time_limit_ms = attempt->launch.terms.time_limit_ms,
                                   .end = attempt->told_end ? attempt->end : (struct attempt_end){0}};
    }
    struct hello hello = {.node = &owned->node, .attempt_count = count, .attempts = owned->attempts};
    send_message(agent, &(struct message){.kind = MESSAGE_HELLO, .hello = hello})->owned = owned;
}

void agent_session_down(struct agent *agent)
{
    agent->session = SESSION_DOWN;
    /* What was meant for that session must not reach the next. */
    size_t kept = 0;
    ARRAY_FOREACH (effect, &agent->effects.list) {
        if (effect->kind == AGENT_SEND)
            free(effect->owned);
        else
            agent->effects.list.items[kept++] = *effect;
    }
    agent->effects.list.count = kept;
}

static void receive_launch(struct agent *agent, const struct launch *launch)
{
    agent->launches_seen++;
    agent->report_due = true;
    struct attempt *known = attempt_find(agent, launch->id);
    if (known)
        known->told_start = known->told_end = false;
    else
        attempt_add(agent, launch);
}

static void receive_reclass(struct agent *agent, struct attempt_id id, bool borrower)
{
    struct attempt *attempt = attempt_find(agent, id);
    if (!attempt || attempt->launch.borrower == borrower)
        return;
    /* A victim stays a borrower: its memory is counted on, and its grace time may have to be cut short. */
    bool stopping = attempt->state != ATTEMPT_WAITING && attempt->state != ATTEMPT_RUNNING;
    if (stopping && !borrower)
        return;
    attempt->launch.borrower = borrower;
    agent_update_membership(agent, attempt);
    agent->report_due = true;
    if (attempt_has_processes(attempt))
        agent_emit(agent, AGENT_RECLASS, id)->borrower = borrower;
}

static void receive_stop(struct agent *agent, const struct message *message)
{
    struct attempt *attempt = attempt_find(agent, message->stop.id);
    if (!attempt)
        attempt = attempt_add(agent, &(struct launch){.id = message->stop.id});
    attempt_stop(agent, attempt, message->stop.reason != END_SUPERSEDED, message->stop.reason,
                 message->stop.detail);
}

static void receive_forget(struct agent *agent, struct attempt_id id)
{
    struct attempt *attempt = attempt_find(agent, id);
    if (!attempt || attempt->state != ATTEMPT_ENDED)
        return;
    agent_emit(agent, AGENT_FORGET, id);
    attempt_remove(agent, attempt);
}

static void receive_signal(struct agent *agent, struct attempt_id id, int32_t number)
{
    const struct attempt *attempt = attempt_find(agent, id);
    if (attempt && attempt_has_processes(attempt))
        agent_emit(agent, AGENT_SIGNAL, id)->signal = number;
}

static void receive_limit(struct agent *agent, struct attempt_id id, int64_t time_limit_ms)
{
    struct attempt *attempt = attempt_find(agent, id);
    if (!attempt || attempt->launch.terms.time_limit_ms == time_limit_ms)
        return;
    attempt->launch.terms.time_limit_ms = time_limit_ms;
    if (attempt_has_processes(attempt))
        agent_emit(agent, AGENT_LIMIT, id)->time_limit_ms = time_limit_ms;
}

int agent_receive(struct agent *agent, const struct message *message, struct err *err)
{
    if (agent->session == SESSION_DOWN)
        return err_set(err, -ENOTCONN, "a message came outside a session");
    switch (message->kind) {
    case MESSAGE_WELCOME:
        agent->session = SESSION_WELCOMED;
        agent->report_due = true;
        return 0;
    case MESSAGE_REFUSED:
        return err_set(err, -EACCES, "the allocator refused this node: %s", message->refused.cause);
    case MESSAGE_LAUNCH:
        receive_launch(agent, &message->launch);
        return 0;
    case MESSAGE_RECLASS:
        receive_reclass(agent, message->reclass.id, message->reclass.borrower);
        return 0;
    case MESSAGE_STOP:
        if (message->stop.reason == END_NONE)
            return err_set(err, -EPROTO, "the allocator stopped a container without a reason");
        receive_stop(agent, message);
        return 0;
    case MESSAGE_FORGET:
        receive_forget(agent, message->forget);
        return 0;
    case MESSAGE_SIGNAL:
        receive_signal(agent, message->signal.id, message->signal.number);
        return 0;
    case MESSAGE_LIMIT:
        receive_limit(agent, message->limit.id, message->limit.time_limit_ms);
        return 0;
    default:
        return err_set(err, -EPROTO, "the allocator sent a message of kind %d, which is not its to send",
                       message->kind);
    }
}

/* By more than a twentieth of the scale. */
static bool differs(struct usage a, struct usage b, struct usage scale)
{
    return llabs(a.cpu_milli - b.cpu_milli) >
               most(scale.cpu_milli / NOTICEABLE_SHARE, NOTICEABLE_CPU_MILLI) ||
           llabs(a.memory_bytes - b.memory_bytes) > most(scale.memory_bytes / NOTICEABLE_SHARE, MIB);
}

static void report_if_due(struct agent *agent)
{
    struct report report = agent_figures(agent);
    struct usage capacity = {agent->node.capacity.cpu_milli, agent->node.capacity.memory_bytes};
    if (!agent->report_due && report.pressure == agent->reported.pressure &&
        !differs(report.lendable, agent->reported.lendable, capacity) &&
        agent->now_ms - agent->reported_ms < REPORT_INTERVAL_MS - REPORT_EARLY_MS)
        return;
    agent->reported = report;
    agent->reported_ms = agent->now_ms;
    agent->report_due = false;

    ARRAY(struct attempt_usage) usages = {0};
    for (struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next) {
        if (!attempt_has_processes(attempt) ||
            (attempt->told_usage && !differs(attempt->used, attempt->told_used, attempt->told_used)))
            continue;
        attempt->told_usage = attempt->used.memory_bytes > 0;
        attempt->told_used = attempt->used;
        *ARRAY_ADD(&usages) = (struct attempt_usage){attempt->id, attempt->used};
    }
    report.lending = agent_lending_record(agent);
    report.launches_seen = agent->launches_seen;
    report.harvested_cpu_us = agent->harvested_cpu_us;
    agent->harvested_cpu_us = 0;
    report.usage_count = usages.count;
    report.usages = usages.items;
    send_message(agent, &(struct message){.kind = MESSAGE_REPORT, .report = report})->owned = usages.items;
}

static void tell_start_and_end(struct agent *agent, struct attempt *attempt)
{
    if (attempt->pid && !attempt->told_start) {
        attempt->told_start = true;
        send_message(agent,
                     &(struct message){.kind = MESSAGE_STARTED, .started = {attempt->id, attempt->pid}});
    }
    if (attempt->state == ATTEMPT_ENDED && !attempt->told_end) {
        attempt->told_end = true;
        send_message(agent, &(struct message){.kind = MESSAGE_ENDED, .ended = {attempt->id, attempt->end}});
    }
}

/* Such an attempt frees guaranteed room, and is never placed again. */
static bool is_finished_owner(const struct attempt *attempt)
{
    return attempt->state == ATTEMPT_ENDED && !attempt->launch.borrower &&
           (attempt->end.reason == END_EXITED || attempt->end.reason == END_CANCELLED ||
            attempt->end.reason == END_OUT_OF_MEMORY || attempt->end.reason == END_TIME_LIMIT);
}

void agent_tell_allocator(struct agent *agent)
{
    if (agent->session != SESSION_WELCOMED)
        return;
    /* These go before the report, or their room could be lent in the moment before it can be owned. */
    for (struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next)
        if (is_finished_owner(attempt))
            tell_start_and_end(agent, attempt);
    /* The others go after it, so that whatever ended is placed again by the new figures. */
    report_if_due(agent);
    for (struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next) {
        tell_start_and_end(agent, attempt);
        if (attempt->should_move && attempt_is_borrowing(attempt))
            send_message(agent, &(struct message){.kind = MESSAGE_STARVED, .starved = attempt->id});
        attempt->should_move = false;
    }
}
