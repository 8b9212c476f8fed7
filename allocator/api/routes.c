/* Which handler serves which method and path. A new route is one line here, and one in
 * allocator/openapi/operations.py. */
#include "allocator/api/routes.h"

#include "allocator/api/reply.h"
#include "allocator/api/yarn.h"

static const struct route routes[] = {
    {"GET", "/", route_dashboard, ROUTE_ALWAYS_OPEN, NULL},
    {"GET", "/web/*", route_dashboard_file, ROUTE_ALWAYS_OPEN, ""},
    {"GET", "/healthz", route_health, ROUTE_ALWAYS_OPEN, ""},
    {"GET", "/status", route_status, 0, ""},
    {"GET", "/v1/status", route_status, 0, ""},
    {"GET", "/openapi.json", route_openapi, 0, ""},
    {"GET", "/metrics", route_metrics, 0, ""},
    {"GET", "/v1/history", route_history, 0, "span"},
    {"GET", "/v1/node-map", route_node_map, 0, ""},
    {"GET", "/v1/nodes", route_list_nodes, 0, "limit, after"},
    {"GET", "/v1/nodes/*", route_get_node, 0, ""},
    {"DELETE", "/v1/nodes/*", route_remove_node, 0, ""},
    {"POST", "/v1/nodes/*/drain", route_drain_node, 0, ""},
    {"POST", "/v1/nodes/*/resume", route_resume_node, 0, ""},
    {"GET", "/v1/queues", route_list_queues, 0, "limit, after"},
    {"GET", "/v1/queues/*", route_get_queue, 0, ""},
    {"GET", "/v1/queues/*/plan", route_get_plan, 0, "from, to"},
    {"GET", "/v1/headroom", route_get_headroom, 0, NULL},
    {"POST", "/v1/backup", route_backup, 0, ""},
    {"POST", "/v1/reload", route_reload, 0, ""},
    {"GET", "/v1/jobs", route_list_jobs, ROUTE_READS_STORE,
     "limit, after, order, state, user, queue, name, search, borrowing"},
    {"POST", "/v1/jobs", route_submit_job, 0, ""},
    {"DELETE", "/v1/jobs", route_cancel_jobs, ROUTE_READS_STORE, "after, state, user, queue, name"},
    {"GET", "/v1/jobs/*", route_get_job, ROUTE_READS_STORE, "limit, after, wait, version"},
    {"DELETE", "/v1/jobs/*", route_cancel_job, ROUTE_READS_STORE, ""},
    {"PATCH", "/v1/jobs/*", route_update_job, ROUTE_READS_STORE, ""},
    {"POST", "/v1/jobs/*/hold", route_hold_job, ROUTE_READS_STORE, ""},
    {"POST", "/v1/jobs/*/release", route_release_job, ROUTE_READS_STORE, ""},
    {"POST", "/v1/jobs/*/retry", route_retry_job, ROUTE_READS_STORE, ""},
    {"POST", "/v1/jobs/*/signal", route_signal_job, ROUTE_READS_STORE, ""},
    {"POST", "/v1/jobs/*/input", route_pass_input, 0, "wait"},
    {"GET", "/v1/jobs/*/why", route_get_why, ROUTE_READS_STORE, ""},
    {"GET", "/v1/jobs/*/containers", route_list_containers, ROUTE_READS_STORE, "limit, after, state"},
    {"POST", "/v1/jobs/*/containers", route_add_containers, ROUTE_READS_STORE | ROUTE_FOR_MASTERS, ""},
    {"DELETE", "/v1/jobs/*/containers", route_release_pending, ROUTE_READS_STORE | ROUTE_FOR_MASTERS,
     "state"},
    {"DELETE", "/v1/jobs/*/containers/*", route_release_container, ROUTE_READS_STORE | ROUTE_FOR_MASTERS, ""},
    {"GET", "/v1/jobs/*/containers/*", route_get_container, ROUTE_READS_STORE, ""},
    {"GET", "/v1/jobs/*/output", route_get_output, ROUTE_READS_STORE | ROUTE_PRIVATE | ROUTE_FOR_MASTERS,
     "index, attempt, stdout, stderr, wait"},
    {"GET", "/v1/reservations", route_list_reservations, ROUTE_READS_STORE,
     "limit, after, order, state, user, queue"},
    {"POST", "/v1/reservations", route_create_reservation, 0, ""},
    {"GET", "/v1/reservations/*", route_get_reservation, ROUTE_READS_STORE, ""},
    {"PUT", "/v1/reservations/*", route_change_reservation, ROUTE_READS_STORE, ""},
    {"DELETE", "/v1/reservations/*", route_delete_reservation, ROUTE_READS_STORE, ""},
    {"GET", "/v1/report", route_report, ROUTE_READS_STORE, "by, from, to, user, queue, name"},
    {"GET", "/v1/events", route_list_events, ROUTE_READS_STORE, "limit, after, order, job, wait, about"},
    {"GET", "/v1/tokens", route_list_tokens, ROUTE_READS_STORE | ROUTE_PRIVATE, "limit, after, order"},
    {"GET", "/v1/invitation", route_get_invitation, ROUTE_PRIVATE, ""},
    {"POST", "/v1/join-key/replace", route_replace_join_key, 0, ""},
    {"POST", "/v1/tokens", route_create_token, 0, ""},
    {"DELETE", "/v1/tokens/*", route_revoke_token, ROUTE_READS_STORE, ""},
    /* YARN ignores parameters that it does not know, and its clients send some, such as user.name. */
    {"GET", "/cluster", route_yarn_info, 0, NULL},
    {"GET", "/ws/v1/cluster", route_yarn_info, 0, NULL},
    {"GET", "/ws/v1/cluster/info", route_yarn_info, 0, NULL},
    {"GET", "/ws/v1/cluster/metrics", route_yarn_metrics, ROUTE_READS_STORE, NULL},
    {"GET", "/ws/v1/cluster/scheduler", route_yarn_scheduler, 0, NULL},
    {"GET", "/ws/v1/cluster/nodes", route_yarn_nodes, 0, NULL},
    {"GET", "/ws/v1/cluster/nodes/*", route_yarn_node, 0, NULL},
    {"GET", "/ws/v1/cluster/apps", route_yarn_apps, ROUTE_READS_STORE, NULL},
    {"GET", "/ws/v1/cluster/apps/*", route_yarn_app, ROUTE_READS_STORE, NULL},
};

/* A final slash makes no difference. With `arguments`, copies out the segments that stood for a '*'. */
static bool path_matches(const char *pattern, const char *path, char **arguments)
{
    for (; *pattern; pattern++) {
        size_t length = *pattern == '*' ? strcspn(path, "/") : *pattern == *path;
        if (length == 0)
            return false;
        if (*pattern == '*' && arguments)
            *arguments++ = xasprintf("%.*s", (int)length, path);
        path += length;
    }
    return strcmp(path, "") == 0 || strcmp(path, "/") == 0;
}

bool routes_find(struct request *request, const char *method, const char *path)
{
    const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;
    char allowed[64] = "";
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        if (!path_matches(route->path, path, NULL))
            continue;
        if (strcmp(route->method, wanted) == 0) {
            request->route = route;
            return path_matches(route->path, path, request->arguments);
        }
        text_append(allowed, sizeof allowed, "%s%s", allowed[0] ? ", " : "",
                    strcmp(route->method, "GET") == 0 ? "GET, HEAD" : route->method);
    }
    if (yarn_owns_path(path))
        return reply_error(
            request, ERROR_NOT_SUPPORTED,
            "YARN's %s %s is not supported: only GET of info, metrics, scheduler, nodes and apps is", method,
            path);
    if (!allowed[0])
        return reply_error(request, ERROR_NOT_FOUND,
                           "there is no route '%s': try /v1/status, /v1/nodes, /v1/jobs or /v1/events", path);
    reply_error(request, ERROR_METHOD_NOT_ALLOWED, "%s takes %s, not %s", path, allowed, method);
    reply_header(request, MHD_HTTP_HEADER_ALLOW, allowed);
    return false;
}
