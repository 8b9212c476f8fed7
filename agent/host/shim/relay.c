#include "agent/host/shim/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/host/shim_contract.h"
#include "shared/units.h"

enum {
    PIECE_BYTES = 32 * 1024,
    LAST_PIECES_MAX = 64, /* More than a pipe holds. Somebody outside the container may still be writing. */
};

static bool mark_loss(struct relay_stream *stream)
{
    if (stream->bytes_lost > 0 &&
        dprintf(stream->file, "\n[sublet: %" PRId64 " bytes of output were lost: %s]\n", stream->bytes_lost,
                strerror(stream->lost_to)) > 0)
        stream->bytes_lost = 0;
    return stream->bytes_lost == 0;
}

static void keep(struct relay *relay, struct relay_stream *stream, const char *bytes, int64_t length)
{
    while (length > 0 && mark_loss(stream)) {
        ssize_t written = write(stream->file, bytes, (size_t)length);
        if (written <= 0) {
            stream->lost_to = errno;
            break;
        }
        relay->bytes_kept += written;
        bytes += written;
        length -= written;
    }
    stream->bytes_lost += length;
}

bool relay_copy(struct relay *relay, struct relay_stream *stream)
{
    char piece[PIECE_BYTES];
    ssize_t length = read(stream->pipe, piece, sizeof piece);
    if (length == 0) {
        close(stream->pipe);
        stream->pipe = -1;
    }
    if (length <= 0)
        return false;
    if (stream->file < 0)
        stream->file =
            openat(SHIM_FD_FOLDER, stream->name, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    if (stream->file < 0) {
        stream->lost_to = errno;
        stream->bytes_lost += length;
        return true;
    }
    int64_t room = relay->bytes_max - relay->bytes_kept;
    keep(relay, stream, piece, MIN(length, room));
    if (length > room && !stream->capped)
        stream->capped =
            dprintf(stream->file, "\n[sublet: output reached the limit of %s; the rest is dropped]\n",
                    size_text(relay->bytes_max).text) > 0;
    return true;
}

void relay_finish(struct relay *relay)
{
    for (struct relay_stream *stream = relay->streams; stream < relay->streams + 2; stream++) {
        for (int i = 0; i < LAST_PIECES_MAX && relay_copy(relay, stream); i++)
            continue;
        if (stream->file < 0)
            continue;
        mark_loss(stream);
        futimens(stream->file, NULL); /* Output ages from the container's end. */
    }
}
