#include "allocator/daemon/pace.h"

#include <sys/param.h>

enum {
    LAGGING_MS = REPORT_INTERVAL_MS / 2, /* Keeps reports fresher than the shortest node_timeout needs. */
    OVERLOADED_TICKS = 4,                /* One stall, however long, is no overload. */
    /* Of a tick behind a backlog. Every node still has its turn, and a dead one must be lost in the end. */
    COUNTED_MS = TICK_INTERVAL_MS / 10,
};

void pace_note_pass(struct pace *pace, int64_t duration_ns)
{
    struct pace_interval *interval = &pace->intervals[pace->current];
    interval->passes++;
    interval->pass_ns += duration_ns;
    interval->longest_pass_ns = MAX(interval->longest_pass_ns, duration_ns);
}

int64_t pace_tick(struct pace *pace, int64_t now_ms, int64_t link_lag_ms)
{
    int64_t elapsed_ms = pace->ticked_ms ? now_ms - pace->ticked_ms : 0;
    int64_t late_ms = MAX(0, elapsed_ms - TICK_INTERVAL_MS), lag_ms = MAX(late_ms, link_lag_ms);
    pace->ticked_ms = now_ms;
    pace->current = (pace->current + 1) % PACE_TICKS;
    pace->intervals[pace->current] = (struct pace_interval){.lag_ms = lag_ms};
    pace->lagging_ticks = lag_ms > LAGGING_MS ? pace->lagging_ticks + 1 : 0;
    return link_lag_ms > LAGGING_MS ? MAX(late_ms, elapsed_ms - COUNTED_MS) : late_ms;
}

struct loop_view pace_view(const struct pace *pace)
{
    struct pace_interval all = {0};
    for (const struct pace_interval *one = pace->intervals; one < pace->intervals + PACE_TICKS; one++) {
        all.lag_ms = MAX(all.lag_ms, one->lag_ms);
        all.passes += one->passes;
        all.pass_ns += one->pass_ns;
        all.longest_pass_ns = MAX(all.longest_pass_ns, one->longest_pass_ns);
    }
    return (struct loop_view){.lag_ms = (double)all.lag_ms,
                              .pass_ms = (double)all.pass_ns / 1e6 / (double)MAX(1, all.passes),
                              .longest_pass_ms = (double)all.longest_pass_ns / 1e6,
                              .overloaded = pace->lagging_ticks >= OVERLOADED_TICKS};
}
