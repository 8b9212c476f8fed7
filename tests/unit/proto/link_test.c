/* The real link on loopback, with keys from real files. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/link.h"
#include "shared/alloc.h"

struct pair {
    uv_loop_t loop;
    struct allocator_keys keys;
    struct link_server *server;
    struct link_client *client;
    char address[32];
    int ups, downs, server_downs;
    uint64_t session;
    size_t argument_length;
    unsigned reports, ms_per_report;
};

#define RUN_UNTIL(pair, condition)                                                            \
    for (time_t deadline = time(NULL) + 60; !(condition); uv_run(&(pair)->loop, UV_RUN_ONCE)) \
    assert_true(time(NULL) < deadline)

static void server_message(void *context, uint64_t session, const uint8_t key[KEY_SIZE],
                           const struct message *message)
{
    (void)key;
    assert_int_equal(message->kind, MESSAGE_REPORT);
    struct pair *pair = context;
    pair->session = session;
    pair->reports++;
    uv_sleep(pair->ms_per_report);
}

static void server_down(void *context, uint64_t session, const char *cause)
{
    (void)session;
    assert_non_null(strstr(cause, "goodbye"));
    ((struct pair *)context)->server_downs++;
}

static void client_up(void *context)
{
    struct pair *pair = context;
    pair->ups++;
    link_client_send(pair->client, &(struct message){.kind = MESSAGE_REPORT});
}

static void client_message(void *context, const struct message *message)
{
    ((struct pair *)context)->argument_length = strlen(message->launch.program.arguments[0]);
}

static void client_down(void *context, const char *cause)
{
    (void)cause;
    ((struct pair *)context)->downs++;
}

static void serve(struct pair *pair)
{
    struct link_server_options options = {pair->address,  &pair->keys, pair, NULL,
                                          server_message, server_down, NULL};
    assert_int_equal(link_server_start(&pair->loop, &options, &pair->server, &(struct err){0}), 0);
}

static void start(struct pair *pair, int spoiled_byte)
{
    struct sockaddr_in free_port = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&free_port, sizeof free_port), 0);
    getsockname(fd, (struct sockaddr *)&free_port, &(socklen_t){sizeof free_port});
    close(fd);
    text_format(pair->address, sizeof pair->address, "localhost:%d", ntohs(free_port.sin_port));

    char folder[] = "/tmp/sublet-link-XXXXXX";
    struct err err;
    struct join_key join;
    assert_int_equal(allocator_keys_load(mkdtemp(folder), &pair->keys, &err), 0);
    AUTO_FREE char *join_path = xasprintf("%s/join.key", folder);
    AUTO_FREE char *key_path = xasprintf("%s/allocator.key", folder);
    assert_int_equal(join_key_read(join_path, &join, &err), 0);
    assert_int_equal(join_key_read(key_path, &join, &err), -EINVAL);
    assert_int_equal(unlink(join_path) | unlink(key_path) | rmdir(folder), 0);
    if (spoiled_byte >= 0)
        ((uint8_t *)&join)[spoiled_byte] ^= 1;

    struct key_pair identity;
    key_pair_generate(&identity);
    uv_loop_init(&pair->loop);
    serve(pair);
    struct link_client_options options = {pair->address,  &identity,   &join, pair, client_up,
                                          client_message, client_down, NULL,  NULL};
    assert_int_equal(link_client_start(&pair->loop, &options, &pair->client, &err), 0);
}

static void finish(struct pair *pair)
{
    link_client_stop(pair->client);
    link_server_stop(pair->server);
    uv_run(&pair->loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&pair->loop), 0);
}

static void closing_flushes_and_the_agent_comes_back(void **state)
{
    (void)state;
    enum { LENGTH = 15 << 20, FD_MAX = 64 };
    for (int fd = 3; fd < FD_MAX; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC); /* Those we inherited. */
    struct pair pair = {0};
    start(&pair, -1);
    RUN_UNTIL(&pair, pair.session == 1);
    for (int fd = 3; fd < FD_MAX; fd++)
        assert_true(fcntl(fd, F_GETFD) & FD_CLOEXEC);
    AUTO_FREE char *argument = memset(xcalloc(LENGTH + 1, 1), 'x', LENGTH);
    struct message launch = {
        MESSAGE_LAUNCH,
        .launch = {.id.attempt = 1, .program = {.argument_count = 1, .arguments = &argument}}};
    assert_true(link_server_send(pair.server, 1, &launch));
    link_server_close(pair.server, 1);
    RUN_UNTIL(&pair, pair.session == 2);
    assert_int_equal(pair.argument_length, LENGTH);

    link_server_stop(pair.server);
    serve(&pair);
    RUN_UNTIL(&pair, pair.session == 1);
    assert_int_equal(pair.downs, 2);
    link_client_reconnect(pair.client, "asked to");
    RUN_UNTIL(&pair, pair.server_downs == 1 && pair.ups == 4);
    finish(&pair);
}

static void a_backlog_shows_as_lag_until_it_is_read(void **state)
{
    (void)state;
    struct pair pair = {0};
    start(&pair, -1);
    RUN_UNTIL(&pair, pair.reports == 1);
    pair.ms_per_report = 2;
    for (int i = 0; i < 128; i++) /* Whole turns' worth, after which the socket does not wake the loop. */
        link_client_send(pair.client, &(struct message){.kind = MESSAGE_REPORT});
    RUN_UNTIL(&pair, pair.reports == 129);
    assert_true(link_server_take_lag_ms(pair.server) >= 2);
    assert_int_equal(link_server_take_lag_ms(pair.server), 0);
    finish(&pair);
}

static bool both_sides_complained(FILE *log)
{
    char text[2048] = "";
    return pread(fileno(log), text, sizeof text - 1, 0) > 0 &&
           strstr(text, "agent with the wrong join key") && strstr(text, ": wrong join key");
}

static void both_sides_name_a_wrong_key(void **state)
{
    (void)state;
    for (int spoiled_byte = 0; spoiled_byte <= KEY_SIZE; spoiled_byte += KEY_SIZE) {
        FILE *log = tmpfile();
        AUTO_CLOSE int saved = dup(STDERR_FILENO);
        dup2(fileno(log), STDERR_FILENO);
        struct pair pair = {0};
        start(&pair, spoiled_byte);
        RUN_UNTIL(&pair, both_sides_complained(log));
        dup2(saved, STDERR_FILENO);
        fclose(log);
        assert_int_equal(pair.ups, 0);
        finish(&pair);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(closing_flushes_and_the_agent_comes_back),
        cmocka_unit_test(a_backlog_shows_as_lag_until_it_is_read),
        cmocka_unit_test(both_sides_name_a_wrong_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
