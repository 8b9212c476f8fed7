/* The dialling half of proto/wire.h on plain TCP, since nanomsg allows a process only 512 sockets. It sends
 * the bytes that a raw REQ socket sends, and dials again as often. */
#include "proto/wire.h"

#include <endian.h>
#include <sodium.h>

enum { REDIAL_MS = 100, LENGTH_SIZE = 8, ROUTING_SIZE = 4, READ_SIZE = 64 * 1024 };

static const uint8_t GREETING[] = {0, 'S', 'P', 0, 0, 0x30, 0, 0};

struct connection {
    uv_tcp_t tcp;
    uv_connect_t request;
    bool greeted;
    uint8_t *pending; /* The start of a message. */
    size_t pending_length;
};

struct wire {
    struct sockaddr_storage address;
    struct wire_handlers handlers;
    struct connection *connection;
    uv_timer_t redial;
    bool broken;
};

static void dial(uv_timer_t *redial);

static void on_connection_closed(uv_handle_t *handle)
{
    struct connection *connection = (struct connection *)handle;
    free(connection->pending);
    free(connection);
}

static void hang_up(struct wire *wire)
{
    if (!wire->connection)
        return;
    wire->connection->tcp.data = NULL;
    uv_close((uv_handle_t *)&wire->connection->tcp, on_connection_closed);
    wire->connection = NULL;
}

static void lose_connection(struct wire *wire)
{
    wire->broken = wire->connection->greeted;
    hang_up(wire);
    if (!wire->broken)
        uv_timer_start(&wire->redial, dial, REDIAL_MS + randombytes_uniform(REDIAL_MS), 0);
}

/* Gives the bytes used, or 0 if they do not hold a whole message yet. */
static size_t take_message(struct wire *wire, const uint8_t *bytes, size_t available)
{
    if (available < LENGTH_SIZE)
        return 0;
    if (!wire->connection->greeted) {
        wire->connection->greeted = true;
        wire->handlers.on_connected(wire->handlers.context);
        return sizeof GREETING;
    }
    uint64_t length;
    memcpy(&length, bytes, sizeof length);
    length = be64toh(length);
    if (available - LENGTH_SIZE < length)
        return 0;
    INVARIANT(length >= ROUTING_SIZE + FRAME_HEADER_SIZE);
    const uint8_t *header = bytes + LENGTH_SIZE + ROUTING_SIZE;
    struct frame frame = {header[0], header[1], header + FRAME_HEADER_SIZE,
                          length - ROUTING_SIZE - FRAME_HEADER_SIZE};
    wire->handlers.on_frame(wire->handlers.context, 0, &frame);
    return LENGTH_SIZE + length;
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)handle, (void)suggested;
    static char bytes[READ_SIZE];
    *buffer = uv_buf_init(bytes, sizeof bytes);
}

static void on_read(uv_stream_t *stream, ssize_t length, const uv_buf_t *buffer)
{
    struct connection *connection = (struct connection *)stream;
    if (length < 0)
        lose_connection(stream->data);
    if (length <= 0)
        return;
    size_t total = connection->pending_length + (size_t)length, used = 0;
    connection->pending = xreallocarray(connection->pending, total, 1);
    memcpy(connection->pending + connection->pending_length, buffer->base, (size_t)length);
    for (size_t step = 1; step && stream->data; used += step)
        step = take_message(stream->data, connection->pending + used, total - used);
    connection->pending_length = total - used;
    memmove(connection->pending, connection->pending + used, total - used);
}

static void on_written(uv_write_t *request, int status)
{
    (void)status; /* Reading notices a broken connection. */
    free(request);
}

static void write_parts(struct connection *connection, const uint8_t *head, size_t head_length,
                        const uint8_t *body, size_t body_length)
{
    uv_write_t *request = xcalloc(1, sizeof *request + head_length + body_length);
    memcpy(mempcpy(request + 1, head, head_length), body, body_length);
    uv_buf_t buffer = uv_buf_init((char *)(request + 1), (unsigned)(head_length + body_length));
    uv_stream_t *stream = (uv_stream_t *)&connection->tcp;
    /* uv_write would cost an epoll_ctl even when everything goes at once. */
    int written = uv_try_write(stream, &buffer, 1);
    buffer.base += written > 0 ? written : 0;
    buffer.len -= written > 0 ? (size_t)written : 0;
    if (buffer.len == 0 || uv_write(request, stream, &buffer, 1, on_written) < 0)
        free(request);
}

static void on_dialled(uv_connect_t *request, int status)
{
    struct wire *wire = request->handle->data;
    if (!wire)
        return;
    if (status < 0) {
        lose_connection(wire);
        return;
    }
    write_parts(wire->connection, GREETING, sizeof GREETING, GREETING, 0);
    uv_read_start(request->handle, lend_buffer, on_read);
}

static void dial(uv_timer_t *redial)
{
    struct wire *wire = redial->data;
    struct connection *connection = wire->connection = xcalloc(1, sizeof *connection);
    uv_tcp_init(redial->loop, &connection->tcp);
    uv_tcp_nodelay(&connection->tcp, 1);
    connection->tcp.data = wire;
    if (uv_tcp_connect(&connection->request, &connection->tcp, (struct sockaddr *)&wire->address,
                       on_dialled) < 0)
        lose_connection(wire);
}

int wire_dial(uv_loop_t *loop, const struct sockaddr_storage *address, struct wire_handlers handlers,
              struct wire **out, struct err *err)
{
    (void)err;
    struct wire *wire = *out = xcalloc(1, sizeof *wire);
    *wire = (struct wire){.address = *address, .handlers = handlers};
    uv_timer_init(loop, &wire->redial);
    wire->redial.data = wire;
    dial(&wire->redial);
    return 0;
}

static void on_closed(uv_handle_t *redial)
{
    free(redial->data);
}

void wire_close(struct wire *wire)
{
    if (!wire)
        return;
    hang_up(wire);
    uv_close((uv_handle_t *)&wire->redial, on_closed);
}

void wire_send(struct wire *wire, uint32_t pipe, enum frame_type type, const uint8_t *body, size_t length)
{
    (void)pipe;
    uint8_t head[LENGTH_SIZE + ROUTING_SIZE + FRAME_HEADER_SIZE] = {
        [LENGTH_SIZE] = 0x80, [LENGTH_SIZE + ROUTING_SIZE] = PROTOCOL_VERSION, (uint8_t)type};
    memcpy(head, &(uint64_t){htobe64(ROUTING_SIZE + FRAME_HEADER_SIZE + length)}, LENGTH_SIZE);
    if (wire->connection)
        write_parts(wire->connection, head, sizeof head, body, length);
}

bool wire_is_broken(const struct wire *wire)
{
    return wire->broken;
}
