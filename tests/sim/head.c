/* The shell around a real allocator core: passes, commits, and only then commands. */
#include <inttypes.h>

#include "tests/sim/sim.h"

enum { PASSES_MAX = 20000 };

static struct cluster_time time_now(const struct sim *sim)
{
    return (struct cluster_time){sim->now_ms, INT64_C(1800000000000) + sim->now_ms + sim->wall_offset_ms};
}

void head_set_time(struct sim *sim)
{
    if (strikes(sim, 400)) {
        sim->wall_offset_ms = between(sim, -3600, 3600) * 1000;
        sim->clock_jumped_ms = sim->now_ms;
        trace(sim, "FAULT the wall clock is now off by %" PRId64 " s", sim->wall_offset_ms / 1000);
    }
    if (sim->cluster)
        cluster_set_time(sim->cluster, time_now(sim));
}

void head_destroy(struct sim *sim)
{
    cluster_destroy(sim->cluster);
    sim->cluster = NULL;
    ARRAY_FOREACH (effects, &sim->uncommitted)
        effects_free(effects);
    ARRAY_FREE(&sim->uncommitted);
}

static bool crashes(struct sim *sim, int64_t times, const char *when)
{
    if (!strikes(sim, times))
        return false;
    trace(sim, "FAULT the allocator dies %s", when);
    head_destroy(sim);
    for (size_t i = 0; i < sim->machine_count; i++)
        link_close(&sim->machines[i], SIDE_HEAD);
    sim->head_back_ms = sim->now_ms + between(sim, 0, one_in(sim, 8) ? 10000 : 500);
    return true;
}

static void expect(struct sim *sim, int (*check)(const struct cluster *, struct err *))
{
    struct err err;
    if (check(sim->cluster, &err) < 0)
        sim_fail(sim, "%s", err.message);
}

static void collect_effects(struct sim *sim)
{
    if (!cluster_has_effects(sim->cluster))
        return;
    struct effects effects = cluster_take_effects(sim->cluster);
    expect(sim, check_books);
    ARRAY_FOREACH (event, &effects.events) {
        trace(sim, "%-11s job %" PRIu64 ".%" PRIu32 " attempt %" PRIu32 " %s: %s",
              event_kind_names[event->kind], event->id.job, event->id.index, event->id.attempt, event->node,
              event->detail);
        sim->tally->promotions += event->kind == EVENT_PROMOTED;
        sim->tally->demotions += event->kind == EVENT_DEMOTED;
        sim->tally->evictions += event->kind == EVENT_EVICTED;
    }
    ARRAY_FOREACH (attempt, &effects.ended_attempts)
        sim->tally->time_limits += attempt->end.reason == END_TIME_LIMIT;
    operator_check(sim, &effects);
    ARRAY_PUSH(&sim->uncommitted, effects);
}

void head_schedule(struct sim *sim)
{
    collect_effects(sim);
    size_t passes = 0;
    for (; cluster_wants_pass(sim->cluster); passes++) {
        if (passes == PASSES_MAX)
            sim_fail(sim, "the line never comes to rest");
        if (sim->pass_budget == 1)
            schedule_one_checked(sim);
        else
            cluster_schedule(sim->cluster, sim->pass_budget);
        collect_effects(sim);
    }
    if (passes == 0 && sim->now_ms % 1000 != 0)
        return;
    expect(sim, check_line_is_still);
    expect(sim, check_plans);
    struct err err;
    if (check_reservations_served(sim->cluster, &err) < 0)
        sim_fail(sim, "%s", err.message);
}

static void send_command(struct sim *sim, const struct command *command)
{
    for (size_t i = 0; i < sim->machine_count; i++)
        if (sim->machines[i].session == command->session)
            link_send(&sim->machines[i], SIDE_HEAD, &command->message);
}

static void commit(struct sim *sim)
{
    if (sim->uncommitted.count == 0 || crashes(sim, 150, "before a commit"))
        return;
    if (strikes(sim, 100)) {
        sim->disk_mended_ms = sim->now_ms + between(sim, 0, 3000);
        trace(sim, "FAULT commits fail until %.2fs", (double)sim->disk_mended_ms / 1000);
    }
    if (sim->now_ms < sim->disk_mended_ms)
        return;
    ARRAY_FOREACH (effects, &sim->uncommitted)
        store_commit(sim, effects);
    for (size_t group = 0; group < sim->uncommitted.count; group++) {
        struct effects *effects = &sim->uncommitted.items[group];
        ARRAY_FOREACH (command, &effects->commands) {
            if (crashes(sim, 200, "between two commands"))
                return;
            send_command(sim, command);
        }
    }
    ARRAY_FOREACH (effects, &sim->uncommitted)
        effects_free(effects);
    sim->uncommitted.count = 0;
}

void head_step(struct sim *sim)
{
    if (!sim->cluster && sim->now_ms >= sim->head_back_ms) {
        struct err err;
        sim->cluster = cluster_create(time_now(sim));
        if (cluster_configure(sim->cluster, &sim->config, &err) < 0)
            sim_fail(sim, "%s", err.message);
        store_restore(sim);
        expect(sim, check_books);
    }
    if (!sim->cluster)
        return;
    if (sim->now_ms % TICK_INTERVAL_MS == 0)
        cluster_tick(sim->cluster);
    head_schedule(sim);
    operator_step(sim);
    control_step(sim);
    users_step(sim);
    head_schedule(sim);
    commit(sim);
}
