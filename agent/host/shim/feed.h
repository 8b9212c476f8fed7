/* Copies a container's standard input from its ring (input_ring.h) to the command's pipe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct feed {
    int ring;
    int pipe; /* Does not block. -1 once it is closed, or if the job takes no input. */
    int64_t count;
    bool waiting; /* For room in the pipe. */
};

/* Copies what there is and what fits, and closes the pipe after the last of it. */
void feed_copy(struct feed *feed);
/* Tells the agent that no more is wanted. */
void feed_close(struct feed *feed);
