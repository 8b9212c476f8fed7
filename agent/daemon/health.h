/* Runs the health_check command beside the loop, and tells the allocator each result. */
#pragma once

#include "agent/daemon/settings.h"
#include "proto/link.h"

/* The daemon fills in the first two fields. */
struct health_service {
    const struct agent_settings *settings;
    struct link_client *link;

    uv_timer_t timer; /* The next check, or the running one's timeout. */
    struct health_run *run;
    bool known, welcomed;
    char problem[DETAIL_SIZE];
};

void health_start(struct health_service *service, uv_loop_t *loop);
/* Results are told only between WELCOME and the session's end, starting with the latest. */
void health_set_welcomed(struct health_service *service, bool welcomed);
void health_stop(struct health_service *service);
