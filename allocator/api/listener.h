/* One listening address: libmicrohttpd, driven by the libuv loop. */
#pragma once

#include "allocator/api/server.h"

/* These two leave nothing on the loop, so that a failure needs only listener_close. */
int listener_open_tcp(struct listener *listener, struct api *api, const struct api_options *options,
                      struct err *err);
int listener_open_socket(struct listener *listener, struct api *api, const char *path, struct err *err);
void listener_join_loop(struct listener *listener);

/* Serves what can be served without blocking. Not from inside a request's step. */
void listener_run(struct listener *listener);
/* Sends the answers that are ready, before closing. */
void listener_drain(struct listener *listener);
/* No connection may be suspended, and the handles must be closing. Harmless if it never opened. */
void listener_close(struct listener *listener);
