/* The level and the peaks of one series of use, in any unit and at any sampling interval. */
#pragma once

#include <stdint.h>

/* Zeroed, it has no history. */
struct trend {
    int64_t age_ms;
    double now;
    double mean;
    double short_peak, long_peak; /* Each rises at once, and fades toward the use. */
};

/* Unlike fmin and fmax, these compile to one instruction. */
static inline double lower(double a, double b)
{
    return a < b ? a : b;
}

static inline double higher(double a, double b)
{
    return a > b ? a : b;
}

/* One step of an exponential approach that is stable for any interval. */
static inline double approach(double from, double to, double elapsed, double time_constant)
{
    return time_constant > 0 ? to + (from - to) * time_constant / (time_constant + elapsed) : to;
}

void trend_observe(struct trend *trend, double used, int64_t elapsed_ms);
/* Halfway between its peaks, so never below the last use. */
double trend_base(const struct trend *trend);
void trend_add(struct trend *sum, const struct trend *term);
