#include "agent/host/shim/feed.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "agent/host/input_ring.h"

enum { PIECE_BYTES = 32 * 1024 };

void feed_close(struct feed *feed)
{
    input_ring_write_mark(feed->ring, INPUT_SHIM, (struct input_mark){feed->count, true});
    close(feed->pipe);
    feed->pipe = -1;
}

void feed_copy(struct feed *feed)
{
    struct input_mark marks[INPUT_SIDE_COUNT];
    if (feed->pipe < 0 || input_ring_read_marks(feed->ring, marks) < 0) /* Then a signal is on its way. */
        return;
    const struct input_mark *agent = &marks[INPUT_AGENT];
    ssize_t length = 1;
    while (feed->count < agent->count && length > 0) {
        char piece[PIECE_BYTES];
        length = input_ring_get(feed->ring, feed->count, piece,
                                (size_t)MIN(agent->count - feed->count, PIECE_BYTES));
        errno = 0;
        length = length > 0 ? write(feed->pipe, piece, (size_t)length) : -1;
        feed->count += MAX(length, 0);
    }
    feed->waiting = length < 0 && errno == EAGAIN;
    if (!feed->waiting && (length < 0 || agent->done))
        feed_close(feed);
    else if (feed->count != marks[INPUT_SHIM].count)
        input_ring_write_mark(feed->ring, INPUT_SHIM, (struct input_mark){feed->count, false});
}
