/* Draining, resuming and removing nodes. */
#include <errno.h>

#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/api/waiting.h"

static bool check_admin(struct request *request, const char *verb)
{
    return request->caller.admin ||
           reply_error(request, ERROR_FORBIDDEN, "only an admin may %s a node, and %s is not one", verb,
                       request->caller.user);
}

static void answer_change(struct request *request)
{
    if (request->durable)
        route_get_node(request);
    else
        reply_not_durable(request, "the change");
}

static void answer_removal(struct request *request)
{
    if (!request->durable) {
        reply_not_durable(request, "the removal");
        return;
    }
    cJSON *body = cJSON_CreateObject();
    render_text(body, "name", request->arguments[0]);
    render_text(body, "state", "removed");
    reply_json(request, MHD_HTTP_OK, body);
}

static void conclude(struct request *request, int rc, const struct err *err, request_step *answer)
{
    if (rc < 0) {
        reply_error(request, rc == -ENOENT ? ERROR_NOT_FOUND : ERROR_NODE_CONNECTED, "%s", err->message);
        return;
    }
    request->api->host.changed(request->api->host.context);
    await_commit(request, answer);
}

void route_drain_node(struct request *request)
{
    static const char *const fields[] = {"reason", NULL};
    AUTO_JSON cJSON *body = NULL;
    const char *reason = NULL;
    struct err err;
    if (!check_admin(request, "drain") || (request->body_length > 0 && !request_json_body(request, &body)))
        return;
    if (body && (json_check_fields(body, fields, &err) < 0 ||
                 json_get_string(body, "reason", JSON_OPTIONAL, DETAIL_SIZE - 1, &reason, &err) < 0)) {
        reply_error(request, ERROR_INVALID_FIELD, "%s", err.message);
        return;
    }
    AUTO_FREE char *fallback = xasprintf("drained by %s", request->caller.user);
    int rc = cluster_drain_node(request->api->cluster, request->arguments[0],
                                reason && *reason ? reason : fallback, &err);
    conclude(request, rc, &err, answer_change);
}

void route_resume_node(struct request *request)
{
    struct err err;
    if (check_admin(request, "resume"))
        conclude(request, cluster_resume_node(request->api->cluster, request->arguments[0], &err), &err,
                 answer_change);
}

void route_remove_node(struct request *request)
{
    struct err err;
    if (check_admin(request, "remove"))
        conclude(request, cluster_remove_node(request->api->cluster, request->arguments[0], &err), &err,
                 answer_removal);
}
