#include "allocator/core/timeline.h"

/* Edges point all over the heap, so a large plan waits on memory unless it is asked for this far ahead. */
enum { PREFETCH_EDGES = 16 };

/* Growing bit by bit would copy a large plan several times. */
static void make_room(struct timeline *timeline, size_t steps)
{
    if (steps <= timeline->starts.capacity)
        return;
    timeline->starts.items = xreallocarray(timeline->starts.items, steps, sizeof(int64_t));
    timeline->starts.capacity = steps;
    timeline->amounts.items =
        xreallocarray(timeline->amounts.items, steps * timeline->kinds, sizeof(int64_t));
    timeline->amounts.capacity = steps * timeline->kinds;
}

static void add_step(struct timeline *timeline, int64_t start_s, const struct resources *sum)
{
    ARRAY_PUSH(&timeline->starts, start_s);
    for (size_t kind = 0; kind < timeline->kinds; kind++)
        ARRAY_PUSH(&timeline->amounts, sum->of[kind]);
}

void timeline_fill(struct timeline *timeline, const struct edges *edges, int64_t from_s,
                   struct timeline_filter filter)
{
    struct resources sum = {0};
    int64_t start_s = from_s;
    timeline->starts.count = timeline->amounts.count = 0;
    if (!filter.user)
        make_room(timeline, edges->all.count + 1);
    ARRAY_FOREACH (edge, &edges->all) {
        if (edges->all.items + edges->all.count - edge > PREFETCH_EDGES)
            __builtin_prefetch(filter.user ? (const void *)edge[PREFETCH_EDGES].of
                                           : edge[PREFETCH_EDGES].size);
        if ((filter.except && edge->of == filter.except) ||
            (filter.user && strcmp(edge->of->head.user, filter.user) != 0))
            continue;
        if (edge->at_s > start_s) {
            add_step(timeline, start_s, &sum);
            start_s = edge->at_s;
        }
        for (size_t kind = 0; kind < timeline->kinds; kind++)
            sum.of[kind] += edge->count * edge->size->of[kind];
    }
    add_step(timeline, start_s, &sum);
}

void timeline_free(struct timeline *timeline)
{
    ARRAY_FREE(&timeline->starts);
    ARRAY_FREE(&timeline->amounts);
}

size_t timeline_step_at(const struct timeline *timeline, int64_t at_s)
{
    size_t low = 0, high = timeline->starts.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (timeline->starts.items[middle] <= at_s)
            low = middle;
        else
            high = middle;
    }
    return low;
}
