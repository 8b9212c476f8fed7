/* Turns JSON and errors into HTTP answers. */
#include "allocator/api/reply.h"

#include <errno.h>

#include "proto/address.h"
#include "shared/log.h"

static const struct {
    unsigned status;
    const char *code;
} errors[ERROR_COUNT] = {
    [ERROR_BAD_JSON] = {400, "bad_json"},
    [ERROR_INVALID_FIELD] = {400, "invalid_field"},
    [ERROR_INVALID_QUERY] = {400, "invalid_query"},
    [ERROR_INVALID_HEADER] = {400, "invalid_header"},
    [ERROR_UNKNOWN_USER] = {400, "unknown_user"},
    [ERROR_UNKNOWN_QUEUE] = {400, "unknown_queue"},
    [ERROR_UNKNOWN_RESERVATION] = {400, "unknown_reservation"},
    [ERROR_UNKNOWN_JOB] = {400, "unknown_job"},
    [ERROR_UNAUTHENTICATED] = {401, "unauthenticated"},
    [ERROR_BAD_TOKEN] = {401, "bad_token"},
    [ERROR_FORBIDDEN] = {403, "forbidden"},
    [ERROR_CROSS_ORIGIN] = {403, "cross_origin"},
    [ERROR_NOT_FOUND] = {404, "not_found"},
    [ERROR_METHOD_NOT_ALLOWED] = {405, "method_not_allowed"},
    [ERROR_IDEMPOTENCY_CONFLICT] = {409, "idempotency_conflict"},
    [ERROR_QUEUE_STOPPED] = {409, "queue_stopped"},
    [ERROR_BACKUP_FAILED] = {409, "backup_failed"},
    [ERROR_NODE_CONNECTED] = {409, "node_connected"},
    [ERROR_NO_MASTER] = {409, "no_master"},
    [ERROR_JOB_ENDED] = {409, "job_ended"},
    [ERROR_NOT_RETRYABLE] = {409, "not_retryable"},
    [ERROR_NOT_RUNNING] = {409, "not_running"},
    [ERROR_NO_INPUT] = {409, "no_input"},
    [ERROR_RESERVATION_OVER] = {409, "reservation_over"},
    [ERROR_NO_CONFIG] = {409, "no_config"},
    [ERROR_OUTPUT_GONE] = {410, "output_gone"},
    [ERROR_TOO_LARGE] = {413, "too_large"},
    [ERROR_NO_NODE_FITS] = {422, "no_node_fits"},
    [ERROR_BAD_CONFIG] = {422, "bad_config"},
    [ERROR_TOO_MANY_JOBS] = {429, "too_many_jobs"},
    [ERROR_TOO_MANY_RESERVATIONS] = {429, "too_many_reservations"},
    [ERROR_INTERNAL] = {500, "internal"},
    [ERROR_NOT_SUPPORTED] = {501, "not_supported"},
    [ERROR_TOO_MANY_WAITING] = {503, "too_many_waiting"},
    [ERROR_OVERLOADED] = {503, "overloaded"},
    [ERROR_STORE_UNAVAILABLE] = {503, "store_unavailable"},
    [ERROR_NODE_UNREACHABLE] = {503, "node_unreachable"},
    [ERROR_SHUTTING_DOWN] = {503, "shutting_down"},
};

void reply_header(struct request *request, const char *name, const char *value)
{
    MHD_add_response_header(request->response, name, value);
}

void reply_json(struct request *request, unsigned status, cJSON *body)
{
    char *text = json_compact(body);
    cJSON_Delete(body);
    size_t length = strlen(text);
    text[length++] = '\n'; /* In place of the NUL, for people who use curl. */
    reply_text(request, status, "application/json", text, length);
}

void reply_text(struct request *request, unsigned status, const char *media_type, char *text, size_t length)
{
    INVARIANT(!request->response);
    request->status = status;
    request->response = MHD_create_response_from_buffer(length, text, MHD_RESPMEM_MUST_FREE);
    INVARIANT(request->response);
    reply_header(request, MHD_HTTP_HEADER_CONTENT_TYPE, media_type);
    reply_header(request, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    reply_header(request, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
}

/* Each kind has a rate of its own, so that a flood of one cannot hide the others. */
static void log_refusal(const struct request *request, enum api_error error, const char *message)
{
    struct api *api = request->api;
    struct complaint *const kinds[ERROR_COUNT] = {
        [ERROR_UNAUTHENTICATED] = &api->no_identity,
        [ERROR_BAD_TOKEN] = &api->bad_token,
        [ERROR_FORBIDDEN] = &api->forbidden,
        [ERROR_CROSS_ORIGIN] = &api->cross_origin,
    };
    if (!kinds[error])
        return;
    char place[HOST_SIZE] = "the socket";
    if (!request->listener->local)
        uv_ip_name(
            MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr,
            place, sizeof place);
    complain(kinds[error], (int64_t)uv_now(api->loop), "refused a request of %s from %s (%s): %s",
             request->caller.user[0] ? request->caller.user : "a stranger", place, errors[error].code,
             message);
}

bool reply_error(struct request *request, enum api_error error, const char *format, ...)
{
    char message[2 * ERR_MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(message, sizeof message, format, arguments);
    va_end(arguments);
    log_refusal(request, error, message);
    AUTO_FREE char *printable = text_printable(message); /* It may quote any bytes of the request. */

    cJSON *body = cJSON_CreateObject();
    cJSON *fields = cJSON_AddObjectToObject(body, "error");
    cJSON_AddStringToObject(fields, "code", errors[error].code);
    cJSON_AddStringToObject(fields, "message", printable);
    reply_json(request, errors[error].status, body);
    if (request->status == MHD_HTTP_UNAUTHORIZED)
        reply_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (request->status == MHD_HTTP_SERVICE_UNAVAILABLE)
        reply_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    return false;
}

bool reply_read_failed(struct request *request, const struct err *err)
{
    log_error("answering a request: %s", err->message);
    return reply_error(request, ERROR_INTERNAL, "%s", err->message);
}

static enum api_error error_for_job(int rc)
{
    switch (rc) {
    case -ENOSPC:
        return ERROR_NO_NODE_FITS;
    case -ENOENT:
    case -ENXIO:
        return ERROR_UNKNOWN_QUEUE;
    case -ESRCH:
        return ERROR_UNKNOWN_JOB;
    case -EACCES:
        return ERROR_FORBIDDEN;
    case -ESHUTDOWN:
        return ERROR_QUEUE_STOPPED;
    case -EDQUOT:
        return ERROR_TOO_MANY_JOBS;
    default:
        return ERROR_INVALID_FIELD;
    }
}

bool reply_job_refused(struct request *request, int rc, const struct err *err)
{
    return reply_error(request, error_for_job(rc), "%s", err->message);
}

bool reply_shutting_down(struct request *request)
{
    return reply_error(request, ERROR_SHUTTING_DOWN, "the allocator is shutting down");
}

bool reply_store_failing(struct request *request)
{
    return reply_error(request, ERROR_STORE_UNAVAILABLE,
                       "nothing can be changed while the database fails: %s",
                       store_failure(request->api->store));
}

bool reply_not_durable(struct request *request, const char *what)
{
    const char *cause = store_failure(request->api->store);
    return reply_error(request, ERROR_STORE_UNAVAILABLE,
                       "%s is not on disk yet, and takes effect only if the database recovers: %s", what,
                       cause ? cause : "a commit failed");
}
