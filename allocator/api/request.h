/* One HTTP request, from its headers to its answer.
 *
 * A route's handler is the request's first step. Each step either replies (reply.h) or names the step that
 * follows a wait (waiting.h). */
#pragma once

#include "allocator/api/server.h"
#include "proto/json.h"

enum { PATH_ARGUMENTS_MAX = 2 };

typedef void request_step(struct request *request);

struct identity {
    char user[NAME_SIZE]; /* Empty: nobody. */
    bool admin;
    uint64_t master_of; /* A master's token stands for this one job of `user`, not for the user. */
    int64_t expires_ms; /* Of the token, on the wall clock. 0: never. */
};

/* Belongs to waiting.c. */
struct suspension {
    bool suspended;
    request_step *next_step;
    struct request *prev, *next; /* In one of the waiting room's lists. */
    struct store_barrier barrier;
    struct long_poll *poll;
};

struct request {
    struct api *api;
    struct listener *listener;
    struct MHD_Connection *connection;
    const struct route *route;
    char *arguments[PATH_ARGUMENTS_MAX]; /* What stood for each '*' of the route's path. */
    struct identity caller;
    char *body;
    size_t body_length;
    uint64_t received_ms; /* On the loop's clock. */
    bool hung_up;         /* Noticed during a long poll. */
    bool durable;         /* What the last barrier said. */
    void *state;          /* What a route keeps between its steps. Freed with the request. */
    struct suspension suspension;
    unsigned status;
    struct MHD_Response *response;
};

/* Runs it with the core's time set, and with all its reads of the store in one snapshot. */
void request_take_step(struct request *request, request_step *step);

int64_t request_wall_ms(void);
const char *request_header(const struct request *request, const char *name);
/* These three reply with the error when they return false. The caller passes *out to cJSON_Delete. */
bool request_json_body(struct request *request, cJSON **out);
/* The id in the path of a `noun`, such as "job". */
bool request_path_id(struct request *request, const char *noun, uint64_t *out);
/* The Idempotency-Key header, or NULL, and with one the digest of the body. */
bool request_idempotency(struct request *request, const char **key, uint8_t digest[REQUEST_DIGEST_SIZE]);

/* libmicrohttpd's callbacks. */
enum MHD_Result request_on_progress(void *listener, struct MHD_Connection *connection, const char *path,
                                    const char *method, const char *version, const char *data, size_t *length,
                                    void **slot);
void request_on_completed(void *unused, struct MHD_Connection *connection, void **slot,
                          enum MHD_RequestTerminationCode cause);
