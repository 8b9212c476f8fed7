/* The rule of the YARN-1011 branch, with its default limits and the threshold of its tests: lend what the
 * last sample leaves below 75% of the node, and kill the newest borrowers when use passes 95% of the memory,
 * or 99% of the CPU five times running. It is a model of that rule, not YARN. */
#include "shared/units.h"
#include "tests/bench/closed_loop/hosts.h"

enum { SAMPLE_MS = 3000, BUSY_SAMPLES_MAX = 4 };

struct backlog {
    ARRAY(struct job) evicted; /* They go first. */
    uint64_t next;
};

static void take_back(struct hosts *hosts, struct host *host, int *busy_samples, struct backlog *backlog)
{
    struct usage over = {host->used.cpu_milli - host->capacity.cpu_milli * 99 / 100,
                         host->used.memory_bytes - host->capacity.memory_bytes / 100 * 95};
    *busy_samples = over.cpu_milli > 0 ? *busy_samples + 1 : 0;
    if (*busy_samples > BUSY_SAMPLES_MAX)
        *busy_samples = 0;
    else
        over.cpu_milli = 0;
    while (host->borrowers.count > 0 && (over.cpu_milli > 0 || over.memory_bytes > 0)) {
        struct borrower *newest = &host->borrowers.items[host->borrowers.count - 1];
        over.cpu_milli -= MILLI_PER_CPU;
        over.memory_bytes -= newest->job.request_bytes;
        ARRAY_PUSH(&backlog->evicted, newest->job);
        host_end_borrower(hosts, host, newest);
    }
}

static void lend(const struct hosts *hosts, struct host *host, struct backlog *backlog)
{
    struct usage room = {host->capacity.cpu_milli * 3 / 4 - host->used.cpu_milli,
                         host->capacity.memory_bytes / 4 * 3 - host->used.memory_bytes};
    for (; room.cpu_milli >= MILLI_PER_CPU; room.cpu_milli -= MILLI_PER_CPU) {
        size_t waiting = backlog->evicted.count;
        struct job job = waiting ? backlog->evicted.items[waiting - 1] : job_numbered(backlog->next);
        if ((room.memory_bytes -= job.request_bytes) < 0)
            return;
        backlog->evicted.count -= waiting > 0;
        backlog->next += waiting == 0;
        ARRAY_PUSH(&host->borrowers, ((struct borrower){.job = job, .started_ms = hosts->now_ms}));
    }
}

void run_threshold(struct hosts *hosts)
{
    struct backlog backlog = {.next = hosts->list.count + 1};
    AUTO_FREE int *busy_samples = xcalloc(hosts->list.count, sizeof *busy_samples);
    while (hosts->now_ms < hosts->end_ms) {
        hosts_step(hosts);
        ARRAY_FOREACH (host, &hosts->list) {
            for (size_t i = host->borrowers.count; i-- > 0;)
                if (borrower_is_done(&host->borrowers.items[i]))
                    host_end_borrower(hosts, host, &host->borrowers.items[i]);
            if (hosts->now_ms % SAMPLE_MS != 0)
                continue;
            take_back(hosts, host, &busy_samples[host - hosts->list.items], &backlog);
            lend(hosts, host, &backlog);
        }
    }
    ARRAY_FREE(&backlog.evicted);
}
