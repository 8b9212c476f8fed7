/* Runs seeds. Each is a cluster's life: busy, then still, then drained. */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

#include "shared/units.h"
#include "tests/sim/sim.h"

enum { BUSY_MS = 60000, SETTLING_MS = 45000, WATCHED_MS = 10000, DRAIN_MS_MAX = 3600 * 1000 };

static void run_for(struct sim *sim, int64_t ms)
{
    for (int64_t end_ms = sim->now_ms + ms; sim->now_ms < end_ms;) {
        sim->now_ms += STEP_MS;
        head_set_time(sim);
        for (size_t i = 0; i < sim->machine_count; i++) {
            machine_step(&sim->machines[i]);
            link_step(&sim->machines[i]);
            terms_check_machine(&sim->machines[i]);
        }
        head_step(sim);
    }
}

static bool all_is_done(const struct sim *sim)
{
    for (size_t i = 0; i < sim->machine_count; i++)
        if (sim->machines[i].processes.count > 0)
            return false;
    return store_all_finished(sim);
}

static void hold_still(struct sim *sim)
{
    sim->phase = PHASE_STILL;
    trace(sim, "demand is held still");
    run_for(sim, SETTLING_MS);
    uint64_t demotions = sim->tally->demotions;
    run_for(sim, WATCHED_MS);
    if (sim->tally->demotions > demotions)
        sim_fail(sim, "demotions go on though demand is still");
    for (size_t i = 0; i < sim->machine_count; i++)
        terms_check_limits_arrived(&sim->machines[i]);
}

static void drain(struct sim *sim)
{
    sim->phase = PHASE_DRAIN;
    trace(sim, "all limits are lifted, and work runs to its end");
    make_config(sim);
    for (int64_t deadline_ms = sim->now_ms + DRAIN_MS_MAX; !all_is_done(sim); run_for(sim, 1000))
        if (sim->now_ms > deadline_ms)
            sim_fail(sim, "some work never ends");
    store_check_results(sim);
}

static void run_seed(uint64_t seed, bool verbose, struct tally *tally)
{
    AUTO_FREE struct sim *sim = xcalloc(1, sizeof *sim);
    sim->seed = seed;
    sim->random = seed * UINT64_C(0x9E3779B97F4A7C15);
    sim->verbose = verbose;
    sim->tally = tally;
    sim->chasing_masters = seed % 200 == 0 ? CHASING_MASTERS : 0;
    sim->faulty = seed % 4 != 0;
    sim->preemption = sim->chasing_masters || seed % 3 != 0;
    sim->booking = !sim->chasing_masters && seed % 3 == 1;
    sim->timed = seed % 5 < 2;
    sim->pass_budget = !sim->chasing_masters && one_in(sim, 2) ? 1 : PLACEMENTS_PER_PASS;
    make_cluster(sim);
    make_config(sim);
    run_for(sim, sim->chasing_masters ? 6000 : BUSY_MS);
    hold_still(sim);
    drain(sim);

    head_destroy(sim);
    for (size_t i = 0; i < sim->machine_count; i++)
        machine_destroy(&sim->machines[i]);
    store_free(&sim->store);
    cluster_config_free(&sim->config);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"first", required_argument, NULL, 0},
                                            {"seeds", required_argument, NULL, 0},
                                            {"faults", required_argument, NULL, 0},
                                            {"verbose", no_argument, NULL, 0},
                                            {0}};
    enum { FIRST, SEEDS, FAULTS, VERBOSE };
    int64_t values[] = {[FIRST] = 1, [SEEDS] = 200, [FAULTS] = 0, [VERBOSE] = 0};
    struct err err = {"usage: sim [--first SEED] [--seeds N] [--faults AT_LEAST] [--verbose]"};
    for (int result, which; (result = getopt_long(argc, argv, "", options, &which)) != -1;) {
        if (result != 0 || integer_parse(optarg ? optarg : "1", 0, INT64_MAX, &values[which], &err) < 0) {
            fprintf(stderr, "%s\n", err.message);
            return 2;
        }
    }
    struct tally tally = {0};
    int64_t seeds = 0;
    for (; seeds < values[SEEDS] || tally.faults < (uint64_t)values[FAULTS]; seeds++)
        run_seed((uint64_t)(values[FIRST] + seeds), values[VERBOSE], &tally);
    printf("%" PRId64 " seeds held: %" PRIu64 " faults, %" PRIu64 " jobs, %" PRIu64 " starts, %" PRIu64
           " promotions, %" PRIu64 " demotions, %" PRIu64 " evictions, %" PRIu64
           " grants checked for order, %" PRIu64 " headrooms tried, %" PRIu64 " bookings, %" PRIu64
           " dependencies met and %" PRIu64 " failed, %" PRIu64 " time limits, %" PRIu64 " retries, %" PRIu64
           " jobs reopened, %" PRIu64 " backfills checked\n",
           seeds, tally.faults, tally.jobs, tally.starts, tally.promotions, tally.demotions, tally.evictions,
           tally.grants_checked, tally.probes, tally.bookings, tally.dependencies_met,
           tally.dependencies_failed, tally.time_limits, tally.retries, tally.reopenings, tally.backfills);
    return 0;
}
