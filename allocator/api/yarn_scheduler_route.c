/* The queue tree, as YARN's CapacityScheduler shows its own. */
#include <math.h>

#include "allocator/api/limits.h"
#include "allocator/api/render.h"
#include "allocator/api/routes.h"
#include "allocator/api/yarn.h"
#include "allocator/core/view.h"

struct branch {
    struct queue_view queue;
    int64_t running_jobs, owners;
    cJSON *children;
};

/* By name, so a parent comes before its children. */
struct tree {
    struct branch root;
    struct branch *branches;
    size_t count;
};

/* A draining leaf can share its name with a parent. NULL is the root's name. */
static struct branch *find_branch(struct tree *tree, const char *name, bool leaf)
{
    size_t low = 0, high = name ? tree->count : 0;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(tree->branches[middle].queue.name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; name && low < tree->count && strcmp(tree->branches[low].queue.name, name) == 0; low++)
        if (tree->branches[low].queue.leaf == leaf)
            return &tree->branches[low];
    return &tree->root;
}

static void count_job(void *context, const struct job_record *job)
{
    struct tree *tree = context;
    for (struct branch *branch = find_branch(tree, job->queue, true); branch != &tree->root;
         branch = find_branch(tree, branch->queue.parent, false)) {
        branch->running_jobs += job->state == STATE_RUNNING;
        branch->owners += job->counts.guaranteed;
    }
}

static void render_users(cJSON *parent, struct cluster *cluster, size_t position)
{
    struct user_view users[LISTED_QUEUE_USERS_MAX];
    size_t count = view_queue_users(cluster, position, users, COUNT_OF(users));
    cJSON *array = cJSON_AddArrayToObject(cJSON_AddObjectToObject(parent, "users"), "user");
    for (size_t i = 0; i < count; i++) {
        cJSON *object = render_element(array);
        yarn_text(object, "username", users[i].user);
        render_number(object, "userWeight", true, users[i].weight);
        yarn_resource(object, "resourcesUsed", &users[i].allocated);
        yarn_resource(object, "userResourceLimit", &users[i].limit);
    }
}

static void render_leaf(cJSON *object, const struct branch *branch)
{
    const struct queue_view *queue = &branch->queue;
    const struct queue_config *config = queue->config;
    const struct job_limits *limits = &config->limits;
    yarn_text(object, "type", "capacitySchedulerLeafQueueInfo");
    yarn_integer(object, "numActiveApplications", branch->running_jobs);
    yarn_integer(object, "numPendingApplications", (int64_t)queue->jobs - branch->running_jobs);
    yarn_integer(object, "numContainers", branch->owners);
    yarn_integer(object, "maxApplications", limits->jobs ? limits->jobs : INT32_MAX);
    yarn_integer(object, "maxApplicationsPerUser", limits->jobs_per_user ? limits->jobs_per_user : INT32_MAX);
    yarn_integer(object, "userLimit", llround(config->min_user_percent));
    render_number(object, "userLimitFactor", true,
                  config->user_limit_factor > 0 ? config->user_limit_factor : -1);
    yarn_resource(object, "AMResourceLimit", &queue->master_limit);
    yarn_resource(object, "userAMResourceLimit", &queue->master_limit);
    yarn_resource(object, "usedAMResource", &queue->masters);
    cJSON_AddBoolToObject(object, "preemptionDisabled", !queue->preemptable);
    cJSON_AddBoolToObject(object, "intraQueuePreemptionDisabled", !queue->preemptable);
}

static void render_shares(cJSON *object, const struct queue_view *queue, const struct queue_view *parent)
{
    yarn_percent(object, "capacity", &queue->guarantee, &parent->guarantee);
    yarn_percent(object, "maxCapacity", &queue->maximum, &parent->maximum);
    yarn_percent(object, "usedCapacity", &queue->allocated, &queue->guarantee);
}

/* Leaves have an empty list too: Datadog's check gives up at the first queue that has none. */
static cJSON *add_children(cJSON *object)
{
    return cJSON_AddArrayToObject(cJSON_AddObjectToObject(object, "queues"), "queue");
}

static cJSON *render_branch(struct tree *tree, struct branch *branch)
{
    const struct queue_view *queue = &branch->queue;
    const struct resources *capacity = &tree->root.queue.guarantee;
    const struct branch *parent = find_branch(tree, queue->parent, false);
    cJSON *object = render_element(parent->children);
    const char *dot = strrchr(queue->name, '.');
    AUTO_FREE char *path = xasprintf("root.%s", queue->name);
    yarn_text(object, "queueName", dot ? dot + 1 : queue->name);
    yarn_text(object, "queuePath", path);
    yarn_text(object, "state", strcmp(queue->state, "running") == 0 ? "RUNNING" : "STOPPED");
    render_shares(object, queue, &parent->queue);
    yarn_percent(object, "absoluteCapacity", &queue->guarantee, capacity);
    yarn_percent(object, "absoluteMaxCapacity", &queue->maximum, capacity);
    yarn_percent(object, "absoluteUsedCapacity", &queue->allocated, capacity);
    yarn_resource(object, "resourcesUsed", &queue->allocated);
    yarn_resource(object, "minEffectiveCapacity", &queue->guarantee);
    yarn_resource(object, "maxEffectiveCapacity", &queue->maximum);
    yarn_integer(object, "numApplications", (int64_t)queue->jobs);
    yarn_integer(object, "allocatedContainers", branch->owners);
    yarn_integer(object, "pendingContainers", (int64_t)queue->pending_containers);
    branch->children = add_children(object);
    return object;
}

void route_yarn_scheduler(struct request *request)
{
    struct cluster *cluster = request->api->cluster;
    struct status_view status;
    view_status(cluster, &status);
    AUTO_FREE struct branch *branches = xcalloc(view_queue_count(cluster), sizeof *branches);
    struct tree tree = {.branches = branches, .count = view_queue_count(cluster)};
    for (size_t position = 0; position < tree.count; position++)
        view_queue_at(cluster, position, &branches[position].queue);
    view_each_job(cluster, count_job, &tree);

    cJSON *scheduler = cJSON_CreateObject();
    cJSON *info = cJSON_AddObjectToObject(scheduler, "schedulerInfo");
    yarn_text(info, "type", "capacityScheduler");
    yarn_text(info, "queueName", "root");
    yarn_integer(info, "capacity", 100);
    yarn_integer(info, "maxCapacity", 100);
    yarn_percent(info, "usedCapacity", &status.load.guaranteed.allocated, &status.load.capacity);
    tree.root.queue.guarantee = tree.root.queue.maximum = status.load.capacity;
    tree.root.children = add_children(info);
    for (size_t position = 0; position < tree.count; position++) {
        cJSON *object = render_branch(&tree, &branches[position]);
        if (branches[position].queue.leaf) {
            render_leaf(object, &branches[position]);
            render_users(object, cluster, position);
        }
    }
    yarn_reply(request, "scheduler", scheduler);
}
