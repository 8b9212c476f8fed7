/* Users who book, change and delete at random. */
#include <errno.h>
#include <inttypes.h>

#include "allocator/core/reservation.h"
#include "shared/units.h"
#include "tests/sim/sim.h"

enum { BOOKINGS_MAX = 8, CHECKED_SPAN_S = 200 };

static const struct reservation *any_reservation(struct sim *sim)
{
    int64_t count = (int64_t)sim->cluster->reservations.count;
    return count ? sim->cluster->reservations.items[between(sim, 0, count - 1)] : NULL;
}

static struct reservation_spec any_booking(struct sim *sim, struct stage stages[3])
{
    struct reservation_spec spec = {
        .who.user = one_in(sim, 2) ? "ann" : "bob", .queue = one_in(sim, 2) ? "a" : "b.x", .stages = stages};
    spec.stage_count = one_in(sim, 2) ? 1 : (size_t)between(sim, 2, 3);
    for (struct stage *stage = stages; stage < stages + spec.stage_count; stage++) {
        *stage = (struct stage){.size = any_size(sim)};
        stage->gang = (uint32_t)between(sim, 1, 2);
        stage->count = stage->gang * (uint32_t)between(sim, 1, 3);
        stage->duration_s = between(sim, 1, 12);
    }
    spec.terms.order = (enum stage_order)between(sim, 0, ORDER_COUNT - 1);
    spec.terms.arrival_s = now_s(sim->cluster) + between(sim, -10, 10);
    spec.terms.deadline_s = spec.terms.arrival_s + between(sim, 10, 40);
    spec.terms.period_s = one_in(sim, 4) ? 20 * between(sim, 1, 3) : 0;
    return spec;
}

static void book_or_change(struct sim *sim, uint64_t id)
{
    struct stage stages[3];
    struct reservation_spec spec = any_booking(sim, stages);
    struct reservation_record before, after;
    struct refusal refusal;
    struct err err;
    bool changes = view_reservation_record(sim->cluster, id, &before);
    spec.by_admin = changes;
    spec.queue = changes ? NULL : spec.queue;
    int rc = changes ? cluster_change_reservation(sim->cluster, id, &spec, &refusal, &err)
                     : cluster_reserve(sim->cluster, &spec, &id, &refusal, &err);
    if (rc < 0 && changes &&
        (!view_reservation_record(sim->cluster, id, &after) || after.slot_count != before.slot_count ||
         after.head.end_s != before.head.end_s || memcmp(after.slots, before.slots, sizeof after.slots) != 0))
        sim_fail(sim, "a refused change has altered reservation %" PRIu64, id);
    if (rc == -ENOSPC && refusal.earliest_s && !changes) {
        spec.terms.deadline_s += refusal.earliest_s - spec.terms.arrival_s;
        spec.terms.arrival_s = refusal.earliest_s;
        if ((rc = cluster_reserve(sim->cluster, &spec, &id, &refusal, &err)) < 0)
            sim_fail(sim, "a booking is refused at the time that was offered for it: %s", err.message);
    }
    if (rc == 0 && check_booking(sim->cluster, reservation_find(sim->cluster, id), CHECKED_SPAN_S, &err) < 0)
        sim_fail(sim, "%s", err.message);
    sim->tally->bookings += rc == 0;
}

static void delete (struct sim *sim, const struct reservation *reservation)
{
    struct err err;
    if (cluster_delete_reservation(sim->cluster, reservation->head.id, &(struct principal){.user = "root"},
                                   true, &err) < 0)
        sim_fail(sim, "%s", err.message);
}

void bookings_step(struct sim *sim)
{
    /* A plan that goes on changing would go on demoting. */
    while (sim->phase != PHASE_BUSY && sim->cluster->reservations.count > 0)
        delete (sim, any_reservation(sim));
    if (sim->phase != PHASE_BUSY || !one_in(sim, 15))
        return;
    const struct reservation *reservation = any_reservation(sim);
    if (reservation && one_in(sim, 8))
        delete (sim, reservation);
    else if (reservation && one_in(sim, 4))
        book_or_change(sim, reservation->head.id);
    else if (sim->cluster->reservations.count < BOOKINGS_MAX)
        book_or_change(sim, 0);
}

void use_any_reservation(struct sim *sim, struct job_spec *spec)
{
    const struct reservation *reservation = any_reservation(sim);
    if (!reservation || one_in(sim, 2))
        return;
    spec->reservation = reservation->head.id;
    spec->queue = NULL;
    spec->by_admin = true;
}
