/* Views of reservations and plans. */
#include <errno.h>

#include "allocator/core/reservation.h"
#include "allocator/core/timeline.h"

size_t view_reservation_count(const struct cluster *cluster)
{
    return cluster->reservations.count;
}

size_t view_reservation_after(const struct cluster *cluster, uint64_t id)
{
    return reservation_position(cluster, id) + (reservation_find(cluster, id) != NULL);
}

void view_reservation_at(const struct cluster *cluster, size_t position, struct reservation_view *out)
{
    const struct reservation *reservation = cluster->reservations.items[position];
    *out = (struct reservation_view){.head = &reservation->head,
                                     .at_risk = reservation->at_risk,
                                     .amount = reservation->amount,
                                     .guarantee = reservation->guarantee,
                                     .peak = reservation->peak};
    if (reservation->leaf) {
        out->allocated = reservation->leaf->taken[LINE_OWN];
        out->borrowed = reservation->leaf->taken[LINE_BORROW];
        out->jobs = reservation->leaf->job_count;
    }
}

bool view_reservation(const struct cluster *cluster, uint64_t id, struct reservation_view *out)
{
    if (!reservation_find(cluster, id))
        return false;
    view_reservation_at(cluster, reservation_position(cluster, id), out);
    return true;
}

bool view_reservation_record(const struct cluster *cluster, uint64_t id, struct reservation_record *out)
{
    const struct reservation *reservation = reservation_find(cluster, id);
    if (reservation)
        reservation_to_record(cluster, reservation, out);
    return reservation != NULL;
}

/* Frees the edges. */
static void add_steps(struct plan_view *view, struct edges *edges, int64_t from_s, int64_t to_s)
{
    struct timeline timeline = {.kinds = resource_kind_count(&view->names)};
    timeline_fill(&timeline, edges, from_s, (struct timeline_filter){0});
    for (size_t i = 0; i < timeline.starts.count && timeline.starts.items[i] < to_s; i++) {
        struct plan_step step = {
            timeline.starts.items[i], earlier(timeline_step_end(&timeline, i), to_s), {{0}}};
        memcpy(step.amounts.of, timeline_amounts(&timeline, i), timeline.kinds * sizeof *step.amounts.of);
        struct plan_step *last = view->steps.count ? &view->steps.items[view->steps.count - 1] : NULL;
        if (last && last->end_s == step.start_s &&
            memcmp(&last->amounts, &step.amounts, sizeof step.amounts) == 0)
            last->end_s = step.end_s;
        else if (!resources_are_zero(&step.amounts))
            ARRAY_PUSH(&view->steps, step);
    }
    timeline_free(&timeline);
    ARRAY_FREE(&edges->all);
}

struct plan_view view_record_plan(const struct reservation_record *record)
{
    struct plan_view view = {0};
    struct booked_stage stages[STAGES_MAX] = {0};
    struct err err;
    for (size_t i = 0; i < record->stage_count; i++) {
        stages[i].duration_s = record->stages[i].duration_s;
        if (resource_names_learn(&view.names, &record->stages[i].size, &err) < 0 ||
            resources_from_spec(&view.names, &record->stages[i].size, &stages[i].size, &err) < 0)
            return view; /* No cluster has that many names, so the record is damaged. */
    }
    struct edges edges = {0};
    for (size_t i = 0; i < record->slot_count; i++)
        if (record->slots[i].stage < record->stage_count)
            edges_add_slot(&edges, &record->slots[i], stages, NULL);
    edges_sort(&edges);
    add_steps(&view, &edges, 0, NEVER_S);
    return view;
}

int view_queue_plan(const struct cluster *cluster, const char *queue, int64_t from_s, int64_t to_s,
                    struct plan_view *out, struct err *err)
{
    *out = (struct plan_view){.names = cluster->names};
    struct queue_plan *plan = plan_named(cluster, queue);
    if (!plan || (!plan->queue && plan->count == 0))
        return err_set(err, -ENOENT, "there is no reservable queue '%s'", queue);
    if (from_s < 0 || to_s <= from_s || from_s > now_s(cluster) + HORIZON_S)
        return err_set(err, -EINVAL, "the times must be in order, and begin within %d days from now",
                       HORIZON_S / (24 * 3600));
    int64_t known_s = to_s;
    struct edges edges = plan_edges(plan, from_s, &known_s);
    if (known_s < to_s) {
        ARRAY_FREE(&edges.all);
        return err_set(err, -E2BIG,
                       "more than %d repetitions lie between those times: ask for a shorter stretch",
                       REPETITIONS_MAX);
    }
    add_steps(out, &edges, from_s, to_s);
    return 0;
}
