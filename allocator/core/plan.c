/* Bookings that happen once stay sorted, so that a look at the plan costs one pass over those in sight.
 * Recurring ones are spelled out for each look. */
#include "allocator/core/plan.h"

struct queue_plan *plan_named(const struct cluster *cluster, const char *name)
{
    ARRAY_FOREACH (plan, &cluster->plans)
        if (strcmp((*plan)->name, name) == 0)
            return *plan;
    return NULL;
}

struct queue_plan *plan_find_or_create(struct cluster *cluster, const char *name)
{
    struct queue_plan *plan = plan_named(cluster, name);
    if (!plan) {
        plan = xcalloc(1, sizeof *plan);
        text_copy(plan->name, sizeof plan->name, name);
        ARRAY_PUSH(&cluster->plans, plan);
    }
    return plan;
}

void plan_destroy(struct queue_plan *plan)
{
    ARRAY_FREE(&plan->once.all);
    ARRAY_FREE(&plan->recurring);
    ARRAY_FREE(&plan->served.all);
    free(plan);
}

struct resources plan_capacity(const struct queue_plan *plan)
{
    return plan->queue ? plan->queue->guarantee : (struct resources){0};
}

void edges_add_slot(struct edges *edges, const struct slot *slot, const struct booked_stage *stages,
                    struct reservation *of)
{
    const struct booked_stage *stage = &stages[slot->stage];
    int64_t end_s = slot->start_s + stage->duration_s;
    ARRAY_PUSH(&edges->all, ((struct edge){slot->start_s, slot->count, end_s, &stage->size, of}));
    ARRAY_PUSH(&edges->all, ((struct edge){end_s, -(int64_t)slot->count, end_s, &stage->size, of}));
}

static int compare_edges(const void *a, const void *b)
{
    const struct edge *first = a, *second = b;
    if (first->at_s != second->at_s)
        return first->at_s < second->at_s ? -1 : 1;
    return (first->count > 0) - (second->count > 0);
}

void edges_sort(struct edges *edges)
{
    if (edges->all.count > 1)
        qsort(edges->all.items, edges->all.count, sizeof *edges->all.items, compare_edges);
}

void edges_merge(struct edges *edges, const struct edge *more, size_t count)
{
    size_t own = edges->all.count, total = own + count;
    if (total > edges->all.capacity) {
        edges->all.items = xreallocarray(edges->all.items, total, sizeof *more);
        edges->all.capacity = total;
    }
    edges->all.count = total;
    for (struct edge *all = edges->all.items; count > 0;)
        all[--total] =
            own > 0 && compare_edges(&all[own - 1], &more[count - 1]) > 0 ? all[--own] : more[--count];
}

/* Put off until a look, so that restoring many bookings sorts once. */
static void sort_newcomers(struct queue_plan *plan)
{
    struct edges newcomers = {0};
    for (size_t i = plan->sorted_count; i < plan->once.all.count; i++)
        ARRAY_PUSH(&newcomers.all, plan->once.all.items[i]);
    edges_sort(&newcomers);
    plan->once.all.count = plan->sorted_count;
    edges_merge(&plan->once, newcomers.all.items, newcomers.all.count);
    plan->sorted_count = plan->once.all.count;
    ARRAY_FREE(&newcomers.all);
}

void plan_add(struct queue_plan *plan, struct reservation *reservation)
{
    if (reservation->head.terms.period_s) {
        ARRAY_PUSH(&plan->recurring, reservation);
        return;
    }
    ARRAY_FOREACH (slot, &reservation->slots)
        edges_add_slot(&plan->once, slot, reservation->stages.items, reservation);
    ARRAY_FOREACH (stage, &reservation->stages)
        plan->longest_s = later(plan->longest_s, stage->duration_s);
}

void plan_remove(struct queue_plan *plan, const struct reservation *reservation)
{
    sort_newcomers(plan);
    size_t kept = 0;
    ARRAY_FOREACH (edge, &plan->once.all)
        if (edge->of != reservation && edge->of->head.state == RESERVATION_BOOKED)
            plan->once.all.items[kept++] = *edge;
    plan->sorted_count = plan->once.all.count = kept;
    kept = 0;
    ARRAY_FOREACH (other, &plan->recurring)
        if (*other != reservation && (*other)->head.state == RESERVATION_BOOKED)
            plan->recurring.items[kept++] = *other;
    plan->recurring.count = kept;
}

static int64_t common_multiple(int64_t a, int64_t b)
{
    int64_t divisor = a;
    for (int64_t rest = b; rest;) {
        int64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    return a / divisor * b;
}

struct rhythm plan_rhythm(struct queue_plan *plan, int64_t from_s, int64_t period_s)
{
    struct rhythm rhythm = {from_s, later(period_s, 1)};
    sort_newcomers(plan);
    if (plan->sorted_count > 0)
        rhythm.settled_s = later(from_s, plan->once.all.items[plan->sorted_count - 1].at_s);
    ARRAY_FOREACH (reservation, &plan->recurring) {
        rhythm.settled_s = later(rhythm.settled_s, (*reservation)->head.start_s);
        rhythm.cycle_s = common_multiple(rhythm.cycle_s, (*reservation)->head.terms.period_s);
    }
    return rhythm;
}

/* How far from its first occurrence lies the first that ends after that time. */
static int64_t shift_at(const struct reservation_head *head, int64_t at_s)
{
    int64_t period_s = head->terms.period_s;
    return period_s && at_s >= head->end_s ? ((at_s - head->end_s) / period_s + 1) * period_s : 0;
}

static size_t first_edge_after(const struct queue_plan *plan, int64_t at_s)
{
    size_t low = 0, high = plan->sorted_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (plan->once.all.items[middle].at_s <= at_s)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct edges plan_edges(struct queue_plan *plan, int64_t from_s, int64_t *to_s)
{
    int64_t per_week = 0;
    ARRAY_FOREACH (reservation, &plan->recurring)
        per_week +=
            (int64_t)(*reservation)->slots.count * (PERIOD_S_MAX / (*reservation)->head.terms.period_s);
    if (per_week > 0)
        *to_s = earlier(*to_s, from_s + (int64_t)REPETITIONS_MAX * PERIOD_S_MAX / per_week);

    struct edges edges = {0};
    ARRAY_FOREACH (reservation, &plan->recurring) {
        const struct reservation_head *head = &(*reservation)->head;
        for (int64_t shift = shift_at(head, from_s); head->start_s + shift < *to_s;
             shift += head->terms.period_s)
            ARRAY_FOREACH (slot, &(*reservation)->slots)
                edges_add_slot(&edges, &(struct slot){slot->stage, slot->count, slot->start_s + shift},
                               (*reservation)->stages.items, *reservation);
    }
    edges_sort(&edges);
    sort_newcomers(plan);
    size_t first = first_edge_after(plan, from_s - plan->longest_s), end = first_edge_after(plan, *to_s);
    if (first < end)
        edges_merge(&edges, &plan->once.all.items[first], end - first);
    size_t kept = 0;
    ARRAY_FOREACH (edge, &edges.all)
        if (edge->slot_end_s > from_s && edge->at_s <= *to_s)
            edges.all.items[kept++] = *edge;
    edges.all.count = kept;
    return edges;
}

struct resources reservation_amount_at(const struct reservation *reservation, int64_t at_s, int64_t *next_s)
{
    struct resources amount = {0};
    int64_t shift = shift_at(&reservation->head, at_s);
    *next_s = NEVER_S;
    ARRAY_FOREACH (slot, &reservation->slots) {
        const struct booked_stage *stage = &reservation->stages.items[slot->stage];
        int64_t start_s = slot->start_s + shift, end_s = start_s + stage->duration_s;
        if (at_s < end_s)
            *next_s = earlier(*next_s, at_s < start_s ? start_s : end_s);
        if (start_s <= at_s && at_s < end_s)
            resources_add_times(&amount, &stage->size, slot->count);
    }
    return amount;
}

int64_t reservation_peak_time(const struct reservation *reservation, int64_t from_s)
{
    int64_t end_s = reservation->head.end_s + shift_at(&reservation->head, from_s), peak_s = from_s, most = 0;
    for (int64_t at_s = from_s, next_s; at_s < end_s; at_s = next_s) {
        int64_t cpu = reservation_amount_at(reservation, at_s, &next_s).of[RESOURCE_CPU];
        if (cpu > most) {
            most = cpu;
            peak_s = at_s;
        }
    }
    return peak_s;
}
