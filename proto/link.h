/* The sealed link between agents and the allocator, on a libuv loop. docs/protocol.md has the wire format.
 *
 * A session delivers each message once and in order, or ends. Callbacks come only from the loop, never from
 * inside a function declared here, and may call any of them. A message is borrowed for the length of a call,
 * in both directions. The link logs its own trouble (a wrong key or version, refused frames, an unreachable
 * allocator) at a limited rate; logging that a session is up or down is the caller's business. */
#pragma once

#include <uv.h>

#include "proto/address.h"
#include "proto/keys.h"
#include "proto/message.h"

/* ---- The allocator's side ---- */

struct link_server;

struct link_server_options {
    const char *listen; /* ADDR:PORT */
    const struct allocator_keys *keys;
    void *context;
    /* Session ids are nonzero and never reused by one server. `key` is the agent's proven public key.
     * on_up may be NULL. */
    void (*on_up)(void *context, uint64_t session, const uint8_t key[KEY_SIZE]);
    void (*on_message)(void *context, uint64_t session, const uint8_t key[KEY_SIZE],
                       const struct message *message);
    /* Once for each session, unless link_server_close or link_server_stop ended it. */
    void (*on_down)(void *context, uint64_t session, const char *cause);
    /* Whether this agent gets a session without the current join secret. NULL: none does. */
    bool (*is_enrolled)(void *context, const uint8_t key[KEY_SIZE]);
};

/* Binds at once, and raises the soft limit on open files. Copies what it needs of the options. */
int link_server_start(uv_loop_t *loop, const struct link_server_options *options, struct link_server **out,
                      struct err *err);
/* Sends at once, as far as the window allows. False if the session is gone, or if this ends it (the message
 * or the backlog is too large); then on_down follows. Ignoring the result is safe. */
bool link_server_send(struct link_server *server, uint64_t session, const struct message *message);
/* Delivers what is queued, then says goodbye. No callback names the session again. Unknown ids are ignored.
 */
void link_server_close(struct link_server *server, uint64_t session);
/* The longest that a frame waited behind other agents' frames, since the last call. */
int64_t link_server_take_lag_ms(struct link_server *server);
/* Numeric, as it was bound. */
struct address link_server_address(const struct link_server *server);
/* Sessions carry on. */
void link_server_set_join_key(struct link_server *server, const struct join_key *join);
/* Whether the secret that the session began with is the current one. */
bool link_server_holds_join_key(struct link_server *server, uint64_t session);
/* Says goodbye to every agent. No callback follows; the memory goes as the loop runs on. NULL-safe. */
void link_server_stop(struct link_server *server);

/* ---- The agent's side ---- */

struct link_client;

struct link_client_options {
    const char *allocator; /* HOST:PORT */
    const struct key_pair *identity;
    const struct join_key *join;
    void *context;
    void (*on_up)(void *context); /* A new session: send HELLO. */
    void (*on_message)(void *context, const struct message *message);
    /* Once after each on_up, unless link_client_stop came first. The client then dials again by itself. */
    void (*on_down)(void *context, const char *cause);
    /* If set, hears of each failed attempt in place of the log: -EKEYREJECTED, -EPROTONOSUPPORT for another
     * version, or -EHOSTUNREACH. */
    void (*on_failure)(void *context, int rc, const char *cause);
    const char *join_path; /* Read again before each attempt, in place of `join`. May be NULL. */
};

/* Dials in the background until stopped; fails only for a malformed address. Copies what it needs. */
int link_client_start(uv_loop_t *loop, const struct link_client_options *options, struct link_client **out,
                      struct err *err);
/* Sends at once, as far as the window allows. False, and the message is dropped, if no session is up or if
 * this ends it. Ignoring the result is safe. */
bool link_client_send(struct link_client *client, const struct message *message);
/* Ends the session, if there is one: on_down follows, and later a new session. */
void link_client_reconnect(struct link_client *client, const char *cause);
/* Says goodbye. No callback follows; the memory goes as the loop runs on. NULL-safe. */
void link_client_stop(struct link_client *client);
