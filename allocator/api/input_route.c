/* POST /v1/jobs/ID/input. No byte is kept here: each request is passed on to the agent, whose answer is held
 * back until the command has made room. */
#include <errno.h>
#include <inttypes.h>

#include "allocator/api/identity.h"
#include "allocator/api/job_json.h"
#include "allocator/api/limits.h"
#include "allocator/api/query.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/api/waiting.h"

struct input_write {
    struct input piece;
    int64_t wait_ms;
    bool committed; /* What had to be on disk first is. */
    uint8_t bytes[];
};

static void reply_taken(struct request *request, int64_t taken, bool closed)
{
    cJSON *body = cJSON_CreateObject();
    render_count(body, "taken", (uint64_t)taken);
    render_flag(body, "closed", closed);
    reply_json(request, MHD_HTTP_OK, body);
}

static request_step pass_on;

static void on_committed(struct request *request)
{
    struct input_write *write = request->state;
    write->committed = true;
    if (request->durable)
        pass_on(request);
    else
        reply_not_durable(request, "the start of the input");
}

static void look_again(struct request *request)
{
    const struct input_write *write = request->state;
    int64_t left_ms = waiting_time_left(request, write->wait_ms);
    if (left_ms == 0)
        reply_taken(request, write->piece.offset, false);
    else
        await_topic(request, (struct topic){TOPIC_JOB_CHANGED, write->piece.id.job},
                    left_ms < LOOK_AGAIN_MS ? left_ms : LOOK_AGAIN_MS, pass_on);
}

static void send_piece(struct request *request, const struct input_target *target)
{
    struct api *api = request->api;
    struct input_write *write = request->state;
    write->piece.id = target->id;
    write->piece.request = ++api->last_agent_request;
    write->piece.wait_ms = waiting_time_left(request, write->wait_ms);
    struct message message = {.kind = MESSAGE_INPUT, .input = write->piece};
    if (api->host.send(api->host.context, target->session, &message) < 0)
        look_again(request);
    else
        await_topic(request, (struct topic){TOPIC_INPUT, target->session},
                    write->piece.wait_ms + AGENT_ANSWER_MS, look_again);
}

static void pass_on(struct request *request)
{
    struct api *api = request->api;
    struct input_write *write = request->state;
    bool has_bytes = write->piece.length > 0;
    struct input_target target;
    struct err err;
    int rc = cluster_take_input(api->cluster, write->piece.id.job, has_bytes, &target, &err);
    if (rc == -ENOENT) {
        reply_taken(request, write->piece.offset, true);
    } else if (rc == -EAGAIN) {
        look_again(request);
    } else if (rc < 0) {
        reply_error(request, ERROR_NO_INPUT, "%s", err.message);
    } else if (has_bytes && !write->committed) {
        api->host.changed(api->host.context);
        await_commit(request, on_committed);
    } else {
        send_piece(request, &target);
    }
}

static int decode_piece(const cJSON *body, struct input_write **out, struct err *err)
{
    static const char *const fields[] = {"offset", "data", "eof", NULL};
    const char *data = "";
    int rc = json_check_fields(body, fields, err);
    if (rc == 0)
        rc = json_get_string(body, "data", JSON_OPTIONAL, BODY_BYTES_MAX, &data, err);
    size_t length = strlen(data);
    struct input_write *write = *out = xcalloc(1, sizeof *write + length);
    struct input *piece = &write->piece;
    piece->bytes = write->bytes;
    if (rc == 0)
        rc = json_get_integer(body, "offset", JSON_REQUIRED, 0, JSON_INTEGER_MAX - INPUT_BYTES_MAX,
                              &piece->offset, err);
    if (rc == 0)
        rc = json_get_bool(body, "eof", JSON_OPTIONAL, &piece->end, err);
    if (rc < 0)
        return rc;
    if (sodium_base642bin(write->bytes, length, data, length, "\r\n", &piece->length, NULL,
                          sodium_base64_VARIANT_ORIGINAL) != 0)
        return err_set(err, -EINVAL, "data is not base64");
    if (piece->length > INPUT_BYTES_MAX)
        return err_set(err, -E2BIG, "data holds %zu bytes, above the limit of %d for one request",
                       piece->length, INPUT_BYTES_MAX);
    return 0;
}

static bool check_takes_input(struct request *request, uint64_t job, bool *empty)
{
    struct stored_program stored;
    struct err err;
    if (store_read_program(request->api->store, job, 0, &stored, &err) < 0)
        return reply_read_failed(request, &err);
    bool takes_input = stored.program.input;
    *empty = stored.input_empty;
    store_program_free(&stored);
    return takes_input ||
           reply_error(request, ERROR_NO_INPUT, "job %" PRIu64 " was not submitted with stdin", job);
}

void route_pass_input(struct request *request)
{
    AUTO_JSON cJSON *body = NULL;
    struct stored_job job;
    bool empty = false;
    if (!job_read_named(request, &job) || !identity_check_user(request, &job.record, "give it input") ||
        !check_takes_input(request, job.record.id, &empty) || !request_json_body(request, &body))
        return;
    struct input_write *write;
    struct err err;
    int rc = decode_piece(body, &write, &err);
    request->state = write;
    if (rc < 0) {
        reply_error(request, rc == -E2BIG ? ERROR_TOO_LARGE : ERROR_INVALID_FIELD, "%s", err.message);
        return;
    }
    if (!query_wait(request, &write->wait_ms))
        return;
    struct input *piece = &write->piece;
    piece->id.job = job.record.id;
    write->committed = job.record.input_passed;
    if (empty && piece->length > 0) {
        reply_taken(request, 0, true);
    } else if (!empty && !job.record.input_passed && piece->end && piece->offset == 0 && piece->length == 0) {
        store_note_empty_input(request->api->store, job.record.id);
        request->api->host.changed(request->api->host.context);
        await_commit(request, on_committed);
    } else {
        pass_on(request);
    }
}

static bool asked_for(const struct request *request, const void *taken)
{
    const struct input_write *write = request->state;
    return write->piece.request == ((const struct input_taken *)taken)->request;
}

void api_receive_input_taken(struct api *api, uint64_t session, const struct input_taken *taken)
{
    struct request *request = waiting_find(api, (struct topic){TOPIC_INPUT, session}, asked_for, taken);
    if (!request)
        return; /* Its client has gone. */
    reply_taken(request, taken->offset, taken->closed);
    waiting_wake_at(request, look_again);
}
