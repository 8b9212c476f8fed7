/* sublet login and logout */
#include <errno.h>
#include <unistd.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/http.h"
#include "allocator/cli/saved_login.h"
#include "allocator/cli/terminal.h"
#include "shared/text.h"

static int choose_endpoint(const struct invocation *call, struct endpoint *endpoint, struct err *err)
{
    int rc = endpoint_parse(call->operands[0], endpoint, err);
    if (rc < 0)
        return rc;
    if (*endpoint->socket_path)
        return err_set(err, -EINVAL, "a socket needs no login, as it knows who you are: set SUBLET_URL");
    const char *ca_file = flag_value(call, "ca-file");
    if (ca_file && !endpoint->tls)
        return err_set(err, -EINVAL, "--ca-file needs an https:// URL");
    if (!ca_file && endpoint->tls)
        ca_file = getenv("SUBLET_CA_FILE");
    if (ca_file && *ca_file && !realpath(ca_file, endpoint->ca_file))
        return err_errno(err, "cannot read %s", ca_file);
    return 0;
}

/* Gives `client` the token that was typed or piped, and the endpoint. */
static int open_client(struct client *client, const struct endpoint *endpoint, struct err *err)
{
    char piped[TOKEN_SIZE] = "";
    size_t length = isatty(STDIN_FILENO) ? 0 : fread(piped, 1, sizeof piped - 1, stdin);
    client_init(client, NULL, isatty(STDIN_FILENO) ? getpass("Token: ") : piped);
    client->endpoint = *endpoint;
    client->located = true;
    if (!client->token)
        return err_set(err, -EINVAL, "no token was given; 'sublet token create' on the head node makes one");
    if (length != strlen(piped) || strlen(client->token) >= TOKEN_SIZE - 1 || !http_is_word(client->token))
        return err_set(err, -EINVAL, "that is not a token, which is one word of ASCII");
    return 0;
}

static int verify(struct saved_login *login, struct err *err)
{
    struct client client;
    AUTO_JSON cJSON *answer = NULL, *refusal = NULL;
    struct api_call own_tokens = {.method = "GET", .path = "/v1/tokens?limit=1", .refusal = &refusal};
    int rc = open_client(&client, &login->endpoint, err);
    if (rc == 0)
        rc = client_call(&client, &own_tokens, &answer, err);
    if (field_is_set(refusal, "error.message"))
        err_set(err, rc, "%s", field_text(refusal, "error.message"));
    if (rc == 0 && !cJSON_IsArray(field(answer, "tokens")))
        rc = err_set(err, -EPROTO, "%s does not answer as an allocator would", login->endpoint.url);
    if (rc == 0)
        text_copy(login->token, sizeof login->token, client.token);
    client_close(&client);
    return rc;
}

static void print_result(const struct invocation *call, const struct saved_login *login, const char *text)
{
    if (!call->json) {
        print_line(stdout, STYLE_PLAIN, "%s", text);
        return;
    }
    AUTO_JSON cJSON *result = cJSON_CreateObject();
    cJSON_AddStringToObject(result, "url", login->endpoint.url);
    cJSON_AddStringToObject(result, "path", login->path);
    json_print(result);
}

static int log_in(struct invocation *call, struct err *err)
{
    struct saved_login login;
    int rc = saved_login_read(&login, err);
    if (rc == -ENOTSUP || !*login.path)
        return rc;
    if ((rc = choose_endpoint(call, &login.endpoint, err)) < 0)
        return rc;
    if (!login.endpoint.tls) /* Before the token is read, while Ctrl-C still keeps it secret. */
        note("without https://, the token and your jobs cross the network in the clear");
    if ((rc = verify(&login, err)) < 0 || (rc = saved_login_write(&login, err)) < 0)
        return rc;
    AUTO_FREE char *text = xasprintf("logged in to %s; saved in %s", login.endpoint.url, login.path);
    print_result(call, &login, text);
    if (call->client.given_url || call->client.token)
        note("%s comes before this login while it is set",
             call->client.token ? "SUBLET_TOKEN" : "SUBLET_URL");
    else if (endpoint_find_up(&(struct endpoint){0}))
        note("your 'sublet up' comes before this login while it runs");
    return STATUS_OK;
}

static int log_out(struct invocation *call, struct err *err)
{
    struct saved_login login;
    int rc = saved_login_read(&login, err);
    if (rc == -ENOTSUP)
        return rc;
    if (rc != -ENOENT && unlink(login.path) < 0)
        return err_errno(err, "cannot remove %s", login.path);
    print_result(call, &login,
                 rc == -ENOENT ? "no login was saved"
                               : "logged out; the token itself stays valid until 'sublet token revoke'");
    return STATUS_OK;
}

const struct subcommand login_command = {
    .name = "login",
    .summary = "Save an allocator's address and your token for later commands",
    .operands = "URL",
    .details = "Asks for the token, or reads it from standard input:\n"
               "  ssh head sublet token create | sublet login https://head:7421",
    .flags =
        (const struct flag[]){
            {"ca-file", 0, "FILE", "Trust the authorities in this PEM file for that URL"},
            {0},
        },
    .operands_least = 1,
    .operands_most = 1,
    .run = log_in,
};

const struct subcommand logout_command = {
    .name = "logout",
    .summary = "Forget what login saved",
    .run = log_out,
};
