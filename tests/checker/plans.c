/* Checks the plans by brute force, so only small ones. */
#include <errno.h>
#include <inttypes.h>

#include "allocator/core/plan.h"
#include "tests/checker/checker.h"

struct tallied {
    const struct cluster *cluster;
    const struct queue_plan *plan;
    const char *user; /* NULL: everyone. */
    bool only_safe;
};

struct resources checked_amount(const struct reservation *reservation, int64_t at_s)
{
    struct resources amount = {0};
    int64_t period_s = reservation->head.terms.period_s;
    ARRAY_FOREACH (slot, &reservation->slots) {
        const struct booked_stage *stage = &reservation->stages.items[slot->stage];
        int64_t since_s = at_s - slot->start_s;
        if (since_s >= 0 && (period_s ? since_s % period_s : since_s) < stage->duration_s)
            resources_add_times(&amount, &stage->size, slot->count);
    }
    return amount;
}

static struct resources booked_at(struct tallied who, int64_t at_s)
{
    struct resources sum = {0};
    ARRAY_FOREACH (slot, &who.cluster->reservations) {
        const struct reservation *reservation = *slot;
        if (reservation->plan != who.plan || (who.only_safe && reservation->at_risk) ||
            (who.user && strcmp(who.user, reservation->head.user) != 0))
            continue;
        struct resources amount = checked_amount(reservation, at_s);
        resources_add(&sum, &amount);
    }
    return sum;
}

/* Only the resources that `used` has. */
static bool within(const struct resources *sum, const struct resources *used, const struct resources *whole,
                   double factor)
{
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        if (used->of[kind] > 0 && (double)sum->of[kind] > (double)whole->of[kind] * factor * (1 + 1e-12))
            return false;
    return true;
}

static void slide(struct resources *window, struct resources entering, struct resources leaving)
{
    resources_add(window, &entering);
    resources_subtract(window, &leaving);
}

int check_booking(const struct cluster *cluster, const struct reservation *reservation, int64_t span_s,
                  struct err *err)
{
    const struct queue *queue = reservation->plan->queue;
    const struct booking_quota *quota = &queue->config->quota;
    struct tallied everyone = {cluster, reservation->plan, NULL, false}, user = everyone;
    user.user = reservation->head.user;
    bool averaged = quota->average_percent < quota->max_percent;
    int64_t margin_s = averaged ? quota->window_s : 0, from_s = reservation->head.start_s - margin_s;
    struct resources window = {0}, used_in_window = {0}, none = {0};
    for (int64_t at_s = from_s; at_s < reservation->head.start_s + span_s + margin_s; at_s++) {
        struct resources used = checked_amount(reservation, at_s), all = booked_at(everyone, at_s),
                         own = booked_at(user, at_s);
        bool full = at_s - quota->window_s >= from_s;
        slide(&window, own, full ? booked_at(user, at_s - quota->window_s) : none);
        slide(&used_in_window, used, checked_amount(reservation, at_s - quota->window_s));
        const char *broken = NULL;
        if (!within(&all, &used, &queue->guarantee, 1))
            broken = "its plan";
        else if (!within(&own, &used, &queue->guarantee, quota->max_percent / 100))
            broken = "its user's quota";
        else if (averaged && !within(&window, &used_in_window, &queue->guarantee,
                                     quota->average_percent / 100 * (double)quota->window_s))
            broken = "its user's average quota";
        if (broken)
            return err_set(err, -EINVAL, "reservation %" PRIu64 " exceeds %s at %" PRId64,
                           reservation->head.id, broken, at_s);
    }
    return 0;
}

int check_plans(const struct cluster *cluster, struct err *err)
{
    int64_t at_s = cluster->followed_s;
    ARRAY_FOREACH (slot, &cluster->reservations) {
        const struct reservation *reservation = *slot;
        const struct queue_plan *plan = reservation->plan;
        struct resources amount = checked_amount(reservation, at_s), capacity = plan_capacity(plan);
        struct resources all = booked_at((struct tallied){cluster, plan, NULL, false}, at_s);
        const struct resources *given =
            reservation->leaf ? &reservation->leaf->guarantee : &reservation->guarantee;
        if (!resources_fit(given, &amount) ||
            (resources_fit(&all, &capacity) && !resources_fit(&amount, given)))
            return err_set(err, -EINVAL, "reservation %" PRIu64 " is not guaranteed what it booked",
                           reservation->head.id);
        if (plan->assess_at_s <= at_s)
            continue;
        /* A sum only rises where a slot begins. */
        ARRAY_FOREACH (own, &reservation->slots) {
            struct resources safe =
                booked_at((struct tallied){cluster, plan, NULL, true}, later(own->start_s, at_s));
            if (!resources_fit(&safe, &plan->assured))
                return err_set(err, -EINVAL, "the plan of queue '%s' is overbooked, and does not say so",
                               plan->name);
        }
    }
    return 0;
}
