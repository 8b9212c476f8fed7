/* One listening address: libmicrohttpd, driven by the libuv loop. */
#include "allocator/api/listener.h"

#include <errno.h>
#include <netdb.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "allocator/api/certificate.h"
#include "allocator/api/connections.h"
#include "allocator/api/limits.h"
#include "allocator/api/request.h"
#include "allocator/api/waiting.h"

enum { DRAIN_ROUNDS = 4 }; /* A resumed connection needs one to queue its answer and one to send it. */

enum { ACCEPTS_PER_TURN = 16, ACCEPT_PAUSE_MS = 100 };

/* Gives the descriptor, or -1 with errno set. */
static int listen_on(const struct sockaddr *address, socklen_t length)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, address, length) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

/* `tls` may be NULL. */
static int serve(struct listener *listener, struct api *api, int fd, const struct certificate *tls,
                 struct err *err)
{
    listener->api = api;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_CONNECTION_LIMIT, connections_set_limit(listener), NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS_MAX, NULL},
        {tls ? MHD_OPTION_HTTPS_PRIORITIES : MHD_OPTION_END, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, tls ? tls->chain.data : NULL},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, tls ? tls->key.data : NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    listener->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | (tls ? MHD_USE_TLS : 0U), 0,
        NULL, NULL, request_on_progress, listener, MHD_OPTION_NOTIFY_COMPLETED, request_on_completed, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, connections_on_change, listener, MHD_OPTION_ARRAY, options,
        MHD_OPTION_END);
    listener->fd = fd;
    if (listener->daemon)
        return 0;
    int rc = err_set(err, -EIO, "cannot start the HTTP server: %s", strerror(errno));
    close(fd);
    return rc;
}

int listener_open_tcp(struct listener *listener, struct api *api, const struct api_options *options,
                      struct err *err)
{
    __attribute__((cleanup(certificate_free))) struct certificate certificate = {0};
    bool tls = options->tls_certificate[0];
    int rc = tls ? certificate_read(options->tls_certificate, options->tls_key, &certificate, err) : 0;
    if (rc < 0)
        return rc;
    const struct sockaddr *address = options->address;
    bool v6 = address->sa_family == AF_INET6;
    socklen_t length = v6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getnameinfo(address, length, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    int fd = listen_on(address, length);
    if (fd < 0)
        return err_errno(err, v6 ? "cannot serve HTTP on [%s]:%s" : "cannot serve HTTP on %s:%s", host, port);
    return serve(listener, api, fd, tls ? &certificate : NULL, err);
}

int listener_open_socket(struct listener *listener, struct api *api, const char *path, struct err *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return err_set(err, -ENAMETOOLONG,
                       "a socket's path may have at most %zu bytes, so choose a shorter state folder: %s",
                       sizeof address.sun_path - 1, path);
    text_copy(address.sun_path, sizeof address.sun_path, path);
    unlink(path);
    int fd = listen_on((struct sockaddr *)&address, sizeof address);
    if (fd < 0)
        return err_errno(err, "cannot serve HTTP on %s", path);
    if (chmod(path, 0666) < 0) {
        int rc = err_errno(err, "cannot open %s to all users", path);
        close(fd);
        return rc;
    }
    listener->local = true;
    return serve(listener, api, fd, NULL, err);
}

static void on_readable(uv_poll_t *handle, int status, int events)
{
    (void)status;
    (void)events;
    listener_run(handle->data);
}

static void on_timeout(uv_timer_t *handle)
{
    listener_run(handle->data);
}

static void on_pause_over(uv_timer_t *handle);

/* Not left to libmicrohttpd: once out of descriptors, it accepts nothing until a connection of its own ends.
 */
static void on_acceptable(uv_poll_t *handle, int status, int events)
{
    (void)status;
    (void)events;
    struct listener *listener = handle->data;
    for (int count = 0; count < ACCEPTS_PER_TURN; count++) {
        struct sockaddr_storage peer;
        socklen_t length = sizeof peer;
        int fd = accept4(listener->fd, (struct sockaddr *)&peer, &length, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
            complain(&listener->starved, (int64_t)uv_now(handle->loop),
                     "cannot accept an HTTP connection: %s", strerror(errno));
            uv_poll_stop(handle);
            uv_timer_start(&listener->accept_pause, on_pause_over, ACCEPT_PAUSE_MS, 0);
        }
        if (fd < 0)
            break;
        MHD_add_connection(listener->daemon, fd, (struct sockaddr *)&peer, length); /* Or closes it. */
    }
    listener_run(listener);
}

static void on_pause_over(uv_timer_t *handle)
{
    struct listener *listener = handle->data;
    uv_poll_start(&listener->acceptable, UV_READABLE, on_acceptable);
}

void listener_join_loop(struct listener *listener)
{
    int fd = MHD_get_daemon_info(listener->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    INVARIANT(uv_poll_init(listener->api->loop, &listener->readable, fd) == 0);
    uv_timer_init(listener->api->loop, &listener->timeout);
    listener->readable.data = listener->timeout.data = listener;
    uv_poll_start(&listener->readable, UV_READABLE, on_readable);
    INVARIANT(uv_poll_init(listener->api->loop, &listener->acceptable, listener->fd) == 0);
    uv_timer_init(listener->api->loop, &listener->accept_pause);
    listener->acceptable.data = listener->accept_pause.data = listener;
    uv_poll_start(&listener->acceptable, UV_READABLE, on_acceptable);
}

void listener_run(struct listener *listener)
{
    listener->wants_run = false;
    store_snapshot_begin(listener->api->store); /* One for all the requests that have arrived. */
    MHD_run(listener->daemon);
    store_snapshot_end(listener->api->store);
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    if (MHD_get_timeout(listener->daemon, &timeout_ms) != MHD_YES) {
        uv_timer_stop(&listener->timeout);
    } else if (timeout_ms > 0) {
        uv_timer_start(&listener->timeout, on_timeout, timeout_ms, 0);
    } else {
        /* Not a timer of 0 ms: libuv runs one again at once when its own callback starts it. */
        waiting_run_listener_soon(listener);
    }
}

void listener_drain(struct listener *listener)
{
    for (int round = 0; round < DRAIN_ROUNDS; round++)
        MHD_run(listener->daemon);
}

void listener_close(struct listener *listener)
{
    if (!listener->daemon)
        return;
    MHD_stop_daemon(listener->daemon);
    close(listener->fd);
    listener->daemon = NULL;
}
