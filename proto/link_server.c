/* The allocator's end of the link. Each connection gets one handshake and at most one session. */
#include "proto/link.h"

#include <inttypes.h>
#include <sodium.h>
#include <uthash.h>
#include <utlist.h>

#include "proto/address.h"
#include "proto/awake_clock.h"
#include "proto/complaint.h"
#include "proto/session.h"
#include "proto/strangers.h"
#include "proto/wire.h"

enum {
    HANDSHAKES_MAX = 32 * 1024, /* Every agent of the largest cluster may dial at once. */
    EXPIRIES_PER_TICK = 1024,
};

enum peer_state {
    PEER_HANDSHAKING,
    PEER_UP,
    PEER_FAILED,  /* A send failed; on_down is due at the next tick. */
    PEER_CLOSING, /* The caller has let go, and the goodbye is on its way. */
};

struct peer {
    struct link_server *server;
    enum peer_state state;
    uint32_t pipe;
    uint64_t id;
    uint8_t key[KEY_SIZE];
    bool holds_join_key;
    union {
        struct noise_handshake handshake;
        struct session session;
    };
    int64_t deadline_ms;
    char *failure;
    struct peer *prev, *next;
    UT_hash_handle pipe_handle, id_handle;
};

struct link_server {
    struct link_server_options options;
    struct allocator_keys keys;
    struct wire *wire; /* NULL once stopped. */
    uv_timer_t ticker;
    struct awake_clock clock;
    struct peer *by_pipe, *by_id;
    struct peer *by_deadline; /* Soonest first, so that a tick looks only at what is due. */
    uint64_t last_id;
    struct strangers strangers;
    struct complaint wrong_key, wrong_version, bad_frame, newer_message, crowded;
};

static int64_t now_ms(struct link_server *server)
{
    return awake_clock_read(&server->clock, uv_now(server->ticker.loop));
}

static void free_peer(struct peer *peer)
{
    struct link_server *server = peer->server;
    HASH_DELETE(pipe_handle, server->by_pipe, peer);
    DL_DELETE(server->by_deadline, peer);
    if (peer->state != PEER_HANDSHAKING) {
        HASH_DELETE(id_handle, server->by_id, peer);
        session_free(&peer->session);
    }
    free(peer->failure);
    sodium_memzero(peer, sizeof *peer);
    free(peer);
}

static void end_peer(struct peer *peer, const char *cause)
{
    const struct link_server_options *options = &peer->server->options;
    uint64_t id = peer->id;
    bool announce = peer->state == PEER_UP || peer->state == PEER_FAILED;
    AUTO_FREE char *kept_cause = xstrdup(peer->failure ? peer->failure : cause);
    free_peer(peer);
    if (announce)
        options->on_down(options->context, id, kept_cause);
}

static void extend_deadline(struct peer *peer)
{
    peer->deadline_ms = now_ms(peer->server) + SESSION_SILENCE_MS;
    DL_DELETE(peer->server->by_deadline, peer);
    DL_APPEND(peer->server->by_deadline, peer);
}

static void reject(struct link_server *server, uint32_t pipe, enum rejection rejection)
{
    if (strangers_add(&server->strangers, pipe, now_ms(server)))
        wire_send(server->wire, pipe, FRAME_REJECT, &(uint8_t){(uint8_t)rejection}, 1);
}

static void reject_key(struct link_server *server, uint32_t pipe, const char *cause)
{
    complain(&server->wrong_key, now_ms(server),
             "refused an agent with the wrong join key: %s; give it this allocator's join.key", cause);
    reject(server, pipe, REJECT_KEY);
}

static void refuse_frame(struct link_server *server, const char *cause)
{
    complain(&server->bad_frame, now_ms(server), "refused a frame: %s", cause);
}

static void begin_handshake(struct link_server *server, uint32_t pipe, const struct frame *frame)
{
    if (HASH_CNT(pipe_handle, server->by_pipe) - HASH_CNT(id_handle, server->by_id) >= HANDSHAKES_MAX) {
        complain(&server->crowded, now_ms(server),
                 "put off an agent: the limit of %d unfinished handshakes is reached", HANDSHAKES_MAX);
        reject(server, pipe, REJECT_NO_SESSION);
        return;
    }
    struct peer *peer = xcalloc(1, sizeof *peer);
    *peer = (struct peer){.server = server, .pipe = pipe, .deadline_ms = now_ms(server) + SESSION_SILENCE_MS};
    HASH_ADD(pipe_handle, server->by_pipe, pipe, sizeof pipe, peer);
    DL_APPEND(server->by_deadline, peer);

    struct key_pair ephemeral;
    key_pair_generate(&ephemeral);
    noise_start(&peer->handshake, PROTOCOL_PROLOGUE, &server->keys.identity, &ephemeral, NULL);
    sodium_memzero(&ephemeral, sizeof ephemeral);
    if (!noise_read(&peer->handshake, frame->body, frame->length, NULL, 0)) {
        free_peer(peer);
        reject_key(server, pipe, "it does not match this allocator");
        return;
    }
    uint8_t body[HANDSHAKE_BODY_MAX];
    wire_send(server->wire, pipe, FRAME_RESPOND, body, noise_write(&peer->handshake, NULL, 0, body));
}

static void transmit_sealed(void *context, const uint8_t *body, size_t length)
{
    const struct peer *peer = context;
    wire_send(peer->server->wire, peer->pipe, FRAME_SEALED, body, length);
}

static void finish_handshake(struct peer *peer, const struct frame *frame)
{
    struct link_server *server = peer->server;
    uint8_t secret[KEY_SIZE];
    if (!noise_read(&peer->handshake, frame->body, frame->length, secret, sizeof secret)) {
        refuse_frame(server, "a handshake was replayed or altered");
        reject(server, peer->pipe, REJECT_NO_SESSION);
        free_peer(peer);
        return;
    }
    const struct link_server_options *options = &server->options;
    peer->holds_join_key = sodium_memcmp(secret, server->keys.join.secret, KEY_SIZE) == 0;
    if (!peer->holds_join_key &&
        !(options->is_enrolled && options->is_enrolled(options->context, peer->handshake.remote_identity))) {
        reject_key(server, peer->pipe, "its secret does not match the current one");
        free_peer(peer);
        return;
    }
    struct noise_handshake handshake = peer->handshake; /* The session takes its place. */
    sodium_memzero(&peer->handshake, sizeof peer->handshake);
    memcpy(peer->key, handshake.remote_identity, KEY_SIZE);
    session_start(&peer->session, &handshake, transmit_sealed, peer);
    peer->state = PEER_UP;
    peer->id = ++server->last_id;
    HASH_ADD(id_handle, server->by_id, id, sizeof peer->id, peer);
    extend_deadline(peer);
    channel_acknowledge(&peer->session.channel, now_ms(server)); /* Tells the agent that it is in. */
    if (server->options.on_up)
        server->options.on_up(server->options.context, peer->id, peer->key);
}

static void receive_sealed(struct peer *peer, const struct frame *frame)
{
    struct link_server *server = peer->server;
    struct decoded_message decoded;
    struct err err;
    enum session_event event =
        session_receive(&peer->session, frame->body, frame->length, now_ms(server), &decoded, &err);
    if (event != SESSION_REFUSED && peer->state == PEER_UP)
        extend_deadline(peer);
    switch (event) {
    case SESSION_ALIVE:
        break;
    case SESSION_MESSAGE:
        if (peer->state == PEER_UP)
            server->options.on_message(server->options.context, peer->id, peer->key, &decoded.message);
        decoded_message_free(&decoded);
        break;
    case SESSION_SKIPPED:
        complain(&server->newer_message, now_ms(server), "skipped a message from a newer agent: %s",
                 err.message);
        break;
    case SESSION_REFUSED:
        refuse_frame(server, err.message);
        break;
    case SESSION_GOODBYE:
        end_peer(peer, "the agent said goodbye");
        return;
    case SESSION_BROKEN:
        complain(&server->bad_frame, now_ms(server), "ended session %" PRIu64 ": %s", peer->id, err.message);
        reject(server, peer->pipe, REJECT_NO_SESSION);
        end_peer(peer, err.message);
        return;
    }
    if (peer->state == PEER_CLOSING && channel_is_flushed(&peer->session.channel))
        free_peer(peer);
}

static void on_frame(void *context, uint32_t pipe, const struct frame *frame)
{
    struct link_server *server = context;
    struct peer *peer;
    HASH_FIND(pipe_handle, server->by_pipe, &pipe, sizeof pipe, peer);
    if (!peer && strangers_have(&server->strangers, pipe))
        return;
    if (!peer && frame->version != PROTOCOL_VERSION) {
        complain(&server->wrong_version, now_ms(server),
                 "refused an agent with protocol version %d, as this allocator has %d: upgrade the %s",
                 frame->version, PROTOCOL_VERSION, frame->version > PROTOCOL_VERSION ? "allocator" : "agent");
        reject(server, pipe, REJECT_VERSION);
    } else if (!peer && frame->type == FRAME_INITIATE) {
        begin_handshake(server, pipe, frame);
    } else if (!peer) {
        reject(server, pipe, REJECT_NO_SESSION); /* Usually an agent that has not noticed our restart. */
    } else if (frame->version != PROTOCOL_VERSION ||
               frame->type != (peer->state == PEER_HANDSHAKING ? FRAME_FINISH : FRAME_SEALED)) {
        refuse_frame(server, "it is out of place, so it was replayed or altered");
    } else if (peer->state == PEER_HANDSHAKING) {
        finish_handshake(peer, frame);
    } else {
        receive_sealed(peer, frame);
    }
}

static void on_tick(uv_timer_t *ticker)
{
    struct link_server *server = ticker->data;
    int64_t now = now_ms(server);
    strangers_forget(&server->strangers, now);
    if (wire_pipe_count(server->wire) != HASH_CNT(id_handle, server->by_id))
        strangers_sweep(&server->strangers, now);
    for (int count = 0; count < EXPIRIES_PER_TICK && server->wire; count++) {
        struct peer *peer = server->by_deadline;
        if (!peer || peer->deadline_ms > now)
            break;
        reject(server, peer->pipe, REJECT_NO_SESSION);
        end_peer(peer, "the agent fell silent");
    }
}

int link_server_start(uv_loop_t *loop, const struct link_server_options *options, struct link_server **out,
                      struct err *err)
{
    struct link_server *server = xcalloc(1, sizeof *server);
    struct address address;
    struct sockaddr_storage resolved;
    int rc = address_parse(options->listen, &address, err);
    if (rc == 0)
        rc = address_resolve(&address, 0, &resolved, err);
    if (rc == 0)
        rc = strangers_open(&server->strangers, &resolved, err);
    if (rc == 0)
        rc = wire_listen(loop, &resolved, (struct wire_handlers){.context = server, .on_frame = on_frame},
                         &server->wire, err);
    if (rc < 0) {
        strangers_close(&server->strangers);
        free(server);
        return err_wrap(err, rc, "cannot listen for agents on %s", options->listen);
    }
    server->options = *options;
    server->keys = *options->keys;
    uv_timer_init(loop, &server->ticker);
    server->ticker.data = server;
    uv_timer_start(&server->ticker, on_tick, LINK_TICK_MS, LINK_TICK_MS);
    *out = server;
    return 0;
}

static struct peer *find_session(struct link_server *server, uint64_t session)
{
    struct peer *peer;
    HASH_FIND(id_handle, server->by_id, &session, sizeof session, peer);
    return peer;
}

bool link_server_send(struct link_server *server, uint64_t session, const struct message *message)
{
    struct peer *peer = find_session(server, session);
    if (!peer || peer->state != PEER_UP)
        return false;
    struct err err;
    if (session_send(&peer->session, message, now_ms(server), &err) == 0)
        return true;
    peer->state = PEER_FAILED;
    peer->failure = xstrdup(err.message);
    peer->deadline_ms = 0;
    DL_DELETE(server->by_deadline, peer);
    DL_PREPEND(server->by_deadline, peer);
    return false;
}

int64_t link_server_take_lag_ms(struct link_server *server)
{
    return wire_take_lag_ms(server->wire);
}

struct address link_server_address(const struct link_server *server)
{
    return server->strangers.listener;
}

void link_server_set_join_key(struct link_server *server, const struct join_key *join)
{
    server->keys.join = *join;
    for (struct peer *peer = server->by_deadline; peer; peer = peer->next)
        peer->holds_join_key = false;
}

bool link_server_holds_join_key(struct link_server *server, uint64_t session)
{
    const struct peer *peer = find_session(server, session);
    return peer && peer->holds_join_key;
}

static void close_peer(struct peer *peer)
{
    if (peer->state != PEER_UP && peer->state != PEER_FAILED)
        return;
    peer->state = PEER_CLOSING;
    channel_say_goodbye(&peer->session.channel, now_ms(peer->server));
}

void link_server_close(struct link_server *server, uint64_t session)
{
    struct peer *peer = find_session(server, session);
    if (peer)
        close_peer(peer);
}

static void on_closed(uv_handle_t *ticker)
{
    struct link_server *server = ticker->data;
    while (server->by_deadline)
        free_peer(server->by_deadline);
    strangers_close(&server->strangers);
    sodium_memzero(server, sizeof *server);
    free(server);
}

void link_server_stop(struct link_server *server)
{
    if (!server)
        return;
    for (struct peer *peer = server->by_deadline; peer; peer = peer->next)
        close_peer(peer);
    wire_close(server->wire);
    server->wire = NULL;
    uv_close((uv_handle_t *)&server->ticker, on_closed);
}
