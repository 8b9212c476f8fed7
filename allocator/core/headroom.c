/* Headroom is worked out from the books whenever it is asked for.
 *
 * Fair shares do not enter it. Once the line stands still, free room is room that nobody who waits can use,
 * and only a maximum or user_limit_factor may leave room idle: so whoever asks next gets all of it. */
#include <math.h>

#include "allocator/core/access.h"
#include "allocator/core/fair_share.h"
#include "allocator/core/node.h"
#include "allocator/core/plan_queue.h"
#include "allocator/core/queue.h"

/* What a donor frees in coming down to its share. It gives whole containers, so it frees the same part of
 * every resource, also of those in which it is not over. */
static struct resources spare_of(const struct resources *taken, const struct resources *share)
{
    struct resources spare = resources_excess(taken, share);
    double part = resources_dominant_share(&spare, taken);
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        spare.of[kind] = llround((double)taken->of[kind] * part);
    return spare;
}

/* Room that is `stranded`, free but useless for want of another resource, comes with whatever is won. */
static struct resources winnable(struct resources owed, struct resources spare,
                                 const struct resources *stranded)
{
    if (!resources_are_zero(&spare))
        resources_add(&spare, stranded);
    resources_cap(&owed, &spare);
    return owed;
}

/* What queues beside this one hold beyond their guarantees, and may be made to give. */
static struct resources spare_beneath(const struct queue *queue)
{
    struct resources over = spare_of(&queue->taken[LINE_OWN], &queue->guarantee), spare = {0};
    if (!queue->preemptable || resources_are_zero(&over))
        return spare;
    if (!queue->children)
        return over;
    const struct queue *child;
    DL_FOREACH (queue->children, child) {
        struct resources part = spare_beneath(child);
        resources_add(&spare, &part);
    }
    resources_cap(&spare, &over);
    return spare;
}

static struct resources reclaimable_from_queues(const struct cluster *cluster, const struct queue *leaf,
                                                const struct resources *headroom,
                                                const struct resources *stranded)
{
    struct resources spare = {0};
    for (const struct queue *mine = leaf; mine->parent && queue_level(cluster, mine) < 1;
         mine = mine->parent) {
        const struct queue *sibling;
        DL_FOREACH (mine->parent->children, sibling) {
            struct resources part = sibling == mine ? (struct resources){0} : spare_beneath(sibling);
            resources_add(&spare, &part);
        }
    }
    struct resources owed = resources_excess(&leaf->guarantee, &leaf->taken[LINE_OWN]);
    return winnable(resources_excess(&owed, headroom), spare, stranded);
}

/* What the user would win from others in the queue by asking for everything. */
static struct resources reclaimable_from_users(struct cluster *cluster, struct queue *queue, const char *user,
                                               const struct resources *gained,
                                               const struct resources *stranded)
{
    const struct member *me = member_find(queue, user);
    struct resources reach = queue->taken[LINE_OWN], mine = *gained, spare = {0};
    resources_add(&reach, gained);
    resources_add(&reach, stranded);
    if (me)
        resources_add(&mine, &me->taken[LINE_OWN]);
    double level = fair_level_if_greedy(cluster, queue, &reach, user);
    for (const struct member *member = queue->members; member && queue->preemptable;
         member = member->hh.next) {
        struct resources limit = fair_limit(cluster, queue, member->weight, level, &reach);
        struct resources over = spare_of(&member->taken[LINE_OWN], &limit);
        if (member != me)
            resources_add(&spare, &over);
    }
    struct resources limit = fair_limit(cluster, queue, member_weight(queue, user), level, &reach);
    return winnable(resources_excess(&limit, &mine), spare, stranded);
}

static uint64_t digest(uint64_t sum, const struct resources *resources)
{
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++) {
        sum = (sum ^ (uint64_t)resources->of[kind]) * UINT64_C(0x9E3779B97F4A7C15);
        sum ^= sum >> 32;
    }
    return sum;
}

/* The container that is largest in its scarcer resource, as a share of the cluster. */
static double roundness(const struct cluster *cluster, const struct resources *size)
{
    const struct resources *capacity = &cluster->load.capacity;
    return fmin((double)size->of[RESOURCE_CPU] / (double)capacity->of[RESOURCE_CPU],
                (double)size->of[RESOURCE_MEMORY] / (double)capacity->of[RESOURCE_MEMORY]);
}

/* Returns the capacity of those nodes. */
static struct resources survey_nodes(const struct cluster *cluster, const struct room *size,
                                     const struct resources *allowed, struct headroom_view *out)
{
    double roundest = 0;
    struct resources capacity = {0};
    ARRAY_FOREACH (node, &cluster->nodes) {
        if (!node_is_open(*node) || !label_set_covers(&(*node)->capacity.labels, &size->labels))
            continue;
        resources_add(&out->borrowable, &(*node)->counted_load.lendable);
        resources_add(&capacity, &(*node)->capacity.amounts);
        struct resources room = (*node)->counted_free;
        if (room.of[RESOURCE_CPU] <= 0 || room.of[RESOURCE_MEMORY] <= 0)
            continue; /* Every container needs both. */
        resources_add(&out->headroom, &room);
        if (size->amounts.of[RESOURCE_CPU] > 0)
            out->fits += resources_count_fitting(&size->amounts, &room);
        resources_cap(&room, allowed);
        if (roundness(cluster, &room) > 0)
            out->version += digest(1, &room); /* How the room is split decides `fits`, for any size. */
        if (roundness(cluster, &room) > roundest) {
            roundest = roundness(cluster, &room);
            out->largest = room;
        }
    }
    return capacity;
}

static void find_headroom(struct cluster *cluster, struct queue *queue, const struct headroom_query *query,
                          struct headroom_view *out)
{
    *out = (struct headroom_view){.queue = queue_as_seen(queue)->name};
    const struct member *member = member_find(queue, query->who.user);
    struct resources allowed = member_room(queue, member);
    struct room size = {0};
    struct resources capacity = {0};
    struct err unknown;
    bool known_size =
        query->sized && resources_from_spec(&cluster->names, &query->size, &size.amounts, &unknown) == 0;
    size.amounts = known_size ? with_default_request(cluster, size.amounts) : (struct resources){0};
    if (label_set_from_names(&cluster->labels, query->labels.names, query->labels.count, false, &size.labels,
                             &unknown) == 0)
        capacity = survey_nodes(cluster, &size, &allowed, out);

    resources_cap(&out->headroom, &allowed);
    if (out->headroom.of[RESOURCE_CPU] == 0 || out->headroom.of[RESOURCE_MEMORY] == 0)
        out->headroom = (struct resources){0};
    int64_t permitted = resources_count_fitting(&size.amounts, &allowed);
    out->fits = out->fits < permitted ? out->fits : permitted;
    out->share = resources_dominant_share(&out->headroom, &cluster->load.capacity);

    struct resources stranded = queue_room(queue);
    resources_cap(&stranded, &cluster->free);
    stranded = resources_excess(&stranded, &out->headroom);
    out->reclaimable = reclaimable_from_queues(cluster, queue, &out->headroom, &stranded);
    stranded = resources_excess(&stranded, &out->reclaimable);
    struct resources gained = out->reclaimable;
    resources_add(&gained, &out->headroom);
    struct resources from_users = reclaimable_from_users(cluster, queue, query->who.user, &gained, &stranded);
    resources_add(&out->reclaimable, &from_users);
    struct resources cap =
        resources_excess(&queue->user_cap, member ? &member->taken[LINE_OWN] : &(struct resources){0});
    cap = resources_excess(&cap, &out->headroom);
    resources_cap(&out->reclaimable, &cap);
    capacity = resources_excess(&capacity, &out->headroom);
    resources_cap(&out->reclaimable, &capacity);

    out->version =
        digest(digest(digest(digest(out->version, &out->headroom), &out->largest), &out->reclaimable),
               &cluster->load.capacity);
}

int view_headroom(struct cluster *cluster, const struct headroom_query *query, struct headroom_view *out,
                  struct err *err)
{
    struct queue *queue = NULL;
    struct reservation *reservation = NULL;
    queues_follow_capacity(cluster);
    int rc = query->reservation
                 ? access_find_followed(cluster, query->reservation, query->queue, &reservation, err)
                 : access_find_leaf(cluster, &query->who, query->queue, &queue, err);
    if (rc < 0)
        return rc;
    find_headroom(cluster, reservation ? reservation_leaf(reservation) : queue_ordinary_leaf(queue), query,
                  out);
    if (reservation)
        reservation_trim_leaf(reservation);
    return 0;
}
