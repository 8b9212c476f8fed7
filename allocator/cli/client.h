/* Calls to the allocator's API: JSON in and out, on one kept connection.
 *
 * Failures: -ENOTCONN if it does not answer, -EAGAIN if it answers that it cannot now, -EINTR while a caught
 * signal waits. -EHOSTUNREACH is the API's node_unreachable, -ENODATA its output_gone, -ENOSPC its
 * no_node_fits, and -EREMOTEIO any other refusal. */
#pragma once

#include <sys/types.h>

#include "allocator/cli/endpoint.h"
#include "allocator/cli/fields.h"

enum {
    LONG_POLL_S = 30,
    /* Longer than a restart or a reboot of the allocator's host. */
    FOLLOW_PATIENCE_MS = 10 * 60 * 1000,
};

struct client {
    const char *given_url;
    char *token;
    bool token_is_saved;
    bool located;
    struct endpoint endpoint;
    int fd;
    pid_t relay; /* What `fd` leads to, for HTTPS. 0: none. */
    bool ever_connected;
    int interrupt_fd;
    /* How long a call is retried while the allocator is away. One that never answered is not waited for. */
    int64_t patience_ms;
    /* No call lasts beyond this. */
    int64_t deadline_ms;
};

struct api_call {
    const char *method;
    const char *path;
    const cJSON *body;
    const char *idempotency_key;
    int wait_s;      /* How long the path asks the allocator to hold its answer. */
    cJSON **refusal; /* If set, is replaced by the body of an error. */
};

/* `url` and `token` may be NULL or empty. Keeps `url`. */
void client_init(struct client *client, const char *url, const char *token);
void client_close(struct client *client);

/* Replaces *answer, which starts as NULL, on success. */
int client_call(struct client *client, const struct api_call *call, cJSON **answer, struct err *err);
int client_get(struct client *client, const char *path, cJSON **answer, struct err *err);
/* Follows `next` to join up to `most` items of the list under `key` into the first page. */
int client_list(struct client *client, const char *path, const char *key, int64_t most, cJSON **answer,
                struct err *err);
