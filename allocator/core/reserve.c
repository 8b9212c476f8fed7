/* Taking in bookings: new ones, changes, deletions and those that were stored. */
#include <errno.h>
#include <inttypes.h>

#include "allocator/core/access.h"
#include "allocator/core/effects.h"
#include "allocator/core/node.h"
#include "allocator/core/planner.h"
#include "allocator/core/queue.h"
#include "allocator/core/reservation.h"
#include "allocator/core/why.h"
#include "shared/units.h"

/* A window that only just holds its stages may have opened this long before the request comes in. */
enum { LATE_S_MAX = 60 };

#define TIME_S_MAX (INT64_C(1) << 40)

static int check_terms(const struct reservation_terms *terms, size_t stage_count, struct err *err)
{
    if (stage_count < 1 || stage_count > STAGES_MAX)
        return err_set(err, stage_count ? -E2BIG : -EINVAL, "a reservation needs from 1 to %d stages",
                       STAGES_MAX);
    if (terms->arrival_s < 0 || terms->deadline_s <= terms->arrival_s || terms->deadline_s > TIME_S_MAX)
        return err_set(err, -EINVAL,
                       "arrival and deadline must be Unix seconds, and the deadline the later one");
    if (terms->period_s && (terms->period_s < PERIOD_S_MIN || PERIOD_S_MAX % terms->period_s != 0))
        return err_set(
            err, -EINVAL,
            "the period must be at least %d s and divide a week evenly, as 15m, 1h, 8h, 1d and 7d do",
            PERIOD_S_MIN);
    if (terms->period_s && terms->deadline_s - terms->arrival_s > terms->period_s)
        return err_set(err, -EINVAL, "the window from arrival to deadline, %s, is longer than the period, %s",
                       duration_text(1000 * (terms->deadline_s - terms->arrival_s)).text,
                       duration_text(1000 * terms->period_s).text);
    return 0;
}

static int add_stage(const struct cluster *cluster, struct reservation *draft, const struct stage *stage,
                     struct err *err)
{
    struct booked_stage booked = {.count = stage->count,
                                  .gang = stage->gang ? stage->gang : stage->count,
                                  .duration_s = stage->duration_s};
    if (stage->count < 1 || stage->count > JOB_CONTAINERS_MAX)
        return err_set(err, -EINVAL, "count must be from 1 to %d", JOB_CONTAINERS_MAX);
    if (stage->count % booked.gang != 0)
        return err_set(err, -EINVAL, "%" PRIu32 " containers cannot be split into gangs of %" PRIu32,
                       stage->count, stage->gang);
    if (stage->duration_s < 1 || stage->duration_s > HORIZON_S)
        return err_set(err, -EINVAL, "the duration must be from 1 s to %d days", HORIZON_S / (24 * 3600));
    if (resources_from_spec(&cluster->names, &stage->size, &booked.size, err) < 0)
        return -EINVAL;
    booked.size = with_default_request(cluster, booked.size);
    ARRAY_PUSH(&draft->stages, booked);
    return 0;
}

static int check_fits_a_node(struct cluster *cluster, const struct reservation *draft, size_t stage,
                             struct refusal *refusal, struct err *err)
{
    struct room need = {.amounts = draft->stages.items[stage].size};
    if (node_find(cluster, MEASURE_CAPACITY, &need))
        return 0;
    const struct node *nearest = nearest_node(cluster, MEASURE_CAPACITY, &need);
    struct resources has = nearest ? nearest->capacity.amounts : (struct resources){0};
    size_t kind = 0;
    while (need.amounts.of[kind] <= has.of[kind])
        kind++;
    *refusal = (struct refusal){
        SHORT_OF_NODE, stage, kind, need.amounts.of[kind], has.of[kind], draft->head.terms.arrival_s, 0};
    explain_misfit(cluster, &need, err->message, sizeof err->message);
    return -ENOSPC;
}

static void postpone(struct reservation_terms *terms, int64_t periods)
{
    terms->arrival_s += periods * terms->period_s;
    terms->deadline_s += periods * terms->period_s;
}

/* The start of its latest occurrence that has begun, or else the present. */
static int64_t served_since(const struct reservation *reservation, int64_t at_s)
{
    if (!reservation || reservation->head.start_s > at_s)
        return at_s;
    int64_t period_s = reservation->head.terms.period_s;
    return period_s ? at_s - (at_s - reservation->head.start_s) % period_s : reservation->head.start_s;
}

static int place_in_window(const struct cluster *cluster, struct reservation *draft,
                           const struct reservation *replaces, struct refusal *refusal, struct err *err)
{
    const struct reservation_terms *terms = &draft->head.terms;
    int64_t now = now_s(cluster), least_s = draft_least_duration(draft),
            since_s = served_since(replaces, now);
    int64_t from_s = later(terms->arrival_s, since_s >= terms->arrival_s ? since_s : now);
    if (terms->deadline_s - least_s >= later(terms->arrival_s, now - LATE_S_MAX))
        from_s = earlier(from_s, terms->deadline_s - least_s);
    if (terms->deadline_s - from_s < least_s)
        return err_set(
            err, -EINVAL, "its stages take at least %s, and there is only %s from %s to the deadline",
            duration_text(1000 * least_s).text, duration_text(1000 * (terms->deadline_s - from_s)).text,
            from_s == terms->arrival_s ? "the arrival" : "now");
    int rc = planner_place(cluster, draft, replaces, from_s, refusal, err);
    if (rc == 0 && !terms->period_s && draft->head.end_s <= now)
        return err_set(err, -EINVAL,
                       "it began %s ago, so it would already be over: delete it, or give it a later arrival",
                       duration_text(1000 * (now - from_s)).text);
    return rc;
}

/* The draft has its plan and its head. */
static int place_draft(struct cluster *cluster, struct reservation *draft,
                       const struct reservation_spec *spec, const struct reservation *replaces,
                       struct refusal *refusal, struct err *err)
{
    struct reservation_terms *terms = &draft->head.terms;
    int64_t now = now_s(cluster);
    *terms = spec->terms;
    int rc = check_terms(terms, spec->stage_count, err);
    if (rc < 0)
        return rc;
    if (terms->period_s && terms->deadline_s <= now)
        postpone(terms, (now - terms->deadline_s) / terms->period_s + 1);
    if (terms->deadline_s <= now)
        return err_set(err, -EINVAL, "the deadline passed %s ago",
                       duration_text(1000 * (now - terms->deadline_s)).text);
    if (terms->deadline_s > now + HORIZON_S)
        return err_set(err, -E2BIG, "the deadline is more than the limit of %d days ahead",
                       HORIZON_S / (24 * 3600));
    for (size_t stage = 0; stage < spec->stage_count; stage++)
        if ((rc = add_stage(cluster, draft, &spec->stages[stage], err)) < 0 ||
            (rc = check_fits_a_node(cluster, draft, stage, refusal, err)) < 0)
            return spec->stage_count > 1 ? err_wrap(err, rc, "stage %zu", stage + 1) : rc;
    rc = place_in_window(cluster, draft, replaces, refusal, err);
    /* What is left of an open window may not do. But a change must not cut short an occurrence unasked. */
    bool running = replaces && !resources_are_zero(&replaces->amount);
    if (rc < 0 && terms->period_s && terms->arrival_s < now && !running) {
        postpone(terms, 1);
        rc = place_in_window(cluster, draft, replaces, refusal, err);
    }
    return rc;
}

static int check_may_book(const struct queue *queue, const struct reservation_spec *spec, struct err *err)
{
    if (!spec->by_admin && !access_may_submit(queue, &spec->who))
        return err_set(err, -EACCES, "user %s may not submit to queue '%s', nor book it", spec->who.user,
                       queue->name);
    if (queue->stopped)
        return err_set(err, -ESHUTDOWN, "queue '%s' is stopped, and takes no bookings", queue->name);
    return 0;
}

static int check_counts(const struct cluster *cluster, const char *user, struct err *err)
{
    if (cluster->reservations.count >= RESERVATIONS_MAX)
        return err_set(err, -EDQUOT, "the cluster is at its limit of %d reservations", RESERVATIONS_MAX);
    size_t count = 0;
    if (cluster->reservations.count >= RESERVATIONS_PER_USER_MAX)
        ARRAY_FOREACH (reservation, &cluster->reservations)
            count += strcmp((*reservation)->head.user, user) == 0;
    if (count >= RESERVATIONS_PER_USER_MAX)
        return err_set(err, -EDQUOT, "user %s is at the limit of %d reservations", user,
                       RESERVATIONS_PER_USER_MAX);
    return 0;
}

static void announce(struct cluster *cluster, const struct reservation *reservation, const char *what)
{
    reservation_save(cluster, reservation);
    log_event(cluster, EVENT_RESERVATION, (struct event_subject){0},
              "reservation %" PRIu64 " of %s was %s in queue %s: up to %s", reservation->head.id,
              reservation->head.user, what, reservation->head.queue,
              resources_text(&cluster->names, &reservation->peak).text);
    reservations_follow(cluster);
}

int cluster_reserve(struct cluster *cluster, const struct reservation_spec *spec, uint64_t *id,
                    struct refusal *refusal, struct err *err)
{
    struct queue *queue;
    int rc;
    queues_follow_capacity(cluster);
    if ((rc = access_find_reservable(cluster, &spec->who, spec->queue, &queue, err)) < 0 ||
        (rc = check_may_book(queue, spec, err)) < 0 || (rc = check_counts(cluster, spec->who.user, err)) < 0)
        return rc;
    struct reservation draft = {.head.booked_ms = cluster->now.wall_ms, .plan = queue->plan};
    text_copy(draft.head.user, sizeof draft.head.user, spec->who.user);
    text_copy(draft.head.queue, sizeof draft.head.queue, queue->name);
    if ((rc = place_draft(cluster, &draft, spec, NULL, refusal, err)) < 0) {
        reservation_free_parts(&draft);
        return rc;
    }
    *id = draft.head.id = ++cluster->totals.last_reservation_id;
    save_totals(cluster);
    announce(cluster, reservation_enter(cluster, &draft), "booked");
    return 0;
}

int cluster_change_reservation(struct cluster *cluster, uint64_t id, const struct reservation_spec *spec,
                               struct refusal *refusal, struct err *err)
{
    struct reservation *reservation;
    int rc;
    queues_follow_capacity(cluster);
    if ((rc = access_find_followed(cluster, id, spec->queue, &reservation, err)) < 0 ||
        (rc = access_check_reservation(reservation, &spec->who, spec->by_admin, err)) < 0 ||
        (rc = check_may_book(reservation->plan->queue, spec, err)) < 0)
        return rc;
    struct reservation draft = {.head = reservation->head, .plan = reservation->plan};
    if ((rc = place_draft(cluster, &draft, spec, reservation, refusal, err)) < 0) {
        reservation_free_parts(&draft);
        return rc;
    }
    reservation_replace(cluster, reservation, &draft);
    announce(cluster, reservation, "changed");
    return 0;
}

int cluster_delete_reservation(struct cluster *cluster, uint64_t id, const struct principal *who,
                               bool by_admin, struct err *err)
{
    struct reservation *reservation;
    int rc;
    if ((rc = access_find_reservation(cluster, id, &reservation, err)) < 0 ||
        (rc = access_check_reservation(reservation, who, by_admin, err)) < 0)
        return rc;
    reservation_delete(cluster, reservation);
    return 0;
}

static int read_record(struct cluster *cluster, const struct reservation_record *record,
                       struct reservation *draft, struct err *err)
{
    int rc = check_terms(&record->head.terms, record->stage_count, err);
    for (size_t i = 0; rc == 0 && i < record->stage_count; i++)
        if ((rc = resource_names_learn(&cluster->names, &record->stages[i].size, err)) == 0)
            rc = add_stage(cluster, draft, &record->stages[i], err);
    if (rc < 0)
        return rc;
    if (record->slot_count < 1 || record->slot_count > SLOTS_MAX)
        return err_set(err, -EINVAL, "it needs from 1 to %d slots", SLOTS_MAX);
    draft->head.start_s = NEVER_S;
    draft->head.end_s = 0;
    for (const struct slot *slot = record->slots; slot < record->slots + record->slot_count; slot++) {
        const struct stage *stage = slot->stage < record->stage_count ? &record->stages[slot->stage] : NULL;
        if (!stage || slot->count < 1 || slot->count > stage->count ||
            slot->start_s < record->head.terms.arrival_s ||
            slot->start_s > record->head.terms.deadline_s - stage->duration_s)
            return err_set(err, -EINVAL, "a slot contradicts its stages or its window");
        ARRAY_PUSH(&draft->slots, *slot);
        draft->head.start_s = earlier(draft->head.start_s, slot->start_s);
        draft->head.end_s = later(draft->head.end_s, slot->start_s + stage->duration_s);
    }
    return 0;
}

int cluster_restore_reservation(struct cluster *cluster, const struct reservation_record *record,
                                struct err *err)
{
    uint64_t id = record->head.id;
    if (id == 0 || id > cluster->totals.last_reservation_id || reservation_find(cluster, id) ||
        record->head.state != RESERVATION_BOOKED)
        return err_set(err, -EINVAL, "reservation %" PRIu64 " is stored twice, is over, or was never booked",
                       id);
    struct reservation draft = {.head = record->head};
    int rc = read_record(cluster, record, &draft, err);
    if (rc < 0) {
        reservation_free_parts(&draft);
        return err_wrap(err, rc, "reservation %" PRIu64, id);
    }
    draft.plan = plan_find_or_create(cluster, record->head.queue);
    draft.plan->assess_at_s = 0;
    reservation_enter(cluster, &draft);
    cluster->wants_walk[LINE_OWN] = true; /* The first pass follows the plans. */
    return 0;
}
