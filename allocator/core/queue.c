#include "allocator/core/queue.h"
#include "allocator/core/plan_queue.h"
#include "allocator/core/walk.h"

#include <math.h>

/* Above any level that a queue with a guarantee can reach. */
static const double LEVEL_UNGUARANTEED = 1e15;

bool queue_is_within(const struct queue *queue, const struct queue *top)
{
    while (queue && queue != top)
        queue = queue->parent;
    return queue != NULL;
}

double queue_level(const struct cluster *cluster, const struct queue *queue)
{
    /* With no guarantee, a queue is never under it. */
    double level = queue->guarantee.of[RESOURCE_CPU] > 0 ? 0 : 1;
    for (size_t kind = 0; kind < resource_kind_count(&cluster->names); kind++) {
        double taken = (double)queue->taken[LINE_OWN].of[kind];
        double capacity = (double)cluster->load.capacity.of[kind];
        double guarantee = (double)queue->guarantee.of[kind];
        if (taken > 0 && capacity > 0)
            level =
                fmax(level, guarantee > 0 ? taken / guarantee : LEVEL_UNGUARANTEED * (1 + taken / capacity));
    }
    return level;
}

static void cap_by_what_is_left(struct resources *room, const struct resources *limit,
                                const struct resources *taken)
{
    struct resources left = resources_excess(limit, taken);
    resources_cap(room, &left);
}

struct resources queue_room(const struct queue *queue)
{
    struct resources room;
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        room.of[kind] = INT64_MAX;
    for (; queue; queue = queue->parent)
        if (queue->bounded)
            cap_by_what_is_left(&room, &queue->maximum, &queue->taken[LINE_OWN]);
    return room;
}

struct resources queue_reach(const struct cluster *cluster, const struct queue *queue)
{
    struct resources reach = queue_room(queue);
    resources_cap(&reach, &cluster->free);
    resources_add(&reach, &queue->taken[LINE_OWN]);
    return reach;
}

struct resources scaled_up(const struct cluster *cluster, const struct resources *amounts, double factor)
{
    const struct usage *least = &cluster->config.min_allocation;
    struct resources scaled = {0};
    for (size_t kind = 0; kind < resource_kind_count(&cluster->names); kind++) {
        int64_t unit = kind == RESOURCE_CPU      ? least->cpu_milli
                       : kind == RESOURCE_MEMORY ? least->memory_bytes
                                                 : 1;
        /* The nudge keeps an exact half, computed as 0.5000000001, from gaining a unit. */
        double units = ceil((double)amounts->of[kind] * factor / (double)unit * (1 - 1e-12));
        scaled.of[kind] = units * (double)unit < 0x1p62 ? (int64_t)units * unit : INT64_C(1) << 62;
    }
    return scaled;
}

struct member *member_find(const struct queue *queue, const char *user)
{
    struct member *member;
    HASH_FIND_STR(queue->members, user, member);
    return member;
}

double member_weight(const struct queue *queue, const char *user)
{
    for (; queue; queue = queue->parent)
        ARRAY_FOREACH (weight, &queue->config->weights)
            if (strcmp(weight->user, user) == 0)
                return weight->weight;
    return 1;
}

struct member *member_join(struct cluster *cluster, struct queue *queue, const char *user)
{
    struct member *member = member_find(queue, user);
    if (!queue->members)
        ARRAY_PUSH(&cluster->busy_queues, queue);
    if (!member) {
        member = xcalloc(1, sizeof *member);
        text_copy(member->user, sizeof member->user, user);
        member->queue = queue;
        member->weight = member_weight(queue, user);
        HASH_ADD_STR(queue->members, user, member);
    }
    member->job_count++;
    for (; queue; queue = queue->parent)
        queue->job_count++;
    return member;
}

void member_leave(struct cluster *cluster, struct member *member)
{
    struct queue *leaf = member->queue;
    for (struct queue *queue = leaf; queue; queue = queue->parent)
        queue->job_count--;
    if (--member->job_count > 0)
        return;
    walk_refresh(cluster);
    HASH_DEL(leaf->members, member);
    ARRAY_FREE(&member->gates[0].slots);
    ARRAY_FREE(&member->gates[1].slots);
    for (size_t line = 0; line < LINE_COUNT; line++)
        ARRAY_FREE(&member->walk[line].below.slots);
    free(member);
    if (leaf->members)
        return;
    ARRAY_FOREACH (busy, &cluster->busy_queues)
        if (*busy == leaf)
            *busy = cluster->busy_queues.items[--cluster->busy_queues.count];
    if (leaf->reservation)
        reservation_trim_leaf(leaf->reservation);
    else if (leaf->removed)
        queues_rebuild(cluster);
}

struct resources member_room(const struct queue *queue, const struct member *member)
{
    struct resources room = queue_room(queue);
    if (queue->config->user_limit_factor > 0)
        cap_by_what_is_left(&room, &queue->user_cap,
                            member ? &member->taken[LINE_OWN] : &(struct resources){0});
    return room;
}

void member_charge(struct member *member, enum line line, const struct resources *amounts, int sign)
{
    void (*apply)(struct resources *, const struct resources *) =
        sign > 0 ? resources_add : resources_subtract;
    apply(&member->taken[line], amounts);
    for (struct queue *queue = member->queue; queue; queue = queue->parent)
        apply(&queue->taken[line], amounts);
}
