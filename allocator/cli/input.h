/* Passing our standard input on to a job. */
#pragma once

#include "allocator/cli/side_thread.h"

struct input_feed {
    const char *job_id;
    struct side_thread thread;
    struct piece *piece;
    int rc;
    struct err err;
};

/* False for /dev/null, which is what a job reads anyway. */
bool input_is_worth_passing(void);
/* Calls the allocator that `client` has found. If the feed fails, this process gets SIGTERM. */
int input_feed_start(struct input_feed *feed, const struct client *client, const char *job_id,
                     struct err *err);
/* Gives the feed's failure, if it had one. */
int input_feed_stop(struct input_feed *feed, struct err *err);
