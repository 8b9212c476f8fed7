#include "allocator/core/reservation.h"

#include <inttypes.h>

#include "allocator/core/effects.h"
#include "allocator/core/job.h"
#include "allocator/core/plan_queue.h"
#include "allocator/core/queue.h"
#include "allocator/core/served.h"
#include "allocator/core/vacancy.h"

size_t reservation_position(const struct cluster *cluster, uint64_t id)
{
    size_t low = 0, high = cluster->reservations.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (cluster->reservations.items[middle]->head.id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct reservation *reservation_find(const struct cluster *cluster, uint64_t id)
{
    size_t position = reservation_position(cluster, id);
    bool found =
        position < cluster->reservations.count && cluster->reservations.items[position]->head.id == id;
    return found ? cluster->reservations.items[position] : NULL;
}

void reservation_to_record(const struct cluster *cluster, const struct reservation *reservation,
                           struct reservation_record *out)
{
    *out = (struct reservation_record){.head = reservation->head};
    ARRAY_FOREACH (stage, &reservation->stages) {
        struct stage *named = &out->stages[out->stage_count++];
        *named = (struct stage){.count = stage->count, .gang = stage->gang, .duration_s = stage->duration_s};
        resources_to_spec(&cluster->names, &stage->size, &named->size);
    }
    ARRAY_FOREACH (slot, &reservation->slots)
        out->slots[out->slot_count++] = *slot;
}

void reservation_save(struct cluster *cluster, const struct reservation *reservation)
{
    reservation_to_record(cluster, reservation, ARRAY_ADD(&cluster->effects.reservations));
}

void reservation_free_parts(struct reservation *reservation)
{
    ARRAY_FREE(&reservation->stages);
    ARRAY_FREE(&reservation->slots);
}

static bool change_order(const struct heap_item *a, const struct heap_item *b)
{
    const struct reservation *first = OWNER_OF(a, struct reservation, in_changes),
                             *second = OWNER_OF(b, struct reservation, in_changes);
    return first->next_change_s != second->next_change_s ? first->next_change_s < second->next_change_s
                                                         : first->head.id < second->head.id;
}

static void set_amount(struct reservation *reservation, const struct resources *amount)
{
    struct queue_plan *plan = reservation->plan;
    bool was_current = !resources_are_zero(&reservation->amount), is_current = !resources_are_zero(amount);
    plan->amounts_changed |= was_current || is_current || reservation->leaf;
    reservation->amount = *amount;
    if (plan->at_risk_count > 0)
        plan->assess_at_s = 0;
    if (was_current && !is_current) {
        DL_DELETE(plan->current, reservation);
        reservation->guarantee = *amount;
    } else if (is_current && !was_current) {
        struct reservation *older = plan->current ? plan->current->prev : NULL;
        while (older && older->head.id > reservation->head.id)
            older = older == plan->current ? NULL : older->prev;
        DL_APPEND_ELEM(plan->current, older, reservation);
    }
}

static void look_again_now(struct cluster *cluster, struct reservation *reservation)
{
    reservation->next_change_s = INT64_MIN;
    heap_place(&cluster->reservation_changes, &reservation->in_changes, change_order);
}

static void take_terms(struct cluster *cluster, struct reservation *reservation,
                       const struct reservation *draft)
{
    reservation->head = draft->head;
    reservation->stages = draft->stages;
    reservation->slots = draft->slots;
    reservation->peak = (struct resources){0};
    ARRAY_FOREACH (slot, &reservation->slots) {
        int64_t next_s;
        struct resources amount = reservation_amount_at(reservation, slot->start_s, &next_s);
        resources_raise(&reservation->peak, &amount);
    }
    plan_add(reservation->plan, reservation);
    look_again_now(cluster, reservation);
}

struct reservation *reservation_enter(struct cluster *cluster, const struct reservation *draft)
{
    struct reservation *reservation = xcalloc(1, sizeof *reservation);
    reservation->plan = draft->plan;
    reservation->plan->count++;
    take_terms(cluster, reservation, draft);
    size_t position = reservation_position(cluster, draft->head.id);
    ARRAY_ADD(&cluster->reservations);
    struct reservation **place = &cluster->reservations.items[position];
    memmove(place + 1, place, (cluster->reservations.count - 1 - position) * sizeof *place);
    *place = reservation;
    return reservation;
}

static void keep_served(const struct cluster *cluster, const struct reservation *reservation,
                        const struct reservation *successor)
{
    struct queue_plan *plan = reservation->plan;
    int64_t window_s = plan->queue ? binding_window(&plan->queue->config->quota) : 0;
    served_add(&plan->served, reservation, successor, now_s(cluster) - window_s, now_s(cluster));
}

void reservation_replace(struct cluster *cluster, struct reservation *reservation,
                         const struct reservation *draft)
{
    keep_served(cluster, reservation, draft);
    plan_remove(reservation->plan, reservation);
    reservation_free_parts(reservation);
    take_terms(cluster, reservation, draft);
}

/* It stays in the lists until `forget_finished`, so that many can end for the price of one pass. */
static void finish(struct cluster *cluster, struct reservation *reservation, enum reservation_state state)
{
    struct queue_plan *plan = reservation->plan;
    keep_served(cluster, reservation, NULL);
    set_amount(reservation, &(struct resources){0});
    heap_remove(&cluster->reservation_changes, &reservation->in_changes, change_order);
    reservation->head.state = state;
    reservation->head.finished_ms = cluster->now.wall_ms;
    plan->count--;
    plan->at_risk_count -= reservation->at_risk;
    plan->has_finished = true;
    reservation_save(cluster, reservation);
    log_event(cluster, EVENT_RESERVATION, (struct event_subject){0}, "reservation %" PRIu64 " of %s %s",
              reservation->head.id, reservation->head.user,
              state == RESERVATION_ENDED ? "has ended" : "was deleted");
    for (struct job *job = cluster->jobs; job && reservation->leaf; job = job->hh.next)
        if (job->member->queue == reservation->leaf)
            job_move(cluster, job, plan->queue->ordinary);
}

static void forget_finished(struct cluster *cluster)
{
    size_t kept = 0;
    ARRAY_FOREACH (reservation, &cluster->reservations) {
        if ((*reservation)->head.state == RESERVATION_BOOKED) {
            cluster->reservations.items[kept++] = *reservation;
        } else {
            reservation_free_parts(*reservation);
            free(*reservation);
        }
    }
    cluster->reservations.count = kept;
}

void reservation_delete(struct cluster *cluster, struct reservation *reservation)
{
    finish(cluster, reservation, RESERVATION_DELETED);
    reservations_follow(cluster);
}

static void follow_amounts(struct cluster *cluster)
{
    if (now_s(cluster) < cluster->followed_s) { /* The clock was set back. */
        ARRAY_FOREACH (reservation, &cluster->reservations)
            if ((*reservation)->head.state == RESERVATION_BOOKED)
                look_again_now(cluster, *reservation);
        ARRAY_FOREACH (plan, &cluster->plans)
            (*plan)->assess_at_s = 0;
    }
    cluster->followed_s = now_s(cluster);
    for (struct heap_item *top; (top = heap_top(&cluster->reservation_changes));) {
        struct reservation *reservation = OWNER_OF(top, struct reservation, in_changes);
        if (reservation->next_change_s > now_s(cluster))
            break;
        struct resources amount =
            reservation_amount_at(reservation, now_s(cluster), &reservation->next_change_s);
        if (reservation->next_change_s == NEVER_S) {
            finish(cluster, reservation, RESERVATION_ENDED);
        } else {
            set_amount(reservation, &amount);
            heap_place(&cluster->reservation_changes, top, change_order);
        }
    }
}

void reservations_follow(struct cluster *cluster)
{
    queues_follow_capacity(cluster);
    follow_amounts(cluster);
    bool any_finished = false;
    ARRAY_FOREACH (slot, &cluster->plans) {
        struct queue_plan *plan = *slot;
        if (plan->has_finished)
            plan_remove(plan, NULL);
        if (plan->amounts_changed) {
            plan_divide(plan);
            cluster->shares_changed = cluster->room_freed = true;
            cluster->wants_walk[LINE_OWN] = cluster->wants_walk[LINE_BORROW] = true;
        }
        any_finished |= plan->has_finished;
        plan->has_finished = plan->amounts_changed = false;
    }
    if (any_finished)
        forget_finished(cluster);
}

void reservations_destroy(struct cluster *cluster)
{
    ARRAY_FOREACH (reservation, &cluster->reservations) {
        reservation_free_parts(*reservation);
        free(*reservation);
    }
    ARRAY_FOREACH (plan, &cluster->plans)
        plan_destroy(*plan);
    ARRAY_FREE(&cluster->reservations);
    ARRAY_FREE(&cluster->plans);
    ARRAY_FREE(&cluster->reservation_changes.slots);
}
