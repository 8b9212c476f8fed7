/* Predicts the peak of one resource on one node over the coming hour, as a base plus a margin.
 *
 * The base follows recent peaks. Every five minutes a forecast is noted, and an hour later the predictor
 * learns how far use rose above that base. The margin is the one that costs least, at a price for a miss that
 * follows from the risk. docs/lending.md has the whole story. Memory is fixed, and so is the time a sample
 * takes. */
#pragma once

#include "agent/core/trend.h"
#include "shared/resources.h"

#define RISK_DEFAULT 0.01

enum {
    LENT_KINDS = RESOURCE_FIRST_COUNTABLE, /* CPU and memory. */
    PREDICTOR_HORIZON_MS = 3600 * 1000,
    MARGIN_STEPS = 64,
    FORECASTS_MAX = 16,
    DAY_SLOTS = 288,
};

struct forecast {
    int64_t made_ms, seen_ms;
    double base, predicted;
    double peak; /* Of the use since. */
};

/* Zeroed, it has no history. Amounts are in the caller's unit. It holds no pointer, and is saved as it is. */
struct predictor {
    int64_t clock_ms;
    struct trend trend;
    float day[DAY_SLOTS];  /* The peak of each five minutes of the last 24 hours. */
    double peak_yesterday; /* Around the coming hour. */

    int64_t forecast_count;
    struct forecast forecasts[FORECASTS_MAX]; /* Those still open, oldest first. */

    int64_t lessons;
    /* For each step of margin, how often use rose by more: in about the last hour, and the last three days.
     */
    float lately[MARGIN_STEPS], usually[MARGIN_STEPS];

    double risk;
    double price_shift;     /* The logarithm of the factor by which misses have corrected the price. */
    int64_t judged, missed; /* Forecasts, since the risk was set. */
    double margin_share;    /* Of the capacity. */
    bool margin_is_stale;
};

struct observation {
    int64_t elapsed_ms; /* Since the last one, however long. */
    double used, capacity;
    double risk;
    bool vacant; /* Nobody is there who could grow, so there is nothing to learn. */
};

void predictor_observe(struct predictor *predictor, const struct observation *observation);
/* The prediction is this plus margin_share of the capacity. */
double predictor_base(const struct predictor *predictor);

/* An owner's use becomes part of the series, or stops being so. Neither is growth, nor a fall. `rest` is the
 * sum of the trends of those who stay. */
void predictor_join(struct predictor *predictor, const struct trend *owner);
void predictor_leave(struct predictor *predictor, const struct trend *owner, const struct trend *rest);

/* Reads a percentage that is above 0% and at most 50%. */
int risk_parse(const char *text, double *risk, struct err *err);
