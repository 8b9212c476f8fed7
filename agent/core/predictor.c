#include "agent/core/predictor.h"

enum {
    FADE_WARMUPS = 10, /* Ten minutes by default. */
    FADE_MS_MIN = 250,
    CPU_SMOOTHING_MS =
        2000, /* A shorter burst of CPU is not remembered in full: borrowers just yield to it. */
};

/* One step of an exponential approach that is stable for any interval. */
static double approach(double from, double to, int64_t elapsed_ms, int64_t time_constant_ms)
{
    return to + (from - to) * (double)time_constant_ms / (double)(time_constant_ms + elapsed_ms);
}

static double follow_peak(double peak, double value, int64_t elapsed_ms, int64_t fade_ms)
{
    return value >= peak ? value : approach(peak, value, elapsed_ms, fade_ms);
}

void predictor_observe(struct predictor *predictor, const struct agent_policy *policy, struct usage used,
                       int64_t elapsed_ms)
{
    predictor->history_ms += elapsed_ms;
    /* A short history cannot vouch for a long memory: a peak at the start must not stop lending for long. */
    int64_t fade_ms = FADE_WARMUPS * policy->warmup_ms;
    if (fade_ms > predictor->history_ms)
        fade_ms = predictor->history_ms;
    if (fade_ms < FADE_MS_MIN)
        fade_ms = FADE_MS_MIN;

    predictor->steady_cpu_milli =
        approach(predictor->steady_cpu_milli, (double)used.cpu_milli, elapsed_ms, CPU_SMOOTHING_MS);
    predictor->peak_cpu_milli =
        follow_peak(predictor->peak_cpu_milli, predictor->steady_cpu_milli, elapsed_ms, fade_ms);
    predictor->peak_memory_bytes =
        follow_peak(predictor->peak_memory_bytes, (double)used.memory_bytes, elapsed_ms, fade_ms);
}

struct usage predictor_peak(const struct predictor *predictor, struct usage used)
{
    if (predictor->peak_cpu_milli > (double)used.cpu_milli)
        used.cpu_milli = (int64_t)predictor->peak_cpu_milli;
    if (predictor->peak_memory_bytes > (double)used.memory_bytes)
        used.memory_bytes = (int64_t)predictor->peak_memory_bytes;
    return used;
}

struct usage predictor_margin(const struct agent_policy *policy, struct usage capacity)
{
    /* 10% of the node at no risk, 5% at a risk of 1%, 1% at a risk of 9%. */
    double share = 0.1 / (1 + 100 * policy->risk);
    return (struct usage){(int64_t)(share * (double)capacity.cpu_milli),
                          (int64_t)(share * (double)capacity.memory_bytes)};
}
