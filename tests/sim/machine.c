/* A host: its processes, its kernel, and the shell around a real agent core. */
#include <inttypes.h>

#include "shared/units.h"
#include "tests/sim/sim.h"

static struct process *process_of(struct machine *machine, struct attempt_id id)
{
    ARRAY_FOREACH (process, &machine->processes)
        if (attempt_id_equal(process->launch.id, id))
            return process;
    return NULL;
}

/* The same for every attempt of a container. */
static uint64_t trait(const struct sim *sim, struct attempt_id id, uint64_t which, uint64_t kinds)
{
    uint64_t mixed =
        (((sim->seed * 1009 + id.job) * 1009 + id.index) * 1009 + which) * UINT64_C(0x9E3779B97F4A7C15);
    return ((mixed ^ mixed >> 31) * UINT64_C(0xD6E8FEB86659FD93) >> 33) % kinds;
}

/* Most use a fifth of what they ask for. Some want it all after a while. */
static struct usage appetite(const struct sim *sim, const struct process *process)
{
    const struct resource_spec *request = &process->launch.request;
    bool grown = sim->phase == PHASE_BUSY && trait(sim, process->launch.id, 1, 3) == 0 &&
                 sim->now_ms - process->started_ms > 3000;
    return (struct usage){request->cpu_milli / (grown ? 1 : 5), request->memory_bytes / (grown ? 1 : 5)};
}

static void end_process(struct machine *machine, struct process *process, enum end_reason reason,
                        int32_t exit_code)
{
    process->ended = true;
    process->memory_bytes = 0;
    process->end = (struct attempt_end){.reason = reason, .exit_code = exit_code, .cpu_us = process->cpu_us};
    if (reason == END_EXITED && exit_code == 0)
        store_container(machine->sim, process->launch.id)->really_succeeded = true;
    if (machine->agent)
        agent_ended(machine->agent, process->launch.id, &process->end);
}

static int64_t memory_in_use(const struct machine *machine)
{
    int64_t bytes = 0;
    ARRAY_FOREACH (process, &machine->processes)
        bytes += process->memory_bytes;
    return bytes;
}

static void check_requests(struct machine *machine)
{
    struct usage owned = {0};
    int64_t gpus = 0;
    ARRAY_FOREACH (process, &machine->processes) {
        const struct resource_spec *request = &process->launch.request;
        owned.cpu_milli += process->ended || process->launch.borrower ? 0 : request->cpu_milli;
        owned.memory_bytes += process->ended || process->launch.borrower ? 0 : request->memory_bytes;
        gpus += process->ended || request->countable_count == 0 ? 0 : request->countables[0].count;
    }
    const struct resource_spec *capacity = &machine->node.capacity;
    if (owned.cpu_milli > capacity->cpu_milli || owned.memory_bytes > capacity->memory_bytes)
        sim_fail(machine->sim, "the owners on %s exceed it", machine->node.name);
    if (gpus > capacity->countables[0].count)
        sim_fail(machine->sim, "a GPU of %s is given out twice", machine->node.name);
}

static void launch(struct machine *machine, const struct agent_effect *effect)
{
    struct sim *sim = machine->sim;
    const struct launch *order = &effect->message.launch;
    if (sim->phase == PHASE_BUSY && sim->now_ms < machine->sick_until_ms) {
        agent_ended(machine->agent, order->id,
                    &(struct attempt_end){.reason = END_NODE_FAULT, .exit_code = -1});
        return;
    }
    struct stored_container *stored = store_container(sim, order->id);
    if (order->id.attempt == stored->last_started)
        sim_fail(sim, "an attempt of job %" PRIu64 " was started twice", order->id.job);
    if (stored->starts++ > sim->store.jobs.items[order->id.job - 1].reopenings &&
        !store_submission(sim, order->id.job)->requeue)
        sim_fail(sim, "job %" PRIu64 " must not run again, but did", order->id.job);
    stored->last_started = order->id.attempt;
    stored->launched_ms = sim->now_ms;
    ARRAY_FOREACH (other, &machine->processes)
        if (!other->ended && unit_set_meets(&other->gpus, &effect->gpus))
            sim_fail(sim, "two containers on %s share a device", machine->node.name);
    struct process *process = ARRAY_ADD(&machine->processes);
    process->gpus = effect->gpus;
    process->launch = *order;
    process->launch.program = (struct program){0};
    process->pid = (int32_t)++sim->tally->starts;
    process->started_ms = sim->now_ms;
    process->work_left_ms = 100 + (int64_t)trait(sim, order->id, 2, order->master ? 30000 : 15000);
    check_requests(machine);
    agent_started(machine->agent, order->id, process->pid);
}

/* Promises 1 and 3, as the machine sees them. */
static void stop(struct machine *machine, struct process *process, const struct agent_effect *effect)
{
    bool own_decision = effect->end.reason == END_EVICTED && process->stopping == END_NONE &&
                        !strstr(effect->end.detail, "starved");
    bool short_of_memory = memory_in_use(machine) > machine->node.capacity.memory_bytes / 8 * 7;
    if (own_decision && !process->launch.borrower)
        sim_fail(machine->sim, "an owner of job %" PRIu64 " was evicted", effect->id.job);
    if (own_decision && !short_of_memory && process->launch.request.countable_count == 0)
        sim_fail(machine->sim, "job %" PRIu64 " was evicted needlessly: %s", effect->id.job,
                 effect->end.detail);
    if (process->stopping == END_NONE)
        process->stopping_since_ms = machine->sim->now_ms;
    process->stopping = effect->end.reason;
    process->killed |= effect->kind == AGENT_KILL;
}

static void carry_out(struct machine *machine, const struct agent_effect *effect)
{
    struct process *process = process_of(machine, effect->id);
    if (effect->kind == AGENT_SEND) {
        link_send(machine, SIDE_AGENT, &effect->message);
    } else if (effect->kind == AGENT_LAUNCH) {
        launch(machine, effect);
    } else if (process && effect->kind == AGENT_RECLASS) {
        process->launch.borrower = effect->borrower;
    } else if (process && effect->kind == AGENT_LIMIT) {
        process->launch.terms.time_limit_ms = effect->time_limit_ms;
    } else if (process && !process->ended && (effect->kind == AGENT_WARN || effect->kind == AGENT_KILL)) {
        stop(machine, process, effect);
    } else if (process && effect->kind == AGENT_FORGET) {
        if (!process->ended)
            sim_fail(machine->sim, "%s forgot job %" PRIu64 " while it ran", machine->node.name,
                     effect->id.job);
        *process = machine->processes.items[--machine->processes.count];
    }
}

static void crash_agent(struct machine *machine, const char *how)
{
    trace(machine->sim, "FAULT %s: %s", machine->node.name, how);
    agent_destroy(machine->agent);
    machine->agent = NULL;
    link_close(machine, SIDE_AGENT);
    machine->back_ms =
        machine->sim->now_ms + between(machine->sim, 0, one_in(machine->sim, 4) ? 15000 : 1500);
}

void machine_settle(struct machine *machine)
{
    for (bool acted = true; acted && machine->agent;) {
        struct agent_effects effects = agent_decide(machine->agent);
        acted = effects.list.count > 0;
        for (size_t i = 0; i < effects.list.count && machine->agent; i++) {
            if (strikes(machine->sim, 150))
                crash_agent(machine, "the agent dies between two effects");
            else
                carry_out(machine, &effects.list.items[i]);
        }
        agent_effects_free(&effects);
    }
}

static void sample(struct machine *machine)
{
    AUTO_FREE struct attempt_sample *attempts = xcalloc(machine->processes.count, sizeof *attempts);
    const struct resource_spec *capacity = &machine->node.capacity;
    struct agent_sample sample = {.host = {capacity->cpu_milli, capacity->memory_bytes},
                                  .busy_cpu_us = machine->cpu_us,
                                  .pool_cpu_us = machine->cpu_us,
                                  .pool_bytes = memory_in_use(machine),
                                  .available_bytes = capacity->memory_bytes - memory_in_use(machine),
                                  .attempts = attempts};
    ARRAY_FOREACH (process, &machine->processes)
        if (!process->ended)
            attempts[sample.attempt_count++] = (struct attempt_sample){
                process->launch.id, process->cpu_us, process->wait_us, process->memory_bytes};
    agent_sample(machine->agent, &sample);
}

static void start_agent(struct machine *machine)
{
    int64_t now_ms = machine->sim->now_ms;
    struct agent_policy policy = agent_policy_default();
    policy.warmup_ms = 1000;
    policy.grace_ms = GRACE_MS;
    text_format(machine->node.epoch, sizeof machine->node.epoch, "%" PRIu32, machine->boots);
    machine->agent = agent_create(&machine->node, &policy, now_ms);
    ARRAY_FOREACH (process, &machine->processes) {
        agent_restore(machine->agent,
                      &(struct restored_attempt){.launch = &process->launch,
                                                 .pid = process->pid,
                                                 .gpus = process->gpus,
                                                 .age_ms = now_ms - process->started_ms,
                                                 .stopping = process->stopping,
                                                 .stopping_for_ms = now_ms - process->stopping_since_ms});
        if (process->ended)
            agent_ended(machine->agent, process->launch.id, &process->end);
    }
    sample(machine);
}

/* Borrowers share the CPU that the owners leave. */
static void run_processes(struct machine *machine)
{
    struct sim *sim = machine->sim;
    int64_t wanted[2] = {0, 0};
    ARRAY_FOREACH (process, &machine->processes)
        wanted[process->launch.borrower] += process->ended ? 0 : appetite(sim, process).cpu_milli;
    int64_t left = machine->node.capacity.cpu_milli - wanted[0];
    int64_t borrowers_ms = wanted[1] <= left ? STEP_MS : left <= 0 ? 0 : STEP_MS * left / wanted[1];
    ARRAY_FOREACH (process, &machine->processes) {
        if (process->ended)
            continue;
        struct usage wants = appetite(sim, process);
        int64_t ran_ms = process->launch.borrower ? borrowers_ms : STEP_MS;
        int64_t grown = process->memory_bytes + GIB * STEP_MS / 1000;
        process->cpu_us += wants.cpu_milli * ran_ms;
        machine->cpu_us += wants.cpu_milli * ran_ms;
        process->wait_us += (STEP_MS - ran_ms) * 1000;
        process->memory_bytes = grown < wants.memory_bytes ? grown : wants.memory_bytes;
        bool frozen = sim->phase == PHASE_STILL || (sim->phase == PHASE_BUSY && sim->chasing_masters);
        process->work_left_ms -= frozen ? 0 : ran_ms * (sim->phase == PHASE_DRAIN ? 10 : 1);
        if (process->killed || (process->stopping != END_NONE && trait(sim, process->launch.id, 3, 2)))
            end_process(machine, process, process->stopping, 137);
        else if (process->work_left_ms <= 0)
            end_process(machine, process, END_EXITED, trait(sim, process->launch.id, 4, 10) == 0);
    }
}

static void run_oom_killer(struct machine *machine)
{
    while (memory_in_use(machine) > machine->node.capacity.memory_bytes) {
        struct process *largest = NULL;
        ARRAY_FOREACH (process, &machine->processes)
            if (process->launch.borrower && process->memory_bytes > (largest ? largest->memory_bytes : 0))
                largest = process;
        if (!largest)
            sim_fail(machine->sim, "the kernel of %s has to kill an owner", machine->node.name);
        end_process(machine, largest, END_EVICTED, 137);
    }
}

void machine_step(struct machine *machine)
{
    if (machine->agent && strikes(machine->sim, 1500)) {
        crash_agent(machine, "reboots");
        machine->processes.count = 0;
        machine->boots++;
    }
    if (machine->agent)
        agent_set_time(machine->agent, machine->sim->now_ms);
    run_processes(machine);
    run_oom_killer(machine);
    if (!machine->agent && machine->sim->now_ms >= machine->back_ms)
        start_agent(machine);
    if (!machine->agent)
        return;
    if (machine->sim->now_ms >= agent_next_sample_ms(machine->agent))
        sample(machine);
    machine_settle(machine);
}

void machine_destroy(struct machine *machine)
{
    agent_destroy(machine->agent);
    ARRAY_FREE(&machine->processes);
    link_free(machine);
}
