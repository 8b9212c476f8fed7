/* Every command is taken for `sleep SECONDS`, which uses about a quarter of its request. */
#include "tests/bench/fleet_agents/host.h"

#include <sys/param.h>

#include "agent/core/agent.h"
#include "shared/log.h"
#include "shared/units.h"

enum {
    HOST_CPUS = 33,
    HOST_GIB = 128,
    EARLY_MS = 200, /* The core reports after a sample that is no earlier than this. */
    WARMUP_MS = 2000,
    STEADY_MS = 10 * 1000, /* How long a process keeps one level of use. */
};

struct process {
    struct attempt_sample sample;
    struct usage request;
    int64_t ends_ms;
};

struct host {
    struct fleet *fleet;
    struct agent *agent;
    struct link_client *link;
    uv_timer_t timer;
    bool welcomed;
    ARRAY(struct process) processes;
    int64_t cpu_us, sampled_ms, phase_ms;
    int64_t resting_until_ms; /* It samples only as often as it must to report, to spare the generator. */
};

static int64_t now_ms(const struct host *host)
{
    return (int64_t)uv_now(host->fleet->loop);
}

/* Real hosts do not fall into step, as these would whenever the generator is late. So each drifts back to a
 * moment of the second that is its own. */
static void rest(struct host *host)
{
    int64_t earliest_ms = now_ms(host) + REPORT_INTERVAL_MS - EARLY_MS;
    int64_t to_moment_ms = REPORT_INTERVAL_MS - 1 - (earliest_ms + host->phase_ms) % REPORT_INTERVAL_MS;
    host->resting_until_ms = earliest_ms + (to_moment_ms <= EARLY_MS ? to_moment_ms : 0);
}

static void start_process(struct host *host, const struct launch *launch)
{
    const struct program *program = &launch->program;
    double seconds = strtod(program->arguments[program->argument_count - 1], NULL);
    *ARRAY_ADD(&host->processes) =
        (struct process){.sample.id = launch->id,
                         .request = {launch->request.cpu_milli, launch->request.memory_bytes},
                         .ends_ms = now_ms(host) + (int64_t)(seconds * 1000)};
    agent_started(host->agent, launch->id, (int32_t)(++host->fleet->tally.starts % INT32_MAX) + 1);
}

static void end_process(struct host *host, struct process *process, enum end_reason reason)
{
    struct attempt_end end = {.reason = reason,
                              .exit_code = reason == END_EXITED ? 0 : 137,
                              .cpu_us = process->sample.cpu_us,
                              .peak_memory_bytes = process->sample.memory_bytes};
    agent_ended(host->agent, process->sample.id, &end);
    *process = host->processes.items[--host->processes.count];
    host->fleet->tally.ends++;
}

static void stop_process(struct host *host, struct attempt_id id)
{
    ARRAY_FOREACH (process, &host->processes) {
        if (attempt_id_equal(process->sample.id, id)) {
            host->fleet->tally.stops++;
            end_process(host, process, END_NONE);
            return;
        }
    }
}

/* A fifth, a quarter or three tenths, in turn. Processes change at different moments. */
static int64_t percent_used(struct attempt_id id, int64_t time_ms)
{
    uint64_t offset_ms = (id.job * 7919 + id.index * 1237) % (3 * STEADY_MS);
    return 20 + 5 * ((time_ms + (int64_t)offset_ms) / STEADY_MS % 3);
}

static void take_sample(struct host *host)
{
    AUTO_FREE struct attempt_sample *attempts = xcalloc(host->processes.count, sizeof *attempts);
    struct agent_sample sample = {.host = {HOST_CPUS * MILLI_PER_CPU, HOST_GIB * GIB}, .attempts = attempts};
    ARRAY_FOREACH (process, &host->processes) {
        int64_t percent = percent_used(process->sample.id, now_ms(host));
        int64_t spent_us = process->request.cpu_milli * (now_ms(host) - host->sampled_ms) * percent / 100;
        process->sample.cpu_us += spent_us;
        process->sample.memory_bytes = process->request.memory_bytes * percent / 100;
        host->cpu_us += spent_us;
        sample.pool_bytes += process->sample.memory_bytes;
        attempts[sample.attempt_count++] = process->sample;
    }
    sample.busy_cpu_us = sample.pool_cpu_us = host->cpu_us;
    sample.available_bytes = sample.host.memory_bytes - sample.pool_bytes;
    host->sampled_ms = now_ms(host);
    rest(host);
    agent_sample(host->agent, &sample);
}

/* Whether the core has heard something in return. */
static bool carry_out(struct host *host, const struct agent_effect *effect)
{
    if (effect->kind == AGENT_LAUNCH) {
        start_process(host, &effect->message.launch);
        return true;
    }
    if (effect->kind == AGENT_WARN || effect->kind == AGENT_KILL) {
        stop_process(host, effect->id);
        return true;
    }
    if (effect->kind != AGENT_SEND)
        return false;
    if (effect->message.kind == MESSAGE_REPORT) {
        host->fleet->tally.reports++;
        rest(host);
    }
    link_client_send(host->link, &effect->message);
    return false;
}

static void on_timer(uv_timer_t *timer);

static void settle(struct host *host)
{
    for (bool again = true; again;) {
        struct agent_effects effects = agent_decide(host->agent);
        again = false;
        ARRAY_FOREACH (effect, &effects.list)
            again |= carry_out(host, effect);
        agent_effects_free(&effects);
    }
    int64_t due_ms = host->resting_until_ms;
    ARRAY_FOREACH (process, &host->processes)
        due_ms = MIN(due_ms, process->ends_ms);
    uv_timer_start(&host->timer, on_timer, (uint64_t)MAX(1, due_ms - now_ms(host)), 0);
}

static void on_timer(uv_timer_t *timer)
{
    struct host *host = timer->data;
    agent_set_time(host->agent, now_ms(host));
    for (size_t i = host->processes.count; i-- > 0;)
        if (host->processes.items[i].ends_ms <= now_ms(host))
            end_process(host, &host->processes.items[i], END_EXITED);
    if (now_ms(host) >= host->resting_until_ms)
        take_sample(host);
    settle(host);
}

static void on_up(void *context)
{
    struct host *host = context;
    agent_set_time(host->agent, now_ms(host));
    agent_session_up(host->agent);
    settle(host);
}

static void on_message(void *context, const struct message *message)
{
    struct host *host = context;
    struct err err;
    agent_set_time(host->agent, now_ms(host));
    if (agent_receive(host->agent, message, &err) < 0) {
        log_warning("%s", err.message);
        link_client_reconnect(host->link, err.message);
    }
    if (message->kind == MESSAGE_WELCOME) {
        host->welcomed = true;
        host->fleet->tally.welcomed++;
        host->fleet->tally.welcomes++;
    }
    settle(host);
}

static void on_down(void *context, const char *cause)
{
    (void)cause;
    struct host *host = context;
    host->fleet->tally.welcomed -= host->welcomed;
    host->welcomed = false;
    agent_session_down(host->agent);
}

static void on_failure(void *context, int rc, const char *cause)
{
    (void)context;
    if (rc != UV_EHOSTUNREACH)
        log_warning("%s", cause);
}

struct host *host_start(struct fleet *fleet, size_t number)
{
    struct host *host = xcalloc(1, sizeof *host);
    host->fleet = fleet;
    host->phase_ms = (int64_t)(number * 617 % REPORT_INTERVAL_MS);
    host->sampled_ms = now_ms(host);
    struct node_description node = {
        .version = SUBLET_VERSION,
        .epoch = "first",
        .capacity = {.cpu_milli = HOST_CPUS * MILLI_PER_CPU, .memory_bytes = HOST_GIB * GIB},
        .isolation = ISOLATION_CGROUP2,
        .lend = LEND_ON,
        .max_ratio_percent = 100,
    };
    text_format(node.name, sizeof node.name, "n%05zu", number);
    struct agent_policy policy = agent_policy_default();
    policy.warmup_ms = WARMUP_MS;
    host->agent = agent_create(&node, &policy, now_ms(host));

    struct key_pair identity;
    key_pair_generate(&identity);
    struct link_client_options options = {.allocator = fleet->allocator,
                                          .identity = &identity,
                                          .join = &fleet->join,
                                          .context = host,
                                          .on_up = on_up,
                                          .on_message = on_message,
                                          .on_down = on_down,
                                          .on_failure = on_failure};
    INVARIANT(link_client_start(fleet->loop, &options, &host->link, &(struct err){0}) == 0);
    uv_timer_init(fleet->loop, &host->timer);
    host->timer.data = host;
    on_timer(&host->timer);
    return host;
}

static void on_closed(uv_handle_t *timer)
{
    struct host *host = timer->data;
    agent_destroy(host->agent);
    ARRAY_FREE(&host->processes);
    free(host);
}

void host_stop(struct host *host)
{
    link_client_stop(host->link);
    uv_close((uv_handle_t *)&host->timer, on_closed);
}
