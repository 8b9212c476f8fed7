/* Predicts the coming peak of one series of use: its recent peak, which rises at once and fades slowly. */
#pragma once

#include "agent/core/agent.h"

/* Zeroed, it has no history. */
struct predictor {
    int64_t history_ms;
    double steady_cpu_milli;
    double peak_cpu_milli;
    double peak_memory_bytes;
};

/* `used` is what was measured over the last `elapsed_ms`. */
void predictor_observe(struct predictor *predictor, const struct agent_policy *policy, struct usage used,
                       int64_t elapsed_ms);
/* Never below what is `used` now. */
struct usage predictor_peak(const struct predictor *predictor, struct usage used);
/* What a node keeps back on top of its owners' peaks. */
struct usage predictor_margin(const struct agent_policy *policy, struct usage capacity);
