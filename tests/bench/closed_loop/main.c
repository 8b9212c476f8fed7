/* How much useful work lending adds to hosts that are booked in full. Exits 1 if Sublet loses 2% of the work
 * that it harvests, or leaves an owner short. */
#include <inttypes.h>
#include <math.h>

#include "shared/units.h"
#include "tests/bench/closed_loop/hosts.h"

#define LOST_SHARE_MAX 0.02
#define US_PER_HOUR 3.6e9

static struct outcome run(const struct trace *trace, size_t nodes, int64_t hours,
                          void (*policy)(struct hosts *))
{
    struct hosts hosts = {.end_ms = hours * 3600 * 1000};
    for (size_t i = 0; i < nodes; i++) {
        const struct trace_node *node = trace->nodes.items[i];
        const double *capacity = node->rows[0]->capacity;
        *ARRAY_ADD(&hosts.list) = (struct host){.node = node,
                                                .capacity = {llround(capacity[RESOURCE_CPU] * MILLI_PER_CPU),
                                                             llround(capacity[RESOURCE_MEMORY] / MIB) * MIB}};
    }
    policy(&hosts);
    ARRAY_FOREACH (host, &hosts.list)
        ARRAY_FREE(&host->borrowers);
    ARRAY_FREE(&hosts.list);
    return hosts.outcome;
}

static void run_owners_alone(struct hosts *hosts)
{
    while (hosts->now_ms < hosts->end_ms)
        hosts_step(hosts);
}

/* Borrowers that still run at the end count with what they have done. */
static double useful_hours(const struct outcome *outcome)
{
    return (double)(outcome->owners_us + outcome->harvested_us - outcome->lost_us) / US_PER_HOUR;
}

static double lost_share(const struct outcome *outcome)
{
    return outcome->harvested_us ? (double)outcome->lost_us / (double)outcome->harvested_us : 0;
}

static void print_row(const char *title, const struct outcome *outcome)
{
    printf("%-18s %16.0f %9.2f%% %9" PRId64 " %9" PRId64 " %14" PRId64 " s\n", title, useful_hours(outcome),
           100 * lost_share(outcome), outcome->finished, outcome->evictions, outcome->short_ms / 1000);
}

int main(int count, char **arguments)
{
    struct err err = {"usage: bench_closed_loop NODES HOURS < TRACE.csv"};
    struct trace trace = {0};
    int64_t nodes, hours;
    if (count != 3 || trace_read(stdin, NULL, &trace, &err) < 0 ||
        integer_parse(arguments[1], 1, (int64_t)trace.nodes.count, &nodes, &err) < 0 ||
        integer_parse(arguments[2], 1, llround((trace.last_s - trace.first_s) / 3600), &hours, &err) < 0) {
        fprintf(stderr, "%s\n", err.message);
        trace_free(&trace);
        return 2;
    }
    struct outcome alone = run(&trace, (size_t)nodes, hours, run_owners_alone);
    struct outcome threshold = run(&trace, (size_t)nodes, hours, run_threshold);
    struct outcome sublet = run(&trace, (size_t)nodes, hours, run_cores);
    trace_free(&trace);

    printf("%-18s %16s %10s %9s %9s %16s\n", "", "useful CPU-hours", "work lost", "finished", "evicted",
           "owners short");
    print_row("No lending", &alone);
    print_row("YARN's threshold", &threshold);
    print_row("Sublet", &sublet);
    bool met = sublet.finished > 0 && lost_share(&sublet) < LOST_SHARE_MAX && sublet.short_ms == 0;
    printf("Sublet does %.2f times the useful work of no lending, and %.2f times that of the threshold.\n"
           "Under 2%% of the harvest lost, and no owner short: %s\n",
           useful_hours(&sublet) / useful_hours(&alone), useful_hours(&sublet) / useful_hours(&threshold),
           met ? "met" : "MISSED");
    return !met;
}
