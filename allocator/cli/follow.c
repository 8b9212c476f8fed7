/* Following a container. All waiting is done by the allocator's long polls, and the offsets are ours, so
 * a restart of either daemon neither drops nor repeats a byte. */
#include "allocator/cli/follow.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "allocator/cli/describe.h"
#include "allocator/cli/http.h"
#include "allocator/cli/terminal.h"
#include "allocator/cli/waiting.h"
#include "shared/alloc.h"
#include "shared/output_pattern.h"
#include "shared/text.h"

enum {
    QUIET_WAIT_S = 2, /* A shorter wait is not worth a line. */
    NODE_RETRY_MS = 200,
    /* For the rest of an ended attempt's output. A running agent finds a restarted allocator well within it.
     */
    NODE_PATIENCE_MS = 20000,
};

static const char *const stream_names[] = {"stdout", "stderr"};

const cJSON *follower_container(const struct follower *follower)
{
    return cJSON_GetArrayItem(field(follower->job, "containers"), 0);
}

static struct description container_name(const struct follower *follower)
{
    return describe_container(follower->job, follower->index);
}

int follower_refuse_index(const struct follower *follower, int64_t index, struct err *err)
{
    err_set(err, -ENOENT, "job %s has no container %" PRId64, follower->job_id, index);
    if (field_is_set(follower->job, "array"))
        text_append(err->message, sizeof err->message, ": it has %s", field_text(follower->job, "array"));
    else
        text_append(err->message, sizeof err->message, ": it has %s, numbered from 0",
                    describe_count(field_integer(follower->job, "count"), "container").text);
    return -ENOENT;
}

/* Gives the file's own name if the job has one container, and else the pattern. */
static void note_file(const cJSON *job, const char *stream, const char *pattern)
{
    if (!*pattern)
        return;
    const cJSON *container = cJSON_GetArrayItem(field(job, "containers"), 0);
    struct pattern_values values = {
        .id = {.job = strtoull(field_text(job, "id"), NULL, 10),
               .index = (uint32_t)field_integer(container, "index")},
        .name = field_text(job, "name"),
        .user = field_text(job, "user"),
        .node = field_is_set(container, "node") ? field_text(container, "node") : "%N",
    };
    bool alone = field_integer(job, "count") == 1 && !has_master(job);
    AUTO_FREE char *path = alone ? output_pattern_expand(pattern, &values) : xstrdup(pattern);
    note("the %s of job %s goes to %s", stream, field_text(job, "id"), path);
}

void follower_note_files(const cJSON *job)
{
    note_file(job, "output", field_text(job, "output"));
    note_file(job, "standard error", field_text(job, "error"));
}

/* With a wait, returns as soon as the job differs from what was last seen. */
static int refresh(struct follower *follower, int wait_s, struct err *err)
{
    AUTO_FREE char *path = xasprintf("/v1/jobs/%s?limit=1&wait=%d", follower->job_id, wait_s);
    AUTO_FREE char *previous = xasprintf("%" PRId64, follower->index - 1);
    http_query_add(&path, "after", follower->index > 0 ? previous : NULL);
    http_query_add(&path, "version", wait_s > 0 ? field_text(follower->job, "version") : NULL);
    struct api_call call = {.method = "GET", .path = path, .wait_s = wait_s};
    int rc = client_call(follower->client, &call, &follower->job, err);
    if (rc == 0 && !follower_container(follower))
        return follower_refuse_index(follower, follower->index, err);
    return rc;
}

static void begin_attempt(struct follower *follower, int64_t attempt)
{
    follower->attempt = attempt;
    follower->offsets[0] = follower->offsets[1] = 0;
}

int follower_seek(struct follower *follower, int64_t index, int64_t attempt, struct err *err)
{
    follower->index = index;
    int rc = refresh(follower, 0, err);
    if (rc < 0)
        return rc;
    follower->index = field_integer(follower_container(follower), "index");
    int64_t latest = field_integer(follower_container(follower), "attempt");
    begin_attempt(follower, attempt > 0 ? attempt : MAX(latest, 1));
    follower->restarting = false;
    follower->waiting_code[0] = '\0';
    return 0;
}

bool follower_has_more(struct follower *follower)
{
    int64_t count = field_integer(follower->job, "count");
    bool last = !field_is_set(follower->job, "next");
    bool started = field_integer(follower_container(follower), "attempt") > 0;
    follower->started_containers += started;
    /* A master can release any of its workers, so their order tells nothing. */
    if (has_master(follower->job))
        return !last;
    /* Containers start nearly in order, which spares a walk over a million that never did. */
    int64_t idle =
        field_integer(follower->job, "counts.pending") + field_integer(follower->job, "counts.cancelled");
    return !last && (started || follower->started_containers < count - idle);
}

/* No more than a ready pipe takes at once, so that Ctrl-C works while the reader is stalled. */
static int write_stream(struct follower *follower, int stream, const unsigned char *bytes, size_t length,
                        struct err *err)
{
    int fd = STDOUT_FILENO + stream;
    for (size_t done = 0; done < length;) {
        int rc = wait_ready(fd, POLLOUT, follower->client->deadline_ms, follower->client->interrupt_fd, err);
        if (rc < 0)
            return rc;
        ssize_t count = write(fd, bytes + done, MIN(length - done, PIPE_BUF));
        if (count < 0 && errno != EAGAIN)
            return err_errno(err, "write to %s", stream_names[stream]);
        done += (size_t)MAX(count, 0);
        follower->offsets[stream] += MAX(count, 0);
    }
    return 0;
}

static int deliver_stream(struct follower *follower, const cJSON *piece, int stream, struct err *err)
{
    const char *encoded = field_text(piece, stream_names[stream]);
    size_t room = strlen(encoded), length;
    AUTO_FREE unsigned char *bytes = xcalloc(room, 1);
    if (sodium_base642bin(bytes, room, encoded, room, NULL, &length, NULL, sodium_base64_VARIANT_ORIGINAL) !=
        0)
        return err_set(err, -EPROTO, "the allocator sent output that is not base64");
    if (!follower->json)
        return write_stream(follower, stream, bytes, length, err);
    follower->offsets[stream] += (int64_t)length;
    return 0;
}

static bool is_empty(const cJSON *piece)
{
    return !*field_text(piece, "stdout") && !*field_text(piece, "stderr");
}

static int copy_piece(struct follower *follower, int wait_s, cJSON **piece, struct err *err)
{
    AUTO_FREE char *path = xasprintf("/v1/jobs/%s/output?index=%" PRId64 "&attempt=%" PRId64
                                     "&stdout=%" PRId64 "&stderr=%" PRId64 "&wait=%d",
                                     follower->job_id, follower->index, follower->attempt,
                                     follower->offsets[0], follower->offsets[1], wait_s);
    struct api_call call = {.method = "GET", .path = path, .wait_s = wait_s};
    int rc = client_call(follower->client, &call, piece, err);
    for (int stream = 0; rc == 0 && stream < 2; stream++)
        rc = deliver_stream(follower, *piece, stream, err);
    bool only_piece = wait_s == 0 && follower->offsets[0] + follower->offsets[1] == 0;
    if (rc < 0 || !follower->json || (is_empty(*piece) && !only_piece))
        return rc;
    cJSON_AddNumberToObject(*piece, "index", (double)follower->index);
    json_print(*piece);
    return stdout_flush(err);
}

int follower_copy(struct follower *follower, struct err *err)
{
    AUTO_JSON cJSON *piece = NULL;
    int rc;
    do
        rc = copy_piece(follower, 0, &piece, err);
    while (rc == 0 && !is_empty(piece) && !cJSON_IsTrue(field(piece, "ended")));
    return rc;
}

/* A container is pending until its node confirms a start, but has a reason only once it is back in line. */
static bool attempt_has_ended(const struct follower *follower)
{
    const cJSON *container = follower_container(follower);
    int64_t latest = field_integer(container, "attempt");
    return has_finished(container) || latest > follower->attempt ||
           (latest == follower->attempt && field_is_set(container, "reason"));
}

static bool attempt_has_started(const struct follower *follower)
{
    const cJSON *container = follower_container(follower);
    return attempt_has_ended(follower) ||
           (field_integer(container, "attempt") == follower->attempt && field_is_set(container, "pid"));
}

static void announce_wait(struct follower *follower)
{
    const char *code = field_text(follower->job, "waiting.code");
    if (!field_is(follower_container(follower), "state", "pending") || !*code ||
        strcmp(code, follower->waiting_code) == 0)
        return;
    if (*follower->waiting_code && strcmp(code, "starting") == 0) /* The start itself is announced next. */
        return;
    text_copy(follower->waiting_code, sizeof follower->waiting_code, code);
    note("%s is waiting: %s", container_name(follower).text, field_text(follower->job, "waiting.message"));
}

static void announce_start(struct follower *follower)
{
    const cJSON *container = follower_container(follower);
    if (follower->restarting || *follower->waiting_code) {
        /* The container's node and class are those of its latest attempt. */
        bool current =
            field_integer(container, "attempt") == follower->attempt && field_is_set(container, "node");
        char where[2 * NAME_SIZE] = "";
        if (current)
            text_format(where, sizeof where, " on %s as %s", field_text(container, "node"),
                        field_is(container, "class", "opportunistic") ? "a borrower" : "an owner");
        note("%s %s%s (attempt %" PRId64 ")", container_name(follower).text,
             follower->restarting ? "restarted" : "started", where, follower->attempt);
    }
    follower->restarting = false;
    follower->waiting_code[0] = '\0';
}

static int await_start(struct follower *follower, struct err *err)
{
    int64_t quiet_until_ms = monotonic_ms() + QUIET_WAIT_S * 1000;
    while (!attempt_has_started(follower)) {
        bool quiet = monotonic_ms() < quiet_until_ms - 100;
        if (!quiet)
            announce_wait(follower);
        int rc = refresh(follower, quiet ? QUIET_WAIT_S : LONG_POLL_S, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

/* -EHOSTUNREACH once the attempt has ended and its node has stayed away. */
static int await_node(struct follower *follower, int64_t away_ms, bool *announced, struct err *err)
{
    struct err cause = *err;
    int rc = refresh(follower, 0, err);
    if (rc < 0)
        return rc;
    if (attempt_has_ended(follower) &&
        (away_ms >= NODE_PATIENCE_MS || field_is(follower_container(follower), "reason", "node_lost")))
        return err_set(err, -EHOSTUNREACH, "%s", cause.message);
    if (!*announced && away_ms >= QUIET_WAIT_S * 1000) {
        note("%s: %s; still trying", container_name(follower).text, cause.message);
        *announced = true;
    }
    return pause_ms(NODE_RETRY_MS, follower->client->interrupt_fd, err);
}

static int stream_attempt(struct follower *follower, struct err *err)
{
    int64_t away_since_ms = 0;
    bool announced = false;
    for (;;) {
        AUTO_JSON cJSON *piece = NULL;
        int rc = copy_piece(follower, LONG_POLL_S, &piece, err);
        if (rc == 0 && cJSON_IsTrue(field(piece, "ended")))
            return 0;
        if (rc == -EHOSTUNREACH) {
            away_since_ms = away_since_ms ? away_since_ms : monotonic_ms();
            rc = await_node(follower, monotonic_ms() - away_since_ms, &announced, err);
        } else {
            away_since_ms = 0;
            announced = false;
        }
        if (rc < 0)
            return rc;
    }
}

static bool attempt_is_final(const struct follower *follower)
{
    const cJSON *container = follower_container(follower);
    return has_finished(container) && field_integer(container, "attempt") == follower->attempt;
}

/* Leaves *ended NULL if the attempt is too old to be listed. */
static int fetch_ended_attempt(struct follower *follower, cJSON **ended, struct err *err)
{
    AUTO_FREE char *path = xasprintf("/v1/jobs/%s/containers/%" PRId64, follower->job_id, follower->index);
    AUTO_JSON cJSON *container = NULL;
    int rc = client_get(follower->client, path, &container, err);
    const cJSON *attempts = field(container, "attempts");
    const cJSON *attempt;
    cJSON_ArrayForEach (attempt, attempts)
        if (!*ended && field_integer(attempt, "attempt") == follower->attempt)
            *ended = cJSON_Duplicate(attempt, true);
    return rc;
}

/* Returns once the attempt has ended. */
static int copy_attempt(struct follower *follower, struct err *err)
{
    announce_start(follower);
    int rc = stream_attempt(follower, err);
    if (rc == -ENODATA || rc == -EHOSTUNREACH) {
        note("output of %s is missing: %s", container_name(follower).text, err->message);
        rc = 0;
    }
    while (rc == 0 && !attempt_has_ended(follower))
        rc = refresh(follower, LONG_POLL_S, err);
    return rc;
}

static int follow_attempt(struct follower *follower, struct err *err)
{
    AUTO_JSON cJSON *ended = NULL;
    int rc = attempt_has_ended(follower) && !attempt_is_final(follower)
                 ? fetch_ended_attempt(follower, &ended, err)
                 : 0;
    /* A borrower that found its room gone never ran, so to its user it has only been waiting. */
    if (rc < 0 || field_is(ended, "reason", "declined"))
        return rc;
    rc = copy_attempt(follower, err);
    if (rc < 0 || attempt_is_final(follower))
        return rc;
    rc = ended ? 0 : fetch_ended_attempt(follower, &ended, err);
    if (rc == 0 && ended) {
        note("%s %s", container_name(follower).text, describe_end(ended).text);
        note("%s is back in line, and will run again from its beginning", container_name(follower).text);
    }
    follower->restarting = rc == 0;
    return rc;
}

int follower_follow(struct follower *follower, struct err *err)
{
    for (;;) {
        int rc = await_start(follower, err);
        if (rc < 0 || field_integer(follower_container(follower), "attempt") < follower->attempt)
            return rc;
        rc = follow_attempt(follower, err);
        if (rc < 0 || attempt_is_final(follower))
            return rc;
        begin_attempt(follower, follower->attempt + 1);
    }
}

int follower_await_job(struct follower *follower, struct err *err)
{
    int rc = 0;
    while (rc == 0 && !has_finished(follower->job))
        rc = refresh(follower, LONG_POLL_S, err);
    return rc;
}
