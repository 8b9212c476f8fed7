/* One set of constants serves both resources. docs/lending.md says how they were tuned. */
#include "agent/core/predictor.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "shared/units.h"

#define RISK_MAX 0.5
#define YESTERDAY_WEIGHT 0.55

#define LATELY_LESSONS 12.0
#define USUALLY_LESSONS 864.0
#define LATELY_WEIGHT 0.4

/* Before its own lessons, a node assumes that the odds of a rise fall as SCALE / (SCALE + rise). */
#define ASSUMED_ODDS 0.53
#define ASSUMED_SCALE 0.019F
#define ASSUMED_LESSONS 40.0
#define ASSUMED_WEIGHT_MIN 0.01

#define PRICE_AT_1_PERCENT 4.2 /* A sure miss costs as much as about four nodes left unlent. */
#define PRICE_STEP 0.025
#define PRICE_SHIFT_MIN (-0.9) /* 0.4 times: a quiet node does not spend its risk for nothing. */
#define PRICE_SHIFT_MAX 3.0    /* Twenty times. */
#define RISK_AIMED_AT 0.8      /* Of the risk asked for, since misses come in runs. */

/* However low the risk, a node whose use is flat keeps no more than this back. */
#define FLAT_MARGIN_MAX 0.3
#define MARGIN_MAX_PER_SWING 8.0

enum {
    SLOT_MS = 300 * 1000,
    FORECAST_SPACING_MS = SLOT_MS - SLOT_MS / 10, /* Samples that are five minutes apart may come early. */
    HORIZON_SLOTS = PREDICTOR_HORIZON_MS / SLOT_MS,
    YESTERDAY_SLOTS = HORIZON_SLOTS + 1,
};

_Static_assert(FORECASTS_MAX > PREDICTOR_HORIZON_MS / FORECAST_SPACING_MS + 1, "room for an hour of them");

/* Shares of the capacity, each e^0.1 times the one before. */
static const float margins[MARGIN_STEPS] = {
    0.00184F, 0.00203F, 0.00224F, 0.00248F, 0.00274F, 0.00303F, 0.00335F, 0.0037F, 0.00409F, 0.00452F,
    0.00499F, 0.00552F, 0.0061F,  0.00674F, 0.00745F, 0.00823F, 0.0091F,  0.0101F, 0.0111F,  0.0123F,
    0.0136F,  0.015F,   0.0166F,  0.0183F,  0.0202F,  0.0224F,  0.0247F,  0.0273F, 0.0302F,  0.0334F,
    0.0369F,  0.0408F,  0.045F,   0.0498F,  0.055F,   0.0608F,  0.0672F,  0.0743F, 0.0821F,  0.0907F,
    0.1F,     0.111F,   0.122F,   0.135F,   0.15F,    0.165F,   0.183F,   0.202F,  0.223F,   0.247F,
    0.273F,   0.301F,   0.333F,   0.368F,   0.407F,   0.449F,   0.497F,   0.549F,  0.607F,   0.67F,
    0.741F,   0.819F,   0.905F,   1.0F};

double predictor_base(const struct predictor *predictor)
{
    double base = trend_base(&predictor->trend);
    return base + YESTERDAY_WEIGHT * higher(0, predictor->peak_yesterday - base);
}

static void follow_the_day(struct predictor *predictor, double used, int64_t elapsed_ms)
{
    int64_t before = predictor->clock_ms / SLOT_MS, slot = (predictor->clock_ms += elapsed_ms) / SLOT_MS;
    for (int64_t stale = slot; stale > before && stale > slot - DAY_SLOTS; stale--)
        predictor->day[stale % DAY_SLOTS] = 0;
    float *peak = &predictor->day[slot % DAY_SLOTS];
    *peak = (float)higher(*peak, used);
    if (slot == before)
        return;
    predictor->peak_yesterday = 0;
    for (int64_t ahead = 1; ahead <= YESTERDAY_SLOTS; ahead++)
        predictor->peak_yesterday =
            higher(predictor->peak_yesterday, predictor->day[(slot + ahead) % DAY_SLOTS]);
}

static void learn_rise(struct predictor *predictor, double share)
{
    double lessons = (double)++predictor->lessons;
    float lately_rate = (float)(1 / lower(lessons, LATELY_LESSONS));
    float usual_rate = (float)(1 / lower(lessons, USUALLY_LESSONS));
    /* A smooth step from 1 to 0 where the margin passes the rise: 1 / (1 + (margin / rise)^8). */
    float rise = (float)higher(share, margins[0]);
    for (int step = 0; step < MARGIN_STEPS; step++) {
        float ratio = margins[step] / rise, squared = ratio * ratio, fourth = squared * squared;
        float exceeded = 1 / (1 + fourth * fourth);
        predictor->lately[step] += lately_rate * (exceeded - predictor->lately[step]);
        predictor->usually[step] += usual_rate * (exceeded - predictor->usually[step]);
    }
}

static void move_price(struct predictor *predictor, double misses)
{
    double shift = predictor->price_shift + PRICE_STEP * misses * sqrt(0.01 / predictor->risk);
    predictor->price_shift = lower(PRICE_SHIFT_MAX, higher(PRICE_SHIFT_MIN, shift));
}

static bool is_missed(const struct forecast *forecast)
{
    return forecast->peak > forecast->predicted;
}

/* A miss counts as soon as it happens. A forecast whose hour was mostly a gap says nothing otherwise. */
static void judge_forecasts(struct predictor *predictor, const struct observation *observation)
{
    int64_t closed = 0;
    for (int64_t i = 0; i < predictor->forecast_count; i++) {
        struct forecast *forecast = &predictor->forecasts[i];
        int64_t age_ms = predictor->clock_ms - forecast->made_ms;
        if (age_ms <= PREDICTOR_HORIZON_MS) {
            forecast->seen_ms = age_ms;
            if (observation->used > forecast->predicted && !is_missed(forecast)) {
                predictor->judged++;
                predictor->missed++;
                move_price(predictor, 1);
            }
            forecast->peak = higher(forecast->peak, observation->used);
        }
        if (age_ms < PREDICTOR_HORIZON_MS)
            continue;
        closed++;
        if (!is_missed(forecast) && forecast->seen_ms < PREDICTOR_HORIZON_MS / 2)
            continue;
        predictor->judged += !is_missed(forecast);
        move_price(predictor, -RISK_AIMED_AT * predictor->risk);
        learn_rise(predictor, (forecast->peak - forecast->base) / observation->capacity);
    }
    if (closed == 0)
        return;
    predictor->forecast_count -= closed;
    memmove(predictor->forecasts, predictor->forecasts + closed,
            (size_t)predictor->forecast_count * sizeof predictor->forecasts[0]);
}

static double cheapest_margin(const struct predictor *predictor, double capacity)
{
    const struct trend *trend = &predictor->trend;
    double caution = 0.01 / predictor->risk;
    /* Below 1%, misses are too rare to correct the price in time, so it errs high. */
    double price = PRICE_AT_1_PERCENT * caution * sqrt(caution > 1 ? caution : sqrt(caution)) *
                   exp(predictor->price_shift);
    /* A node whose peaks stand far above its mean is assumed to burst more often. Its first minutes do not
     * show that yet. */
    double swing =
        trend->age_ms < FORECAST_SPACING_MS ? 0 : higher(0, trend->long_peak - trend->mean) / capacity;
    double burstiness = (swing + 0.005) / (trend->mean / capacity + 0.01) + 0.05;
    double unknown =
        lower(1, ASSUMED_WEIGHT_MIN + ASSUMED_LESSONS / (ASSUMED_LESSONS + (double)predictor->lessons));
    float assumed = (float)(price * unknown * ASSUMED_ODDS * sqrt(burstiness * sqrt(burstiness)));
    float lately = (float)(price * (1 - unknown) * LATELY_WEIGHT);
    float usually = (float)(price * (1 - unknown) * (1 - LATELY_WEIGHT));

    float costs[MARGIN_STEPS];
    for (int step = 0; step < MARGIN_STEPS; step++)
        costs[step] = margins[step] + assumed * ASSUMED_SCALE / (ASSUMED_SCALE + margins[step]) +
                      lately * predictor->lately[step] + usually * predictor->usually[step];
    int best = 0;
    float least_cost = costs[0];
    for (int step = 1; step < MARGIN_STEPS && margins[step] < least_cost; step++) {
        if (costs[step] < least_cost) {
            least_cost = costs[step];
            best = step;
        }
    }
    return lower(margins[best], FLAT_MARGIN_MAX + MARGIN_MAX_PER_SWING * swing);
}

static bool forecast_is_due(const struct predictor *predictor)
{
    return predictor->forecast_count == 0 ||
           predictor->clock_ms - predictor->forecasts[predictor->forecast_count - 1].made_ms >=
               FORECAST_SPACING_MS;
}

void predictor_observe(struct predictor *predictor, const struct observation *observation)
{
    if (predictor->risk != observation->risk) {
        predictor->risk = observation->risk;
        predictor->price_shift = 0;
        predictor->judged = predictor->missed = predictor->forecast_count = 0;
    }
    follow_the_day(predictor, observation->used, observation->elapsed_ms);
    trend_observe(&predictor->trend, observation->used, observation->elapsed_ms);
    judge_forecasts(predictor, observation);
    bool due = forecast_is_due(predictor);
    if (due || predictor->margin_is_stale)
        predictor->margin_share = cheapest_margin(predictor, observation->capacity);
    predictor->margin_is_stale = false;
    if (!due || observation->vacant)
        return;
    double base = predictor_base(predictor);
    predictor->forecasts[predictor->forecast_count++] =
        (struct forecast){.made_ms = predictor->clock_ms,
                          .base = base,
                          .predicted = base + predictor->margin_share * observation->capacity,
                          .peak = observation->used};
}

static void shift_forecasts(struct predictor *predictor, double by)
{
    for (int64_t i = 0; i < predictor->forecast_count; i++) {
        predictor->forecasts[i].base += by;
        predictor->forecasts[i].predicted += by;
        predictor->forecasts[i].peak += by;
    }
}

void predictor_join(struct predictor *predictor, const struct trend *owner)
{
    trend_add(&predictor->trend, owner);
    shift_forecasts(predictor, owner->now);
}

/* Without the owner, a peak was lower by about its mean, and no higher than the others' peaks together. */
static double peak_without(double peak, const struct trend *owner, const struct trend *rest, double most)
{
    return lower(higher(peak - owner->mean, rest->now), most);
}

void predictor_leave(struct predictor *predictor, const struct trend *owner, const struct trend *rest)
{
    struct trend *trend = &predictor->trend;
    trend->now = rest->now;
    trend->mean = rest->mean;
    trend->short_peak = peak_without(trend->short_peak, owner, rest, rest->short_peak);
    trend->long_peak = peak_without(trend->long_peak, owner, rest, rest->long_peak);
    predictor->peak_yesterday = lower(predictor->peak_yesterday, rest->long_peak);
    for (size_t slot = 0; slot < DAY_SLOTS; slot++)
        predictor->day[slot] = (float)lower(predictor->day[slot], rest->long_peak);
    shift_forecasts(predictor, -owner->now);
    predictor->margin_is_stale = true;
}

int risk_parse(const char *text, double *risk, struct err *err)
{
    int rc = percent_parse(text, risk, err);
    if (rc == 0 && (*risk <= 0 || *risk > RISK_MAX))
        return err_set(err, -ERANGE, "'%s' is not above 0%% and at most %g%%", text, 100 * RISK_MAX);
    return rc;
}
