/* A thread with a connection of its own, since the main one waits for output. The offsets are ours, so a
 * piece can be sent again after any outage. */
#include "allocator/cli/input.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "allocator/cli/waiting.h"
#include "shared/alloc.h"

enum { PIECE_BYTES = 64 * 1024, RETRY_MS = 200 };

struct piece {
    int64_t offset;
    size_t length; /* 0 at the end of the input. */
    unsigned char bytes[PIECE_BYTES];
};

bool input_is_worth_passing(void)
{
    struct stat input, nothing;
    return fstat(STDIN_FILENO, &input) == 0 && stat("/dev/null", &nothing) == 0 &&
           !(S_ISCHR(input.st_mode) && input.st_rdev == nothing.st_rdev);
}

static int read_piece(struct input_feed *feed, struct piece *piece)
{
    for (;;) {
        int rc = wait_ready(STDIN_FILENO, POLLIN, NO_DEADLINE, feed->thread.client.interrupt_fd, &feed->err);
        if (rc < 0)
            return rc;
        /* Another reader may take the bytes first, and then only cancelling ends this read. */
        pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
        ssize_t count = read(STDIN_FILENO, piece->bytes, sizeof piece->bytes);
        int cause = errno;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
        piece->length = count > 0 ? (size_t)count : 0;
        if (count >= 0 || cause == EBADF) /* nohup leaves it open for writing only. */
            return 0;
        bool in_background = cause == EIO && isatty(STDIN_FILENO);
        if (!in_background && cause != EAGAIN && cause != EINTR)
            return err_set(&feed->err, -EIO, "%s", strerror(cause));
        rc = in_background ? pause_ms(RETRY_MS, feed->thread.client.interrupt_fd, &feed->err) : 0;
        if (rc < 0)
            return rc;
    }
}

static cJSON *piece_body(const struct piece *piece)
{
    size_t size = sodium_base64_ENCODED_LEN(piece->length, sodium_base64_VARIANT_ORIGINAL);
    AUTO_FREE char *data = xcalloc(size, 1);
    sodium_bin2base64(data, size, piece->bytes, piece->length, sodium_base64_VARIANT_ORIGINAL);
    cJSON *body = cJSON_CreateObject();
    cJSON_AddNumberToObject(body, "offset", (double)piece->offset);
    cJSON_AddStringToObject(body, "data", data);
    cJSON_AddBoolToObject(body, "eof", piece->length == 0);
    return body;
}

/* -EPIPE once the job wants no more. */
static int send_piece(struct input_feed *feed, const struct piece *piece)
{
    AUTO_FREE char *path = xasprintf("/v1/jobs/%s/input?wait=%d", feed->job_id, LONG_POLL_S);
    AUTO_JSON cJSON *body = piece_body(piece);
    for (;;) {
        AUTO_JSON cJSON *answer = NULL;
        struct api_call post = {
            .method = "POST", .path = path, .body = body, .wait_s = LONG_POLL_S, .refusal = &answer};
        int rc = client_call(&feed->thread.client, &post, &answer, &feed->err);
        if (cJSON_IsTrue(field(answer, "closed")) || field_is(answer, "error.code", "job_ended"))
            return -EPIPE;
        if (rc == 0 && piece->length > 0 &&
            field_integer(answer, "taken") >= piece->offset + (int64_t)piece->length)
            return 0;
        /* Outages are for the main thread to report, and to give up on. */
        if (rc == -ENOTCONN || rc == -EAGAIN || rc == -EHOSTUNREACH)
            rc = pause_ms(RETRY_MS, feed->thread.client.interrupt_fd, &feed->err);
        if (rc < 0)
            return rc;
    }
}

static void *feed_job(void *argument)
{
    struct input_feed *feed = argument;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    /* So that reading the terminal from the background fails, and does not stop the whole process. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTTIN);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    int rc = 0;
    for (struct piece *piece = feed->piece; rc == 0; piece->offset += (int64_t)piece->length) {
        rc = read_piece(feed, piece);
        if (rc == 0)
            rc = send_piece(feed, piece);
    }
    /* Closing the input instead would let the job succeed on a part of it. */
    if (rc != -EPIPE && rc != -EINTR) {
        feed->rc = rc;
        kill(getpid(), SIGTERM);
    }
    return NULL;
}

int input_feed_start(struct input_feed *feed, const struct client *client, const char *job_id,
                     struct err *err)
{
    *feed = (struct input_feed){.job_id = job_id, .piece = xcalloc(1, sizeof *feed->piece)};
    int rc = side_thread_start(&feed->thread, client, feed_job, feed, "pass on standard input", err);
    if (rc < 0)
        free(feed->piece);
    return rc;
}

int input_feed_stop(struct input_feed *feed, struct err *err)
{
    pthread_cancel(feed->thread.id);
    side_thread_stop(&feed->thread);
    free(feed->piece);
    return feed->rc < 0 ? err_set(err, -EIO, "cannot pass on standard input: %s", feed->err.message) : 0;
}
