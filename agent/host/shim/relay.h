/* Copies a container's output from its pipes to its files. What cannot be kept is dropped and marked, so the
 * job is never blocked or killed for it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct relay {
    int64_t bytes_max; /* Of both streams together. */
    int64_t bytes_kept;
    struct relay_stream {
        int pipe; /* Does not block. -1 once it has ended. */
        int file; /* -1 until it is made, as `name` in the shim's folder. */
        char name[64];
        bool capped;
        int64_t bytes_lost; /* To a failed write, and not yet marked. */
        int lost_to;        /* The errno. */
    } streams[2];
};

/* Copies one piece. False if there was none. */
bool relay_copy(struct relay *relay, struct relay_stream *stream);
/* Copies what the pipes still hold. */
void relay_finish(struct relay *relay);
