/* How long the allocator's core takes to book into a large plan. Exits 1 if it misses a target. */
#include <errno.h>
#include <stdio.h>
#include <time.h>

#include "allocator/core/view.h"
#include "shared/units.h"

enum {
    SAMPLES = 41,
    NODES = 100,
    NODE_CPUS = 32,
    USERS = 50,
    DAY_S = 24 * 3600,
    SMALL = 1000,
    LARGE = 10000
};

enum { SCRATCH_BYTES = 64 << 20, CACHE_LINE_BYTES = 64 };

static const double TARGET_MS = 10;
/* Ten times the plan, with some room for noise. */
static const double GROWTH_MAX = 12;
static const int64_t START_S = 1800000000;

struct bench {
    struct cluster *cluster;
    int64_t span_s; /* Grows with the plan, which keeps it equally dense. */
    uint64_t random;
};

struct timing {
    double accepted_ms, refused_ms, idle_turn_us;
};

static double ms_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* A daemon does other work between bookings. Without this, only the small plan would stay in the caches. */
static void cool_caches(volatile char *scratch)
{
    for (size_t i = 0; i < SCRATCH_BYTES; i += CACHE_LINE_BYTES)
        scratch[i]++;
}

static int64_t below(struct bench *bench, int64_t bound)
{
    bench->random = bench->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int64_t)(bench->random >> 33) % bound;
}

static struct cluster *make_cluster(void)
{
    struct cluster *cluster = cluster_create((struct cluster_time){1, 1000 * START_S});
    struct cluster_config config = cluster_config_default();
    struct queue_config queue = queue_config_default("plan");
    struct err err;
    queue.guarantee = (struct share){.form = SHARE_FRACTION, .fraction = 1};
    queue.reservable = true;
    queue.quota.average_percent = 50;
    ARRAY_PUSH(&config.queues, queue);
    INVARIANT(cluster_configure(cluster, &config, &err) == 0);
    cluster_config_free(&config);
    for (int i = 0; i < NODES; i++) {
        struct node_record node = {.description.capacity = {.cpu_milli = NODE_CPUS * MILLI_PER_CPU,
                                                            .memory_bytes = NODE_CPUS * GIB}};
        text_format(node.description.name, NAME_SIZE, "n%d", i);
        INVARIANT(cluster_restore_node(cluster, &node, &err) == 0);
    }
    return cluster;
}

static int book(struct bench *bench, int64_t arrival_s, uint32_t count, uint64_t *id)
{
    char user[NAME_SIZE];
    text_format(user, sizeof user, "u%d", (int)below(bench, USERS));
    struct stage stage = {.count = count, .duration_s = 600 + below(bench, 7200)};
    struct reservation_spec spec = {
        .who.user = user,
        .terms = {.arrival_s = START_S + arrival_s, .deadline_s = START_S + arrival_s + DAY_S / 4},
        .stage_count = 1,
        .stages = &stage};
    int rc = cluster_reserve(bench->cluster, &spec, id, &(struct refusal){0}, &(struct err){0});
    struct effects effects = cluster_take_effects(bench->cluster);
    effects_free(&effects);
    return rc;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *samples)
{
    qsort(samples, SAMPLES, sizeof *samples, compare_doubles);
    return samples[SAMPLES / 2];
}

/* Accepted in the middle of the plan, and refused after a search through all of it. */
static struct timing measure(size_t size)
{
    struct bench bench = {make_cluster(), (int64_t)size * 300, 1};
    uint64_t id;
    while (view_reservation_count(bench.cluster) < size)
        book(&bench, 60 + below(&bench, bench.span_s), (uint32_t)(1 + below(&bench, 200)), &id);
    AUTO_FREE char *scratch = xcalloc(SCRATCH_BYTES, 1);
    double accepted[SAMPLES], refused[SAMPLES], idle[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++) {
        cool_caches(scratch);
        double start = ms_now();
        INVARIANT(book(&bench, bench.span_s / 2, 100, &id) == 0);
        accepted[i] = ms_now() - start;
        INVARIANT(cluster_delete_reservation(bench.cluster, id, &(struct principal){0}, true,
                                             &(struct err){0}) == 0);
        cool_caches(scratch);
        start = ms_now();
        INVARIANT(book(&bench, DAY_S, NODES * NODE_CPUS, &id) == -ENOSPC);
        refused[i] = ms_now() - start;
        start = ms_now();
        cluster_tick(bench.cluster);
        cluster_schedule(bench.cluster, PLACEMENTS_PER_PASS);
        idle[i] = ms_now() - start;
    }
    cluster_destroy(bench.cluster);
    struct timing timing = {median(accepted), median(refused), 1e3 * median(idle)};
    printf("%12zu %12.3f %12.3f %18.1f\n", size, timing.accepted_ms, timing.refused_ms, timing.idle_turn_us);
    return timing;
}

int main(void)
{
    printf("%12s %12s %12s %18s\n", "reservations", "accepted, ms", "refused, ms", "tick and pass, us");
    struct timing small = measure(SMALL), large = measure(LARGE);
    double growth = (large.accepted_ms + large.refused_ms) / (small.accepted_ms + small.refused_ms);
    bool met = large.accepted_ms < TARGET_MS && large.refused_ms < TARGET_MS && growth <= GROWTH_MAX;
    printf("%d times the plan takes %.1f times as long. Targets: under %g ms, and at most %g times: %s\n",
           LARGE / SMALL, growth, TARGET_MS, GROWTH_MAX, met ? "met" : "MISSED");
    return !met;
}
