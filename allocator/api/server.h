/* The state that the files of the HTTP interface share. */
#pragma once

#include <microhttpd.h>
#include <sodium.h>

#include "allocator/api/accounts.h"
#include "allocator/api/api.h"
#include "allocator/store/store.h"
#include "proto/complaint.h"

struct connection;
struct headroom_entry;
struct request;
struct topic_entry;

/* Each address has a server of its own, so that a flood on TCP cannot shut out the socket. */
struct listener {
    struct api *api;
    bool local;
    struct MHD_Daemon *daemon;
    int fd; /* The listening socket, while there is a daemon. */
    uv_poll_t readable, acceptable;
    uv_timer_t timeout, accept_pause;
    bool wants_run; /* It has work that its descriptor does not announce, such as a resumed connection. */
    struct connection *connections; /* First the one whose last whole request is longest ago. */
    unsigned connection_count, connection_limit;
    struct complaint crowded, starved;
};

enum { LISTENER_TCP, LISTENER_SOCKET, LISTENER_COUNT };

struct waiting_room {
    struct request *waiting; /* For a commit or a topic. */
    struct request *ready;   /* Woken, and about to take their next step. */
    struct topic_entry *topics;
    size_t long_polls, anonymous_long_polls;
    struct store_watcher watcher;
    uv_idle_t runner;
};

struct headroom_board {
    struct headroom_entry *entries; /* By question. */
    struct headroom_entry *stalest_first;
    uint64_t generation; /* Counts the turns in which the core may have changed. */
    uint64_t last_id;
    uint64_t settled_ms; /* When the core last wanted no pass. */
    uv_timer_t sweep;
};

struct api {
    uv_loop_t *loop;
    struct cluster *cluster;
    struct store *store;
    struct api_host host;
    char *socket_path;
    char own_user[NAME_SIZE];
    uint8_t admin_token_hash[crypto_generichash_BYTES];
    struct master_key master_key;
    bool no_own_jobs;
    struct accounts accounts;
    bool anonymous_read;
    struct complaint no_identity, bad_token, forbidden, cross_origin;
    struct listener listeners[LISTENER_COUNT];
    struct waiting_room room;
    struct headroom_board board;
    uint64_t last_agent_request;
    int64_t started_ms;        /* Unix time. */
    struct backup *backup;     /* The one being written. */
    struct reporter *reporter; /* The report being made. */
    bool stopping;
    size_t open_handle_count;
};
