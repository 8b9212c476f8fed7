/* Suspends a request until something has happened, and then runs its next step.
 *
 * A step always runs from the loop, never inside whatever woke it. Waking costs one hash look-up for each
 * change, however many requests wait for other things. */
#pragma once

#include "allocator/api/request.h"

enum topic_kind {
    TOPIC_JOB_CHANGED,  /* The job, or one of its containers. */
    TOPIC_JOB_FINISHED, /* Spares those who want only the result of a large job. */
    TOPIC_EVENTS,       /* Of one job, or with id 0 of all. */
    TOPIC_SESSION,      /* Output from this agent, or the end of its session. */
    TOPIC_INPUT,        /* The same for its word that it has taken input. */
    TOPIC_REPORT,       /* The end of the one being made. Its id is 0. */
    TOPIC_BACKUP,       /* Its end. */
    TOPIC_SETTLED,      /* The core wants no pass. Its id is 0. */
    TOPIC_HEADROOM,     /* One entry of the headroom board. */
};

struct topic {
    enum topic_kind kind;
    uint64_t id;
};

/* Goes on once everything up to now is durable, or a commit has failed: see request->durable. */
void await_commit(struct request *request, request_step *next_step);

/* Goes on at once, or in a later turn of the loop if this one has gone on for too long. */
void await_turn(struct request *request, request_step *next_step);

/* A long poll. Goes on when the topic is woken, the time is up or the client has hung up, so the step must
 * look again. Replies 503 instead if too many wait. */
void await_topic(struct request *request, struct topic topic, int64_t timeout_ms, request_step *next_step);
/* How much of `wait_ms` is left since the request came. 0 once the client has hung up. */
int64_t waiting_time_left(const struct request *request, int64_t wait_ms);

bool waiting_is_awaited(const struct api *api, struct topic topic);
void waiting_wake_topic(struct api *api, struct topic topic);
/* Wakes one request, to go on with this step instead. If it has been replied to, the step is skipped. */
void waiting_wake_at(struct request *request, request_step *step);
/* The first request that waits for the topic and passes the test, or NULL. */
struct request *waiting_find(struct api *api, struct topic topic,
                             bool (*matches)(const struct request *request, const void *key),
                             const void *key);

/* Has the listener run in the next turn of the loop. */
void waiting_run_listener_soon(struct listener *listener);

void waiting_open(struct api *api);
/* Answers every suspended request. api->stopping must be set. */
void waiting_close(struct api *api);
