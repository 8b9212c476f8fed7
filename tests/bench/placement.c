/* How fast the allocator's core places containers and wins room back. Exits 1 if a target is missed. */
#include <stdio.h>
#include <time.h>

#include "allocator/core/view.h"
#include "shared/units.h"

enum { REPEATS = 5, NODE_CPUS = 32, PLACEMENTS = 100000, ENDS_PER_TURN = 256, TURN_MS = 5 };
enum { JOBS = 13000 }; /* Of 100 containers, so that over a million still wait at the end. */

struct scale {
    size_t nodes, queues, users;
};

struct running {
    uint64_t session;
    struct attempt_id id;
};

struct bench {
    struct cluster *cluster;
    ARRAY(struct running) running;
    size_t launches, demotions;
    uint64_t random;
};

static const uint8_t KEY[NODE_KEY_SIZE];

/* The core is one thread that never waits, so its CPU time is the real time that it needs of an idle machine.
 */
static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void receive(struct bench *bench, uint64_t session, struct message message)
{
    struct err err;
    INVARIANT(cluster_receive(bench->cluster, session, KEY, &message, &err) == 0);
}

static struct bench bench_create(struct scale scale)
{
    struct bench bench = {.cluster = cluster_create((struct cluster_time){1, 1}), .random = 1};
    struct cluster_config config = cluster_config_default();
    struct err err;
    for (size_t i = 0; i < scale.queues; i++) {
        struct queue_config queue = queue_config_default("");
        text_format(queue.name, sizeof queue.name, "q%zu", i);
        queue.guarantee = (struct share){.form = SHARE_FRACTION, .fraction = 1 / (double)scale.queues};
        ARRAY_PUSH(&config.queues, queue);
    }
    INVARIANT(cluster_configure(bench.cluster, &config, &err) == 0);
    cluster_config_free(&config);
    for (size_t i = 0; i < scale.nodes; i++) {
        struct node_description node = {
            .capacity = {.cpu_milli = NODE_CPUS * MILLI_PER_CPU, .memory_bytes = NODE_CPUS * 4 * GIB}};
        text_format(node.name, sizeof node.name, "n%05zu", i);
        receive(&bench, i + 1, (struct message){.kind = MESSAGE_HELLO, .hello.node = &node});
    }
    return bench;
}

static void bench_destroy(struct bench *bench)
{
    cluster_destroy(bench->cluster);
    ARRAY_FREE(&bench->running);
}

static void submit(struct bench *bench, size_t queue, size_t user, uint32_t count, int64_t cpus, int64_t gib)
{
    char queue_name[NAME_SIZE], user_name[NAME_SIZE];
    text_format(queue_name, sizeof queue_name, "q%zu", queue);
    text_format(user_name, sizeof user_name, "u%zu", user);
    struct job_spec spec = {.user = user_name,
                            .queue = queue_name,
                            .count = count,
                            .requeue = true,
                            .request = {.cpu_milli = cpus * MILLI_PER_CPU, .memory_bytes = gib * GIB}};
    uint64_t id;
    struct err err;
    INVARIANT(cluster_submit(bench->cluster, &spec, &id, &err) == 0);
}

/* Passes until the core rests, with agents that confirm every launch and report it. */
static void settle(struct bench *bench, uint64_t *launches_seen)
{
    while (cluster_wants_pass(bench->cluster)) {
        cluster_schedule(bench->cluster, PLACEMENTS_PER_PASS);
        struct effects effects = cluster_take_effects(bench->cluster);
        ARRAY_FOREACH (command, &effects.commands) {
            bench->demotions += command->message.kind == MESSAGE_RECLASS && command->message.reclass.borrower;
            if (command->message.kind != MESSAGE_LAUNCH)
                continue;
            struct running running = {command->session, command->message.launch.id};
            bench->launches++;
            ARRAY_PUSH(&bench->running, running);
            receive(bench, running.session,
                    (struct message){.kind = MESSAGE_STARTED, .started = {running.id, 1}});
            receive(bench, running.session,
                    (struct message){.kind = MESSAGE_REPORT,
                                     .report.launches_seen = ++launches_seen[running.session]});
        }
        effects_free(&effects);
    }
}

static void end_at_random(struct bench *bench)
{
    bench->random = bench->random * UINT64_C(6364136223846793005) + 1;
    struct running *slot = &bench->running.items[(bench->random >> 33) % bench->running.count];
    receive(bench, slot->session,
            (struct message){.kind = MESSAGE_ENDED, .ended = {slot->id, {.reason = END_EXITED}}});
    *slot = bench->running.items[--bench->running.count];
}

/* A full cluster with a long line of three sizes, where containers end at random and others take their place.
 */
static double placements_per_second(struct scale scale)
{
    static const int64_t sizes[][2] = {{1, 2}, {2, 16}, {4, 8}};
    struct bench bench = bench_create(scale);
    AUTO_FREE uint64_t *launches_seen = xcalloc(scale.nodes + 1, sizeof *launches_seen);
    for (size_t job = 0; job < JOBS; job++) {
        size_t user = job % scale.users;
        submit(&bench, user % scale.queues, user, 100, sizes[job % 3][0], sizes[job % 3][1]);
    }
    settle(&bench, launches_seen);
    bench.launches = 0;
    double start = seconds_now();
    for (int64_t now_ms = 1; bench.launches < PLACEMENTS; now_ms += TURN_MS) {
        cluster_set_time(bench.cluster, (struct cluster_time){now_ms, now_ms});
        for (size_t i = 0; i < ENDS_PER_TURN; i++)
            end_at_random(&bench);
        settle(&bench, launches_seen);
    }
    double rate = (double)bench.launches / (seconds_now() - start);
    INVARIANT(JOBS * 100 - bench.running.count - PLACEMENTS > 1000000);
    bench_destroy(&bench);
    return rate;
}

static double seconds_to_regain_half(struct scale scale)
{
    struct bench bench = bench_create(scale);
    AUTO_FREE uint64_t *launches_seen = xcalloc(scale.nodes + 1, sizeof *launches_seen);
    uint32_t slots = (uint32_t)scale.nodes * NODE_CPUS;
    submit(&bench, 0, 0, slots, 1, 4);
    settle(&bench, launches_seen);
    double start = seconds_now();
    submit(&bench, 1, 1, slots, 1, 4);
    settle(&bench, launches_seen);
    double seconds = seconds_now() - start;
    INVARIANT(bench.demotions == slots / 2 && bench.launches == slots + slots / 2);
    bench_destroy(&bench);
    return seconds;
}

static double seconds_to_join(struct scale scale)
{
    double start = seconds_now();
    struct bench bench = bench_create(scale);
    cluster_schedule(bench.cluster, PLACEMENTS_PER_PASS);
    double seconds = seconds_now() - start;
    bench_destroy(&bench);
    return seconds;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

struct series {
    double values[REPEATS];
};

static double show(const char *what, struct series series)
{
    qsort(series.values, REPEATS, sizeof *series.values, compare_doubles);
    printf("%-64s %8.6g (%.6g to %.6g)", what, series.values[REPEATS / 2], series.values[0],
           series.values[REPEATS - 1]);
    return series.values[REPEATS / 2];
}

static bool meets(const char *what, struct series series, double most)
{
    bool met = show(what, series) <= most;
    printf(", at most %g: %s\n", most, met ? "met" : "MISSED");
    return met;
}

int main(void)
{
    static const struct scale scales[] = {
        {100, 1, 1}, {10000, 1, 1}, {10000, 1000, 10000}, {10000, 100, 1000}};
    struct series rates[COUNT_OF(scales)], by_nodes, by_queues, regain, join;
    /* Side by side in each repeat, since a shared machine's speed drifts. */
    for (size_t repeat = 0; repeat < REPEATS; repeat++) {
        for (size_t i = 0; i < COUNT_OF(scales); i++)
            rates[i].values[repeat] = placements_per_second(scales[i]);
        by_nodes.values[repeat] = rates[0].values[repeat] / rates[1].values[repeat];
        by_queues.values[repeat] = rates[1].values[repeat] / rates[2].values[repeat];
        regain.values[repeat] = seconds_to_regain_half((struct scale){1000, 2, 2});
        join.values[repeat] = seconds_to_join((struct scale){10000, 10000, 0});
    }
    bool met = true;
    for (size_t i = 0; i < COUNT_OF(scales); i++) {
        char what[100];
        text_format(what, sizeof what, "placements a second: %zu nodes, %zu queues, %zu users",
                    scales[i].nodes, scales[i].queues, scales[i].users);
        double rate = show(what, rates[i]);
        if (scales[i].queues == 100) {
            met = rate >= 50000;
            printf(", at least 50000: %s", met ? "met" : "MISSED");
        }
        putchar('\n');
    }
    met &= meets("slowdown from 100 to 10,000 nodes", by_nodes, 3);
    met &= meets("slowdown from 1 queue to 1,000 with 10,000 users", by_queues, 3);
    met &= meets("seconds to regain half of 1,000 nodes", regain, 1);
    met &= meets("seconds for 10,000 nodes to join 10,000 queues", join, 5);
    return !met;
}
