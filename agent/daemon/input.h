/* Passes standard input from the allocator to containers, as fast as they read it. */
#pragma once

#include "agent/core/agent.h"
#include "agent/host/host.h"
#include "proto/link.h"

struct waiting_write {
    struct input input; /* Owns its bytes. */
    uint64_t since_ms;
};

struct input_service {
    struct host *host;
    const struct agent *core;
    struct link_client *link;

    ARRAY(struct waiting_write) waiting;
    uv_timer_t retry_timer;
    uint64_t retry_ms;
};

/* The first three fields must be set. */
void input_start(struct input_service *service, uv_loop_t *loop);
/* Answers now if all of it is taken, else once it is or the wait is over. */
void input_serve(struct input_service *service, const struct input *input);
/* Call when the session has ended. */
void input_drop_requests(struct input_service *service);
/* The service must last until the loop has run out. */
void input_stop(struct input_service *service);
