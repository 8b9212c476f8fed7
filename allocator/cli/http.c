/* Writes a request and reads its answer with libhttp-parser. */
#include "allocator/cli/http.h"

#include <ctype.h>
#include <errno.h>
#include <http_parser.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "allocator/cli/waiting.h"
#include "shared/alloc.h"

struct reading {
    FILE *body;
    size_t length;
    bool complete;
};

static FILE *open_buffer(char **text, size_t *length)
{
    FILE *buffer = open_memstream(text, length);
    if (!buffer)
        abort();
    return buffer;
}

static char *format_request(const struct http_request *request, size_t *length)
{
    char *text;
    FILE *out = open_buffer(&text, length);
    fprintf(out, "%s %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: sublet/" SUBLET_VERSION "\r\n", request->method,
            request->path, request->authority);
    if (request->token)
        fprintf(out, "Authorization: Bearer %s\r\n", request->token);
    if (request->idempotency_key)
        fprintf(out, "Idempotency-Key: %s\r\n", request->idempotency_key);
    if (request->body)
        fprintf(out, "Content-Type: application/json\r\nContent-Length: %zu\r\n", strlen(request->body));
    fprintf(out, "\r\n%s", request->body ? request->body : "");
    fclose(out);
    return text;
}

static int send_request(int fd, const struct http_request *request, int64_t deadline_ms, int interrupt_fd,
                        struct err *err)
{
    size_t length;
    AUTO_FREE char *text = format_request(request, &length);
    for (size_t sent = 0; sent < length;) {
        int rc = wait_ready(fd, POLLOUT, deadline_ms, interrupt_fd, err);
        if (rc < 0)
            return rc;
        ssize_t count = send(fd, text + sent, length - sent, MSG_NOSIGNAL);
        /* A server may refuse a request before it has read it all. Its answer says more than this error. */
        if (count < 0 && errno != EAGAIN)
            return 0;
        sent += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

static int on_body(http_parser *parser, const char *bytes, size_t length)
{
    struct reading *reading = parser->data;
    reading->length += length;
    return reading->length > HTTP_BODY_MAX || fwrite(bytes, 1, length, reading->body) < length;
}

static int on_complete(http_parser *parser)
{
    struct reading *reading = parser->data;
    reading->complete = true;
    return 0;
}

static int read_response(int fd, http_parser *parser, int64_t deadline_ms, int interrupt_fd, struct err *err)
{
    static const http_parser_settings settings = {.on_body = on_body, .on_message_complete = on_complete};
    const struct reading *reading = parser->data;
    for (;;) {
        int rc = wait_ready(fd, POLLIN, deadline_ms, interrupt_fd, err);
        if (rc < 0)
            return rc;
        char bytes[64 * 1024];
        ssize_t count = recv(fd, bytes, sizeof bytes, 0);
        if (count < 0 && errno == EAGAIN)
            continue;
        if (count < 0)
            return err_set(err, -ECONNRESET, "%s", strerror(errno));
        http_parser_execute(parser, &settings, bytes, (size_t)count);
        if (reading->complete)
            return 0;
        if (count == 0)
            return err_set(err, -ECONNRESET, "the connection closed before the whole answer came");
        if (reading->length > HTTP_BODY_MAX)
            return err_set(err, -EMSGSIZE, "the answer is above the limit of %d MiB", HTTP_BODY_MAX >> 20);
        if (HTTP_PARSER_ERRNO(parser) != HPE_OK)
            return err_set(
                err, -EPROTO,
                "the answer is not HTTP; is this the allocator's --http port? Does it need https://?");
    }
}

int http_exchange(int fd, const struct http_request *request, int64_t deadline_ms, int interrupt_fd,
                  struct http_response *response, struct err *err)
{
    *response = (struct http_response){0};
    int rc = send_request(fd, request, deadline_ms, interrupt_fd, err);
    if (rc < 0)
        return rc;
    struct reading reading = {.body = open_buffer(&response->body, &response->length)};
    http_parser parser;
    http_parser_init(&parser, HTTP_RESPONSE);
    parser.data = &reading;
    rc = read_response(fd, &parser, deadline_ms, interrupt_fd, err);
    fclose(reading.body);
    if (rc < 0) {
        free(response->body);
        response->body = NULL;
        return rc;
    }
    response->status = (int)parser.status_code;
    response->keep_alive = http_should_keep_alive(&parser);
    return 0;
}

bool http_is_word(const char *text)
{
    for (const char *next = text; *next; next++)
        if (*next <= ' ' || *next > '~')
            return false;
    return *text != '\0';
}

void http_query_add(char **path, const char *name, const char *value)
{
    if (!value)
        return;
    AUTO_FREE char *before = *path;
    size_t length;
    FILE *out = open_buffer(path, &length);
    fprintf(out, "%s%c%s=", before, strchr(before, '?') ? '&' : '?', name);
    for (const unsigned char *next = (const unsigned char *)value; *next; next++)
        fprintf(out, isalnum(*next) || strchr("-._~", *next) ? "%c" : "%%%02X", *next);
    fclose(out);
}
