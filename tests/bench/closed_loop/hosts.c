#include "tests/bench/closed_loop/hosts.h"

#include <math.h>

#include "shared/units.h"

enum {
    OWNER_RAMP_S = 30, /* From one row's use to the next. */
    BORROWER_RAMP_MS = 30 * 1000,
    LONGEST_JOB_MINUTES = 240,
};

/* SplitMix64's finaliser, as a number from 0 to 1. */
static double draw(uint64_t seed)
{
    seed *= 0x9e3779b97f4a7c15;
    seed = (seed ^ seed >> 30) * 0xbf58476d1ce4e5b9;
    seed = (seed ^ seed >> 27) * 0x94d049bb133111eb;
    return ldexp((double)(seed ^ seed >> 31), -64);
}

struct job job_numbered(uint64_t number)
{
    int64_t request_bytes = (1 + (int64_t)(4 * draw(3 * number))) * GIB;
    return (struct job){.number = number,
                        .work_us = (int64_t)(60e6 * pow(LONGEST_JOB_MINUTES, draw(3 * number + 1))),
                        .request_bytes = request_bytes,
                        .full_bytes = (int64_t)((double)request_bytes * (0.5 + 0.5 * draw(3 * number + 2)))};
}

static void follow_trace(struct host *host, int64_t now_ms)
{
    struct trace_row *const *rows = host->node->rows;
    double time_s = rows[0]->time_s + (double)now_ms / 1000;
    while (host->row + 1 < host->node->row_count && rows[host->row + 1]->time_s <= time_s)
        host->row++;
    const struct trace_row *from = rows[host->row - (host->row > 0)], *to = rows[host->row];
    double along = lower(1, (time_s - to->time_s) / OWNER_RAMP_S), share[LENT_KINDS];
    for (size_t kind = 0; kind < LENT_KINDS; kind++)
        share[kind] = lower(1, (1 - along) * from->used[kind] / from->capacity[kind] +
                                   along * to->used[kind] / to->capacity[kind]);
    host->owner_used =
        (struct usage){(int64_t)(share[RESOURCE_CPU] * (double)host->capacity.cpu_milli),
                       (int64_t)(share[RESOURCE_MEMORY] * (double)host->capacity.memory_bytes)};
}

void hosts_step(struct hosts *hosts)
{
    hosts->now_ms += STEP_MS;
    ARRAY_FOREACH (host, &hosts->list) {
        follow_trace(host, hosts->now_ms);
        host->used = host->owner_used;
        double left = (double)(host->capacity.cpu_milli - host->owner_used.cpu_milli);
        int64_t each = (int64_t)lower(MILLI_PER_CPU, left / higher(1, (double)host->borrowers.count));
        ARRAY_FOREACH (borrower, &host->borrowers) {
            double grown = lower(1, (double)(hosts->now_ms - borrower->started_ms) / BORROWER_RAMP_MS);
            borrower->used = (struct usage){each, (int64_t)(grown * (double)borrower->job.full_bytes)};
            borrower->cpu_us += each * STEP_MS;
            borrower->wait_us += (MILLI_PER_CPU - each) * STEP_MS;
            host->used.cpu_milli += each;
            host->used.memory_bytes += borrower->used.memory_bytes;
        }
        host->cpu_us += host->used.cpu_milli * STEP_MS;
        host->owner_cpu_us += host->owner_used.cpu_milli * STEP_MS;
        hosts->outcome.owners_us += host->owner_used.cpu_milli * STEP_MS;
        hosts->outcome.harvested_us += (host->used.cpu_milli - host->owner_used.cpu_milli) * STEP_MS;
        hosts->outcome.short_ms += host->used.memory_bytes > host->capacity.memory_bytes ? STEP_MS : 0;
    }
}

bool borrower_is_done(const struct borrower *borrower)
{
    return borrower->cpu_us >= borrower->job.work_us;
}

void host_end_borrower(struct hosts *hosts, struct host *host, struct borrower *borrower)
{
    bool done = borrower_is_done(borrower);
    hosts->outcome.finished += done;
    hosts->outcome.evictions += !done;
    hosts->outcome.lost_us += done ? 0 : borrower->cpu_us;
    host->used.memory_bytes -= borrower->used.memory_bytes;
    size_t after = --host->borrowers.count - (size_t)(borrower - host->borrowers.items);
    memmove(borrower, borrower + 1, after * sizeof *borrower);
}
