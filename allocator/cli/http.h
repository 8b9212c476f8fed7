/* One HTTP/1.1 exchange on a connected socket. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shared/error.h"

enum { HTTP_BODY_MAX = 64 << 20 };

struct http_request {
    const char *method;
    const char *authority;
    const char *path;
    const char *token; /* Optional, like the two below. */
    const char *idempotency_key;
    const char *body;
};

struct http_response {
    int status;
    bool keep_alive;
    char *body; /* Terminated. The caller frees it. */
    size_t length;
};

/* -EPROTO if the answer is not HTTP, -EMSGSIZE if it is too large. On failure there is nothing to free. */
int http_exchange(int fd, const struct http_request *request, int64_t deadline_ms, int interrupt_fd,
                  struct http_response *response, struct err *err);

/* Whether text can be a header's value: visible ASCII with no blank. */
bool http_is_word(const char *text);
/* Appends NAME=VALUE to a path's query, escaping the value. Does nothing if `value` is NULL. */
void http_query_add(char **path, const char *name, const char *value);
