/* Time during which this process ran. After SIGSTOP or a long stall, our peers are not the silent ones. */
#pragma once

#include <stdint.h>

enum { LINK_TICK_MS = 250 }; /* The clock must be read at least this often. */

struct awake_clock {
    uint64_t monotonic_ms;
    int64_t awake_ms;
};

static inline int64_t awake_clock_read(struct awake_clock *clock, uint64_t monotonic_ms)
{
    uint64_t step = monotonic_ms - clock->monotonic_ms;
    clock->monotonic_ms = monotonic_ms;
    clock->awake_ms += step < 2 * LINK_TICK_MS ? (int64_t)step : 2 * LINK_TICK_MS;
    return clock->awake_ms;
}
