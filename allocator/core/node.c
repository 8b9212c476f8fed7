#include "allocator/core/node.h"

#include <errno.h>
#include <math.h>
#include <sys/param.h>

#include "shared/saturate.h"
#include "shared/units.h"

enum { NODES_MAX = 100 * 1000 };

/* The most that a node may have, lend or be said to use: 64 TiB. */
#define NODE_AMOUNT_MAX (INT64_C(1) << 46)
_Static_assert(NODE_AMOUNT_MAX <= INT64_MAX / NODES_MAX, "a sum over all nodes must not overflow");

size_t node_position(const struct cluster *cluster, const char *name)
{
    size_t low = 0, high = cluster->nodes.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(node_name(cluster->nodes.items[middle]), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct node *node_named(const struct cluster *cluster, const char *name)
{
    size_t position = node_position(cluster, name);
    bool found =
        position < cluster->nodes.count && strcmp(node_name(cluster->nodes.items[position]), name) == 0;
    return found ? cluster->nodes.items[position] : NULL;
}

static struct node *node_create(struct cluster *cluster, const struct node_record *record)
{
    struct node *node = xcalloc(1, sizeof *node);
    node->record = *record;
    node->written_off = true; /* Until it is heard from. */
    node->serial = cluster->descriptions;
    node->slot = cluster->spare_slots.count ? cluster->spare_slots.items[--cluster->spare_slots.count]
                                            : (uint32_t)cluster->nodes.count + 1;
    size_t position = node_position(cluster, record->description.name);
    ARRAY_ADD(&cluster->nodes);
    struct node **slot = &cluster->nodes.items[position];
    memmove(slot + 1, slot, (cluster->nodes.count - 1 - position) * sizeof *slot);
    *slot = node;
    cluster->node_counts[record->state]++;
    return node;
}

/* An index is brought up to date only when it is searched: most reports never are. */
static void mark_stale(struct cluster *cluster, struct node *node, enum node_measure measure)
{
    if (!node->measure_stale[measure])
        ARRAY_PUSH(&cluster->stale[measure], node);
    node->measure_stale[measure] = true;
}

int node_describe(struct cluster *cluster, const struct node_record *record, struct node **out,
                  struct err *err)
{
    const struct node_description *description = &record->description;
    struct node *node = node_named(cluster, description->name);
    struct resource_names names = cluster->names;
    struct room capacity;
    int rc;
    if (!node && cluster->nodes.count == NODES_MAX)
        return err_set(err, -E2BIG, "the cluster is at its limit of %d nodes", NODES_MAX);
    if (description->capacity.memory_bytes > NODE_AMOUNT_MAX)
        return err_set(err, -E2BIG, "a node may offer at most %s of memory", size_text(NODE_AMOUNT_MAX).text);
    if ((rc = resource_names_learn(&names, &description->capacity, err)) < 0 ||
        (rc = resources_from_spec(&names, &description->capacity, &capacity.amounts, err)) < 0 ||
        (rc = label_set_from_names(&cluster->labels, description->labels.names, description->labels.count,
                                   true, &capacity.labels, err)) < 0)
        return rc;
    cluster->names = names;
    cluster->descriptions++;
    *out = node = node ? node : node_create(cluster, record);
    node->record.description = *description;
    capacity.node_name = node_name(node);
    node->capacity = capacity;
    mark_stale(cluster, node, MEASURE_CAPACITY);
    node_set_state(cluster, node, record->state);
    return 0;
}

void node_destroy(struct node *node)
{
    ARRAY_FREE(&node->unreflected);
    ARRAY_FREE(&node->strays);
    free(node);
}

static size_t list_without(struct node **nodes, size_t count, const struct node *node)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (nodes[i] != node)
            nodes[kept++] = nodes[i];
    return kept;
}

void node_forget(struct cluster *cluster, struct node *node)
{
    INVARIANT(node->written_off && !node->containers && !node->holds && !node->gatherer);
    for (size_t measure = 0; measure < MEASURE_COUNT; measure++) {
        room_index_remove(&cluster->indexes[measure], node->slot);
        cluster->stale[measure].count =
            list_without(cluster->stale[measure].items, cluster->stale[measure].count, node);
    }
    ARRAY_PUSH(&cluster->spare_slots, node->slot);
    cluster->unsettled.count = list_without(cluster->unsettled.items, cluster->unsettled.count, node);
    cluster->nodes.count = list_without(cluster->nodes.items, cluster->nodes.count, node);
    cluster->node_counts[node->record.state]--;
    cluster->resting_count -= node->rest_until_ms != 0;
    cluster->descriptions++;
    node_destroy(node);
}

void node_set_state(struct cluster *cluster, struct node *node, enum node_state state)
{
    cluster->node_counts[node->record.state]--;
    cluster->node_counts[state]++;
    node->record.state = state;
    struct resources before = cluster->load.capacity;
    node_gained_room(cluster, node);
    cluster->capacity_changed |= memcmp(&before, &cluster->load.capacity, sizeof before) != 0;
}

/* What the last report offered, less what has been launched since, and the countable resources nobody has. */
static struct resources offered(const struct node *node, const struct resources *vacant)
{
    if (!node->reporting || node->report.pressure || node->record.description.lend != LEND_ON)
        return (struct resources){0};
    struct resources offer = *vacant;
    offer.of[RESOURCE_CPU] = node->report.lendable.cpu_milli;
    offer.of[RESOURCE_MEMORY] = node->report.lendable.memory_bytes;
    ARRAY_FOREACH (launch, &node->unreflected) {
        offer.of[RESOURCE_CPU] -= launch->cpu_milli;
        offer.of[RESOURCE_MEMORY] -= launch->memory_bytes;
    }
    return offer;
}

static void cap_by_ratio(const struct node *node, struct resources *offer)
{
    double ratio = (double)node->record.description.max_ratio_percent / 100;
    for (size_t kind = 0; kind < RESOURCE_FIRST_COUNTABLE; kind++) {
        double most = (double)node->capacity.amounts.of[kind] * ratio;
        double left = (most < NODE_AMOUNT_MAX ? most : NODE_AMOUNT_MAX) - (double)node->borrowed.of[kind];
        if ((double)offer->of[kind] > left)
            offer->of[kind] = (int64_t)left;
    }
}

struct room node_measure(const struct node *node, enum node_measure measure)
{
    struct room room = node->capacity;
    if (measure == MEASURE_CAPACITY)
        return room;
    resources_subtract(&room.amounts, &node->owned);
    resources_subtract(&room.amounts, &node->held);
    if (measure == MEASURE_FREE)
        return room;
    resources_subtract(&room.amounts, &node->borrowed);
    if (measure == MEASURE_VACANT)
        return room;
    room.amounts = offered(node, &room.amounts);
    room.amounts.of[RESOURCE_CPU] *= 2; /* CPU can be shared, so a borrower needs only half of its own. */
    cap_by_ratio(node, &room.amounts);
    resources_cap(&room.amounts, &node->capacity.amounts);
    return room;
}

bool node_fits(const struct node *node, enum node_measure measure, const struct room *need)
{
    struct room room = node_measure(node, measure);
    return (measure == MEASURE_CAPACITY || node_is_open(node)) && room_fits(need, &room);
}

static void usage_add_times(struct usage *sum, struct usage term, int64_t times)
{
    sum->cpu_milli += times * term.cpu_milli;
    sum->memory_bytes += times * clamped(term.memory_bytes, 0, NODE_AMOUNT_MAX);
}

static void watch_add_times(struct watch_view *sum, const struct watch_view *term, int64_t times)
{
    sum->nodes += times * term->nodes;
    usage_add_times(&sum->lendable, term->lendable, times);
    usage_add_times(&sum->mean_lendable, term->mean_lendable, times);
    sum->watched_ms += times * term->watched_ms;
    sum->cpu_ms += times * term->cpu_ms;
    sum->memory_mib_s += times * term->memory_mib_s;
}

/* Bounded, so that no reports can overflow the cluster's sum. */
static int64_t amount_over_time(double amount, int64_t duration_ms)
{
    return (int64_t)fmin(amount * (double)duration_ms / 1000, (double)(INT64_MAX / 2 / NODES_MAX));
}

static struct watch_view watched(const struct node *node)
{
    if (node->record.description.lend != LEND_WATCH)
        return (struct watch_view){0};
    const struct report *report = &node->report;
    struct usage mean = report->lending.mean_offer;
    int64_t watched_ms = report->lending.watched_ms;
    struct watch_view watch = {.nodes = 1,
                               .mean_lendable = mean,
                               .watched_ms = watched_ms,
                               .cpu_ms = amount_over_time((double)mean.cpu_milli, watched_ms),
                               .memory_mib_s = amount_over_time((double)mean.memory_bytes / MIB, watched_ms)};
    if (node->reporting && !report->pressure)
        watch.lendable =
            (struct usage){MAX(0, report->lendable.cpu_milli), MAX(0, report->lendable.memory_bytes)};
    return watch;
}

static void count_in_cluster(struct cluster *cluster, const struct node *node, int64_t sign)
{
    if (node->counted_load.capacity.of[RESOURCE_CPU] == 0)
        return;
    struct load_view *sum = &cluster->load;
    const struct load_view *load = &node->counted_load;
    for (size_t kind = 0; kind < resource_kind_count(&cluster->names); kind++) {
        sum->capacity.of[kind] += sign * load->capacity.of[kind];
        sum->lendable.of[kind] += sign * load->lendable.of[kind];
        sum->held.of[kind] += sign * load->held.of[kind];
        sum->guaranteed.allocated.of[kind] += sign * load->guaranteed.allocated.of[kind];
        sum->opportunistic.allocated.of[kind] += sign * load->opportunistic.allocated.of[kind];
        cluster->free.of[kind] += sign * node->counted_free.of[kind];
    }
    sum->guaranteed.containers += (uint64_t)sign * load->guaranteed.containers;
    sum->opportunistic.containers += (uint64_t)sign * load->opportunistic.containers;
    usage_add_times(&sum->guaranteed.used, load->guaranteed.used, sign);
    usage_add_times(&sum->opportunistic.used, load->opportunistic.used, sign);
    usage_add_times(&sum->outside_used, load->outside_used, sign);
    watch_add_times(&sum->watch, &load->watch, sign);
    sum->waiting_owners += sign * load->waiting_owners;
    sum->awaited_cpu_milli += sign * load->awaited_cpu_milli;
}

static void recount(struct node *node)
{
    static const struct resources none;
    struct load_view *load = &node->counted_load;
    load->capacity = node->record.state == NODE_LOST ? none : node->capacity.amounts;
    load->held = node->held;
    load->guaranteed = node->started[LINE_OWN];
    load->opportunistic = node->started[LINE_BORROW];
    if (load->guaranteed.containers)
        load->guaranteed.used = node->report.owners_used;
    if (load->opportunistic.containers)
        load->opportunistic.used = node->report.borrowers_used;
    load->outside_used = node->report.outside_used;
    load->watch = watched(node);
    load->waiting_owners = load->guaranteed.containers ? node->report.waiting_owners : 0;
    load->awaited_cpu_milli = load->guaranteed.containers ? node->report.awaited_cpu_milli : 0;
    load->lendable = node->counted_free = none;
    if (!node_is_open(node))
        return;
    struct resources vacant = node->counted_free = node_measure(node, MEASURE_FREE).amounts;
    resources_subtract(&vacant, &node->borrowed);
    struct resources offer = offered(node, &vacant);
    cap_by_ratio(node, &offer);
    load->lendable = resources_excess(&offer, &none);
}

void node_reported(struct cluster *cluster, struct node *node)
{
    count_in_cluster(cluster, node, -1);
    recount(node);
    count_in_cluster(cluster, node, 1);
    mark_stale(cluster, node, MEASURE_LENDABLE);
}

void node_changed(struct cluster *cluster, struct node *node)
{
    node_reported(cluster, node);
    mark_stale(cluster, node, MEASURE_FREE);
    mark_stale(cluster, node, MEASURE_VACANT);
}

void node_unsettle(struct cluster *cluster, struct node *node)
{
    if (!node->unsettled)
        ARRAY_PUSH(&cluster->unsettled, node);
    node->unsettled = cluster->wants_walk[LINE_OWN] = true;
}

void node_gained_room(struct cluster *cluster, struct node *node)
{
    node_changed(cluster, node);
    node_unsettle(cluster, node);
    cluster->room_freed = cluster->wants_walk[LINE_BORROW] = true;
}

/* Owners are packed, which keeps whole nodes for big jobs; borrowers go where most is idle. Nodes with
 * countable resources come last, so that plain jobs leave them to those that need them. */
static int64_t rank_of(const struct node *node, enum node_measure measure, const struct room *room)
{
    int64_t cpu = measure == MEASURE_LENDABLE ? -node->counted_load.lendable.of[RESOURCE_CPU]
                                              : room->amounts.of[RESOURCE_CPU];
    return cpu + (node->record.description.capacity.countable_count ? INT64_C(1) << 62 : 0);
}

/* Every container needs CPU. Leaving out nodes that have none keeps a full cluster's index small. */
static bool is_surely_full(const struct node *node, enum node_measure measure)
{
    const struct resources *most =
        measure == MEASURE_LENDABLE ? &node->counted_load.lendable : &node->counted_free;
    return measure != MEASURE_CAPACITY && most->of[RESOURCE_CPU] <= 0;
}

static void refresh_index(struct cluster *cluster, enum node_measure measure)
{
    struct room_index *index = &cluster->indexes[measure];
    if (room_index_prepare(index, resource_kind_count(&cluster->names), cluster->labels.count))
        ARRAY_FOREACH (node, &cluster->nodes)
            mark_stale(cluster, *node, measure);
    ARRAY_FOREACH (slot, &cluster->stale[measure]) {
        struct node *node = *slot;
        node->measure_stale[measure] = false;
        if (is_surely_full(node, measure)) {
            room_index_remove(index, node->slot);
            continue;
        }
        struct room room = node_measure(node, measure);
        if (room.amounts.of[RESOURCE_CPU] > 0 || measure == MEASURE_CAPACITY)
            room_index_set(index, node->slot, rank_of(node, measure, &room), &room);
        else
            room_index_remove(index, node->slot);
    }
    cluster->stale[measure].count = 0;
}

/* A list is short beside a cluster, and the index knows no names. */
static size_t find_listed(const struct cluster *cluster, enum node_measure measure, const struct room *need,
                          struct node **found, size_t wanted)
{
    size_t count = 0;
    for (size_t i = 0; i < need->filter->count && count < wanted; i++) {
        struct node *node = node_named(cluster, need->filter->names[i]);
        if (node && node_fits(node, measure, need))
            found[count++] = node;
    }
    return count;
}

size_t nodes_find(struct cluster *cluster, enum node_measure measure, const struct room *need,
                  struct node **found, size_t wanted)
{
    const char *names[NODES_FOUND_MAX];
    INVARIANT(wanted <= NODES_FOUND_MAX);
    if (need->filter && need->filter->only)
        return find_listed(cluster, measure, need, found, wanted);
    refresh_index(cluster, measure);
    size_t count = room_index_find(&cluster->indexes[measure], need, names, wanted);
    for (size_t i = 0; i < count; i++)
        found[i] = OWNER_OF(names[i], struct node, record.description.name);
    return count;
}

struct node *node_find(struct cluster *cluster, enum node_measure measure, const struct room *need)
{
    struct node *node;
    return nodes_find(cluster, measure, need, &node, 1) ? node : NULL;
}

struct node *node_find_for_owner(struct cluster *cluster, const struct room *need)
{
    struct node *node = NULL;
    if (cluster->root.taken[LINE_BORROW].of[RESOURCE_CPU] > 0)
        node = node_find(cluster, MEASURE_VACANT, need);
    return node ? node : node_find(cluster, MEASURE_FREE, need);
}
