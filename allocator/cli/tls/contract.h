/* What `sublet` and `sublet-tls HOST` agree on. */
#pragma once

#include "shared/error.h"

enum { RELAY_FD_PLAIN = 0, RELAY_FD_NETWORK = 1 };

/* The first thing written to the plain socket. The server's bytes follow if `rc` is 0. */
struct relay_verdict {
    int rc;
    struct err err;
};
