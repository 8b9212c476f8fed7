/* Telling the user of a job's demotions, and of the promotions that follow, as they happen. */
#pragma once

#include "allocator/cli/side_thread.h"

struct demotion_watch {
    const cJSON *job;
    struct side_thread thread;
    bool demoted; /* Promotions are news only after a demotion. */
};

/* Calls the allocator that `client` has found. `job` must stay unchanged until the watch is stopped. */
int demotion_watch_start(struct demotion_watch *watch, const struct client *client, const cJSON *job,
                         struct err *err);
void demotion_watch_stop(struct demotion_watch *watch);
