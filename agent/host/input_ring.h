/* A container's standard input on its way from the agent to the shim: a file with each side's count, and a
 * ring of bytes. Unlike a pipe it outlasts the agent, and tells the next one exactly how much has been passed
 * on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { INPUT_RING_BYTES = 256 * 1024 };

enum input_side { INPUT_AGENT, INPUT_SHIM, INPUT_SIDE_COUNT };

struct input_mark {
    int64_t count; /* Of the bytes that this side has put or taken. */
    bool done;
};

/* -EAGAIN if the other side is in the middle of writing its mark. */
int input_ring_read_marks(int fd, struct input_mark marks[INPUT_SIDE_COUNT]);
int input_ring_write_mark(int fd, enum input_side side, struct input_mark mark);

/* At this offset of the stream. Both stop at the ring's edge, and return a length or a negative errno. */
ssize_t input_ring_put(int fd, int64_t offset, const void *bytes, size_t length);
ssize_t input_ring_get(int fd, int64_t offset, void *bytes, size_t length);
