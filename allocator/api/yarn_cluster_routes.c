/* YARN's info, metrics and nodes. What YARN calls allocated is the owners', so it never exceeds the total. */
#include <math.h>

#include "allocator/api/query.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/api/yarn.h"
#include "allocator/core/view.h"
#include "allocator/store/tallies.h"
#include "shared/units.h"

enum yarn_node_state { YARN_RUNNING, YARN_UNHEALTHY, YARN_DECOMMISSIONING, YARN_LOST, YARN_NODE_STATE_COUNT };

/* No node is ever in one of the last four, but a filter may name them. */
static const char *const state_names[] = {"RUNNING", "UNHEALTHY",      "DECOMMISSIONING", "LOST",
                                          "NEW",     "DECOMMISSIONED", "REBOOTED",        "SHUTDOWN"};

static enum yarn_node_state state_of(const struct node_view *node)
{
    if (node->state != NODE_DRAINING)
        return node->state == NODE_LOST ? YARN_LOST : YARN_RUNNING;
    return node->drained_by == DRAIN_ADMIN ? YARN_DECOMMISSIONING : YARN_UNHEALTHY;
}

void route_yarn_info(struct request *request)
{
    cJSON *info = cJSON_CreateObject();
    yarn_integer(info, "id", request->api->started_ms);
    yarn_integer(info, "startedOn", request->api->started_ms);
    yarn_text(info, "state", "STARTED");
    yarn_text(info, "haState", "ACTIVE");
    yarn_text(info, "resourceManagerVersion", SUBLET_VERSION);
    yarn_text(info, "resourceManagerBuildVersion", "Sublet " SUBLET_VERSION);
    yarn_text(info, "hadoopVersion", SUBLET_VERSION);
    yarn_text(info, "hadoopBuildVersion", "Sublet " SUBLET_VERSION);
    yarn_reply(request, "clusterInfo", info);
}

/* From the rounded figures, so that the parts add up to the total. */
static int64_t available(const struct load_view *load, int64_t (*rounded)(const struct resources *))
{
    int64_t left = rounded(&load->capacity) - rounded(&load->guaranteed.allocated) - rounded(&load->held);
    return left > 0 ? left : 0;
}

static struct resources containers_use(const struct load_view *load)
{
    const struct usage *owners = &load->guaranteed.used, *borrowers = &load->opportunistic.used;
    return (struct resources){.of = {[RESOURCE_CPU] = owners->cpu_milli + borrowers->cpu_milli,
                                     [RESOURCE_MEMORY] = owners->memory_bytes + borrowers->memory_bytes}};
}

static double percent_of_capacity(const struct load_view *load, const struct resources *part, size_t kind)
{
    return load->capacity.of[kind] > 0 ? 100 * (double)part->of[kind] / (double)load->capacity.of[kind] : 0;
}

static void render_amounts(cJSON *metrics, const struct status_view *status)
{
    const struct load_view *load = &status->load;
    yarn_integer(metrics, "totalMB", yarn_megabytes(&load->capacity));
    yarn_integer(metrics, "allocatedMB", yarn_megabytes(&load->guaranteed.allocated));
    yarn_integer(metrics, "reservedMB", yarn_megabytes(&load->held));
    yarn_integer(metrics, "availableMB", available(load, yarn_megabytes));
    yarn_integer(metrics, "pendingMB", yarn_megabytes(&status->pending_requested));
    yarn_integer(metrics, "totalVirtualCores", yarn_cores(&load->capacity));
    yarn_integer(metrics, "allocatedVirtualCores", yarn_cores(&load->guaranteed.allocated));
    yarn_integer(metrics, "reservedVirtualCores", yarn_cores(&load->held));
    yarn_integer(metrics, "availableVirtualCores", available(load, yarn_cores));
    yarn_integer(metrics, "pendingVirtualCores", yarn_cores(&status->pending_requested));
    yarn_integer(metrics, "containersAllocated", (int64_t)load->guaranteed.containers);
    yarn_integer(metrics, "containersPending", (int64_t)status->pending_containers);
    struct resources used = containers_use(load);
    yarn_integer(metrics, "utilizedMBPercent", llround(percent_of_capacity(load, &used, RESOURCE_MEMORY)));
    yarn_integer(metrics, "utilizedVirtualCoresPercent",
                 llround(percent_of_capacity(load, &used, RESOURCE_CPU)));
}

static void render_node_counts(cJSON *metrics, const struct cluster *cluster)
{
    int64_t counts[YARN_NODE_STATE_COUNT] = {0};
    for (size_t position = 0; position < view_node_count(cluster); position++) {
        struct node_view node;
        view_node_at(cluster, position, &node);
        counts[state_of(&node)]++;
    }
    yarn_integer(metrics, "totalNodes", (int64_t)view_node_count(cluster));
    yarn_integer(metrics, "activeNodes", counts[YARN_RUNNING]);
    yarn_integer(metrics, "unhealthyNodes", counts[YARN_UNHEALTHY]);
    yarn_integer(metrics, "decommissioningNodes", counts[YARN_DECOMMISSIONING]);
    yarn_integer(metrics, "lostNodes", counts[YARN_LOST]);
    yarn_integer(metrics, "decommissionedNodes", 0);
    yarn_integer(metrics, "rebootedNodes", 0);
    yarn_integer(metrics, "shutdownNodes", 0);
}

void route_yarn_metrics(struct request *request)
{
    static const char *const app_fields[STATE_COUNT] = {"appsPending", "appsRunning", "appsCompleted",
                                                        "appsFailed", "appsKilled"};
    int64_t jobs[STATE_COUNT];
    struct err err;
    if (store_count_jobs(request->api->store, jobs, &err) < 0) {
        reply_read_failed(request, &err);
        return;
    }
    const struct cluster *cluster = request->api->cluster;
    struct status_view status;
    view_status(cluster, &status);
    cJSON *metrics = cJSON_CreateObject();
    yarn_integer(metrics, "appsSubmitted", (int64_t)status.totals.last_job_id);
    for (size_t state = 0; state < STATE_COUNT; state++)
        yarn_integer(metrics, app_fields[state], jobs[state]);
    render_amounts(metrics, &status);
    yarn_integer(metrics, "containersReserved", (int64_t)view_hold_count(cluster));
    render_node_counts(metrics, cluster);
    yarn_reply(request, "clusterMetrics", metrics);
}

static void render_utilization(cJSON *parent, const struct load_view *load)
{
    struct resources containers = containers_use(load), all = containers;
    all.of[RESOURCE_CPU] += load->outside_used.cpu_milli;
    all.of[RESOURCE_MEMORY] += load->outside_used.memory_bytes;
    cJSON *object = cJSON_AddObjectToObject(parent, "resourceUtilization");
    yarn_integer(object, "nodePhysicalMemoryMB", yarn_megabytes(&all));
    render_number(object, "nodeCPUUsage", true, (double)all.of[RESOURCE_CPU] / MILLI_PER_CPU);
    yarn_integer(object, "aggregatedContainersPhysicalMemoryMB", yarn_megabytes(&containers));
    render_number(object, "containersCPUUsage", true, (double)containers.of[RESOURCE_CPU] / MILLI_PER_CPU);
    render_number(parent, "memUtilization", true, percent_of_capacity(load, &all, RESOURCE_MEMORY));
    render_number(parent, "cpuUtilization", true, percent_of_capacity(load, &all, RESOURCE_CPU));
}

static cJSON *render_node(const struct cluster *cluster, const struct node_view *node)
{
    const struct node_description *description = node->description;
    const struct load_view *load = &node->load;
    cJSON *object = cJSON_CreateObject();
    yarn_text(object, "id", description->name);
    yarn_text(object, "nodeHostName", description->name);
    yarn_text(object, "nodeHTTPAddress", "");
    yarn_text(object, "rack", "/default-rack");
    yarn_text(object, "state", state_names[state_of(node)]);
    yarn_text(object, "version", description->version);
    yarn_text(object, "healthReport", node->drain_reason);
    yarn_integer(object, "lastHealthUpdate", view_wall_ms(cluster) - node->silent_ms);
    cJSON *labels = cJSON_AddArrayToObject(object, "nodeLabels");
    for (size_t i = 0; i < description->labels.count; i++)
        cJSON_AddItemToArray(labels, cJSON_CreateString(description->labels.names[i]));
    yarn_integer(object, "numContainers", (int64_t)load->guaranteed.containers);
    yarn_integer(object, "usedMemoryMB", yarn_megabytes(&load->guaranteed.allocated));
    yarn_integer(object, "usedVirtualCores", yarn_cores(&load->guaranteed.allocated));
    yarn_integer(object, "availMemoryMB", node->state == NODE_LOST ? 0 : available(load, yarn_megabytes));
    yarn_integer(object, "availableVirtualCores", node->state == NODE_LOST ? 0 : available(load, yarn_cores));
    yarn_resource(object, "totalResource", &load->capacity);
    yarn_integer(object, "numRunningOpportContainers", (int64_t)load->opportunistic.containers);
    yarn_integer(object, "usedMemoryOpportGB", load->opportunistic.allocated.of[RESOURCE_MEMORY] / GIB);
    yarn_integer(object, "usedVirtualCoresOpport", yarn_cores(&load->opportunistic.allocated));
    yarn_integer(object, "numQueuedContainers", 0);
    render_utilization(object, load);
    return object;
}

void route_yarn_nodes(struct request *request)
{
    if (!query_choices(request, "states", state_names, COUNT_OF(state_names), &(unsigned){0}))
        return;
    bool wanted[YARN_NODE_STATE_COUNT];
    for (size_t state = 0; state < YARN_NODE_STATE_COUNT; state++)
        wanted[state] = yarn_filter_allows(request, "states", state_names[state]);
    const struct cluster *cluster = request->api->cluster;
    cJSON *nodes = cJSON_CreateObject();
    cJSON *array = cJSON_AddArrayToObject(nodes, "node");
    for (size_t position = 0; position < view_node_count(cluster); position++) {
        struct node_view node;
        view_node_at(cluster, position, &node);
        if (wanted[state_of(&node)])
            cJSON_AddItemToArray(array, render_node(cluster, &node));
    }
    yarn_reply(request, "nodes", nodes);
}

void route_yarn_node(struct request *request)
{
    struct node_view node;
    if (view_node_named(request->api->cluster, request->arguments[0], &node))
        yarn_reply(request, "node", render_node(request->api->cluster, &node));
    else
        reply_error(request, ERROR_NOT_FOUND, "there is no node '%s'", request->arguments[0]);
}
