#include "agent/daemon/bridge.h"

#include <inttypes.h>
#include <signal.h>

#include "shared/log.h"
#include "shared/signals.h"
#include "shared/units.h"

enum { EVENTS_PER_TURN_MAX = 256 };

struct attempt_text {
    char text[80];
};

static struct attempt_text attempt_text(struct attempt_id id)
{
    struct attempt_text out;
    text_format(out.text, sizeof out.text, "job %" PRIu64 " container %" PRIu32 " attempt %" PRIu32, id.job,
                id.index, id.attempt);
    return out;
}

size_t bridge_restore(struct agent *core, const struct host *host, int64_t now_ms)
{
    size_t running = 0;
    for (const struct host_container *found = NULL; (found = host_containers(host, found));) {
        struct launch launch = {.id = found->launch.id,
                                .borrower = found->launch.borrower,
                                .master = found->launch.master,
                                .priority = found->launch.priority,
                                .request = found->launch.request,
                                .exclusive_cores = found->launch.exclusive_cores,
                                .terms = found->launch.terms};
        text_copy(launch.user, sizeof launch.user, found->launch.user);
        agent_restore(core,
                      &(struct restored_attempt){
                          .launch = &launch,
                          .gpus = found->launch.gpus,
                          .placement = found->launch.placement,
                          .pid = found->pid,
                          .age_ms = now_ms > found->launched_ms ? now_ms - found->launched_ms : 0,
                          .stopping = found->stop_reason,
                          .stopping_for_ms = now_ms > found->stopped_ms ? now_ms - found->stopped_ms : 0});
        if (found->end.reason == END_NONE)
            running++;
        else
            agent_ended(core, launch.id, &found->end);
    }
    return running;
}

bool bridge_take_events(struct agent *core, struct host *host)
{
    bool ended = false;
    struct host_event event;
    for (int i = 0; i < EVENTS_PER_TURN_MAX && host_next_event(host, &event); i++) {
        const struct host_container *container = event.container;
        agent_started(core, container->launch.id, container->pid);
        if (event.kind != HOST_ENDED)
            continue;
        ended = true;
        agent_ended(core, container->launch.id, &container->end);
        if (container->end.reason != END_EXITED && container->stop_reason == END_NONE)
            log_info("%s ended as %s: %s", attempt_text(container->launch.id).text,
                     end_reason_names[container->end.reason], container->end.detail);
    }
    return ended;
}

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t available(const struct host_memory *memory)
{
    return smaller(memory->available_bytes, memory->ancestor_left_bytes);
}

int bridge_sample(struct agent *core, struct host *host, struct host_sample *sample, struct err *err)
{
    int rc = host_sample(host, sample, err);
    if (rc < 0)
        return rc;
    AUTO_FREE struct attempt_sample *attempts = xcalloc(sample->container_count + 1, sizeof *attempts);
    for (size_t i = 0; i < sample->container_count; i++) {
        const struct host_container_sample *container = &sample->containers[i];
        attempts[i] =
            (struct attempt_sample){.id = container->id,
                                    .cpu_us = container->cpu_us,
                                    .cpu_wait_us = container->cpu_wait_us,
                                    .memory_bytes = container->measured ? container->memory_bytes : -1};
    }
    /* Under a limited cgroup, that cgroup is the host. */
    const struct host_memory *memory = &sample->memory;
    agent_sample(
        core,
        &(struct agent_sample){
            .host = {sample->machine_cpu_milli, smaller(memory->total_bytes, memory->ancestor_limit_bytes)},
            .available_bytes = available(memory),
            .busy_cpu_us = sample->machine_busy_us,
            .pool_cpu_us = sample->pool_cpu_us,
            .pool_bytes = memory->pool_used_bytes,
            .memory_stall = sample->memory_stall.known ? sample->memory_stall.full_percent / 100 : 0,
            .attempt_count = sample->container_count,
            .attempts = attempts});
    return 0;
}

bool bridge_memory_has_grown(struct host *host, const struct host_memory *last)
{
    struct host_memory now;
    return host_sample_memory(host, &now, &(struct err){0}) < 0 ||
           now.pool_used_bytes > last->pool_used_bytes + MIB || available(&now) < available(last) - 4 * MIB;
}

static void log_pin(const struct agent_effect *effect)
{
    if (effect->placement.exclusive)
        log_info("%s has CPUs %s to itself", attempt_text(effect->id).text,
                 unit_set_text(&effect->placement.cpus).text);
    else if (effect->message.launch.exclusive_cores && !effect->message.launch.borrower)
        log_info("%s shares its CPUs until enough whole cores are free", attempt_text(effect->id).text);
}

static int launch_container(struct agent *core, struct host *host, const struct agent_effect *effect,
                            struct err *err)
{
    const struct launch *launch = &effect->message.launch;
    struct host_launch record = {.id = launch->id,
                                 .borrower = launch->borrower,
                                 .master = launch->master,
                                 .priority = launch->priority,
                                 .request = launch->request,
                                 .terms = launch->terms,
                                 .exclusive_cores = launch->exclusive_cores,
                                 .gpus = effect->gpus,
                                 .placement = effect->placement};
    text_copy(record.user, sizeof record.user, launch->user);
    struct host_program program = {.argument_count = launch->program.argument_count,
                                   .arguments = launch->program.arguments,
                                   .variable_count = launch->program.variable_count,
                                   .variables = launch->program.variables,
                                   .directory = launch->program.directory,
                                   .script = launch->program.script,
                                   .output_path = launch->program.output_path,
                                   .error_path = launch->program.error_path,
                                   .append_output = launch->program.append_output,
                                   .append_error = launch->program.append_error,
                                   .input = launch->program.input};
    int rc = host_launch(host, &record, &program, err);
    if (rc < 0) {
        struct attempt_end end = {.reason = END_NODE_FAULT, .exit_code = -1};
        text_copy(end.detail, sizeof end.detail, err->message);
        agent_ended(core, launch->id, &end);
    }
    return rc;
}

static void log_stop(const struct agent_effect *effect, int signal)
{
    log_info("%s gets SIG%s, %s%s%s", attempt_text(effect->id).text, signal_name(signal),
             end_reason_names[effect->end.reason], effect->end.detail[0] ? ": " : "", effect->end.detail);
}

void bridge_apply(struct agent *core, struct host *host, const struct agent_effect *effect)
{
    struct err err;
    int rc = 0;
    switch (effect->kind) {
    case AGENT_LAUNCH:
        rc = launch_container(core, host, effect, &err);
        log_pin(effect);
        break;
    case AGENT_RECLASS:
        rc = host_reclass(host, effect->id, effect->borrower, &err);
        break;
    case AGENT_QUOTA:
        rc = host_set_cpu_quota(host, effect->id, effect->quota_milli, &err);
        break;
    case AGENT_WARN:
        host_warn(host, effect->id, effect->end.reason, effect->end.detail);
        log_stop(effect, effect->signal ? effect->signal : SIGTERM);
        break;
    case AGENT_KILL:
        host_kill(host, effect->id, effect->end.reason, effect->end.detail);
        log_stop(effect, SIGKILL);
        break;
    case AGENT_FORGET:
        host_forget(host, effect->id);
        break;
    case AGENT_SIGNAL:
        host_signal(host, effect->id, effect->signal);
        break;
    case AGENT_LIMIT:
        rc = host_set_time_limit(host, effect->id, effect->time_limit_ms, &err);
        break;
    case AGENT_PIN:
        rc = host_pin(host, effect->id, &effect->placement, &err);
        log_pin(effect);
        break;
    case AGENT_SEND:
        INVARIANT(effect->kind != AGENT_SEND);
    }
    if (rc < 0)
        log_error("%s: %s", attempt_text(effect->id).text, err.message);
}
