/* The allocator's HTTP interface, served on the daemon's loop. docs/api.md describes the routes.
 *
 * Everything here runs on the loop's thread. The daemon ignores SIGPIPE and raises its limit of open files
 * before it starts this. */
#pragma once

#include <sys/socket.h>
#include <uv.h>

#include "allocator/api/master_token.h"
#include "allocator/core/cluster.h"
#include "proto/address.h"
#include "proto/keys.h"

struct api;
struct store;

struct invitation {
    const struct join_key *key;
    const char *listen;      /* As the operator wrote it. */
    const char *listen_file; /* Where to change that. NULL: on the command line. */
    struct address bound;
};

/* Over the last ten seconds. */
struct loop_view {
    double lag_ms; /* The longest that a timer or an agent's message waited. */
    double pass_ms, longest_pass_ms;
    bool overloaded; /* Now. */
};

/* What the API needs from the daemon. None of these calls back, but that `send` may end a session. */
struct api_host {
    void *context;
    /* Sets the core's time. Called before a request reads or changes the core. */
    void (*set_time)(void *context);
    /* The core or the store has changed: before the loop next sleeps, run a scheduling pass and start a
     * commit that holds the effects of both. */
    void (*changed)(void *context);
    /* Sends at once, without waiting for a commit. Negative if the session has ended. */
    int (*send)(void *context, uint64_t session, const struct message *message);
    /* Reads the configuration again, all or nothing. -ENODATA if there is no file to read. */
    int (*reload)(void *context, struct err *err);
    /* Gives the new file's path, which the caller frees. */
    int (*replace_join_key)(void *context, char **path, struct err *err);
    struct invitation (*invitation)(void *context);
    struct loop_view (*loop)(void *context);
};

struct api_options {
    uv_loop_t *loop;
    struct cluster *cluster;
    struct store *store;
    struct api_host host;
    const struct sockaddr *address;        /* IPv4 or IPv6. */
    const char *tls_certificate, *tls_key; /* Paths of PEM files for that address. Empty: plain HTTP. */
    bool anonymous_read;
    /* Made with mode 0666, replacing what is there, and removed on stopping. The caller must hold the state
     * folder's lock. */
    const char *socket_path;
    const char *admin_token; /* Without a line ending. Only its hash is kept. */
    struct master_key master_key;
    bool no_own_jobs; /* Refuse jobs that would run as this process's user. */
};

/* Listens on both addresses. On failure nothing is left on the loop. */
int api_start(const struct api_options *options, struct api **out, struct err *err);

/* Answers the requests that still wait with 503 and closes every connection. The API touches neither the
 * cluster nor the store afterwards, and frees itself once the loop has closed its handles. Stop it after the
 * last commit, if that is to be acknowledged, and before closing the store. Takes NULL. */
void api_stop(struct api *api);

/* After a reload. Also forgets what it knew of users and groups. */
void api_reconfigure(struct api *api, bool anonymous_read);

/* Call at the end of each turn in which the core may have changed, after its scheduling pass. */
void api_core_changed(struct api *api);

/* Each MESSAGE_OUTPUT and MESSAGE_INPUT_TAKEN, with the session that sent it. */
void api_receive_output(struct api *api, uint64_t session, const struct output *output);
void api_receive_input_taken(struct api *api, uint64_t session, const struct input_taken *taken);
/* Call when a session ends, after cluster_disconnect, so that nobody waits for its answer in vain. */
void api_session_ended(struct api *api, uint64_t session);
