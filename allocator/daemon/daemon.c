/* Handlers only tell the core what happened. Once a turn, just before the loop sleeps, one bounded pass
 * schedules and whatever has changed starts to commit. */
#include "allocator/daemon/daemon.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

#include "allocator/config/config.h"
#include "allocator/core/view.h"
#include "allocator/daemon/agents.h"
#include "allocator/daemon/pace.h"
#include "allocator/daemon/state_folder.h"
#include "allocator/store/samples.h"
#include "proto/address.h"
#include "shared/log.h"
#include "shared/service/service.h"

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct daemon {
    const struct options *options;
    uv_loop_t loop;
    struct state_folder folder;
    struct cluster *cluster;
    struct store *store;
    struct api *api;
    struct agents agents;
    struct master_contact masters;
    struct retention retention;
    struct pace pace;
    char tls_certificate[PATH_MAX], tls_key[PATH_MAX]; /* As they were at the start. */
    bool anonymous_read;
    bool core_changed; /* Or may have, since the API was last told. */

    uv_prepare_t turn;
    uv_idle_t stay_awake; /* While it is active, the loop polls without sleeping. */
    uv_timer_t tick, sampler, watchdog;
    uv_signal_t signals[COUNT_OF(handled_signals)];

    enum { SERVING, COMMITTING_LAST, READY_TO_CLOSE, CLOSED } phase;
    struct store_barrier last_commit;
    struct store_barrier full_pass; /* Its commit comes before the next pass, or effects would pile up. */
    bool awaits_full_pass;
};

static int64_t clock_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static struct cluster_time time_now(void)
{
    return (struct cluster_time){.monotonic_ms = clock_ms(CLOCK_MONOTONIC),
                                 .wall_ms = clock_ms(CLOCK_REALTIME)};
}

static void set_time(void *context)
{
    struct daemon *daemon = context;
    cluster_set_time(daemon->cluster, time_now());
}

static void on_awake(uv_idle_t *idle)
{
    uv_idle_stop(idle);
}

/* Makes sure of another turn before the loop sleeps. */
static void request_turn(void *context)
{
    struct daemon *daemon = context;
    daemon->core_changed = true;
    if (daemon->phase != CLOSED)
        uv_idle_start(&daemon->stay_awake, on_awake);
}

static int send_now(void *context, uint64_t session, const struct message *message)
{
    struct daemon *daemon = context;
    return agents_send_now(&daemon->agents, session, message) ? 0 : -ENOTCONN;
}

static void close_all(struct daemon *daemon)
{
    daemon->phase = CLOSED;
    service_stopping(&daemon->watchdog);
    api_stop(daemon->api);
    agents_stop(&daemon->agents);
    store_close(daemon->store);
    uv_close((uv_handle_t *)&daemon->turn, NULL);
    uv_close((uv_handle_t *)&daemon->stay_awake, NULL);
    uv_close((uv_handle_t *)&daemon->tick, NULL);
    uv_close((uv_handle_t *)&daemon->sampler, NULL);
    for (size_t i = 0; i < COUNT_OF(daemon->signals); i++)
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);
}

static void on_full_pass_committed(void *context, bool durable)
{
    (void)durable;
    struct daemon *daemon = context;
    daemon->awaits_full_pass = false;
    request_turn(daemon);
}

static void run_pass(struct daemon *daemon)
{
    set_time(daemon);
    uint64_t start_ns = uv_hrtime();
    cluster_schedule(daemon->cluster, PLACEMENTS_PER_PASS);
    pace_note_pass(&daemon->pace, (int64_t)(uv_hrtime() - start_ns));
    if (!cluster_wants_pass(daemon->cluster))
        return;
    daemon->awaits_full_pass = true;
    daemon->full_pass = (struct store_barrier){.reached = on_full_pass_committed, .context = daemon};
    store_barrier_wait(daemon->store, &daemon->full_pass);
}

static void on_turn(uv_prepare_t *turn)
{
    struct daemon *daemon = turn->data;
    if (daemon->phase == READY_TO_CLOSE) {
        close_all(daemon);
        return;
    }
    bool changed = daemon->core_changed;
    daemon->core_changed = false;
    if (daemon->phase == SERVING && cluster_wants_pass(daemon->cluster) && !daemon->awaits_full_pass &&
        !agents_are_behind(&daemon->agents)) {
        changed = true;
        run_pass(daemon);
    }
    if (changed)
        api_core_changed(daemon->api);
    store_flush(daemon->store);
}

static void on_tick(uv_timer_t *tick)
{
    struct daemon *daemon = tick->data;
    set_time(daemon);
    int64_t link_lag_ms = link_server_take_lag_ms(daemon->agents.link);
    cluster_excuse_silence(daemon->cluster, pace_tick(&daemon->pace, time_now().monotonic_ms, link_lag_ms));
    cluster_tick(daemon->cluster);
    store_prune(daemon->store, &daemon->retention, time_now());
    request_turn(daemon);
}

static struct loop_view view_loop(void *context)
{
    const struct daemon *daemon = context;
    return pace_view(&daemon->pace);
}

static void configure_api(struct daemon *daemon, const struct allocator_config *config)
{
    daemon->anonymous_read = config->anonymous_read;
    if (!daemon->api) {
        text_copy(daemon->tls_certificate, PATH_MAX, config->tls_certificate);
        text_copy(daemon->tls_key, PATH_MAX, config->tls_key);
        daemon->masters.https = config->tls_certificate[0];
        return;
    }
    api_reconfigure(daemon->api, config->anonymous_read);
    if (strcmp(daemon->tls_certificate, config->tls_certificate) != 0 ||
        strcmp(daemon->tls_key, config->tls_key) != 0)
        log_warning("tls_certificate and tls_key change only at a restart");
}

static void on_sample_due(uv_timer_t *sampler)
{
    struct daemon *daemon = sampler->data;
    store_take_sample(daemon->store, time_now().wall_ms / 1000);
}

static int configure(struct daemon *daemon, struct err *err)
{
    struct allocator_config config;
    int rc = config_read(daemon->options->config, &config, err);
    if (rc < 0)
        return rc;
    set_time(daemon);
    rc = cluster_configure(daemon->cluster, &config.cluster, err);
    cluster_config_free(&config.cluster);
    if (rc < 0)
        return err_wrap(err, rc, "%s", daemon->options->config);
    if (memcmp(&config.addresses, &daemon->options->configured, sizeof config.addresses) != 0)
        log_warning("only a restart changes listen and http");
    daemon->retention = config.retention;
    text_copy(daemon->masters.advertised_url, sizeof daemon->masters.advertised_url, config.advertise_url);
    configure_api(daemon, &config);
    request_turn(daemon);
    return 0;
}

static int reload(void *context, struct err *err)
{
    struct daemon *daemon = context;
    if (!daemon->options->config) {
        err_set(err, -ENODATA, "nothing to reload: there is no --config file");
        log_warning("%s", err->message);
        return -ENODATA;
    }
    int rc = configure(daemon, err);
    if (rc < 0)
        log_error("cannot reload, so the configuration is unchanged: %s", err->message);
    else
        log_info("reloaded %s", daemon->options->config);
    return rc;
}

static int replace_join_key(void *context, char **path, struct err *err)
{
    struct daemon *daemon = context;
    int rc = join_key_replace(daemon->options->state, &daemon->folder.keys.join, path, err);
    if (rc == 0)
        link_server_set_join_key(daemon->agents.link, &daemon->folder.keys.join);
    return rc;
}

static struct invitation invitation(void *context)
{
    const struct daemon *daemon = context;
    const struct options *options = daemon->options;
    return (struct invitation){.key = &daemon->folder.keys.join,
                               .listen = options->listen,
                               .listen_file = options->listen_is_flag ? NULL : options->config,
                               .bound = link_server_address(daemon->agents.link)};
}

static void on_last_commit(void *context, bool durable)
{
    struct daemon *daemon = context;
    if (!durable)
        log_warning("dropping the changes that could not be written; none was acknowledged");
    daemon->phase = READY_TO_CLOSE;
    request_turn(daemon);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct daemon *daemon = handle->data;
    if (daemon->phase != SERVING)
        return;
    if (number == SIGHUP) {
        reload(daemon, &(struct err){0});
        return;
    }
    log_info("stopping; containers keep running");
    daemon->phase = COMMITTING_LAST;
    daemon->last_commit = (struct store_barrier){.reached = on_last_commit, .context = daemon};
    store_barrier_wait(daemon->store, &daemon->last_commit);
}

/* Comes first, so that a signal during a long restore waits for the loop. */
static void start_handles(struct daemon *daemon)
{
    uv_prepare_init(&daemon->loop, &daemon->turn);
    uv_idle_init(&daemon->loop, &daemon->stay_awake);
    uv_timer_init(&daemon->loop, &daemon->tick);
    uv_timer_init(&daemon->loop, &daemon->sampler);
    daemon->turn.data = daemon->tick.data = daemon->sampler.data = daemon;
    uv_prepare_start(&daemon->turn, on_turn);
    uv_timer_start(&daemon->tick, on_tick, TICK_INTERVAL_MS, TICK_INTERVAL_MS);
    for (size_t i = 0; i < COUNT_OF(daemon->signals); i++) {
        uv_signal_init(&daemon->loop, &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        uv_signal_start(&daemon->signals[i], on_signal, handled_signals[i]);
    }
}

static int start_api(struct daemon *daemon, struct api_host host, struct err *err)
{
    struct address address;
    struct sockaddr_storage resolved;
    int rc = address_parse(daemon->options->http, &address, err);
    if (rc == 0)
        rc = address_resolve(&address, 0, &resolved, err);
    if (rc < 0)
        return err_wrap(err, rc, "--http");
    address = address_from_socket(&resolved);
    if (!daemon->masters.https && !address_is_loopback(&address))
        log_warning("--http %s is beyond loopback and has no TLS, so tokens and jobs cross the network in "
                    "the clear: set tls_certificate and tls_key",
                    daemon->options->http);
    struct api_options options = {
        .loop = &daemon->loop,
        .cluster = daemon->cluster,
        .store = daemon->store,
        .host = host,
        .address = (const struct sockaddr *)&resolved,
        .tls_certificate = daemon->tls_certificate,
        .tls_key = daemon->tls_key,
        .anonymous_read = daemon->anonymous_read,
        .socket_path = daemon->folder.socket_path,
        .admin_token = daemon->folder.admin_token,
        .master_key = daemon->masters.key,
        .no_own_jobs = daemon->options->no_own_jobs,
    };
    return api_start(&options, &daemon->api, err);
}

static int start_services(struct daemon *daemon, struct err *err)
{
    const struct options *options = daemon->options;
    int rc = options->config ? configure(daemon, err) : 0;
    if (rc == 0)
        rc = state_folder_open(&daemon->folder, options->state, err);
    if (rc == 0)
        rc = store_open(daemon->folder.database_path, &daemon->loop, daemon->cluster, &daemon->store, err);
    if (rc < 0)
        return rc;

    struct status_view status;
    view_status(daemon->cluster, &status);
    if (status.totals.last_doubted_job_id)
        log_warning("starting from a backup: its jobs wait until every node is back, lost or removed");

    /* The first sample waits an interval too, so that the nodes have reported again. */
    uint64_t interval_ms = (uint64_t)SAMPLE_INTERVAL_S * 1000;
    uv_update_time(&daemon->loop);
    uv_timer_start(&daemon->sampler, on_sample_due, interval_ms, interval_ms);

    /* The link goes first: it raises the limit on open files, and its launches precede HTTP's answers. */
    struct api_host host = {.context = daemon,
                            .set_time = set_time,
                            .changed = request_turn,
                            .send = send_now,
                            .reload = reload,
                            .invitation = invitation,
                            .loop = view_loop,
                            .replace_join_key = replace_join_key};
    daemon->masters.key = master_key_derive(daemon->folder.keys.identity.secret_key);
    daemon->agents = (struct agents){
        .cluster = daemon->cluster, .store = daemon->store, .host = host, .masters = &daemon->masters};
    rc = agents_start(&daemon->agents, &daemon->loop, options->listen, &daemon->folder.keys, err);
    if (rc == 0)
        rc = start_api(daemon, host, err);
    daemon->agents.api = daemon->api;
    return rc < 0 ? rc : master_contact_choose_url(&daemon->masters, options, err);
}

int daemon_run(const struct options *options, struct err *err)
{
    struct daemon daemon = {
        .options = options, .anonymous_read = true, .retention = retention_default(), .folder.lock_fd = -1};
    int rc = uv_loop_init(&daemon.loop);
    if (rc < 0)
        return err_set(err, rc, "start the event loop: %s", uv_strerror(rc));
    daemon.cluster = cluster_create(time_now());
    start_handles(&daemon);
    rc = start_services(&daemon, err);
    if (rc < 0)
        close_all(&daemon);
    else
        log_info("sublet-allocator " SUBLET_VERSION " is ready: agents on %s, %s on %s and %s",
                 options->listen, daemon.masters.https ? "HTTPS" : "HTTP", options->http,
                 daemon.folder.socket_path);
    if (rc == 0)
        service_ready(&daemon.loop, &daemon.watchdog);

    uv_run(&daemon.loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon.loop);
    cluster_destroy(daemon.cluster);
    state_folder_close(&daemon.folder);
    return rc;
}
