/* Answers. A request gets exactly one; it is sent when the current step returns. */
#pragma once

#include "allocator/api/request.h"

enum api_error {
    ERROR_BAD_JSON,
    ERROR_INVALID_FIELD,
    ERROR_INVALID_QUERY,
    ERROR_INVALID_HEADER,
    ERROR_UNKNOWN_USER,
    ERROR_UNKNOWN_QUEUE,
    ERROR_UNKNOWN_RESERVATION,
    ERROR_UNKNOWN_JOB,
    ERROR_UNAUTHENTICATED,
    ERROR_BAD_TOKEN,
    ERROR_FORBIDDEN,
    ERROR_CROSS_ORIGIN,
    ERROR_NOT_FOUND,
    ERROR_METHOD_NOT_ALLOWED,
    ERROR_IDEMPOTENCY_CONFLICT,
    ERROR_QUEUE_STOPPED,
    ERROR_NODE_CONNECTED,
    ERROR_BACKUP_FAILED,
    ERROR_NO_MASTER,
    ERROR_JOB_ENDED,
    ERROR_NOT_RETRYABLE,
    ERROR_NOT_RUNNING,
    ERROR_NO_INPUT,
    ERROR_RESERVATION_OVER,
    ERROR_NO_CONFIG,
    ERROR_OUTPUT_GONE,
    ERROR_TOO_LARGE,
    ERROR_NO_NODE_FITS,
    ERROR_BAD_CONFIG,
    ERROR_TOO_MANY_JOBS,
    ERROR_TOO_MANY_RESERVATIONS,
    ERROR_INTERNAL,
    ERROR_NOT_SUPPORTED,
    ERROR_TOO_MANY_WAITING,
    ERROR_OVERLOADED,
    ERROR_STORE_UNAVAILABLE,
    ERROR_NODE_UNREACHABLE,
    ERROR_SHUTTING_DOWN,
    ERROR_COUNT,
};

/* Takes over `body`. */
void reply_json(struct request *request, unsigned status, cJSON *body);
/* Takes over `text`. */
void reply_text(struct request *request, unsigned status, const char *media_type, char *text, size_t length);
/* Adds to the answer already made. */
void reply_header(struct request *request, const char *name, const char *value);

/* These return false, so that a check can fail in one statement. */
bool reply_error(struct request *request, enum api_error error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool reply_read_failed(struct request *request, const struct err *err);
/* For what cluster_submit, and the calls like it, refuse. */
bool reply_job_refused(struct request *request, int rc, const struct err *err);
bool reply_shutting_down(struct request *request);
/* For a write that is not begun. */
bool reply_store_failing(struct request *request);
/* For a write whose commit failed. `what` is its subject, such as "job 7". */
bool reply_not_durable(struct request *request, const char *what);
