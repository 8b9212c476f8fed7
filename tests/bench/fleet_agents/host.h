/* A node: the real agent core and the real link, around processes that are only numbers. */
#pragma once

#include "proto/link.h"

/* Of all hosts together. */
struct tally {
    uint64_t welcomed; /* Hosts whose present session has been reconciled. */
    uint64_t welcomes, reports, starts, ends, stops;
};

struct fleet {
    uv_loop_t *loop;
    const char *allocator;
    struct join_key join;
    struct tally tally;
};

struct host;

struct host *host_start(struct fleet *fleet, size_t number);
/* The memory goes as the loop runs on. */
void host_stop(struct host *host);
