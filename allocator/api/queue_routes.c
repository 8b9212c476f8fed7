/* Looking at queues, and reloading the configuration that defines them. */
#include "allocator/api/queue_routes.h"

#include <errno.h>

#include "allocator/api/limits.h"
#include "allocator/api/query.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/reservation_json.h"
#include "allocator/api/routes.h"

static const double LEVEL_WITHOUT_GUARANTEE = 1e15;

void queue_render_summary(cJSON *object, const struct resource_names *names, const struct queue_view *queue)
{
    render_text(object, "name", queue->name);
    render_text(object, "parent", queue->parent);
    cJSON_AddBoolToObject(object, "leaf", queue->leaf);
    render_text(object, "state", queue->state);
    render_number(object, "level", queue->level < LEVEL_WITHOUT_GUARANTEE, queue->level);
    render_resources(object, "guarantee", names, &queue->guarantee);
    render_resources(object, "maximum", names, &queue->maximum);
    render_resources(object, "allocated", names, &queue->allocated);
    render_resources(object, "borrowed", names, &queue->borrowed);
    render_count(object, "jobs", queue->jobs);
    render_count(object, "pending_containers", queue->pending_containers);
}

static void render_limit(cJSON *object, const char *name, double limit)
{
    render_number(object, name, limit > 0, limit);
}

static void render_limits(cJSON *parent, const struct queue_config *config)
{
    cJSON *object = cJSON_AddObjectToObject(parent, "limits");
    render_number(object, "min_user_percent", true, config->min_user_percent);
    render_limit(object, "user_limit_factor", config->user_limit_factor);
    render_number(object, "max_master_percent", true, config->max_master_percent);
    render_limit(object, "max_jobs", config->limits.jobs);
    render_limit(object, "max_jobs_per_user", config->limits.jobs_per_user);
    render_limit(object, "max_running_jobs", config->limits.running);
    render_limit(object, "max_running_jobs_per_user", config->limits.running_per_user);
    render_number(object, "reservation_max_percent", config->reservable, config->quota.max_percent);
    render_number(object, "reservation_average_percent", config->reservable, config->quota.average_percent);
    render_number(object, "reservation_window_s", config->reservable, (double)config->quota.window_s);
}

static void render_users(cJSON *parent, struct cluster *cluster, size_t position, size_t wanted)
{
    const struct resource_names *names = view_resource_names(cluster);
    AUTO_FREE struct user_view *users = wanted ? xcalloc(wanted, sizeof *users) : NULL;
    size_t count = users ? view_queue_users(cluster, position, users, wanted) : 0;
    cJSON *array = cJSON_AddArrayToObject(parent, "users");
    for (size_t i = 0; i < count; i++) {
        cJSON *object = render_element(array);
        render_text(object, "user", users[i].user);
        render_number(object, "weight", true, users[i].weight);
        render_count(object, "jobs", users[i].jobs);
        render_resources(object, "allocated", names, &users[i].allocated);
        render_resources(object, "borrowed", names, &users[i].borrowed);
        render_resources(object, "limit", names, &users[i].limit);
    }
}

static void render_queue(cJSON *object, struct cluster *cluster, size_t position, size_t users_max)
{
    const struct resource_names *names = view_resource_names(cluster);
    struct queue_view queue;
    view_queue_at(cluster, position, &queue);
    queue_render_summary(object, names, &queue);
    render_count(object, "admitted_jobs", queue.admitted_jobs);
    render_resources(object, "masters", names, &queue.masters);
    render_resources(object, "master_limit", names, &queue.master_limit);
    render_text(object, "order", queue.config->fair ? "fair" : "fifo");
    cJSON_AddBoolToObject(object, "preemptable", queue.preemptable);
    cJSON_AddBoolToObject(object, "reservable", queue.config->reservable);
    render_resources(object, "reserved", names, &queue.reserved);
    render_limits(object, queue.config);
    size_t users_at_most = queue.leaf ? queue.jobs : 0;
    render_users(object, cluster, position, users_at_most < users_max ? users_at_most : users_max);
}

static const char *name_at(const struct cluster *cluster, size_t position)
{
    struct queue_view queue;
    view_queue_at(cluster, position, &queue);
    return queue.name;
}

/* Of the first queue whose name is not before this one. */
static size_t position_of(const struct cluster *cluster, const char *name)
{
    size_t low = 0, high = view_queue_count(cluster);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(name_at(cluster, middle), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_named(const struct cluster *cluster, size_t position, const char *name)
{
    return position < view_queue_count(cluster) && strcmp(name_at(cluster, position), name) == 0;
}

void route_list_queues(struct request *request)
{
    struct cluster *cluster = request->api->cluster;
    size_t limit, count = view_queue_count(cluster);
    if (!query_limit(request, &limit))
        return;
    const char *after = query_text(request, "after"), *last = after ? after : "";
    size_t position = position_of(cluster, last);
    while (is_named(cluster, position, last))
        position++;
    cJSON *body = cJSON_CreateObject();
    cJSON *array = cJSON_AddArrayToObject(body, "queues");
    /* A page never ends between a queue and a draining one of its name. */
    for (size_t end = position + limit;
         position < count && (position < end || is_named(cluster, position, last)); position++) {
        render_queue(render_element(array), cluster, position, LISTED_QUEUE_USERS_MAX);
        last = name_at(cluster, position);
    }
    render_text(body, "next", position < count ? last : NULL);
    reply_json(request, MHD_HTTP_OK, body);
}

void route_get_queue(struct request *request)
{
    struct cluster *cluster = request->api->cluster;
    size_t position = position_of(cluster, request->arguments[0]);
    if (!is_named(cluster, position, request->arguments[0])) {
        reply_error(request, ERROR_NOT_FOUND, "there is no queue '%s'", request->arguments[0]);
        return;
    }
    cJSON *body = cJSON_CreateObject();
    render_queue(body, cluster, position, QUEUE_USERS_MAX);
    reply_json(request, MHD_HTTP_OK, body);
}

void route_get_plan(struct request *request)
{
    struct cluster *cluster = request->api->cluster;
    size_t position = position_of(cluster, request->arguments[0]);
    if (!is_named(cluster, position, request->arguments[0])) {
        reply_error(request, ERROR_NOT_FOUND, "there is no queue '%s'", request->arguments[0]);
        return;
    }
    struct queue_view queue;
    view_queue_at(cluster, position, &queue);
    reservation_reply_plan(request, &queue);
}

void route_reload(struct request *request)
{
    struct api *api = request->api;
    if (!request->caller.admin) {
        reply_error(request, ERROR_FORBIDDEN, "only an admin may reload the configuration, and %s is not one",
                    request->caller.user);
        return;
    }
    struct err err;
    int rc = api->host.reload(api->host.context, &err);
    if (rc < 0) {
        reply_error(request, rc == -ENODATA ? ERROR_NO_CONFIG : ERROR_BAD_CONFIG, "%s", err.message);
        return;
    }
    cJSON *body = cJSON_CreateObject();
    cJSON_AddBoolToObject(body, "reloaded", true);
    render_count(body, "queues", view_queue_count(api->cluster));
    reply_json(request, MHD_HTTP_OK, body);
}
