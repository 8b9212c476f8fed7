/* sublet token create, list and revoke */
#include <errno.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/table.h"
#include "shared/units.h"

static int create(struct invocation *call, struct err *err)
{
    const char *user = call->operand_count > 0 ? call->operands[0] : flag_value(call, "user");
    AUTO_JSON cJSON *body = cJSON_CreateObject();
    if (user)
        cJSON_AddStringToObject(body, "user", user);
    cJSON_AddBoolToObject(body, "admin", flag_given(call, "admin"));
    if (flag_given(call, "expires")) {
        int64_t life_ms;
        if (duration_parse(flag_value(call, "expires"), &life_ms, err) < 0)
            return err_wrap(err, -EINVAL, "--expires");
        if (life_ms < 1000)
            return err_set(err, -EINVAL, "--expires must be at least 1s");
        cJSON_AddNumberToObject(body, "expires_in_s", (double)life_ms / 1000);
    }
    AUTO_JSON cJSON *token = NULL;
    struct api_call post = {.method = "POST", .path = "/v1/tokens", .body = body};
    int rc = client_call(&call->client, &post, &token, err);
    if (rc < 0)
        return rc;
    if (call->json) {
        json_print(token);
        return STATUS_OK;
    }
    print_line(stdout, STYLE_PLAIN, "%s", field_text(token, "token"));
    note("made %s %s for %s; put it in SUBLET_TOKEN, as it cannot be shown again",
         cJSON_IsTrue(field(token, "admin")) ? "admin token" : "token", field_text(token, "id"),
         field_text(token, "user"));
    if (field_is_set(token, "expires_at"))
        note("it expires at %s", field_time(token, "expires_at").text);
    return STATUS_OK;
}

static int list(struct invocation *call, struct err *err)
{
    AUTO_JSON cJSON *answer = NULL;
    int rc = client_list(&call->client, "/v1/tokens", "tokens", INT64_MAX, &answer, err);
    if (rc < 0)
        return rc;
    const cJSON *tokens = field(answer, "tokens");
    if (call->json) {
        json_print(answer);
    } else if (!tokens->child) {
        note("no tokens; 'sublet token create' makes one");
    } else {
        struct table table;
        table_start(&table, "ID|USER|ADMIN|CREATED|EXPIRES");
        const cJSON *token;
        cJSON_ArrayForEach (token, tokens) {
            table_text(&table, field_text(token, "id"));
            table_text(&table, field_text(token, "user"));
            table_text(&table, cJSON_IsTrue(field(token, "admin")) ? "yes" : "no");
            table_text(&table, field_time(token, "created_at").text);
            table_text(&table,
                       field_is_set(token, "expires_at") ? field_time(token, "expires_at").text : "never");
        }
        table_finish(&table, stdout);
    }
    return STATUS_OK;
}

static int revoke_token(struct invocation *call, struct err *err)
{
    if (operands_check_ids(call, "token", err) < 0)
        return -EINVAL;
    AUTO_FREE char *path = xasprintf("/v1/tokens/%s", call->operands[0]);
    AUTO_JSON cJSON *token = NULL;
    int rc = client_call(&call->client, &(struct api_call){.method = "DELETE", .path = path}, &token, err);
    if (rc < 0)
        return rc;
    if (call->json)
        json_print(token);
    else
        print_line(stdout, STYLE_PLAIN, "token %s of %s is revoked", call->operands[0],
                   field_text(token, "user"));
    return STATUS_OK;
}

const struct subcommand token_create_command = {
    .name = "token create",
    .summary = "Make a token for use over HTTP, and print it",
    .operands = "[USER]",
    .details = "  export SUBLET_TOKEN=$(sublet token create)",
    .flags =
        (const struct flag[]){
            {"user", 0, "USER", "For this user instead of you (admins only); the same as the argument"},
            {"admin", 0, NULL, "Give it an admin's rights (admins only)"},
            {"expires", 0, "DURATION",
             "Make it useless after this long, such as 12h or 30d (default: never)"},
            {0},
        },
    .operands_most = 1,
    .run = create,
};

const struct subcommand token_list_command = {
    .name = "token list",
    .summary = "List your tokens, or everybody's for an admin",
    .run = list,
};

const struct subcommand token_revoke_command = {
    .name = "token revoke",
    .summary = "Make a token useless",
    .operands = "ID",
    .operands_least = 1,
    .operands_most = 1,
    .run = revoke_token,
};
