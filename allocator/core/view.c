#include "allocator/core/view.h"

#include "allocator/core/container.h"
#include "allocator/core/fair_share.h"
#include "allocator/core/gate.h"
#include "allocator/core/job.h"
#include "allocator/core/line.h"
#include "allocator/core/node.h"
#include "allocator/core/queue.h"

const struct resource_names *view_resource_names(const struct cluster *cluster)
{
    return &cluster->names;
}

void view_status(const struct cluster *cluster, struct status_view *out)
{
    *out = (struct status_view){
        .silent_nodes =
            cluster->nodes.count - cluster->node_counts[NODE_LOST] - HASH_CNT(by_session, cluster->sessions),
        .load = cluster->load,
        .pending_containers = cluster->root.pending_containers,
        .pending_requested = cluster->pending_requested,
        .totals = cluster->totals,
    };
    memcpy(out->node_counts, cluster->node_counts, sizeof out->node_counts);
}

static void describe_node(const struct cluster *cluster, const struct node *node, struct node_view *out)
{
    *out = (struct node_view){
        .description = &node->record.description,
        .state = node->record.state,
        .drained_by = node->record.drained_by,
        .drain_reason = node->record.drain_reason,
        .session = node->session,
        .silent_ms = cluster->now.monotonic_ms - (node->heard_ms ? node->heard_ms : cluster->awake_since_ms),
        .pressure = node->reporting && node->report.pressure,
        .predicted_peak = node->report.predicted_peak,
        .lending = node->report.lending,
        .load = node->counted_load,
    };
    out->load.capacity = node->capacity.amounts;
}

size_t view_node_count(const struct cluster *cluster)
{
    return cluster->nodes.count;
}

size_t view_node_after(const struct cluster *cluster, const char *name)
{
    return node_position(cluster, name) + (node_named(cluster, name) != NULL);
}

void view_node_at(const struct cluster *cluster, size_t position, struct node_view *out)
{
    describe_node(cluster, cluster->nodes.items[position], out);
}

bool view_node_named(const struct cluster *cluster, const char *name, struct node_view *out)
{
    const struct node *node = node_named(cluster, name);
    if (node)
        describe_node(cluster, node, out);
    return node != NULL;
}

bool view_key_owns_node(const struct cluster *cluster, const uint8_t key[NODE_KEY_SIZE])
{
    ARRAY_FOREACH (node, &cluster->nodes)
        if (memcmp((*node)->record.key, key, NODE_KEY_SIZE) == 0)
            return true;
    return false;
}

size_t view_queue_count(const struct cluster *cluster)
{
    return cluster->queues.count;
}

void view_queue_at(const struct cluster *cluster, size_t position, struct queue_view *out)
{
    const struct queue *queue = cluster->queues.items[position];
    *out = (struct queue_view){
        .name = queue->name,
        .guarantee = queue->guarantee,
        .maximum = queue->maximum,
        .allocated = queue->taken[LINE_OWN],
        .borrowed = queue->taken[LINE_BORROW],
        .jobs = queue->job_count,
        .pending_containers = queue->pending_containers,
        .parent = queue->parent == &cluster->root ? NULL : queue->parent->name,
        .leaf = queue_looks_like_leaf(queue),
        .state = queue->removed   ? "draining"
                 : queue->stopped ? "stopped"
                                  : "running",
        .level = queue_level(cluster, queue),
        .preemptable = queue->preemptable,
        .config = queue->config,
        .admitted_jobs = queue->admitted_count,
        .masters = queue->masters,
        .master_limit = queue_master_limit(cluster, queue),
    };
    if (!queue->plan)
        return;
    out->reserved = resources_excess(&queue->guarantee, &queue->ordinary->guarantee);
    out->master_limit = (struct resources){0};
    for (const struct queue *leaf = queue->children; leaf; leaf = leaf->next) {
        struct resources limit = queue_master_limit(cluster, leaf);
        resources_add(&out->masters, &leaf->masters);
        resources_add(&out->master_limit, &limit);
    }
}

/* Adds to the first `count` views. Returns how many there are then. */
static size_t add_users(struct cluster *cluster, struct queue *leaf, struct user_view *out, size_t count,
                        size_t wanted)
{
    struct resources reach = queue_reach(cluster, leaf);
    double level = fair_level(cluster, leaf, &reach);
    size_t known = count;
    for (const struct member *member = leaf->members; member; member = member->hh.next) {
        size_t i = 0;
        while (i < known && strcmp(out[i].user, member->user) != 0)
            i++;
        if (i == known && count == wanted)
            continue;
        if (i == known)
            out[i = count++] = (struct user_view){.user = member->user, .weight = member->weight};
        struct resources limit = fair_limit(cluster, leaf, member->weight, level, &reach);
        resources_cap(&limit, &reach);
        out[i].jobs += member->job_count;
        resources_add(&out[i].allocated, &member->taken[LINE_OWN]);
        resources_add(&out[i].borrowed, &member->taken[LINE_BORROW]);
        resources_add(&out[i].limit, &limit);
        resources_cap(&out[i].limit, &cluster->load.capacity);
    }
    return count;
}

size_t view_queue_users(struct cluster *cluster, size_t position, struct user_view *out, size_t wanted)
{
    struct queue *queue = cluster->queues.items[position];
    size_t count = add_users(cluster, queue, out, 0, wanted);
    for (struct queue *leaf = queue->plan ? queue->children : NULL; leaf; leaf = leaf->next)
        count = add_users(cluster, leaf, out, count, wanted);
    return count;
}

int64_t view_wall_ms(const struct cluster *cluster)
{
    return cluster->now.wall_ms;
}

size_t view_hold_count(const struct cluster *cluster)
{
    return cluster->hold_count;
}

void view_each_job(const struct cluster *cluster, void (*visit)(void *context, const struct job_record *job),
                   void *context)
{
    for (const struct job *job = cluster->jobs; job; job = job->hh.next)
        visit(context, &job->record);
}

void view_job_load(const struct cluster *cluster, uint64_t job_id, struct job_load_view *out)
{
    const struct job *job = job_find(cluster, job_id);
    if (job)
        *out = (struct job_load_view){.allocated = job->taken[LINE_OWN],
                                      .borrowed = job->taken[LINE_BORROW],
                                      .queue_guarantee = job->member->queue->guarantee};
}

const struct job_record *view_job(const struct cluster *cluster, uint64_t job_id)
{
    const struct job *job = job_find(cluster, job_id);
    return job ? &job->record : NULL;
}

bool view_container(const struct cluster *cluster, uint64_t job_id, uint32_t index,
                    struct container_view *out)
{
    const struct container *container = container_find(cluster, job_id, index);
    if (!container)
        return false;
    const struct lane *lane = container->batch->lane;
    *out = (struct container_view){.used = container->used};
    if (container->hold) {
        out->hold_node = node_name(container->hold);
        out->held = *lane_request(lane);
        out->hold_complete = true;
    } else if (lane->gather_node && batch_head(lane_head(lane, LINE_OWN), LINE_OWN) == container) {
        /* With none of the CPU or none of the memory, it is only a place to wait. */
        if (lane->gathered.of[RESOURCE_CPU] > 0 && lane->gathered.of[RESOURCE_MEMORY] > 0) {
            out->hold_node = node_name(lane->gather_node);
            out->held = lane->gathered;
        }
    }
    return true;
}
