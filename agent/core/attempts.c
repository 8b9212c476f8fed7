/* The life of an attempt on its node. Only `move` changes its state. */
#include "agent/core/state.h"
#include "shared/units.h"

enum attempt_move { MOVE_LAUNCH, MOVE_WARN, MOVE_KILL, MOVE_END, MOVE_COUNT };

/* 0: the move changes nothing. */
static const enum attempt_state next_state[ATTEMPT_STATE_COUNT][MOVE_COUNT] = {
    [ATTEMPT_WAITING] = {[MOVE_LAUNCH] = ATTEMPT_RUNNING, [MOVE_END] = ATTEMPT_ENDED},
    [ATTEMPT_RUNNING] =
        {[MOVE_WARN] = ATTEMPT_WARNED, [MOVE_KILL] = ATTEMPT_KILLED, [MOVE_END] = ATTEMPT_ENDED},
    [ATTEMPT_WARNED] = {[MOVE_KILL] = ATTEMPT_KILLED, [MOVE_END] = ATTEMPT_ENDED},
    [ATTEMPT_KILLED] = {[MOVE_END] = ATTEMPT_ENDED},
};

static bool move(struct agent *agent, struct attempt *attempt, enum attempt_move how)
{
    enum attempt_state next = next_state[attempt->state][how];
    if (!next)
        return false;
    attempt->state = next;
    agent->report_due = true;
    return true;
}

struct agent_effect *agent_emit(struct agent *agent, enum agent_effect_kind kind, struct attempt_id id)
{
    struct agent_effect *effect = ARRAY_ADD(&agent->effects.list);
    effect->kind = kind;
    effect->id = id;
    return effect;
}

/* One block, which starts at `arguments`. Both lists end with NULL. */
static struct program program_copy(const struct program *program)
{
    struct program copy = *program;
    char **optional[] = {&copy.directory, &copy.script, &copy.output_path, &copy.error_path};
    size_t pointer_count = program->argument_count + program->variable_count + 2;
    size_t size = pointer_count * sizeof(char *);
    for (size_t i = 0; i < COUNT_OF(optional); i++)
        size += *optional[i] ? strlen(*optional[i]) + 1 : 0;
    for (size_t i = 0; i < program->argument_count; i++)
        size += strlen(program->arguments[i]) + 1;
    for (size_t i = 0; i < program->variable_count; i++)
        size += strlen(program->variables[i]) + 1;

    copy.arguments = xcalloc(1, size);
    copy.variables = copy.arguments + program->argument_count + 1;
    char *text = (char *)(copy.arguments + pointer_count);
    for (size_t i = 0; i < program->argument_count; i++)
        text = stpcpy(copy.arguments[i] = text, program->arguments[i]) + 1;
    for (size_t i = 0; i < program->variable_count; i++)
        text = stpcpy(copy.variables[i] = text, program->variables[i]) + 1;
    for (size_t i = 0; i < COUNT_OF(optional); i++) {
        const char *original = *optional[i];
        if (original)
            text = stpcpy(*optional[i] = text, original) + 1;
    }
    return copy;
}

static void drop_program(struct attempt *attempt)
{
    free(attempt->launch.program.arguments);
    attempt->launch.program = (struct program){0};
}

struct attempt *attempt_find(const struct agent *agent, struct attempt_id id)
{
    struct attempt *attempt;
    HASH_FIND(hh, agent->attempts, &id, sizeof id, attempt);
    return attempt;
}

struct attempt *attempt_add(struct agent *agent, const struct launch *launch)
{
    struct attempt *attempt = xcalloc(1, sizeof *attempt);
    attempt->id = launch->id;
    attempt->state = ATTEMPT_WAITING;
    attempt->launch = *launch;
    attempt->launch.program = program_copy(&launch->program);
    attempt->started_ms = agent->now_ms;
    attempt->cpu_wait_us = -1;
    /* Admission refuses a resource that the node lacks. One that is already running just does not count it.
     */
    resources_from_spec(&agent->names, &launch->request, &attempt->request, &(struct err){0});
    HASH_ADD(hh, agent->attempts, id, sizeof attempt->id, attempt);
    return attempt;
}

void attempt_remove(struct agent *agent, struct attempt *attempt)
{
    HASH_DEL(agent->attempts, attempt);
    drop_program(attempt);
    free(attempt);
}

void attempt_launch(struct agent *agent, struct attempt *attempt)
{
    INVARIANT(move(agent, attempt, MOVE_LAUNCH));
    attempt->started_ms = agent->now_ms;
    attempt->measured = true; /* Its counters are known to start here. */
    agent_assign_hardware(agent, attempt);
    struct agent_effect *effect = agent_emit(agent, AGENT_LAUNCH, attempt->id);
    effect->gpus = attempt->gpus;
    effect->placement = attempt->placement;
    effect->message = (struct message){.kind = MESSAGE_LAUNCH, .launch = attempt->launch};
    effect->owned = attempt->launch.program.arguments;
    attempt->launch.program = (struct program){0};
}

/* By its present class, so that an owner which is demoted in its grace time keeps nobody waiting for long. */
static int64_t grace_ms(const struct agent *agent, const struct attempt *attempt)
{
    const struct stop_terms *terms = &attempt->launch.terms;
    if (!terms->has_grace)
        return agent->policy.grace_ms;
    if (!attempt->launch.borrower)
        return terms->grace_ms;
    return least(terms->grace_ms, most(agent->policy.max_grace_ms, agent->policy.grace_ms));
}

void attempt_stop(struct agent *agent, struct attempt *attempt, bool with_grace, enum end_reason reason,
                  const char *detail)
{
    if (attempt->end.reason == END_NONE) {
        attempt->end = (struct attempt_end){.reason = reason, .exit_code = -1};
        text_copy(attempt->end.detail, sizeof attempt->end.detail, detail);
    }
    if (attempt->state == ATTEMPT_WAITING) {
        attempt_finish(agent, attempt, &attempt->end);
    } else if (with_grace && grace_ms(agent, attempt) > 0) {
        if (!move(agent, attempt, MOVE_WARN))
            return;
        attempt->warned_ms = agent->now_ms;
        struct agent_effect *effect = agent_emit(agent, AGENT_WARN, attempt->id);
        effect->end = attempt->end;
        effect->signal = attempt->launch.terms.warn_signal;
    } else if (move(agent, attempt, MOVE_KILL)) {
        attempt->killed_at_bytes = attempt->used.memory_bytes;
        attempt->deadline_ms = agent->now_ms + STUCK_MS;
        agent_emit(agent, AGENT_KILL, attempt->id)->end = attempt->end;
    }
}

int64_t attempt_due_ms(const struct agent *agent, const struct attempt *attempt)
{
    int64_t limit_ms = attempt->launch.terms.time_limit_ms;
    if (attempt->state == ATTEMPT_RUNNING && limit_ms > 0)
        return attempt->started_ms + limit_ms;
    return attempt->state == ATTEMPT_WARNED ? attempt->warned_ms + grace_ms(agent, attempt) : INT64_MAX;
}

void attempt_stop_if_due(struct agent *agent, struct attempt *attempt)
{
    if (agent->now_ms < attempt_due_ms(agent, attempt))
        return;
    if (attempt->state == ATTEMPT_WARNED) {
        attempt_stop(agent, attempt, false, attempt->end.reason, "");
        return;
    }
    char detail[DETAIL_SIZE];
    text_format(detail, sizeof detail, "It reached its time limit of %s.",
                duration_text(attempt->launch.terms.time_limit_ms).text);
    attempt_stop(agent, attempt, true, END_TIME_LIMIT, detail);
}

void attempt_finish(struct agent *agent, struct attempt *attempt, const struct attempt_end *end)
{
    if (!move(agent, attempt, MOVE_END))
        return;
    agent_count_cpu(agent, attempt, end->cpu_us);
    struct attempt_end result = *end;
    if (result.reason == END_NONE) {
        result.reason = attempt->end.reason;
        text_copy(result.detail, sizeof result.detail, attempt->end.detail);
    }
    result.cpu_us = most(result.cpu_us, attempt->cpu_us);
    result.peak_memory_bytes = most(result.peak_memory_bytes, attempt->peak_memory_bytes);
    attempt->end = result;
    attempt->used = (struct usage){0};
    agent_update_membership(agent, attempt);
    if (result.reason == END_EVICTED)
        agent->calm_until_ms = agent->now_ms + CALM_MS;
    drop_program(attempt);
}

struct victim_candidate attempt_as_candidate(const struct agent *agent, struct attempt *attempt)
{
    /* Work that waits on a disk, a network or a GPU loses something too: a tenth of the time it has run. */
    int64_t waited_us = (agent->now_ms - attempt->started_ms) * 1000 / 10;
    return (struct victim_candidate){.subject = attempt,
                                     .user = attempt->launch.user,
                                     .priority = attempt->launch.priority,
                                     .master = attempt->launch.master,
                                     .lost_work = attempt->cpu_us + waited_us};
}

void agent_restore(struct agent *agent, const struct restored_attempt *restored)
{
    if (attempt_find(agent, restored->launch->id))
        return;
    struct attempt *attempt = attempt_add(agent, restored->launch);
    drop_program(attempt);
    move(agent, attempt, MOVE_LAUNCH);
    attempt->pid = restored->pid;
    attempt->gpus = restored->gpus;
    attempt->placement = restored->placement;
    agent->pinning |= attempt->launch.exclusive_cores || !unit_set_is_empty(&attempt->placement.cpus);
    attempt->started_ms = agent->now_ms - restored->age_ms;
    attempt->useful_ms = restored->age_ms;
    attempt->quota_milli = attempt->launch.borrower ? -1 : 0; /* Unknown, so the next decision sets it. */
    if (restored->stopping == END_NONE)
        return;
    /* It has had its signal. What is left of its grace time runs on. */
    move(agent, attempt, MOVE_WARN);
    attempt->warned_ms = agent->now_ms - restored->stopping_for_ms;
    attempt->end = (struct attempt_end){.reason = restored->stopping,
                                        .exit_code = -1,
                                        .detail = "It was being stopped when its agent restarted."};
}

void agent_started(struct agent *agent, struct attempt_id id, int32_t pid)
{
    struct attempt *attempt = attempt_find(agent, id);
    if (attempt)
        attempt->pid = pid;
}

void agent_ended(struct agent *agent, struct attempt_id id, const struct attempt_end *end)
{
    struct attempt *attempt = attempt_find(agent, id);
    if (attempt)
        attempt_finish(agent, attempt, end);
}

bool agent_attempt_is_unfinished(const struct agent *agent, struct attempt_id id)
{
    const struct attempt *attempt = attempt_find(agent, id);
    return attempt && attempt->state != ATTEMPT_ENDED;
}
