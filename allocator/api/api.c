/* Starting and stopping the HTTP interface. */
#include "allocator/api/api.h"

#include <errno.h>
#include <unistd.h>

#include "allocator/api/headroom_board.h"
#include "allocator/api/identity.h"
#include "allocator/api/listener.h"
#include "allocator/api/routes.h"
#include "allocator/api/waiting.h"

static void free_api(struct api *api)
{
    accounts_forget(&api->accounts);
    free(api->socket_path);
    free(api);
}

static void close_listeners(struct api *api)
{
    if (api->listeners[LISTENER_SOCKET].daemon)
        unlink(api->socket_path);
    for (size_t i = 0; i < LISTENER_COUNT; i++)
        listener_close(&api->listeners[i]);
}

int api_start(const struct api_options *options, struct api **out, struct err *err)
{
    if (sodium_init() < 0)
        return err_set(err, -EIO, "cannot start libsodium");
    struct api *api = xcalloc(1, sizeof *api);
    api->loop = options->loop;
    api->cluster = options->cluster;
    api->store = options->store;
    api->host = options->host;
    api->started_ms = (int64_t)time(NULL) * 1000;
    api->socket_path = xstrdup(options->socket_path);
    api->master_key = options->master_key;
    api->no_own_jobs = options->no_own_jobs;
    api->accounts.loop = options->loop;
    api->anonymous_read = options->anonymous_read;
    identity_set_up(api, options->admin_token);

    int rc = listener_open_tcp(&api->listeners[LISTENER_TCP], api, options, err);
    if (rc == 0)
        rc = listener_open_socket(&api->listeners[LISTENER_SOCKET], api, api->socket_path, err);
    if (rc < 0) {
        close_listeners(api);
        free_api(api);
        return rc;
    }
    for (size_t i = 0; i < LISTENER_COUNT; i++)
        listener_join_loop(&api->listeners[i]);
    waiting_open(api);
    headroom_board_open(api);
    *out = api;
    return 0;
}

void api_reconfigure(struct api *api, bool anonymous_read)
{
    api->anonymous_read = anonymous_read;
    accounts_forget(&api->accounts);
}

void api_session_ended(struct api *api, uint64_t session)
{
    waiting_wake_topic(api, (struct topic){TOPIC_SESSION, session});
    waiting_wake_topic(api, (struct topic){TOPIC_INPUT, session});
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct api *api = handle->data;
    if (--api->open_handle_count == 0)
        free_api(api);
}

static void close_handle(struct api *api, uv_handle_t *handle)
{
    api->open_handle_count++;
    handle->data = api;
    uv_close(handle, on_handle_closed);
}

void api_stop(struct api *api)
{
    if (!api)
        return;
    api->stopping = true;
    waiting_close(api);
    backup_route_close(api);
    report_route_close(api);
    headroom_board_close(api);
    close_handle(api, (uv_handle_t *)&api->board.sweep);
    for (size_t i = 0; i < LISTENER_COUNT; i++) {
        struct listener *listener = &api->listeners[i];
        listener_drain(listener);
        close_handle(api, (uv_handle_t *)&listener->readable);
        close_handle(api, (uv_handle_t *)&listener->timeout);
        close_handle(api, (uv_handle_t *)&listener->acceptable);
        close_handle(api, (uv_handle_t *)&listener->accept_pause);
    }
    close_handle(api, (uv_handle_t *)&api->room.runner);
    close_listeners(api);
}
