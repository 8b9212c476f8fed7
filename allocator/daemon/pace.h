/* Whether the loop keeps up: how late it runs, and how long its scheduling passes take. Reads no clock. */
#pragma once

#include "allocator/api/api.h"

enum { PACE_TICKS = 10 * 1000 / TICK_INTERVAL_MS };

/* Zeroed, it is ready. */
struct pace {
    struct pace_interval {
        int64_t lag_ms, passes, pass_ns, longest_pass_ns;
    } intervals[PACE_TICKS];
    size_t current;
    int64_t ticked_ms;
    unsigned lagging_ticks; /* In a row. */
};

void pace_note_pass(struct pace *pace, int64_t duration_ns);
/* Call at each tick, with the longest that an agent's message waited since the one before. Gives the part of
 * that interval in which a node may have spoken unheard. */
int64_t pace_tick(struct pace *pace, int64_t now_ms, int64_t link_lag_ms);
struct loop_view pace_view(const struct pace *pace);
