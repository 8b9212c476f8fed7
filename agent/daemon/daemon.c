#include "agent/daemon/daemon.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

#include "agent/daemon/bridge.h"
#include "agent/daemon/health.h"
#include "agent/daemon/history_file.h"
#include "agent/daemon/input.h"
#include "agent/daemon/output.h"
#include "agent/daemon/recorder.h"
#include "shared/log.h"
#include "shared/service/service.h"
#include "shared/units.h"

enum {
    SAMPLE_RETRY_MS = 100,
    WAKEUP_SPACING_MS = 2,
    HISTORY_INTERVAL_MS = 60 * 1000,
    GLANCE_MS_MAX = 90, /* For this long after a sample, a look at the totals may stand in for the next. */
};

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct daemon {
    int argc;
    char **argv;
    struct agent_settings settings;
    struct node_description node;
    struct host *host;
    struct agent *core;
    struct link_client *link;
    struct output_service output;
    struct input_service input;
    struct health_service health;
    struct recorder recorder;
    int64_t history_due_ms;

    uv_loop_t loop;
    uv_prepare_t before_sleep;
    uv_timer_t sample_timer, watchdog;
    uv_poll_t host_events, memory_wakeup;
    uv_signal_t signals[COUNT_OF(handled_signals)];

    struct host_memory sampled_memory;
    int64_t sampled_ms, no_sample_before_ms;
    bool sample_wanted;
    bool joined;
    /* The last complaint of each kind, so that one which repeats is logged once. */
    struct err sample_trouble, session_trouble, history_trouble, trace_trouble;
};

static int64_t tell_time(struct daemon *daemon)
{
    uv_update_time(&daemon->loop);
    int64_t now_ms = (int64_t)(uv_hrtime() / 1000000);
    if (daemon->core)
        agent_set_time(daemon->core, now_ms);
    return now_ms;
}

static void complain_once(struct err *last, const struct err *trouble)
{
    if (strcmp(last->message, trouble->message) != 0)
        log_error("%s", trouble->message);
    *last = *trouble;
}

static void announce_change(struct daemon *daemon, const char *cause)
{
    agent_redescribe(daemon->core, &daemon->node);
    link_client_reconnect(daemon->link, cause);
}

static void take_events(struct daemon *daemon)
{
    if (bridge_take_events(daemon->core, daemon->host))
        output_wake(&daemon->output);
}

static int64_t wall_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void save_history(struct daemon *daemon)
{
    struct agent_history history;
    struct err err;
    agent_save_history(daemon->core, &history);
    if (history_file_write(daemon->settings.state_path, &history, wall_clock_ms(), &err) < 0)
        complain_once(&daemon->history_trouble, &err);
    ARRAY_FREE(&history.owners);
}

static int restore_history(struct daemon *daemon, struct err *err)
{
    struct agent_history history;
    int64_t saved_ms;
    int rc = history_file_read(daemon->settings.state_path, &history, &saved_ms, err);
    if (rc == 0)
        agent_restore_history(daemon->core, &history, wall_clock_ms() - saved_ms);
    else if (rc != -ENOENT && rc != -EPROTO)
        log_warning("the predictor starts afresh: %s", err->message);
    ARRAY_FREE(&history.owners);
    return rc == -EPROTO ? rc : 0;
}

static void keep_records(struct daemon *daemon, int64_t now_ms)
{
    const struct agent_settings *settings = &daemon->settings;
    struct trace_settings trace = {settings->trace_path, settings->trace_interval_ms,
                                   settings->trace_bytes_max};
    struct err err;
    if (*trace.path && recorder_note(&daemon->recorder, &trace, &daemon->node,
                                     agent_learned_use(daemon->core), now_ms, wall_clock_ms(), &err) < 0) {
        err_wrap(&err, -EIO, "cannot record the trace");
        complain_once(&daemon->trace_trouble, &err);
    }
    if (now_ms >= daemon->history_due_ms) {
        daemon->history_due_ms = now_ms + HISTORY_INTERVAL_MS;
        save_history(daemon);
    }
}

static void take_sample(struct daemon *daemon)
{
    take_events(daemon);
    int64_t now_ms = tell_time(daemon);
    struct host_sample sample;
    struct err err;
    int rc = bridge_sample(daemon->core, daemon->host, &sample, &err);
    daemon->sample_wanted = false;
    daemon->no_sample_before_ms = now_ms + (rc < 0 ? SAMPLE_RETRY_MS : WAKEUP_SPACING_MS);
    if (rc < 0) {
        err_wrap(&err, rc, "cannot measure the host");
        complain_once(&daemon->sample_trouble, &err);
        return;
    }
    daemon->sampled_ms = now_ms;
    daemon->sampled_memory = sample.memory;
    keep_records(daemon, now_ms);
    if (sample.capacity.cpu_milli != daemon->node.capacity.cpu_milli) {
        daemon->node.capacity.cpu_milli = sample.capacity.cpu_milli;
        announce_change(daemon, "the number of CPUs changed");
    }
}

static void on_sample_due(uv_timer_t *timer)
{
    struct daemon *daemon = timer->data;
    int64_t now_ms = tell_time(daemon);
    int64_t interval_ms = agent_next_sample_ms(daemon->core) - daemon->sampled_ms;
    if (daemon->sample_wanted || now_ms - daemon->sampled_ms > GLANCE_MS_MAX ||
        bridge_memory_has_grown(daemon->host, &daemon->sampled_memory))
        take_sample(daemon);
    else
        daemon->no_sample_before_ms =
            now_ms + (interval_ms > WAKEUP_SPACING_MS ? interval_ms : WAKEUP_SPACING_MS);
}

/* Once in each turn of the loop, so that everything that happened in it shares one report. */
static void on_before_sleep(uv_prepare_t *prepare)
{
    struct daemon *daemon = prepare->data;
    for (bool acted = true; acted;) {
        tell_time(daemon);
        struct agent_effects effects = agent_decide(daemon->core);
        acted = effects.list.count > 0;
        ARRAY_FOREACH (effect, &effects.list) {
            if (effect->kind == AGENT_SEND)
                link_client_send(daemon->link, &effect->message);
            else
                bridge_apply(daemon->core, daemon->host, effect);
        }
        agent_effects_free(&effects);
    }
    int64_t due_ms = agent_next_sample_ms(daemon->core);
    if (due_ms < daemon->no_sample_before_ms)
        due_ms = daemon->no_sample_before_ms;
    if (daemon->sample_wanted)
        due_ms = daemon->sampled_ms + WAKEUP_SPACING_MS;
    int64_t wait_ms = due_ms - tell_time(daemon);
    uv_timer_start(&daemon->sample_timer, on_sample_due, wait_ms > 0 ? (uint64_t)wait_ms : 0, 0);
}

static void on_host_events(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    tell_time(poll->data);
    take_events(poll->data);
}

static void on_memory_wakeup(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct daemon *daemon = poll->data;
    host_clear_wakeup(daemon->host);
    daemon->sample_wanted = true;
}

static void on_session_up(void *context)
{
    struct daemon *daemon = context;
    agent_session_up(daemon->core);
}

static void on_session_down(void *context, const char *cause)
{
    struct daemon *daemon = context;
    if (daemon->joined)
        log_warning("lost the allocator at %s: %s; containers keep running", daemon->settings.allocator,
                    cause);
    daemon->joined = false;
    agent_session_down(daemon->core);
    output_drop_requests(&daemon->output);
    input_drop_requests(&daemon->input);
    health_set_welcomed(&daemon->health, false);
}

static void on_message(void *context, const struct message *message)
{
    struct daemon *daemon = context;
    struct err err;
    tell_time(daemon);
    if (message->kind == MESSAGE_READ_OUTPUT) {
        output_serve(&daemon->output, &message->read_output);
    } else if (message->kind == MESSAGE_INPUT) {
        input_serve(&daemon->input, &message->input);
    } else if (agent_receive(daemon->core, message, &err) < 0) {
        complain_once(&daemon->session_trouble, &err);
        link_client_reconnect(daemon->link, err.message);
    } else if (message->kind == MESSAGE_WELCOME) {
        daemon->joined = true;
        daemon->session_trouble = (struct err){0};
        health_set_welcomed(&daemon->health, true);
        log_info("joined the allocator at %s", daemon->settings.allocator);
    }
}

static void reload(struct daemon *daemon)
{
    struct agent_settings next;
    struct err err;
    if (agent_settings_read(daemon->argc, daemon->argv, &next, &err) < 0) {
        log_error("the configuration stays as it was: %s", err.message);
        return;
    }
    char fixed[DETAIL_SIZE];
    agent_settings_needing_restart(&daemon->settings, &next, fixed, sizeof fixed);
    if (fixed[0])
        log_warning("only a restart changes: %s", fixed);
    daemon->settings.output_keep_ms = next.output_keep_ms;
    daemon->settings.output_keep_bytes = next.output_keep_bytes;
    memcpy(daemon->settings.trace_path, next.trace_path, sizeof next.trace_path);
    daemon->settings.trace_interval_ms = next.trace_interval_ms;
    daemon->settings.trace_bytes_max = next.trace_bytes_max;
    agent_set_policy(daemon->core, &next.policy);
    struct node_description *node = &daemon->node;
    if (node->lend != next.node.lend || node->max_ratio_percent != next.node.max_ratio_percent ||
        memcmp(&node->labels, &next.node.labels, sizeof node->labels) != 0) {
        node->lend = next.node.lend;
        node->max_ratio_percent = next.node.max_ratio_percent;
        node->labels = next.node.labels;
        announce_change(daemon, "the node's settings changed");
    }
    log_info("reloaded the configuration");
}

static void stop(struct daemon *daemon)
{
    service_stopping(&daemon->watchdog);
    link_client_stop(daemon->link);
    output_stop(&daemon->output);
    input_stop(&daemon->input);
    health_stop(&daemon->health);
    uv_close((uv_handle_t *)&daemon->before_sleep, NULL);
    uv_close((uv_handle_t *)&daemon->sample_timer, NULL);
    uv_close((uv_handle_t *)&daemon->host_events, NULL);
    uv_close((uv_handle_t *)&daemon->memory_wakeup, NULL);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);
        signal(handled_signals[i], SIG_IGN); /* A second one must not cut short the removal of cgroups. */
    }
}

static void on_signal(uv_signal_t *handle, int number)
{
    if (number == SIGHUP) {
        reload(handle->data);
        return;
    }
    log_info("stopping; any containers keep running");
    stop(handle->data);
}

struct host_options agent_host_options(const struct agent_settings *settings)
{
    const struct countable *gpus = NULL;
    for (size_t i = 0; i < settings->countables.countable_count; i++)
        if (strcmp(settings->countables.countables[i].name, GPU_RESOURCE) == 0)
            gpus = &settings->countables.countables[i];
    return (struct host_options){
        .has_gpu_count = gpus,
        .gpu_count = gpus ? gpus->count : 0,
        .state_path = settings->state_path,
        .cgroup = settings->cgroup,
        .capacity = {settings->node.capacity.cpu_milli, settings->node.capacity.memory_bytes},
        .spawner_path = settings->spawner_path[0] ? settings->spawner_path : NULL,
        .ask_for_scope = true,
        .allow_root = settings->allow_root,
        .output_bytes_max = settings->output_bytes_max,
        .tasks_max = settings->tasks_max,
        .temp_path = settings->temp_path[0] ? settings->temp_path : NULL};
}

static int open_host(struct daemon *daemon, struct err *err)
{
    static const enum isolation isolations[] = {[HOST_NO_CGROUPS] = ISOLATION_NONE,
                                                [HOST_CGROUP1] = ISOLATION_CGROUP1,
                                                [HOST_CGROUP2] = ISOLATION_CGROUP2};
    const struct agent_settings *settings = &daemon->settings;
    struct host_options options = agent_host_options(settings);
    int rc = host_open(&options, &daemon->host, err);
    if (rc < 0)
        return rc;

    const struct host_facts *facts = host_facts(daemon->host);
    struct node_description *node = &daemon->node;
    *node = settings->node;
    node->capacity = settings->countables;
    node->capacity.cpu_milli = facts->capacity.cpu_milli;
    node->capacity.memory_bytes = facts->capacity.memory_bytes;
    node->isolation = isolations[facts->backend];
    text_copy(node->version, sizeof node->version, SUBLET_VERSION);
    text_copy(node->epoch, sizeof node->epoch, facts->epoch);
    return facts->gpu_count > 0 ? resource_spec_set(&node->capacity, GPU_RESOURCE, facts->gpu_count, err) : 0;
}

static void log_start(const struct daemon *daemon, size_t adopted)
{
    const struct node_description *node = &daemon->node;
    const struct host_facts *facts = host_facts(daemon->host);
    log_info("sublet-agent %s is node %s: %s CPUs, %s, lending %s, %zu running containers adopted",
             SUBLET_VERSION, node->name, cpus_text(node->capacity.cpu_milli).text,
             size_text(node->capacity.memory_bytes).text, lend_mode_names[node->lend], adopted);
    if (node->isolation == ISOLATION_NONE)
        log_info("isolation none: the agent itself enforces memory limits and evicts, by polling");
    else
        log_info("isolation %s in %s: the kernel enforces memory limits and puts owners' CPU first",
                 isolation_names[node->isolation], facts->pool);
    if (facts->gpu_count > 0)
        log_info("%lld GPUs: each container's own are named in %s", (long long)facts->gpu_count,
                 facts->gpu_variable);
    if (facts->caveats[0])
        log_warning("%s", facts->caveats);
}

static void watch(struct daemon *daemon, uv_poll_t *poll, int fd, uv_poll_cb callback)
{
    INVARIANT(uv_poll_init(&daemon->loop, poll, fd) == 0);
    poll->data = daemon;
    uv_poll_start(poll, UV_READABLE, callback);
}

static void start_handles(struct daemon *daemon)
{
    uv_timer_init(&daemon->loop, &daemon->sample_timer);
    uv_prepare_init(&daemon->loop, &daemon->before_sleep);
    daemon->sample_timer.data = daemon->before_sleep.data = daemon;
    uv_prepare_start(&daemon->before_sleep, on_before_sleep);
    watch(daemon, &daemon->host_events, host_event_fd(daemon->host), on_host_events);
    watch(daemon, &daemon->memory_wakeup, host_wakeup_fd(daemon->host), on_memory_wakeup);
    daemon->output = (struct output_service){
        .host = daemon->host, .core = daemon->core, .settings = &daemon->settings, .link = daemon->link};
    output_start(&daemon->output, &daemon->loop);
    daemon->input = (struct input_service){.host = daemon->host, .core = daemon->core, .link = daemon->link};
    input_start(&daemon->input, &daemon->loop);
    daemon->health = (struct health_service){.settings = &daemon->settings, .link = daemon->link};
    health_start(&daemon->health, &daemon->loop);
}

static int serve(struct daemon *daemon, struct err *err)
{
    struct join_key join;
    struct key_pair identity;
    int rc = join_key_read(daemon->settings.key_path, &join, err);
    if (rc < 0)
        return rc;
    /* Before there are cgroups to leave behind. The callbacks wait for the loop. */
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
        uv_signal_init(&daemon->loop, &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        uv_signal_start(&daemon->signals[i], on_signal, handled_signals[i]);
    }
    if ((rc = open_host(daemon, err)) < 0 ||
        (rc = agent_key_load(daemon->settings.state_path, &identity, err)) < 0)
        return rc;
    int64_t now_ms = tell_time(daemon);
    daemon->core = agent_create(&daemon->node, &daemon->settings.policy, now_ms);
    agent_set_cores(daemon->core, host_facts(daemon->host)->cores, host_facts(daemon->host)->core_count);
    log_start(daemon, bridge_restore(daemon->core, daemon->host, now_ms));
    if ((rc = restore_history(daemon, err)) < 0)
        return rc;
    daemon->history_due_ms = now_ms + HISTORY_INTERVAL_MS;

    struct link_client_options options = {.allocator = daemon->settings.allocator,
                                          .identity = &identity,
                                          .join = &join,
                                          .join_path = daemon->settings.key_path,
                                          .context = daemon,
                                          .on_up = on_session_up,
                                          .on_message = on_message,
                                          .on_down = on_session_down};
    if ((rc = link_client_start(&daemon->loop, &options, &daemon->link, err)) < 0)
        return rc;
    start_handles(daemon);
    take_sample(daemon);
    service_ready(&daemon->loop, &daemon->watchdog);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    save_history(daemon);
    return 0;
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

int agent_daemon_run(const struct agent_settings *settings, int argc, char **argv, struct err *err)
{
    struct daemon daemon = {.argc = argc, .argv = argv, .settings = *settings};
    signal(SIGPIPE, SIG_IGN);
    int rc = uv_loop_init(&daemon.loop);
    if (rc < 0)
        return err_set(err, rc, "cannot start the event loop: %s", uv_strerror(rc));
    rc = serve(&daemon, err);
    agent_destroy(daemon.core);
    host_close(daemon.host);
    uv_walk(&daemon.loop, close_handle, NULL); /* Those of a start that failed half way. */
    uv_run(&daemon.loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon.loop);
    return rc;
}
