/* How much history the database keeps. Whichever limit is reached first applies. */
#pragma once

#include <stdint.h>

struct history_limit {
    int64_t age_ms;
    uint32_t count;
};

struct retention {
    struct history_limit jobs; /* Finished ones, with all that belongs to them. Ended reservations too. */
    struct history_limit events;
};

static inline struct retention retention_default(void)
{
    int64_t month_ms = INT64_C(30) * 24 * 3600 * 1000;
    return (struct retention){.jobs = {month_ms, 100 * 1000}, .events = {month_ms, 1000 * 1000}};
}
