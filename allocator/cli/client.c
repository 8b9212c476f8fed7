/* Calls to the allocator's API, with their retries and paging. */
#include "allocator/cli/client.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "allocator/cli/http.h"
#include "allocator/cli/relay.h"
#include "allocator/cli/saved_login.h"
#include "allocator/cli/terminal.h"
#include "allocator/cli/waiting.h"
#include "shared/alloc.h"
#include "shared/text.h"

#define BLANKS " \t\r\n"

enum {
    CONNECT_TIMEOUT_MS = 5000,
    ANSWER_TIMEOUT_MS = 20000, /* Beyond what a long poll asks for. */
    RETRY_FIRST_MS = 20,
    RETRY_LONGEST_MS = 1000,
    QUIET_RETRY_MS = 2000, /* An outage shorter than this is not worth a line. */
    PAGE_ITEMS = 1000,
};

/* A token is often read from a file that an editor has saved. */
static char *trimmed_token(const char *text)
{
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        length--;
    return length > 0 ? xasprintf("%.*s", (int)length, text) : NULL;
}

void client_init(struct client *client, const char *url, const char *token)
{
    *client = (struct client){
        .given_url = url && *url ? url : NULL,
        .token = token ? trimmed_token(token) : NULL,
        .fd = -1,
        .interrupt_fd = -1,
        .deadline_ms = NO_DEADLINE,
    };
}

static void disconnect(struct client *client)
{
    close_indirect(&client->fd);
    client->fd = -1;
    relay_stop(&client->relay);
}

void client_close(struct client *client)
{
    disconnect(client);
    free(client->token);
    client->token = NULL;
}

/* What the environment says comes first. */
static void use_login(struct client *client, const struct saved_login *login)
{
    const char *ca_file = getenv("SUBLET_CA_FILE");
    text_copy(client->endpoint.ca_file, PATH_MAX, ca_file && *ca_file ? "" : login->endpoint.ca_file);
    client->token_is_saved = !client->token;
    if (client->token_is_saved)
        client->token = xstrdup(login->token);
}

static int take_url(struct client *client, struct err *err)
{
    int rc = endpoint_parse(client->given_url, &client->endpoint, err);
    struct saved_login login;
    if (rc == 0 && *client->endpoint.host && saved_login_read(&login, err) == 0 &&
        saved_login_is_for(&login, &client->endpoint))
        use_login(client, &login);
    return rc;
}

static int discover(struct client *client, struct err *err)
{
    if (endpoint_find_up(&client->endpoint))
        return 0;
    struct saved_login login;
    int rc = saved_login_read(&login, err);
    if (rc < 0)
        return rc == -ENOENT ? endpoint_find_system(&client->endpoint, err) : rc;
    client->endpoint = login.endpoint;
    use_login(client, &login);
    return 0;
}

/* Done once, so that a retry never reaches another cluster. */
static int locate(struct client *client, struct err *err)
{
    if (client->located)
        return 0;
    if (client->token && !http_is_word(client->token))
        return err_set(err, -EINVAL,
                       "SUBLET_TOKEN is not a token: it has a blank or a strange character in it");
    int rc = client->given_url ? take_url(client, err) : discover(client, err);
    client->located = rc == 0;
    return rc;
}

static int64_t deadline_in(const struct client *client, int64_t ms)
{
    int64_t deadline_ms = monotonic_ms() + ms;
    return MIN(deadline_ms, client->deadline_ms);
}

static int exchange(struct client *client, const struct http_request *request, int wait_s,
                    struct http_response *response, struct err *err)
{
    /* An idle connection is readable only if the other side has closed it. */
    if (client->fd >= 0 && wait_ready(client->fd, POLLIN, 0, -1, err) == 0)
        disconnect(client);
    if (client->fd < 0) {
        int fd = endpoint_connect(&client->endpoint, deadline_in(client, CONNECT_TIMEOUT_MS),
                                  client->interrupt_fd, err);
        if (fd >= 0 && client->endpoint.tls)
            fd = relay_start(fd, &client->endpoint, deadline_in(client, CONNECT_TIMEOUT_MS),
                             client->interrupt_fd, &client->relay, err);
        if (fd < 0)
            return fd;
        client->fd = fd;
        client->ever_connected = true;
    }
    int rc = http_exchange(client->fd, request, deadline_in(client, wait_s * 1000 + ANSWER_TIMEOUT_MS),
                           client->interrupt_fd, response, err);
    if (rc < 0 || !response->keep_alive)
        disconnect(client);
    return rc;
}

static int refusal_code(int status, const cJSON *answer)
{
    if (field_is(answer, "error.code", "node_unreachable"))
        return -EHOSTUNREACH;
    if (field_is(answer, "error.code", "output_gone"))
        return -ENODATA;
    if (field_is(answer, "error.code", "no_node_fits"))
        return -ENOSPC;
    return status >= 502 && status <= 504 ? -EAGAIN : -EREMOTEIO;
}

static int refusal(const struct client *client, int status, const cJSON *answer, struct err *err)
{
    int rc = refusal_code(status, answer);
    const char *message = field_text(answer, "error.message");
    if (!*message)
        return err_set(err, rc, "%s answered with HTTP status %d, and not as an allocator would",
                       client->endpoint.url, status);
    const char *hint = status != 401            ? ""
                       : client->token_is_saved ? " (run 'sublet login' again)"
                       : client->token          ? " (check SUBLET_TOKEN)"
                                       : " (set SUBLET_TOKEN or run 'sublet login'; 'sublet token create' on "
                                         "the allocator's host makes one)";
    return err_set(err, rc, "%s%s", message, hint);
}

static int call_once(struct client *client, const struct api_call *call, cJSON **answer, struct err *err)
{
    AUTO_FREE char *body = call->body ? cJSON_PrintUnformatted(call->body) : NULL;
    struct http_request request = {
        .method = call->method,
        .authority = client->endpoint.authority,
        .path = call->path,
        .token = client->token,
        .idempotency_key = call->idempotency_key,
        .body = body,
    };
    struct http_response response = {0};
    int rc = exchange(client, &request, call->wait_s, &response, err);
    if (rc == -EINTR)
        return rc;
    if (rc == -EPROTO || rc == -EMSGSIZE)
        return err_wrap(err, rc, "%s", client->endpoint.url);
    if (rc < 0)
        return err_wrap(err, -ENOTCONN, "cannot reach the allocator at %s", client->endpoint.url);

    AUTO_JSON cJSON *parsed = response.status == 204 ? cJSON_CreateObject() : cJSON_Parse(response.body);
    free(response.body);
    if (response.status / 100 != 2 && call->refusal) {
        cJSON_Delete(*call->refusal);
        *call->refusal = cJSON_Duplicate(parsed, true);
    }
    if (response.status / 100 != 2 || !cJSON_IsObject(parsed))
        return refusal(client, response.status, parsed, err);
    cJSON_Delete(*answer);
    *answer = parsed;
    parsed = NULL;
    return 0;
}

int client_call(struct client *client, const struct api_call *call, cJSON **answer, struct err *err)
{
    int rc = locate(client, err);
    if (rc < 0)
        return rc;
    int64_t away_since_ms = 0;
    bool announced = false;
    for (int64_t delay_ms = RETRY_FIRST_MS;; delay_ms = MIN(2 * delay_ms, RETRY_LONGEST_MS)) {
        rc = call_once(client, call, answer, err);
        if (rc == 0 && announced)
            note("the allocator answers again");
        if ((rc != -ENOTCONN && rc != -EAGAIN) || !client->ever_connected)
            return rc;
        int64_t now_ms = monotonic_ms();
        away_since_ms = away_since_ms ? away_since_ms : now_ms;
        if (now_ms - away_since_ms >= client->patience_ms || now_ms >= client->deadline_ms)
            return rc;
        if (!announced && now_ms - away_since_ms >= QUIET_RETRY_MS) {
            note("%s; still trying", err->message);
            announced = true;
        }
        rc = pause_ms(MIN(delay_ms, client->deadline_ms - now_ms), client->interrupt_fd, err);
        if (rc < 0)
            return rc;
    }
}

int client_get(struct client *client, const char *path, cJSON **answer, struct err *err)
{
    return client_call(client, &(struct api_call){.method = "GET", .path = path}, answer, err);
}

static int get_page(struct client *client, const char *path, int64_t items, const char *after, cJSON **page,
                    struct err *err)
{
    AUTO_FREE char *limit = xasprintf("%" PRId64, MIN(items, PAGE_ITEMS));
    AUTO_FREE char *paged = xstrdup(path);
    http_query_add(&paged, "limit", limit);
    http_query_add(&paged, "after", after);
    return client_get(client, paged, page, err);
}

int client_list(struct client *client, const char *path, const char *key, int64_t most, cJSON **answer,
                struct err *err)
{
    int rc = get_page(client, path, most, NULL, answer, err);
    if (rc < 0)
        return rc;
    cJSON *items = cJSON_GetObjectItemCaseSensitive(*answer, key);
    if (!cJSON_IsArray(items))
        return err_set(err, -EPROTO, "%s sent no list of %s", client->endpoint.url, key);
    for (int64_t count = cJSON_GetArraySize(items); count < most && field_is_set(*answer, "next");) {
        AUTO_JSON cJSON *page = NULL;
        rc = get_page(client, path, most - count, field_id(*answer, "next").text, &page, err);
        if (rc < 0)
            return rc;
        cJSON *more = cJSON_GetObjectItemCaseSensitive(page, key);
        for (; more && more->child; count++)
            cJSON_AddItemToArray(items, cJSON_DetachItemViaPointer(more, more->child));
        cJSON_DeleteItemFromObjectCaseSensitive(*answer, "next");
        cJSON_AddItemToObject(*answer, "next", cJSON_DetachItemFromObjectCaseSensitive(page, "next"));
    }
    return 0;
}
