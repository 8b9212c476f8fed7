/* Making, listing and revoking bearer tokens. */
#include <errno.h>
#include <inttypes.h>

#include "allocator/api/identity.h"
#include "allocator/api/query.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/api/waiting.h"
#include "shared/units.h"

struct new_token {
    struct stored_token token;
    char secret[TOKEN_SECRET_SIZE];
};

static cJSON *token_json(const struct stored_token *token)
{
    cJSON *object = cJSON_CreateObject();
    render_id(object, "id", token->id);
    render_text(object, "user", token->user);
    cJSON_AddBoolToObject(object, "admin", token->admin);
    render_time(object, "created_at", token->created_ms);
    render_time(object, "expires_at", token->expires_ms);
    return object;
}

static void answer_creation(struct request *request)
{
    const struct new_token *made = request->state;
    if (!request->durable) {
        reply_not_durable(request, "the token");
        return;
    }
    cJSON *body = token_json(&made->token);
    render_text(body, "token", made->secret);
    reply_json(request, MHD_HTTP_CREATED, body);
}

static bool decode_token(struct request *request, struct stored_token *token)
{
    static const char *const fields[] = {"user", "admin", "expires_in_s", NULL};
    AUTO_JSON cJSON *body = NULL;
    const char *user = NULL;
    double life_s = 0;
    struct err err;
    if (request->body_length > 0 && !request_json_body(request, &body))
        return false;
    if (body && (json_check_fields(body, fields, &err) < 0 ||
                 json_get_string(body, "user", JSON_OPTIONAL, NAME_SIZE - 1, &user, &err) < 0 ||
                 json_get_bool(body, "admin", JSON_OPTIONAL, &token->admin, &err) < 0 ||
                 json_get_number(body, "expires_in_s", JSON_OPTIONAL, 1, (double)DURATION_MS_MAX / 1000,
                                 &life_s, &err) < 0))
        return reply_error(request, ERROR_INVALID_FIELD, "%s", err.message);
    if (token->admin && !request->caller.admin)
        return reply_error(request, ERROR_FORBIDDEN,
                           "only an admin may make an admin token, and %s is not one", request->caller.user);
    token->created_ms = request_wall_ms();
    token->expires_ms = life_s > 0 ? token->created_ms + (int64_t)(life_s * 1000) : 0;
    /* Or whoever holds a token that expires could trade it for one that does not. */
    int64_t latest_ms = request->caller.expires_ms;
    if (latest_ms && (!token->expires_ms || token->expires_ms > latest_ms))
        token->expires_ms = latest_ms;
    return identity_choose_user(request, user, token->user);
}

void route_create_token(struct request *request)
{
    struct api *api = request->api;
    struct new_token *made = request->state = xcalloc(1, sizeof *made);
    if (!decode_token(request, &made->token))
        return;
    store_create_token(api->store, &made->token, made->secret);
    api->host.changed(api->host.context);
    await_commit(request, answer_creation);
}

void route_list_tokens(struct request *request)
{
    struct page page;
    if (!query_page(request, &page))
        return;
    const char *user = request->caller.admin ? NULL : request->caller.user;
    size_t limit = page.limit - 1;
    stored_token_list tokens = {0};
    struct err err;
    if (store_list_tokens(request->api->store, user, page, &tokens, &err) < 0) {
        reply_read_failed(request, &err);
    } else {
        cJSON *body = cJSON_CreateObject();
        cJSON *array = cJSON_AddArrayToObject(body, "tokens");
        for (size_t i = 0; i < tokens.count && i < limit; i++)
            cJSON_AddItemToArray(array, token_json(&tokens.items[i]));
        render_id(body, "next", tokens.count > limit ? tokens.items[limit - 1].id : 0);
        reply_json(request, MHD_HTTP_OK, body);
    }
    ARRAY_FREE(&tokens);
}

static void answer_revocation(struct request *request)
{
    if (request->durable)
        reply_json(request, MHD_HTTP_OK, token_json(request->state));
    else
        reply_not_durable(request, "the revocation");
}

void route_revoke_token(struct request *request)
{
    struct api *api = request->api;
    struct stored_token *token = request->state = xcalloc(1, sizeof *token);
    uint64_t id;
    struct err err;
    if (!request_path_id(request, "token", &id))
        return;
    int rc = store_read_token(api->store, id, token, &err);
    if (rc == -ENOENT) {
        reply_error(request, ERROR_NOT_FOUND, "there is no token %" PRIu64, id);
    } else if (rc < 0) {
        reply_read_failed(request, &err);
    } else if (!identity_speaks_for(&request->caller, token->user)) {
        reply_error(request, ERROR_FORBIDDEN,
                    "token %" PRIu64 " is another user's: only an admin may revoke it", id);
    } else {
        store_revoke_token(api->store, id);
        api->host.changed(api->host.context);
        await_commit(request, answer_revocation);
    }
}
