/* The link against peers that a real one cannot play. This file stands in for wire.c and the clock. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include <unistd.h>

#include "proto/link.h"
#include "proto/session.h"
#include "proto/wire.h"
#include "shared/alloc.h"

enum { HANDSHAKES_MAX = 32 * 1024, PATIENCE_S = 60 };

struct wire {
    struct rig *rig;
    struct wire_handlers handlers;
};

struct rig {
    uv_loop_t loop;
    uint64_t now_ms;
    struct allocator_keys keys;
    struct link_server *server;
    struct link_client *client;
    struct wire *wire; /* The newest. */
    int dials, open_wires;
    struct frame sent; /* The latest. */
    uint8_t sent_body[FRAME_BODY_MAX];
    uint64_t session;
    char down_cause[256];
    FILE *log;
    int saved_stderr;
};

#define RUN_UNTIL(rig, condition)                                       \
    for (time_t end = time(NULL) + PATIENCE_S; !(condition); tick(rig)) \
    assert_true(time(NULL) < end)

uint64_t uv_now(const uv_loop_t *loop)
{
    return ((const struct rig *)loop->data)->now_ms;
}

static void tick(struct rig *rig)
{
    rig->now_ms += 500;
    uv_run(&rig->loop, UV_RUN_ONCE);
}

int wire_listen(uv_loop_t *loop, const struct sockaddr_storage *address, struct wire_handlers handlers,
                struct wire **out, struct err *err)
{
    (void)address, (void)err;
    struct rig *rig = loop->data;
    *out = rig->wire = xcalloc(1, sizeof **out);
    **out = (struct wire){rig, handlers};
    rig->open_wires++;
    return 0;
}

int wire_dial(uv_loop_t *loop, const struct sockaddr_storage *address, struct wire_handlers handlers,
              struct wire **out, struct err *err)
{
    ((struct rig *)loop->data)->dials++;
    return wire_listen(loop, address, handlers, out, err);
}

void wire_close(struct wire *wire)
{
    if (wire)
        wire->rig->open_wires--;
    free(wire);
}

void wire_send(struct wire *wire, uint32_t pipe, enum frame_type type, const uint8_t *body, size_t length)
{
    (void)pipe;
    struct rig *rig = wire->rig;
    rig->sent = (struct frame){PROTOCOL_VERSION, (uint8_t)type, memcpy(rig->sent_body, body, length), length};
}

size_t wire_pipe_count(const struct wire *wire)
{
    (void)wire;
    return 0;
}

int64_t wire_take_lag_ms(struct wire *wire)
{
    (void)wire;
    return 0;
}

bool wire_is_broken(const struct wire *wire)
{
    (void)wire;
    return false;
}

static void deliver(struct rig *rig, uint32_t pipe, struct frame frame)
{
    rig->wire->handlers.on_frame(rig->wire->handlers.context, pipe, &frame);
}

static bool logged(const struct rig *rig, const char *words)
{
    char text[4096] = "";
    return pread(fileno(rig->log), text, sizeof text - 1, 0) > 0 && strstr(text, words);
}

static void assert_rejected(const struct rig *rig, enum rejection rejection)
{
    assert_int_equal(rig->sent.type, FRAME_REJECT);
    assert_int_equal(rig->sent.body[0], rejection);
}

static void server_up(void *context, uint64_t session, const uint8_t key[KEY_SIZE])
{
    (void)key;
    ((struct rig *)context)->session = session;
}

static void server_down(void *context, uint64_t session, const char *cause)
{
    struct rig *rig = context;
    assert_int_equal(session, rig->session);
    text_copy(rig->down_cause, sizeof rig->down_cause, cause);
}

static void serve(struct rig *rig)
{
    struct link_server_options options = {.listen = "127.0.0.1:1",
                                          .keys = &rig->keys,
                                          .context = rig,
                                          .on_up = server_up,
                                          .on_down = server_down};
    assert_int_equal(link_server_start(&rig->loop, &options, &rig->server, &(struct err){0}), 0);
}

static void dial(struct rig *rig)
{
    struct link_client_options options = {
        .allocator = "127.0.0.1:1", .identity = &rig->keys.identity, .join = &rig->keys.join};
    assert_int_equal(link_client_start(&rig->loop, &options, &rig->client, &(struct err){0}), 0);
    RUN_UNTIL(rig, rig->dials == 1);
}

struct caller {
    struct noise_handshake handshake;
    uint8_t body[HANDSHAKE_BODY_MAX];
};

static struct frame first_frame(const struct rig *rig, struct caller *caller)
{
    struct key_pair identity, ephemeral;
    key_pair_generate(&identity);
    key_pair_generate(&ephemeral);
    noise_start(&caller->handshake, PROTOCOL_PROLOGUE, &identity, &ephemeral, rig->keys.identity.public_key);
    return (struct frame){PROTOCOL_VERSION, FRAME_INITIATE, caller->body,
                          noise_write(&caller->handshake, NULL, 0, caller->body)};
}

static void join(struct rig *rig, uint32_t pipe)
{
    struct caller caller;
    deliver(rig, pipe, first_frame(rig, &caller));
    assert_true(noise_read(&caller.handshake, rig->sent.body, rig->sent.length, NULL, 0));
    size_t length = noise_write(&caller.handshake, rig->keys.join.secret, KEY_SIZE, caller.body);
    deliver(rig, pipe, (struct frame){PROTOCOL_VERSION, FRAME_FINISH, caller.body, length});
    assert_int_equal(rig->sent.type, FRAME_SEALED);
}

static int set_up(void **state)
{
    struct rig *rig = *state = xcalloc(1, sizeof *rig);
    key_pair_generate(&rig->keys.identity);
    memcpy(rig->keys.join.allocator_public_key, rig->keys.identity.public_key, KEY_SIZE);
    uv_loop_init(&rig->loop);
    rig->loop.data = rig;
    rig->log = tmpfile();
    rig->saved_stderr = dup(STDERR_FILENO);
    return dup2(fileno(rig->log), STDERR_FILENO) < 0;
}

static int tear_down(void **state)
{
    AUTO_FREE struct rig *rig = *state;
    dup2(rig->saved_stderr, STDERR_FILENO);
    close(rig->saved_stderr);
    fclose(rig->log);
    link_client_stop(rig->client);
    link_server_stop(rig->server);
    uv_run(&rig->loop, UV_RUN_DEFAULT);
    return uv_loop_close(&rig->loop) | rig->open_wires;
}

static void assert_allocator_advises(struct rig *rig, uint8_t version, const char *upgrade)
{
    serve(rig);
    deliver(rig, 1, (struct frame){.version = version, .type = FRAME_INITIATE});
    assert_rejected(rig, REJECT_VERSION);
    AUTO_FREE char *advice =
        xasprintf("agent with protocol version %d, as this allocator has %d: upgrade the %s", version,
                  PROTOCOL_VERSION, upgrade);
    assert_true(logged(rig, advice));
}

static void the_allocator_names_a_newer_agent(void **state)
{
    assert_allocator_advises(*state, PROTOCOL_VERSION + 1, "allocator");
}

static void the_allocator_names_an_older_agent(void **state)
{
    assert_allocator_advises(*state, PROTOCOL_VERSION - 1, "agent");
}

static void assert_agent_advises(struct rig *rig, uint8_t version, const char *upgrade)
{
    dial(rig);
    rig->wire->handlers.on_connected(rig->wire->handlers.context);
    deliver(rig, 0, (struct frame){version, FRAME_REJECT, &(uint8_t){REJECT_VERSION}, 1});
    AUTO_FREE char *advice = xasprintf("it has protocol version %d and this agent has %d: upgrade the %s",
                                       version, PROTOCOL_VERSION, upgrade);
    assert_true(logged(rig, advice));
    RUN_UNTIL(rig, rig->dials == 2);
}

static void the_agent_names_a_newer_allocator(void **state)
{
    assert_agent_advises(*state, PROTOCOL_VERSION + 1, "agent");
}

static void the_agent_names_an_older_allocator(void **state)
{
    assert_agent_advises(*state, PROTOCOL_VERSION - 1, "allocator");
}

static void a_wedged_dialler_is_replaced(void **state)
{
    struct rig *rig = *state;
    dial(rig);
    RUN_UNTIL(rig, rig->dials == 2); /* The first never connects. */
    assert_true(logged(rig, "no allocator answers"));
    rig->wire->handlers.on_connected(rig->wire->handlers.context);
    assert_int_equal(rig->sent.type, FRAME_INITIATE);
    RUN_UNTIL(rig, rig->dials == 3); /* The second seems connected, and never hears a thing. */
    assert_int_equal(rig->open_wires, 1);
}

static void an_agent_that_falls_too_far_behind_is_dropped(void **state)
{
    enum { LENGTH = 1 << 20 };
    struct rig *rig = *state;
    serve(rig);
    join(rig, 1);
    AUTO_FREE char *argument = memset(xcalloc(LENGTH + 1, 1), 'x', LENGTH);
    struct message launch = {
        MESSAGE_LAUNCH,
        .launch = {.id.attempt = 1, .program = {.argument_count = 1, .arguments = &argument}}};
    int taken = 0;
    while (link_server_send(rig->server, rig->session, &launch))
        assert_true(++taken <= CHANNEL_BACKLOG_MAX / LENGTH);
    assert_int_equal(taken, CHANNEL_BACKLOG_MAX / LENGTH - 1); /* Headers take the last one's room. */
    assert_false(link_server_send(rig->server, rig->session, &(struct message){.kind = MESSAGE_WELCOME}));
    assert_string_equal(rig->down_cause, "");
    RUN_UNTIL(rig, rig->down_cause[0]);
    assert_non_null(strstr(rig->down_cause, "limit of 134217728 bytes behind"));
}

static void unfinished_handshakes_are_limited_and_expire(void **state)
{
    struct rig *rig = *state;
    serve(rig);
    uint32_t pipe = 1;
    join(rig, pipe++); /* A session does not count. */
    struct caller caller;
    struct frame knock = first_frame(rig, &caller);
    for (int count = 0; count < HANDSHAKES_MAX; count++) {
        deliver(rig, pipe++, knock);
        assert_int_equal(rig->sent.type, FRAME_RESPOND);
    }
    for (; rig->now_ms <= SESSION_SILENCE_MS; rig->now_ms += 500) {
        deliver(rig, pipe++, knock);
        assert_rejected(rig, REJECT_NO_SESSION);
    }
    assert_true(logged(rig, "the limit of 32768 unfinished handshakes"));
    assert_true(link_server_send(rig->server, rig->session, &(struct message){.kind = MESSAGE_WELCOME}));
    RUN_UNTIL(rig, rig->down_cause[0]);
    join(rig, pipe);
    assert_int_equal(rig->session, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_allocator_names_a_newer_agent, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_allocator_names_an_older_agent, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_agent_names_a_newer_allocator, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_agent_names_an_older_allocator, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_wedged_dialler_is_replaced, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_agent_that_falls_too_far_behind_is_dropped, set_up, tear_down),
        cmocka_unit_test_setup_teardown(unfinished_handshakes_are_limited_and_expire, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
