#include "agent/core/trend.h"

#define SHORT_FADE_MS (30 * 60 * 1000.0)
#define LONG_FADE_MS (24 * 3600 * 1000.0)

enum { AGE_STEP_MS_MAX = 3600 * 1000 }; /* A gap is no history. */

void trend_observe(struct trend *trend, double used, int64_t elapsed_ms)
{
    trend->age_ms += elapsed_ms < AGE_STEP_MS_MAX ? elapsed_ms : AGE_STEP_MS_MAX;
    /* A short history cannot vouch for a long memory: a peak at the start must not stop lending for long. */
    double half_age = (double)trend->age_ms / 2, elapsed = (double)elapsed_ms;
    double short_fade = lower(half_age, SHORT_FADE_MS), long_fade = lower(half_age, LONG_FADE_MS);
    trend->now = used;
    trend->mean = approach(trend->mean, used, elapsed, short_fade);
    trend->short_peak = higher(used, approach(trend->short_peak, used, elapsed, short_fade));
    trend->long_peak = higher(used, approach(trend->long_peak, used, elapsed, long_fade));
}

double trend_base(const struct trend *trend)
{
    return (trend->short_peak + trend->long_peak) / 2;
}

void trend_add(struct trend *sum, const struct trend *term)
{
    sum->now += term->now;
    sum->mean += term->mean;
    sum->short_peak += term->short_peak;
    sum->long_peak += term->long_peak;
}
