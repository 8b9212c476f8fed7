/* Receives a request, checks what every route needs checked, and hands it to its route. */
#include "allocator/api/request.h"

#include <inttypes.h>
#include <strings.h>

#include "allocator/api/connections.h"
#include "allocator/api/identity.h"
#include "allocator/api/limits.h"
#include "allocator/api/query.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/api/waiting.h"
#include "shared/units.h"

void request_take_step(struct request *request, request_step *step)
{
    struct api *api = request->api;
    api->host.set_time(api->host.context);
    store_snapshot_begin(api->store);
    step(request);
    store_snapshot_end(api->store);
}

int64_t request_wall_ms(void)
{
    uv_timeval64_t now;
    uv_gettimeofday(&now);
    return now.tv_sec * 1000 + now.tv_usec / 1000;
}

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

bool request_json_body(struct request *request, cJSON **out)
{
    struct err err;
    if (request->body_length == 0)
        return reply_error(request, ERROR_BAD_JSON, "the body is empty: send a JSON object");
    if (json_parse(request->body, request->body_length, BODY_BYTES_MAX, out, &err) < 0)
        return reply_error(request, ERROR_BAD_JSON, "%s", err.message);
    return cJSON_IsObject(*out) || reply_error(request, ERROR_BAD_JSON, "the body must be a JSON object");
}

bool request_path_id(struct request *request, const char *noun, uint64_t *out)
{
    int64_t id;
    struct err err;
    if (integer_parse(request->arguments[0], 1, INT64_MAX, &id, &err) < 0)
        return reply_error(request, ERROR_NOT_FOUND, "there is no %s '%s': an id is a number from 1", noun,
                           request->arguments[0]);
    *out = (uint64_t)id;
    return true;
}

bool request_idempotency(struct request *request, const char **key, uint8_t digest[REQUEST_DIGEST_SIZE])
{
    const char *text = *key = request_header(request, "Idempotency-Key");
    if (!text)
        return true;
    if (!text[0] || strlen(text) >= IDEMPOTENCY_KEY_SIZE || !text_is_utf8(text))
        return reply_error(request, ERROR_INVALID_HEADER, "Idempotency-Key must be 1 to %d bytes of text",
                           IDEMPOTENCY_KEY_SIZE - 1);
    crypto_generichash(digest, REQUEST_DIGEST_SIZE, (const uint8_t *)request->body, request->body_length,
                       NULL, 0);
    return true;
}

static bool is_write(const struct request *request)
{
    return strcmp(request->route->method, MHD_HTTP_METHOD_GET) != 0;
}

/* Browsers name the page's origin on every write; other clients name none. */
static bool check_origin(struct request *request)
{
    const char *origin = request_header(request, MHD_HTTP_HEADER_ORIGIN);
    if (!origin)
        return true;
    const char *host = request_header(request, MHD_HTTP_HEADER_HOST);
    const char *authority = strstr(origin, "://");
    if (host && authority && strcasecmp(authority + strlen("://"), host) == 0)
        return true;
    return reply_error(request, ERROR_CROSS_ORIGIN, "a page from '%s' may not write to this allocator",
                       origin);
}

static bool check_access(struct request *request)
{
    if (is_write(request) && !check_origin(request))
        return false;
    bool reads_status = !is_write(request) && !(request->route->flags & ROUTE_PRIVATE);
    if (reads_status && (request->api->anonymous_read || request->route->flags & ROUTE_ALWAYS_OPEN))
        return true;
    if (!reads_status && request->caller.master_of && !(request->route->flags & ROUTE_FOR_MASTERS))
        return reply_error(request, ERROR_FORBIDDEN,
                           "the token of job %" PRIu64
                           "'s master is only for that job's containers and output",
                           request->caller.master_of);
    if (request->caller.user[0])
        return true;
    return reply_error(request, ERROR_UNAUTHENTICATED,
                       "this needs an identity: send 'Authorization: Bearer TOKEN', or use the allocator's "
                       "Unix socket");
}

static void refuse_large_body(struct request *request)
{
    reply_error(request, ERROR_TOO_LARGE, "the body is above the limit of %s",
                size_text(BODY_BYTES_MAX).text);
}

static enum MHD_Result send_response(struct request *request)
{
    return MHD_queue_response(request->connection, request->status, request->response);
}

static bool check_query(struct request *request)
{
    return !request->route->parameters || query_check_names(request, request->route->parameters);
}

static enum MHD_Result on_headers(struct request *request, const char *method, const char *path)
{
    const char *header = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    unsigned long long announced = header ? strtoull(header, NULL, 10) : 0;
    if (request->api->stopping)
        reply_shutting_down(request);
    else if (identity_find(request) && routes_find(request, method, path) && check_access(request) &&
             check_query(request) && announced > BODY_BYTES_MAX)
        refuse_large_body(request);
    /* Answering before the body has arrived closes the connection, and a client that is still sending sees
     * only a reset. So a refusal waits, unless the client does or its body is out of all proportion. */
    bool early = request_header(request, MHD_HTTP_HEADER_EXPECT) || announced > BODY_DISCARD_BYTES_MAX;
    return request->response && early ? send_response(request) : MHD_YES;
}

static enum MHD_Result on_body(struct request *request, const char *data, size_t length)
{
    size_t offset = request->body_length;
    request->body_length += length;
    if (!request->response && request->body_length > BODY_BYTES_MAX)
        refuse_large_body(request);
    if (!request->response && is_write(request)) {
        request->body = xreallocarray(request->body, request->body_length, 1);
        memcpy(request->body + offset, data, length);
    }
    return request->body_length > BODY_DISCARD_BYTES_MAX ? MHD_NO : MHD_YES;
}

static void begin_route(struct request *request)
{
    if (request->api->stopping)
        reply_shutting_down(request);
    else if (is_write(request) && store_failure(request->api->store))
        reply_store_failing(request);
    else if (request->route->flags & ROUTE_READS_STORE)
        await_commit(request, request->route->handler);
    else
        request->route->handler(request);
}

static void dispatch(struct request *request)
{
    request->received_ms = uv_now(request->api->loop);
    connections_note_request(request->listener, request->connection);
    await_turn(request, begin_route);
    INVARIANT(request->response || request->suspension.suspended);
}

enum MHD_Result request_on_progress(void *listener, struct MHD_Connection *connection, const char *path,
                                    const char *method, const char *version, const char *data, size_t *length,
                                    void **slot)
{
    (void)version;
    struct request *request = *slot;
    if (!request) {
        request = *slot = xcalloc(1, sizeof *request);
        request->listener = listener;
        request->api = request->listener->api;
        request->connection = connection;
        return on_headers(request, method, path);
    }
    if (*length > 0) {
        size_t taken = *length;
        *length = 0;
        return on_body(request, data, taken);
    }
    if (!request->response && !request->suspension.suspended)
        dispatch(request);
    return request->suspension.suspended ? MHD_YES : send_response(request);
}

/* Never called while the connection is suspended, so no wait can outlive its request. */
void request_on_completed(void *unused, struct MHD_Connection *connection, void **slot,
                          enum MHD_RequestTerminationCode cause)
{
    (void)unused;
    (void)connection;
    (void)cause;
    struct request *request = *slot;
    if (!request)
        return;
    INVARIANT(!request->suspension.suspended);
    if (request->response)
        MHD_destroy_response(request->response);
    for (size_t i = 0; i < PATH_ARGUMENTS_MAX; i++)
        free(request->arguments[i]);
    free(request->body);
    free(request->state);
    free(request);
    *slot = NULL;
}
