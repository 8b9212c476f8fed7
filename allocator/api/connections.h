/* Keeps room for new callers. libmicrohttpd closes a silent connection, but never one that trickles. */
#pragma once

#include "allocator/api/server.h"

/* Sets the listener's limit, and gives the higher one that libmicrohttpd is to have. */
unsigned connections_set_limit(struct listener *listener);
/* libmicrohttpd's callback. */
void connections_on_change(void *context, struct MHD_Connection *handle, void **slot,
                           enum MHD_ConnectionNotificationCode change);
/* A whole request has arrived on it, which makes it the last to be closed. */
void connections_note_request(struct listener *listener, struct MHD_Connection *handle);
