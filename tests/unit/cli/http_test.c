/* URLs, and answers as servers and proxies really send them. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

#include "allocator/cli/client.h"
#include "allocator/cli/http.h"
#include "allocator/cli/waiting.h"
#include "shared/array.h"

static int exchange_with(const char *answer, bool then_close, struct http_response *response)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    assert_int_equal(write(ends[1], answer, strlen(answer)), strlen(answer));
    if (then_close)
        shutdown(ends[1], SHUT_WR);
    struct http_request request = {.method = "GET", .authority = "localhost", .path = "/"};
    struct err err;
    int rc = http_exchange(ends[0], &request, monotonic_ms() + 20, -1, response, &err);
    close(ends[0]);
    close(ends[1]);
    return rc;
}

static void every_framing_gives_the_same_body(void **state)
{
    (void)state;
    static const struct {
        const char *answer;
        bool closes;
    } cases[] = {
        {"HTTP/1.1 201 Created\r\nContent-Length: 2\r\n\r\n{}", false},
        {"HTTP/1.1 201 Created\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\n", false},
        {"HTTP/1.0 201 Created\r\n\r\n{}", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct http_response response;
        assert_int_equal(exchange_with(cases[i].answer, cases[i].closes, &response), 0);
        assert_int_equal(response.status, 201);
        assert_string_equal(response.body, "{}");
        assert_int_equal(response.keep_alive, !cases[i].closes);
        free(response.body);
    }
}

static void a_broken_answer_is_never_taken_for_a_whole_one(void **state)
{
    (void)state;
    const char *half = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n{}";
    struct http_response response;
    assert_int_equal(exchange_with(half, true, &response), -ECONNRESET);
    assert_int_equal(exchange_with(half, false, &response), -ETIMEDOUT);
    assert_int_equal(exchange_with("", true, &response), -ECONNRESET);
    assert_int_equal(exchange_with("SSH-2.0-OpenSSH\r\n", false, &response), -EPROTO);
    assert_null(response.body);
}

static void a_query_value_stays_one_value(void **state)
{
    (void)state;
    AUTO_FREE char *path = xstrdup("/v1/jobs");
    http_query_add(&path, "user", "a&b=c d\r\n\xc3\xa9");
    http_query_add(&path, "after", NULL);
    http_query_add(&path, "limit", "5");
    assert_string_equal(path, "/v1/jobs?user=a%26b%3Dc%20d%0D%0A%C3%A9&limit=5");
}

static void urls_are_read_or_refused(void **state)
{
    (void)state;
    struct endpoint endpoint;
    struct err err;
    assert_int_equal(endpoint_parse("HTTP://[::1]:7421/", &endpoint, &err), 0);
    assert_string_equal(endpoint.host, "::1");
    assert_string_equal(endpoint.port, "7421");
    assert_string_equal(endpoint.authority, "[::1]:7421");
    assert_int_equal(endpoint_parse("http://localhost", &endpoint, &err), 0);
    assert_string_equal(endpoint.port, "80");
    assert_int_equal(endpoint_parse("unix:/a b/c.sock", &endpoint, &err), 0);
    assert_string_equal(endpoint.socket_path, "/a b/c.sock");

    static const char *const refused[] = {"localhost:7421",
                                          "unix:",
                                          "http://",
                                          "http://localhost:99999",
                                          "http://localhost/v1",
                                          "http://me@localhost",
                                          "http://localhost\r\nX: y",
                                          "https://localhost/v1"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_int_equal(endpoint_parse(refused[i], &endpoint, &err), -EINVAL);
    assert_int_equal(endpoint_parse("HTTPS://localhost", &endpoint, &err), 0);
    assert_true(endpoint.tls);
    assert_string_equal(endpoint.port, "443");
    assert_string_equal(endpoint.authority, "localhost");
}

static void a_token_may_come_as_an_editor_saved_it(void **state)
{
    (void)state;
    struct client client;
    client_init(&client, NULL, "\xEF\xBB\xBF abc\r\n\r\n");
    assert_string_equal(client.token, "abc");
    client_close(&client);

    client_init(&client, "unix:/nonexistent", "abc\r\nX-Injected: 1");
    cJSON *answer = NULL;
    struct err err;
    assert_int_equal(client_get(&client, "/healthz", &answer, &err), -EINVAL);
    client_close(&client);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_framing_gives_the_same_body),
        cmocka_unit_test(a_broken_answer_is_never_taken_for_a_whole_one),
        cmocka_unit_test(a_query_value_stays_one_value),
        cmocka_unit_test(urls_are_read_or_refused),
        cmocka_unit_test(a_token_may_come_as_an_editor_saved_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
