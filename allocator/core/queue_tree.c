/* Builds the queue tree from the configuration, and divides the cluster down it. */
#include "allocator/core/plan_queue.h"
#include "allocator/core/queue.h"
#include "allocator/core/walk.h"

static void queues_resize(struct cluster *cluster);

/* By name, which puts a parent before its children; a draining queue after a new one of its name. */
static int compare_queues(const void *a, const void *b)
{
    const struct queue *first = *(struct queue *const *)a, *second = *(struct queue *const *)b;
    int order = strcmp(first->name, second->name);
    return order ? order : first->removed - second->removed;
}

static size_t position_of(const struct cluster *cluster, size_t count, const char *name)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(cluster->queues.items[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct queue *queue_named(const struct cluster *cluster, const char *name)
{
    size_t position = position_of(cluster, cluster->queues.count, name);
    bool found = position < cluster->queues.count && strcmp(cluster->queues.items[position]->name, name) == 0;
    return found ? cluster->queues.items[position] : NULL;
}

static struct queue *queue_create(struct cluster *cluster, const char *name)
{
    struct queue *queue = xcalloc(1, sizeof *queue);
    text_copy(queue->name, sizeof queue->name, name);
    ARRAY_PUSH(&cluster->queues, queue);
    return queue;
}

static void free_heaps(struct queue *queue)
{
    for (size_t line = 0; line < LINE_COUNT; line++)
        ARRAY_FREE(&queue->walk[line].below.slots);
}

void queue_destroy(struct queue *queue)
{
    free_heaps(queue);
    free(queue->claims.items);
    free(queue);
}

static void sort_queues(struct cluster *cluster)
{
    qsort(cluster->queues.items, cluster->queues.count, sizeof *cluster->queues.items, compare_queues);
}

/* The nearest configured queue above it that takes no jobs itself. */
static struct queue *find_parent(struct cluster *cluster, const struct queue *queue)
{
    char name[QUEUE_NAME_SIZE];
    text_copy(name, sizeof name, queue->name);
    for (queue_name_to_parent(name); name[0]; queue_name_to_parent(name)) {
        struct queue *parent = queue_named(cluster, name);
        if (parent && !parent->removed && (!queue->removed || !queue_looks_like_leaf(parent)))
            return parent;
    }
    return &cluster->root;
}

void queue_adopt(struct queue *parent, struct queue *queue)
{
    DL_APPEND(parent->children, queue);
    queue->parent = parent;
    queue->depth = parent->depth + 1;
    if (!queue->removed || !queue->members) /* What was promised to jobs that now drain still holds. */
        queue->preemptable = parent->preemptable && queue->config->preemptable;
    queue->stopped = parent->stopped || queue->config->stopped;
    struct member *member, *next;
    HASH_ITER (hh, queue->members, member, next)
        member->weight = member_weight(queue, member->user);
    for (; queue->members && parent; parent = parent->parent) {
        for (size_t line = 0; line < LINE_COUNT; line++)
            resources_add(&parent->taken[line], &queue->taken[line]);
        parent->job_count += queue->job_count;
        parent->admitted_count += queue->admitted_count;
        parent->pending_containers += queue->pending_containers;
    }
}

static bool has_configured_children(const struct cluster_config *config, const char *name)
{
    size_t length = strlen(name);
    ARRAY_FOREACH (queue, &config->queues)
        if (strncmp(queue->name, name, length) == 0 && queue->name[length] == '.')
            return true;
    return false;
}

/* Only leaves with jobs have anything worth keeping. They drain unless the configuration claims them. */
static void keep_busy_leaves(struct cluster *cluster)
{
    size_t kept = 0;
    ARRAY_FOREACH (slot, &cluster->queues) {
        struct queue *queue = queue_ordinary_leaf(*slot);
        if (queue != *slot) {
            (*slot)->plan->queue = NULL;
            queue_destroy(*slot);
        }
        if (!queue->members) {
            queue_destroy(queue);
            continue;
        }
        queue->removed = true;
        queue->config = &cluster->removed_config;
        cluster->queues.items[kept++] = queue;
    }
    cluster->queues.count = kept;
    free_heaps(&cluster->root);
    cluster->root = (struct queue){.config = &cluster->root_config, .preemptable = true};
}

/* The leaf, with any jobs that it has, becomes the ordinary one beneath a new queue of its name. */
static struct queue *make_reservable(struct cluster *cluster, struct queue *leaf)
{
    struct queue *queue = xcalloc(1, sizeof *queue);
    text_copy(queue->name, sizeof queue->name, leaf->name);
    queue->config = leaf->config;
    queue->ordinary = leaf;
    queue->plan = plan_find_or_create(cluster, queue->name);
    queue->plan->queue = queue;
    return queue;
}

static void adopt_hidden_leaves(struct cluster *cluster)
{
    ARRAY_FOREACH (queue, &cluster->queues)
        if ((*queue)->plan)
            queue_adopt(*queue, (*queue)->ordinary);
    ARRAY_FOREACH (leaf, &cluster->busy_queues) {
        if ((*leaf)->reservation) {
            struct queue *parent = (*leaf)->reservation->plan->queue;
            (*leaf)->config = parent->config;
            queue_adopt(parent, *leaf);
        }
    }
}

void queues_rebuild(struct cluster *cluster)
{
    walk_forget_queues(cluster);
    keep_busy_leaves(cluster);
    size_t kept = cluster->queues.count;
    ARRAY_FOREACH (config, &cluster->config.queues) {
        size_t position = position_of(cluster, kept, config->name);
        bool same = position < kept && strcmp(cluster->queues.items[position]->name, config->name) == 0 &&
                    !has_configured_children(&cluster->config, config->name);
        struct queue *queue = same ? cluster->queues.items[position] : queue_create(cluster, config->name);
        queue->config = config;
        queue->removed = false;
    }
    sort_queues(cluster);
    ARRAY_FOREACH (queue, &cluster->queues)
        if ((*queue)->config->reservable)
            *queue = make_reservable(cluster, *queue);
    for (int removed = 0; removed <= 1; removed++)
        ARRAY_FOREACH (queue, &cluster->queues)
            if ((*queue)->removed == removed)
                queue_adopt(find_parent(cluster, *queue), *queue);
    adopt_hidden_leaves(cluster);
    queues_resize(cluster);
}

struct queue *queue_for_restored_job(struct cluster *cluster, const char *name)
{
    for (size_t position = position_of(cluster, cluster->queues.count, name);
         position < cluster->queues.count && strcmp(cluster->queues.items[position]->name, name) == 0;
         position++)
        if (queue_looks_like_leaf(cluster->queues.items[position]))
            return queue_ordinary_leaf(cluster->queues.items[position]);
    struct queue *queue = queue_create(cluster, name);
    queue->removed = true;
    queue->config = &cluster->removed_config;
    sort_queues(cluster);
    queue_adopt(find_parent(cluster, queue), queue);
    queues_resize(cluster);
    return queue;
}

/* An amount leaves the resources that it does not name at `unnamed`. */
static struct resources resolve(const struct cluster *cluster, const struct share *share,
                                const struct resources *whole, const struct resources *unnamed)
{
    struct resources amounts = *unnamed;
    for (size_t kind = 0; kind < resource_kind_count(&cluster->names); kind++) {
        const struct resource_spec *spec = &share->amount;
        int64_t measured = kind == RESOURCE_CPU      ? spec->cpu_milli
                           : kind == RESOURCE_MEMORY ? spec->memory_bytes
                                                     : 0;
        if (share->form == SHARE_FRACTION)
            amounts.of[kind] = (int64_t)((double)whole->of[kind] * share->fraction * (1 + 1e-12));
        if (share->form != SHARE_AMOUNT)
            continue;
        if (measured > 0)
            amounts.of[kind] = measured;
        for (size_t i = 0; i < spec->countable_count; i++)
            if (strcmp(spec->countables[i].name, resource_name(&cluster->names, kind)) == 0)
                amounts.of[kind] = spec->countables[i].count;
    }
    return amounts;
}

static struct resources user_cap_of(const struct cluster *cluster, const struct queue *queue)
{
    double factor = queue->config->user_limit_factor;
    struct resources cap = factor > 0 ? scaled_up(cluster, &queue->guarantee, factor) : (struct resources){0};
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        if (cap.of[kind] == 0) /* No factor, or no guarantee to multiply. */
            cap.of[kind] = INT64_MAX;
    return cap;
}

static void divide(const struct cluster *cluster, struct queue *parent)
{
    struct resources promised = {0};
    struct queue *queue;
    DL_FOREACH (parent->children, queue) {
        queue->maximum = resolve(cluster, &queue->config->maximum, &parent->maximum, &parent->maximum);
        resources_cap(&queue->maximum, &parent->maximum);
        queue->bounded = memcmp(&queue->maximum, &parent->maximum, sizeof queue->maximum) != 0;
        queue->guarantee =
            resolve(cluster, &queue->config->guarantee, &parent->guarantee, &(struct resources){0});
        resources_add(&promised, &queue->guarantee);
    }
    DL_FOREACH (parent->children, queue) {
        /* Amounts can promise more than a small cluster has: then all shrink alike. */
        for (size_t kind = 0; kind < resource_kind_count(&cluster->names); kind++)
            if (promised.of[kind] > parent->guarantee.of[kind])
                queue->guarantee.of[kind] = (int64_t)((__int128)queue->guarantee.of[kind] *
                                                      parent->guarantee.of[kind] / promised.of[kind]);
        resources_cap(&queue->guarantee, &queue->maximum);
        queue->user_cap = user_cap_of(cluster, queue);
        if (queue->plan)
            plan_divide(queue->plan);
        else
            divide(cluster, queue);
    }
}

static void queues_resize(struct cluster *cluster)
{
    cluster->root.guarantee = cluster->root.maximum = cluster->load.capacity;
    divide(cluster, &cluster->root);
    cluster->shares_changed = true;
    cluster->capacity_changed = false;
}

void queues_follow_capacity(struct cluster *cluster)
{
    if (cluster->capacity_changed)
        queues_resize(cluster);
}

void queues_destroy(struct cluster *cluster)
{
    ARRAY_FOREACH (queue, &cluster->queues) {
        if ((*queue)->ordinary)
            queue_destroy((*queue)->ordinary);
        queue_destroy(*queue);
    }
    ARRAY_FREE(&cluster->queues);
    ARRAY_FREE(&cluster->busy_queues);
    free_heaps(&cluster->root);
}
