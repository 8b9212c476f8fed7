/* Health, status and nodes. They come from the core alone, so they never wait for the disk. */
#include <math.h>

#include "allocator/api/limits.h"
#include "allocator/api/query.h"
#include "allocator/api/queue_routes.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/core/view.h"

void route_health(struct request *request)
{
    cJSON *body = cJSON_CreateObject();
    render_text(body, "status", "ok");
    reply_json(request, MHD_HTTP_OK, body);
}

static void render_class(cJSON *parent, const char *name, const struct resource_names *names,
                         const struct class_view *class)
{
    cJSON *object = cJSON_AddObjectToObject(parent, name);
    render_count(object, "containers", class->containers);
    render_resources(object, "allocated", names, &class->allocated);
    render_usage(object, "used", names, class->used);
}

static double oversubscription(const struct load_view *load, size_t kind)
{
    double requested =
        (double)load->guaranteed.allocated.of[kind] + (double)load->opportunistic.allocated.of[kind];
    return load->capacity.of[kind] > 0 ? requested / (double)load->capacity.of[kind] : 0;
}

static void render_watch(cJSON *parent, const struct resource_names *names, const struct watch_view *watch)
{
    if (watch->nodes == 0) {
        cJSON_AddNullToObject(parent, "watch");
        return;
    }
    cJSON *object = cJSON_AddObjectToObject(parent, "watch");
    render_count(object, "nodes", (uint64_t)watch->nodes);
    render_number(object, "watched_seconds", true, (double)watch->watched_ms / 1000 / (double)watch->nodes);
    render_usage(object, "lendable", names, watch->lendable);
    render_usage(object, "mean_lendable", names, watch->mean_lendable);
    render_number(object, "harvestable_cpu_seconds", true, (double)watch->cpu_ms / 1000);
    render_count(object, "harvestable_memory_mib_seconds", (uint64_t)watch->memory_mib_s);
}

/* Three decimals are too few for a rate of 0.1%. */
static void render_rate(cJSON *object, const char *name, int64_t part, int64_t whole)
{
    render_item(object, name,
                whole > 0 ? cJSON_CreateNumber(round(1e6 * (double)part / (double)whole) / 1e6)
                          : cJSON_CreateNull());
}

static void render_risk(cJSON *object, const struct lending_record *lending)
{
    render_rate(object, "risk", lending->risk_ppm, lending->risk_ppm > 0 ? 1000000 : 0);
    cJSON *rates = cJSON_AddObjectToObject(object, "miss_rate");
    render_rate(rates, "cpus", lending->cpu.missed, lending->cpu.judged);
    render_rate(rates, "memory", lending->memory.missed, lending->memory.judged);
    cJSON *counts = cJSON_AddObjectToObject(object, "forecasts");
    render_count(counts, "cpus", (uint64_t)lending->cpu.judged);
    render_count(counts, "memory", (uint64_t)lending->memory.judged);
}

static void render_load(cJSON *object, const struct resource_names *names, const struct load_view *load)
{
    render_resources(object, "capacity", names, &load->capacity);
    render_resources(object, "lendable", names, &load->lendable);
    render_resources(object, "held", names, &load->held);
    render_usage(object, "outside_used", names, load->outside_used);
    render_watch(object, names, &load->watch);
    render_class(object, "guaranteed", names, &load->guaranteed);
    render_class(object, "opportunistic", names, &load->opportunistic);
    cJSON *waiting = cJSON_AddObjectToObject(object, "waiting_owners");
    render_count(waiting, "containers", (uint64_t)load->waiting_owners);
    render_number(waiting, "cpus", true, (double)load->awaited_cpu_milli / 1000);
    cJSON *ratios = cJSON_AddObjectToObject(object, "oversubscription");
    render_number(ratios, "cpus", true, oversubscription(load, RESOURCE_CPU));
    render_number(ratios, "memory", true, oversubscription(load, RESOURCE_MEMORY));
}

static void render_node(cJSON *object, const struct resource_names *names, const struct node_view *node)
{
    const struct node_description *description = node->description;
    render_text(object, "name", description->name);
    render_text(object, "state", node_state_names[node->state]);
    if (node->drained_by == DRAIN_NONE) {
        cJSON_AddNullToObject(object, "drain");
    } else {
        cJSON *drain = cJSON_AddObjectToObject(object, "drain");
        render_text(drain, "cause", drain_cause_names[node->drained_by]);
        render_text(drain, "reason", node->drain_reason);
    }
    cJSON_AddBoolToObject(object, "connected", node->session != 0);
    render_number(object, "silent_seconds", true, (double)node->silent_ms / 1000);
    render_text(object, "version", description->version);
    render_text(object, "isolation", isolation_names[description->isolation]);
    render_text(object, "lend", lend_mode_names[description->lend]);
    cJSON *labels = cJSON_AddArrayToObject(object, "labels");
    for (size_t i = 0; i < description->labels.count; i++)
        cJSON_AddItemToArray(labels, cJSON_CreateString(description->labels.names[i]));
    cJSON_AddBoolToObject(object, "pressure", node->pressure);
    render_usage(object, "predicted_peak", names, node->predicted_peak);
    render_risk(object, &node->lending);
    render_load(object, names, &node->load);
}

/* Gives the last name if more nodes follow, else NULL. */
static const char *render_nodes(cJSON *object, const struct cluster *cluster, size_t first, size_t limit)
{
    cJSON *array = cJSON_AddArrayToObject(object, "nodes");
    size_t count = view_node_count(cluster);
    const char *last = NULL;
    for (size_t position = first; position < count && position < first + limit; position++) {
        struct node_view node;
        view_node_at(cluster, position, &node);
        render_node(render_element(array), view_resource_names(cluster), &node);
        last = node.description->name;
    }
    return first + limit < count ? last : NULL;
}

static void render_queues(cJSON *parent, const struct cluster *cluster)
{
    const struct resource_names *names = view_resource_names(cluster);
    cJSON *array = cJSON_AddArrayToObject(parent, "queues");
    for (size_t position = 0; position < view_queue_count(cluster); position++) {
        struct queue_view queue;
        view_queue_at(cluster, position, &queue);
        queue_render_summary(render_element(array), names, &queue);
    }
}

static void render_totals(cJSON *parent, const struct totals_record *totals)
{
    cJSON *object = cJSON_AddObjectToObject(parent, "totals");
    render_count(object, "promotions", totals->promotions);
    render_count(object, "demotions", totals->demotions);
    render_count(object, "evictions", totals->evictions);
    render_count(object, "owners_killed", totals->owners_killed);
    render_time(object, "owner_last_killed_at", totals->owner_killed_ms);
    render_number(object, "harvested_cpu_seconds", true, (double)totals->harvested_cpu_us / 1e6);
    render_number(object, "wasted_cpu_seconds", true, (double)totals->wasted_cpu_us / 1e6);
}

static void render_loop(cJSON *parent, struct loop_view loop)
{
    cJSON *object = cJSON_AddObjectToObject(parent, "loop");
    render_number(object, "lag_ms", true, loop.lag_ms);
    render_number(object, "pass_ms", true, loop.pass_ms);
    render_number(object, "longest_pass_ms", true, loop.longest_pass_ms);
    cJSON_AddBoolToObject(object, "overloaded", loop.overloaded);
}

void route_status(struct request *request)
{
    const struct cluster *cluster = request->api->cluster;
    const struct resource_names *names = view_resource_names(cluster);
    struct status_view status;
    view_status(cluster, &status);

    json_scratch_begin();
    cJSON *body = cJSON_CreateObject();
    render_text(body, "version", SUBLET_VERSION);
    cJSON *counts = cJSON_AddObjectToObject(body, "node_counts");
    for (size_t state = 0; state < NODE_STATE_COUNT; state++)
        render_count(counts, node_state_names[state], status.node_counts[state]);
    render_count(body, "silent_nodes", status.silent_nodes);
    render_load(body, names, &status.load);
    cJSON *pending = cJSON_AddObjectToObject(body, "pending");
    render_count(pending, "containers", status.pending_containers);
    render_resources(pending, "requested", names, &status.pending_requested);
    render_totals(body, &status.totals);
    render_loop(body, request->api->host.loop(request->api->host.context));
    render_queues(body, cluster);
    render_nodes(body, cluster, 0, STATUS_NODES_MAX);
    reply_json(request, MHD_HTTP_OK, body);
    json_scratch_end();
}

void route_list_nodes(struct request *request)
{
    const struct cluster *cluster = request->api->cluster;
    size_t limit;
    if (!query_limit(request, &limit))
        return;
    const char *after = query_text(request, "after");
    cJSON *body = cJSON_CreateObject();
    render_text(body, "next",
                render_nodes(body, cluster, after ? view_node_after(cluster, after) : 0, limit));
    reply_json(request, MHD_HTTP_OK, body);
}

void route_get_node(struct request *request)
{
    const struct cluster *cluster = request->api->cluster;
    struct node_view node;
    if (!view_node_named(cluster, request->arguments[0], &node)) {
        reply_error(request, ERROR_NOT_FOUND, "there is no node '%s'", request->arguments[0]);
        return;
    }
    cJSON *body = cJSON_CreateObject();
    render_node(body, view_resource_names(cluster), &node);
    reply_json(request, MHD_HTTP_OK, body);
}
