#include "tests/unit/allocator_core/bookings.h"

#include <inttypes.h>

#include "shared/units.h"

struct outcome try_book(struct world *world, struct booking booking)
{
    struct stage stages[COUNT_OF(booking.stages)];
    struct reservation_spec spec = {
        .who.user = booking.user ? booking.user : "u",
        .queue = booking.queue,
        .terms = {"", START_S + booking.from_s, START_S + booking.to_s, booking.period_s, booking.order},
        .stages = stages};
    for (const struct stage_ask *ask = booking.stages; spec.stage_count < COUNT_OF(stages) && ask->count;
         ask++) {
        struct resource_spec units = {.cpu_milli = ask->units * MILLI_PER_CPU,
                                      .memory_bytes = ask->units * GIB};
        stages[spec.stage_count++] =
            (struct stage){ask->size ? spec_of(ask->size) : units, ask->count, ask->gang, ask->duration_s};
    }
    struct outcome outcome = {.id = booking.changes};
    outcome.rc =
        booking.changes
            ? cluster_change_reservation(world->cluster, outcome.id, &spec, &outcome.refusal, &outcome.err)
            : cluster_reserve(world->cluster, &spec, &outcome.id, &outcome.refusal, &outcome.err);
    return outcome;
}

uint64_t book(struct world *world, struct booking booking)
{
    struct outcome outcome = try_book(world, booking);
    if (outcome.rc < 0)
        fail_msg("%s", outcome.err.message);
    world_settle(world);
    return outcome.id;
}

uint64_t book_block(struct world *world, int64_t from_s, int64_t to_s, uint32_t units)
{
    return BOOK(world, from_s, to_s, {{1, units, 0, to_s - from_s}});
}

void unbook(struct world *world, uint64_t id)
{
    assert_int_equal(cluster_delete_reservation(world->cluster, id, &(struct principal){.user = "root"}, true,
                                                &(struct err){0}),
                     0);
    world_settle(world);
}

const char *plan_of(const struct world *world, uint64_t id)
{
    static char text[DETAIL_SIZE];
    struct reservation_record record;
    assert_true(view_reservation_record(world->cluster, id, &record));
    struct plan_view plan = view_record_plan(&record);
    text[0] = '\0';
    ARRAY_FOREACH (step, &plan.steps)
        text_append(text, sizeof text, "%s%" PRId64 "-%" PRId64 ":%s", text[0] ? " " : "",
                    step->start_s - START_S, step->end_s - START_S,
                    cpus_text(step->amounts.of[RESOURCE_CPU]).text);
    ARRAY_FREE(&plan.steps);
    return text;
}

struct reservation_view reservation_of(const struct world *world, uint64_t id)
{
    struct reservation_view view;
    assert_true(view_reservation(world->cluster, id, &view));
    return view;
}

void set_clock(struct world *world, int64_t at_s)
{
    world->now.wall_ms = 1000 * (START_S + at_s);
    cluster_set_time(world->cluster, world->now);
    cluster_tick(world->cluster);
    world_settle(world);
}
