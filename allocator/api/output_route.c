/* GET /v1/jobs/ID/output. The bytes stay on the node, so each request is passed on to the attempt's agent. */
#include "allocator/api/identity.h"
#include "allocator/api/job_json.h"
#include "allocator/api/limits.h"
#include "allocator/api/query.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/api/waiting.h"
#include "allocator/core/view.h"

static const char *const stream_names[STREAM_COUNT] = {"stdout", "stderr"};

struct output_read {
    struct output_request ask;
    int64_t wait_ms;
    struct container_record attempt; /* As it stood when the agent was asked. */
    uint64_t session;
};

static void reply_output(struct request *request, const struct output *output)
{
    const struct output_read *read = request->state;
    cJSON *body = cJSON_CreateObject();
    render_count(body, "attempt", read->ask.id.attempt);
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        size_t length = output->chunk[stream].length;
        size_t size = sodium_base64_encoded_len(length, sodium_base64_VARIANT_ORIGINAL);
        AUTO_FREE char *text = xcalloc(size, 1);
        if (length > 0)
            sodium_bin2base64(text, size, output->chunk[stream].bytes, length,
                              sodium_base64_VARIANT_ORIGINAL);
        cJSON_AddStringToObject(body, stream_names[stream], text);
    }
    cJSON_AddBoolToObject(body, "ended", output->ended);
    reply_json(request, MHD_HTTP_OK, body);
}

static request_step find_attempt;

/* False if there is no time left for that. */
static bool look_again(struct request *request, int64_t within_ms)
{
    const struct output_read *read = request->state;
    int64_t left_ms = waiting_time_left(request, read->wait_ms);
    if (left_ms > 0)
        await_topic(request, (struct topic){TOPIC_JOB_CHANGED, read->ask.id.job},
                    left_ms < within_ms ? left_ms : within_ms, find_attempt);
    return left_ms > 0;
}

static void reply_unreachable(struct request *request, const char *problem)
{
    const struct output_read *read = request->state;
    reply_error(request, ERROR_NODE_UNREACHABLE, "the output is on the node %s, which %s", read->attempt.node,
                problem);
}

static void on_no_answer(struct request *request)
{
    const struct output_read *read = request->state;
    struct node_view node;
    bool same_session =
        view_node_named(request->api->cluster, read->attempt.node, &node) && node.session == read->session;
    if (same_session || request->hung_up)
        reply_unreachable(request, "does not answer");
    else
        find_attempt(request);
}

static void on_not_found(struct request *request)
{
    const struct output_read *read = request->state;
    if (read->attempt.end.reason == END_NONE) {
        if (!look_again(request, LOOK_AGAIN_MS))
            reply_output(request, &(struct output){0});
    } else if (read->attempt.pid == 0) {
        reply_output(request, &(struct output){.ended = true});
    } else {
        reply_error(request, ERROR_OUTPUT_GONE, "the node %s no longer has this output", read->attempt.node);
    }
}

static void ask_agent(struct request *request)
{
    struct api *api = request->api;
    struct output_read *read = request->state;
    struct node_view node;
    read->session = view_node_named(api->cluster, read->attempt.node, &node) ? node.session : 0;
    read->ask.request = ++api->last_agent_request;
    read->ask.wait_ms = waiting_time_left(request, read->wait_ms);
    struct message message = {.kind = MESSAGE_READ_OUTPUT, .read_output = read->ask};
    if (read->session && api->host.send(api->host.context, read->session, &message) == 0)
        await_topic(request, (struct topic){TOPIC_SESSION, read->session},
                    read->ask.wait_ms + AGENT_ANSWER_MS, on_no_answer);
    else if (read->attempt.end.reason == END_NODE_LOST) /* Lets a follower move on to the next attempt. */
        reply_output(request, &(struct output){.ended = true});
    else if (!look_again(request, LOOK_AGAIN_MS))
        reply_unreachable(request, "is not connected");
}

static void find_attempt(struct request *request)
{
    struct output_read *read = request->state;
    struct attempt_id *id = &read->ask.id;
    struct container_record *latest = &read->attempt;
    struct err err;
    if (store_read_container(request->api->store, id->job, id->index, latest, &err) < 0) {
        reply_read_failed(request, &err);
    } else if (id->attempt > latest->id.attempt) {
        bool never = state_is_final(latest->state);
        if (never || !look_again(request, read->wait_ms))
            reply_output(request, &(struct output){.ended = never});
    } else if (id->attempt < latest->id.attempt &&
               store_read_attempt(request->api->store, *id, &read->attempt, &err) < 0) {
        reply_read_failed(request, &err);
    } else {
        ask_agent(request);
    }
}

static bool find_first_index(struct request *request, const struct job_record *job, int64_t *index)
{
    struct job_terms terms;
    struct err err;
    if (store_read_terms(request->api->store, job, &terms, &err) < 0)
        return reply_read_failed(request, &err);
    *index = terms.array.count ? ranges_value_at(&terms.array, 0) : 0;
    store_terms_free(&terms);
    return true;
}

void route_get_output(struct request *request)
{
    struct output_read *read = request->state = xcalloc(1, sizeof *read);
    int64_t index = -1, attempt = 0;
    struct stored_job job;
    if (!query_integer(request, "index", 0, INT32_MAX, &index) ||
        !query_integer(request, "attempt", 1, INT32_MAX, &attempt) || !query_wait(request, &read->wait_ms))
        return;
    for (size_t stream = 0; stream < STREAM_COUNT; stream++)
        if (!query_integer(request, stream_names[stream], 0, JSON_INTEGER_MAX, &read->ask.offset[stream]))
            return;
    if (!request_path_id(request, "job", &read->ask.id.job) || !job_read(request, read->ask.id.job, &job))
        return;
    if (!identity_check_job(request, &job.record, "read its output") ||
        (index < 0 && !find_first_index(request, &job.record, &index)) ||
        !job_read_container(request, &job, (uint32_t)index, &read->attempt))
        return;
    if (attempt == 0)
        attempt = read->attempt.id.attempt > 0 ? read->attempt.id.attempt : 1;
    read->ask.id.index = (uint32_t)index;
    read->ask.id.attempt = (uint32_t)attempt;
    find_attempt(request);
}

static bool asked_for(const struct request *request, const void *output)
{
    const struct output_read *read = request->state;
    return read->ask.request == ((const struct output *)output)->request;
}

void api_receive_output(struct api *api, uint64_t session, const struct output *output)
{
    struct request *request = waiting_find(api, (struct topic){TOPIC_SESSION, session}, asked_for, output);
    if (!request)
        return; /* Its client has gone. */
    if (output->found)
        reply_output(request, output); /* Now, because the bytes are only borrowed. */
    waiting_wake_at(request, on_not_found);
}
