/* The predictor alone, on made-up use of a node whose capacity is 1. */
#include <math.h>

#include "world.h"

enum { MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR };

static double noise(uint64_t seed)
{
    seed = (seed + 1) * 0x9e3779b97f4a7c15;
    seed = (seed ^ seed >> 30) * 0xbf58476d1ce4e5b9;
    seed = (seed ^ seed >> 27) * 0x94d049bb133111eb;
    return ldexp((double)(seed ^ seed >> 31), -64);
}

/* A daily wave, with bursts of ten minutes whose sizes have a long tail. */
static double use_at(int64_t ms)
{
    double burst = -0.03 * log(1 - noise((uint64_t)(ms / (10 * MINUTE))));
    return 0.2 + 0.1 * sin(2 * M_PI * (double)ms / DAY) + burst;
}

static double observe(struct predictor *predictor, int64_t elapsed_ms, double used, double risk)
{
    predictor_observe(predictor, &(struct observation){
                                     .elapsed_ms = elapsed_ms, .used = used, .capacity = 1, .risk = risk});
    return predictor_base(predictor) + predictor->margin_share;
}

struct outcome {
    double mean_peak, miss_rate, reported_miss_rate;
};

/* Misses come a dozen at a time, so a rate of 1% takes weeks to show. With `gaps`, a fifth of the hours have
 * no samples. */
static struct outcome run(int64_t interval_ms, double risk, bool gaps)
{
    struct predictor predictor = {0};
    struct outcome outcome = {0};
    double checks = 0;
    for (int64_t ms = 0, last_ms = 0; ms < INT64_C(60) * DAY; ms += interval_ms) {
        if (gaps && noise((uint64_t)(ms / HOUR) << 20) < 0.2)
            continue;
        double peak = observe(&predictor, ms - last_ms, use_at(ms), risk);
        last_ms = ms;
        if (ms % (5 * MINUTE) != 0)
            continue;
        bool missed = false;
        for (int64_t ahead = 0; ahead <= HOUR; ahead += 5 * MINUTE)
            missed |= use_at(ms + ahead) > peak;
        checks++;
        outcome.mean_peak += peak;
        outcome.miss_rate += missed;
    }
    return (struct outcome){outcome.mean_peak / checks, outcome.miss_rate / checks,
                            (double)predictor.missed / (double)predictor.judged};
}

static void the_risk_is_met_and_reported_and_more_of_it_lends_more(void **state)
{
    (void)state;
    static const double risks[] = {0.001, 0.01, 0.05, 0.2};
    double peak_before = 1;
    for (size_t i = 0; i < COUNT_OF(risks); i++) {
        struct outcome outcome = run(5 * MINUTE, risks[i], false);
        assert_true(outcome.miss_rate <= 1.2 * risks[i]);
        assert_float_equal(outcome.reported_miss_rate, outcome.miss_rate, 0.002);
        assert_true(outcome.mean_peak < peak_before);
        peak_before = outcome.mean_peak;
    }
}

static void the_sampling_interval_and_gaps_change_little(void **state)
{
    (void)state;
    struct outcome usual = run(5 * MINUTE, 0.01, false);
    static const int64_t intervals[] = {SECOND, MINUTE, 5 * MINUTE, 10 * MINUTE};
    for (size_t i = 0; i < 2 * COUNT_OF(intervals); i++) {
        struct outcome outcome = run(intervals[i / 2], 0.01, i % 2);
        assert_float_equal(outcome.mean_peak, usual.mean_peak, 0.02);
        assert_true(outcome.miss_rate <= 0.012);
    }
}

static void a_flat_node_lends_half_at_any_risk_and_nearly_all_once_it_is_known(void **state)
{
    (void)state;
    assert_true(observe(&(struct predictor){0}, 0, 0.05, 0.00001) < 0.375);
    struct predictor predictor = {0};
    for (int sample = 0; sample < 3 * 288; sample++)
        observe(&predictor, 5 * MINUTE, 0.2, 0.01);
    assert_true(observe(&predictor, 5 * MINUTE, 0.2, 0.01) < 0.22);
    assert_int_equal(predictor.missed, 0);
}

static void a_daily_burst_is_expected_at_its_hour(void **state)
{
    (void)state;
    struct predictor predictor = {0};
    double base[24];
    for (int64_t ms = 0; ms < 3 * DAY; ms += 5 * MINUTE) {
        observe(&predictor, 5 * MINUTE, ms % DAY / HOUR == 12 ? 0.8 : 0.1, 0.01);
        base[ms % DAY / HOUR] = predictor_base(&predictor);
    }
    assert_true(base[11] > base[9] + 0.15);
}

static void a_long_gap_judges_nothing(void **state)
{
    (void)state;
    struct predictor predictor = {0};
    observe(&predictor, 0, 0.1, 0.01);
    assert_true(observe(&predictor, INT64_C(400) * DAY, 0.9, 0.01) > 0.9);
    assert_int_equal(predictor.judged, 0);
    assert_int_equal(predictor.lessons, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_risk_is_met_and_reported_and_more_of_it_lends_more),
        cmocka_unit_test(the_sampling_interval_and_gaps_change_little),
        cmocka_unit_test(a_flat_node_lends_half_at_any_risk_and_nearly_all_once_it_is_known),
        cmocka_unit_test(a_daily_burst_is_expected_at_its_hour),
        cmocka_unit_test(a_long_gap_judges_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
