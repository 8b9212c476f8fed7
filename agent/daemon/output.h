/* Serves containers' output to the allocator, and clears old output away. */
#pragma once

#include "agent/core/agent.h"
#include "agent/daemon/settings.h"
#include "agent/host/host.h"
#include "proto/link.h"

struct waiting_read {
    struct output_request request;
    uint64_t since_ms;
};

struct output_service {
    const struct host *host;
    const struct agent *core;
    const struct agent_settings *settings;
    struct link_client *link;

    ARRAY(struct waiting_read) waiting;
    uv_fs_event_t watch;
    uv_timer_t recheck_timer, prune_timer;
    struct {
        uv_work_t work;
        bool running;
        int64_t age_ms, total_bytes;
        int rc;
        struct err err;
    } prune;
};

/* The first four fields must be set. */
void output_start(struct output_service *service, uv_loop_t *loop);
/* Answers now if there is anything to say, else once there is or the wait is over. */
void output_serve(struct output_service *service, const struct output_request *request);
/* Call when an attempt has ended. */
void output_wake(struct output_service *service);
/* Call when the session has ended. */
void output_drop_requests(struct output_service *service);
/* The service must last until the loop has run out. */
void output_stop(struct output_service *service);
