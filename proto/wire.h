/* Frames over one raw nanomsg socket on a libuv loop. The only code that knows nanomsg. */
#pragma once

#include <uv.h>

#include "proto/frame.h"

struct wire;

/* These may close the wire. A pipe is one TCP connection; at the dialling end it is always 0. */
struct wire_handlers {
    void *context;
    void (*on_frame)(void *context, uint32_t pipe, const struct frame *frame);
    void (*on_connected)(void *context); /* Once, and only for a wire that dials. */
};

int wire_listen(uv_loop_t *loop, const struct sockaddr_storage *address, struct wire_handlers handlers,
                struct wire **out, struct err *err);
/* Keeps dialling until it is connected. */
int wire_dial(uv_loop_t *loop, const struct sockaddr_storage *address, struct wire_handlers handlers,
              struct wire **out, struct err *err);
/* No handler is called afterwards. NULL-safe. */
void wire_close(struct wire *wire);

/* Never blocks, and may lose the frame without a word. */
void wire_send(struct wire *wire, uint32_t pipe, enum frame_type type, const uint8_t *body, size_t length);
/* Connections that have greeted. nanomsg itself closes those that do not. */
size_t wire_pipe_count(const struct wire *wire);
/* The longest that it took to read from every pipe that had a frame, since the last call. */
int64_t wire_take_lag_ms(struct wire *wire);
/* Whether the connection that on_connected announced has gone. */
bool wire_is_broken(const struct wire *wire);
