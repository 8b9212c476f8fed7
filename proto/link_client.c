/* The agent's end of the link. Every attempt opens a new socket: that leaves old frames behind, and it is the
 * only cure for a nanomsg dialler that was reset just after its greeting. */
#include "proto/link.h"

#include <errno.h>
#include <limits.h>
#include <sodium.h>
#include <sys/stat.h>

#include "proto/address.h"
#include "proto/awake_clock.h"
#include "proto/complaint.h"
#include "proto/session.h"
#include "proto/wire.h"

enum {
    DIAL_TIMEOUT_MS = 3000,
    PAUSE_MIN_MS = 50, /* Between attempts. Doubles while they are turned away. */
    PAUSE_MAX_MS = 3000,
    STEADY_SESSION_MS = 2000, /* A session that lasts this long was not turned away. */
};

enum client_state {
    CLIENT_PAUSED,
    CLIENT_RESOLVING,
    CLIENT_DIALLING,
    CLIENT_HANDSHAKING,
    CLIENT_JOINING, /* Has keys, and waits to hear that its secret was accepted. */
    CLIENT_UP,
    CLIENT_FAILED, /* on_down is due at the next tick. */
    CLIENT_STOPPED,
};

/* A name being resolved, and the join key read, on a worker thread. It may outlive the client. */
struct lookup {
    uv_work_t work;
    struct link_client *client; /* NULL once nobody waits. */
    struct address address;
    char join_path[PATH_MAX];
    struct join_key join;
    unsigned turn;
    int rc;
    struct sockaddr_storage found;
    struct err err;
};

struct link_client {
    struct link_client_options options;
    struct key_pair identity;
    struct join_key join;
    char join_path[PATH_MAX];
    struct address allocator;
    struct address_text allocator_text;

    enum client_state state;
    uv_timer_t ticker;
    struct awake_clock clock;
    int64_t deadline_ms, up_since_ms, pause_ms;
    unsigned turn; /* Which of the host's addresses to dial. */
    struct lookup *lookup;
    struct wire *wire;
    struct noise_handshake handshake;
    struct session session;
    struct err failure;
    struct complaint unreachable, rejected, bad_frame, newer_message;
};

static void on_tick(uv_timer_t *ticker);

static int64_t now_ms(struct link_client *client)
{
    return awake_clock_read(&client->clock, uv_now(client->ticker.loop));
}

static void enter(struct link_client *client, enum client_state state, int64_t timeout_ms)
{
    client->state = state;
    client->deadline_ms = now_ms(client) + timeout_ms;
    if (timeout_ms < LINK_TICK_MS)
        uv_timer_start(&client->ticker, on_tick, (uint64_t)timeout_ms, LINK_TICK_MS);
}

/* Ends this attempt or session. The wire stays until the next one is open, since nanomsg aborts if it cannot
 * get descriptors for a process's only socket. */
static void start_over(struct link_client *client, const char *cause)
{
    bool was_up = client->state == CLIENT_UP || client->state == CLIENT_FAILED;
    if (client->state == CLIENT_DIALLING ||
        (was_up && now_ms(client) - client->up_since_ms >= STEADY_SESSION_MS))
        client->pause_ms = PAUSE_MIN_MS;
    session_free(&client->session);
    enter(client, CLIENT_PAUSED, client->pause_ms / 2 + randombytes_uniform((uint32_t)client->pause_ms / 2));
    client->pause_ms = 2 * client->pause_ms < PAUSE_MAX_MS ? 2 * client->pause_ms : PAUSE_MAX_MS;
    if (was_up)
        client->options.on_down(client->options.context, cause);
}

static void give_up(struct link_client *client, int rc, const char *cause)
{
    const struct link_client_options *options = &client->options;
    bool attempting = client->state != CLIENT_UP;
    if (attempting && !options->on_failure)
        complain(rc == -EHOSTUNREACH ? &client->unreachable : &client->rejected, now_ms(client),
                 "cannot join the allocator at %s: %s; still trying", client->allocator_text.text, cause);
    if (attempting && rc == -EHOSTUNREACH)
        client->turn++;
    start_over(client, cause);
    if (attempting && options->on_failure)
        options->on_failure(options->context, rc, cause);
}

static void on_connected(void *context)
{
    struct link_client *client = context;
    if (client->state != CLIENT_DIALLING)
        return;
    struct key_pair ephemeral;
    key_pair_generate(&ephemeral);
    noise_start(&client->handshake, PROTOCOL_PROLOGUE, &client->identity, &ephemeral,
                client->join.allocator_public_key);
    sodium_memzero(&ephemeral, sizeof ephemeral);
    uint8_t body[HANDSHAKE_BODY_MAX];
    wire_send(client->wire, 0, FRAME_INITIATE, body, noise_write(&client->handshake, NULL, 0, body));
    enter(client, CLIENT_HANDSHAKING, SESSION_SILENCE_MS);
}

static void transmit_sealed(void *context, const uint8_t *body, size_t length)
{
    const struct link_client *client = context;
    wire_send(client->wire, 0, FRAME_SEALED, body, length);
}

static void finish_handshake(struct link_client *client, const struct frame *frame)
{
    uint8_t body[HANDSHAKE_BODY_MAX];
    size_t length = 0;
    if (noise_read(&client->handshake, frame->body, frame->length, NULL, 0))
        length = noise_write(&client->handshake, client->join.secret, KEY_SIZE, body);
    if (length == 0) {
        give_up(client, -EKEYREJECTED, "what answers there does not match the join key");
        return;
    }
    wire_send(client->wire, 0, FRAME_FINISH, body, length);
    session_start(&client->session, &client->handshake, transmit_sealed, client);
    enter(client, CLIENT_JOINING, SESSION_SILENCE_MS);
}

static void receive_sealed(struct link_client *client, const struct frame *frame)
{
    struct decoded_message decoded;
    struct err err;
    int64_t now = now_ms(client);
    enum session_event event =
        session_receive(&client->session, frame->body, frame->length, now, &decoded, &err);
    if (event == SESSION_REFUSED) {
        complain(&client->bad_frame, now, "refused a frame: %s", err.message);
        return;
    }
    if (event == SESSION_GOODBYE || event == SESSION_BROKEN) {
        start_over(client, event == SESSION_GOODBYE ? "the allocator said goodbye" : err.message);
        return;
    }
    if (event == SESSION_SKIPPED)
        complain(&client->newer_message, now, "skipped a message from a newer allocator: %s", err.message);
    bool joined = client->state == CLIENT_JOINING;
    enter(client, CLIENT_UP, SESSION_SILENCE_MS);
    if (joined) {
        client->up_since_ms = now;
        client->options.on_up(client->options.context);
    }
    if (event == SESSION_MESSAGE) {
        if (client->state == CLIENT_UP)
            client->options.on_message(client->options.context, &decoded.message);
        decoded_message_free(&decoded);
    }
}

static void receive_rejection(struct link_client *client, const struct frame *frame)
{
    if (frame->version != PROTOCOL_VERSION) {
        char cause[DETAIL_SIZE];
        text_format(cause, sizeof cause, "it has protocol version %d and this agent has %d: upgrade the %s",
                    frame->version, PROTOCOL_VERSION,
                    frame->version > PROTOCOL_VERSION ? "agent" : "allocator");
        give_up(client, -EPROTONOSUPPORT, cause);
    } else if (frame->length == 1 && frame->body[0] == REJECT_KEY) {
        give_up(client, -EKEYREJECTED, "wrong join key: it does not match the allocator's join.key");
    } else {
        give_up(client, -EHOSTUNREACH, "the allocator has dropped the session");
    }
}

static bool is_connected(const struct link_client *client)
{
    return client->state == CLIENT_HANDSHAKING || client->state == CLIENT_JOINING ||
           client->state == CLIENT_UP;
}

static void on_frame(void *context, uint32_t pipe, const struct frame *frame)
{
    (void)pipe;
    struct link_client *client = context;
    if (!is_connected(client))
        return;
    bool handshaking = client->state == CLIENT_HANDSHAKING;
    if (frame->type == FRAME_REJECT)
        receive_rejection(client, frame);
    else if (frame->version != PROTOCOL_VERSION ||
             frame->type != (handshaking ? FRAME_RESPOND : FRAME_SEALED))
        complain(&client->bad_frame, now_ms(client),
                 "refused a frame: it is out of place, so it was replayed or altered");
    else if (handshaking)
        finish_handshake(client, frame);
    else
        receive_sealed(client, frame);
}

static void look_up(uv_work_t *work)
{
    struct lookup *lookup = work->data;
    /* A file that has gone or is half written leaves the key as it was. A pipe would block. */
    struct stat file;
    if (stat(lookup->join_path, &file) == 0 && S_ISREG(file.st_mode))
        join_key_read(lookup->join_path, &lookup->join, &lookup->err);
    lookup->rc = address_resolve(&lookup->address, lookup->turn, &lookup->found, &lookup->err);
}

static void on_looked_up(uv_work_t *work, int status)
{
    (void)status;
    AUTO_FREE struct lookup *lookup = work->data;
    struct link_client *client = lookup->client;
    if (!client)
        return;
    client->lookup = NULL;
    client->join = lookup->join;
    struct wire *wire = NULL;
    struct wire_handlers handlers = {client, on_frame, on_connected};
    if (lookup->rc < 0 || wire_dial(work->loop, &lookup->found, handlers, &wire, &lookup->err) < 0) {
        give_up(client, -EHOSTUNREACH, lookup->err.message);
        return;
    }
    wire_close(client->wire);
    client->wire = wire;
    enter(client, CLIENT_DIALLING, DIAL_TIMEOUT_MS);
}

static void begin_attempt(struct link_client *client)
{
    struct lookup *lookup = xcalloc(1, sizeof *lookup);
    *lookup = (struct lookup){.work.data = lookup,
                              .client = client,
                              .address = client->allocator,
                              .join = client->join,
                              .turn = client->turn};
    text_copy(lookup->join_path, PATH_MAX, client->join_path);
    client->lookup = lookup;
    client->state = CLIENT_RESOLVING;
    uv_queue_work(client->ticker.loop, &lookup->work, look_up, on_looked_up);
}

static void on_tick(uv_timer_t *ticker)
{
    struct link_client *client = ticker->data;
    int64_t now = now_ms(client);
    bool due = now >= client->deadline_ms;
    if (client->state == CLIENT_FAILED)
        start_over(client, client->failure.message);
    else if (client->state == CLIENT_PAUSED && due)
        begin_attempt(client);
    else if (client->state == CLIENT_DIALLING && due)
        give_up(client, -EHOSTUNREACH, "no allocator answers on that port");
    else if (is_connected(client) && wire_is_broken(client->wire))
        give_up(client, -EHOSTUNREACH, "the connection was lost");
    else if (is_connected(client) && due)
        give_up(client, -EHOSTUNREACH, "the allocator fell silent");
    else if (client->state == CLIENT_UP)
        channel_keep_alive(&client->session.channel, now);
}

int link_client_start(uv_loop_t *loop, const struct link_client_options *options, struct link_client **out,
                      struct err *err)
{
    struct address allocator;
    int rc = address_parse(options->allocator, &allocator, err);
    if (rc < 0)
        return err_wrap(err, rc, "the allocator's address");
    struct link_client *client = xcalloc(1, sizeof *client);
    *client = (struct link_client){
        .options = *options,
        .identity = *options->identity,
        .join = *options->join,
        .allocator = allocator,
        .allocator_text = address_text(&allocator),
        .pause_ms = PAUSE_MIN_MS,
    };
    text_copy(client->join_path, PATH_MAX, options->join_path ? options->join_path : "");
    uv_timer_init(loop, &client->ticker);
    client->ticker.data = client;
    enter(client, CLIENT_PAUSED, 0);
    *out = client;
    return 0;
}

bool link_client_send(struct link_client *client, const struct message *message)
{
    if (client->state != CLIENT_UP)
        return false;
    struct err err;
    if (session_send(&client->session, message, now_ms(client), &err) == 0)
        return true;
    link_client_reconnect(client, err.message);
    return false;
}

void link_client_reconnect(struct link_client *client, const char *cause)
{
    if (client->state != CLIENT_UP)
        return;
    channel_say_goodbye(&client->session.channel, now_ms(client));
    text_copy(client->failure.message, sizeof client->failure.message, cause);
    enter(client, CLIENT_FAILED, 0);
}

static void on_closed(uv_handle_t *ticker)
{
    struct link_client *client = ticker->data;
    session_free(&client->session);
    sodium_memzero(client, sizeof *client);
    free(client);
}

void link_client_stop(struct link_client *client)
{
    if (!client)
        return;
    if (client->state == CLIENT_UP)
        channel_say_goodbye(&client->session.channel, now_ms(client));
    if (client->lookup)
        client->lookup->client = NULL;
    client->state = CLIENT_STOPPED;
    wire_close(client->wire);
    uv_close((uv_handle_t *)&client->ticker, on_closed);
}
