/* At the limit, each new connection closes the one that has gone longest without a whole request. */
#include "allocator/api/connections.h"

#include <sys/param.h>
#include <sys/resource.h>
#include <utlist.h>

#include "allocator/api/limits.h"

enum {
    CLOSING_MAX = 64, /* Shut down, and not yet noticed by libmicrohttpd. */
    FILE_SHARES = 3,  /* The two listeners and the agents. */
};

struct connection {
    struct MHD_Connection *handle;
    struct connection *prev, *next; /* `prev` is NULL once it is off the list. */
};

unsigned connections_set_limit(struct listener *listener)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    listener->connection_limit = (unsigned)MIN(files.rlim_cur / FILE_SHARES, (rlim_t)CONNECTIONS_MAX);
    return listener->connection_limit + CLOSING_MAX;
}

static void enlist(struct listener *listener, struct connection *connection)
{
    DL_APPEND(listener->connections, connection);
    listener->connection_count++;
}

static void delist(struct listener *listener, struct connection *connection)
{
    DL_DELETE(listener->connections, connection);
    connection->prev = NULL;
    listener->connection_count--;
}

/* Spares those that wait for us. */
static void close_stalest(struct listener *listener)
{
    complain(&listener->crowded, (int64_t)uv_now(listener->api->loop),
             "the limit of %u HTTP connections is reached: closing those longest without a request",
             listener->connection_limit);
    for (unsigned left = listener->connection_count; left > 0; left--) {
        struct connection *stalest = listener->connections;
        delist(listener, stalest);
        if (MHD_get_connection_info(stalest->handle, MHD_CONNECTION_INFO_CONNECTION_SUSPENDED)->suspended !=
            MHD_YES) {
            shutdown(MHD_get_connection_info(stalest->handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
                     SHUT_RDWR);
            return;
        }
        enlist(listener, stalest);
    }
}

void connections_on_change(void *context, struct MHD_Connection *handle, void **slot,
                           enum MHD_ConnectionNotificationCode change)
{
    struct listener *listener = context;
    struct connection *connection = *slot;
    if (change == MHD_CONNECTION_NOTIFY_STARTED) {
        connection = *slot = xcalloc(1, sizeof *connection);
        connection->handle = handle;
        enlist(listener, connection);
        if (listener->connection_count > listener->connection_limit)
            close_stalest(listener);
        return;
    }
    if (connection->prev)
        delist(listener, connection);
    free(connection);
}

void connections_note_request(struct listener *listener, struct MHD_Connection *handle)
{
    struct connection *connection =
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (connection->prev) {
        delist(listener, connection);
        enlist(listener, connection);
    }
}
