#include "agent/host/input_ring.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

/* Twice, since a read is not atomic beside a write. */
struct stored_mark {
    uint64_t value, again;
};

enum { RING_START = INPUT_SIDE_COUNT * sizeof(struct stored_mark) };

static ssize_t result(ssize_t length)
{
    return length < 0 ? -errno : length;
}

int input_ring_read_marks(int fd, struct input_mark marks[INPUT_SIDE_COUNT])
{
    struct stored_mark stored[INPUT_SIDE_COUNT] = {0};
    if (pread(fd, stored, sizeof stored, 0) < 0)
        return -errno;
    for (size_t side = 0; side < INPUT_SIDE_COUNT; side++) {
        if (stored[side].value != stored[side].again)
            return -EAGAIN;
        marks[side] = (struct input_mark){(int64_t)(stored[side].value >> 1), stored[side].value & 1};
    }
    return 0;
}

int input_ring_write_mark(int fd, enum input_side side, struct input_mark mark)
{
    uint64_t value = (uint64_t)mark.count << 1 | mark.done;
    struct stored_mark stored = {value, value};
    return pwrite(fd, &stored, sizeof stored, (off_t)(side * sizeof stored)) < 0 ? -errno : 0;
}

ssize_t input_ring_put(int fd, int64_t offset, const void *bytes, size_t length)
{
    int64_t at = offset % INPUT_RING_BYTES;
    return result(pwrite(fd, bytes, MIN(length, (size_t)(INPUT_RING_BYTES - at)), RING_START + at));
}

ssize_t input_ring_get(int fd, int64_t offset, void *bytes, size_t length)
{
    int64_t at = offset % INPUT_RING_BYTES;
    return result(pread(fd, bytes, MIN(length, (size_t)(INPUT_RING_BYTES - at)), RING_START + at));
}
