#include "allocator/replay/replay.h"

#include <math.h>

#define HORIZON_S (PREDICTOR_HORIZON_MS / 1000.0)
#define ROUNDING 1e-9

/* One resource of one row. A node's points lie together, which its rows do not. */
struct point {
    double time_s, capacity;
    double used, offer, coming_peak; /* Shares of the capacity. */
};

static void predict(struct point *points, size_t count, double risk)
{
    struct predictor predictor = {0};
    int64_t last_ms = llround(points[0].time_s * 1000);
    for (struct point *point = points; point < points + count; point++) {
        int64_t now_ms = llround(point->time_s * 1000);
        double used = point->used * point->capacity;
        predictor_observe(&predictor, &(struct observation){.elapsed_ms = now_ms - last_ms,
                                                            .used = used,
                                                            .capacity = point->capacity,
                                                            .risk = risk});
        last_ms = now_ms;
        double peak = predictor_base(&predictor) + predictor.margin_share * point->capacity;
        point->offer = higher(0, 1 - peak / point->capacity);
    }
}

/* A sliding maximum: `falling` holds the points of the window that no later one in it exceeds. */
static void find_coming_peaks(struct point *points, size_t count, size_t *falling)
{
    size_t head = 0, tail = 0, end = 0;
    for (size_t i = 0; i < count; i++) {
        for (; end < count && points[end].time_s <= points[i].time_s + HORIZON_S; end++) {
            while (tail > head && points[falling[tail - 1]].used <= points[end].used)
                tail--;
            falling[tail++] = end;
        }
        head += falling[head] < i;
        points[i].coming_peak = points[falling[head]].used;
    }
}

static bool is_judged(double time_s, double first_s, double last_s)
{
    return time_s - first_s >= SETTLE_S && time_s + HORIZON_S < last_s;
}

static bool has_judged_row(const struct trace *trace)
{
    ARRAY_FOREACH (node, &trace->nodes) {
        struct trace_row *const *rows = (*node)->rows;
        for (size_t i = 0, count = (*node)->row_count; i < count; i++)
            if (is_judged(rows[i]->time_s, rows[0]->time_s, rows[count - 1]->time_s))
                return true;
    }
    return false;
}

static void tally(struct score *sum, const struct point *point, double share)
{
    share = higher(0, share);
    sum->rows++;
    sum->share += share;
    sum->amount += share * point->capacity;
    sum->misses += share > 0 && share + point->coming_peak > 1 + ROUNDING;
}

static void merge(struct score *total, const struct score *node)
{
    if (node->rows == 0)
        return;
    total->rows += node->rows;
    total->share += (node->share - total->share * (double)node->rows) / (double)total->rows;
    total->amount += node->amount / (double)node->rows;
    total->misses += node->misses;
}

static void score_node(const struct trace_node *node, const struct point *points, size_t kind,
                       struct replay_result *result)
{
    struct score rules[RULE_COUNT] = {0}, used = {0};
    const struct point *last = &points[node->row_count - 1];
    for (const struct point *point = points; point <= last; point++) {
        if (result->judged && !is_judged(point->time_s, points->time_s, last->time_s))
            continue;
        /* The peers' default formulas, applied to the last sample. */
        const double offers[RULE_COUNT] = {
            [RULE_SUBLET] = point->offer,
            [RULE_ORACLE] = 1 - point->coming_peak,
            [RULE_YARN] = 0.75 - point->used,
            [RULE_KOORDINATOR] = (kind == RESOURCE_CPU ? 0.60 : 0.65) - point->used,
            [RULE_VOLCANO] = 0.6 * (1 - point->used),
        };
        for (enum rule rule = 0; rule < RULE_COUNT; rule++)
            tally(&rules[rule], point, offers[rule]);
        tally(&used, point, point->used);
    }
    struct resource_result *total = &result->of[kind];
    for (enum rule rule = 0; rule < RULE_COUNT; rule++)
        merge(&total->rules[rule], &rules[rule]);
    merge(&total->used, &used);
    double miss_rate = used.rows ? (double)rules[RULE_SUBLET].misses / (double)used.rows : 0;
    if (result->judged && miss_rate > total->worst_miss_rate) {
        total->worst_miss_rate = miss_rate;
        total->worst_node = node;
    }
}

static void replay_node(const struct trace_node *node, struct replay_result *result)
{
    size_t count = node->row_count;
    AUTO_FREE struct point *points = xcalloc(LENT_KINDS * count, sizeof *points);
    AUTO_FREE size_t *falling = xcalloc(count, sizeof *falling);
    for (size_t i = 0; i < count; i++) {
        const struct trace_row *row = node->rows[i];
        for (size_t kind = 0; kind < LENT_KINDS; kind++)
            points[kind * count + i] =
                (struct point){.time_s = row->time_s,
                               .capacity = row->capacity[kind],
                               .used = lower(1, row->used[kind] / row->capacity[kind])};
    }
    for (size_t kind = 0; kind < LENT_KINDS; kind++) {
        predict(points + kind * count, count, result->risk);
        find_coming_peaks(points + kind * count, count, falling);
        score_node(node, points + kind * count, kind, result);
    }
    for (size_t i = 0; i < count; i++)
        for (size_t kind = 0; kind < LENT_KINDS; kind++)
            node->rows[i]->offer[kind] = points[kind * count + i].offer * points[kind * count + i].capacity;
}

void replay_run(struct trace *trace, double risk, void (*progress)(size_t rows), struct replay_result *result)
{
    *result = (struct replay_result){.risk = risk, .judged = has_judged_row(trace)};
    size_t done = 0;
    ARRAY_FOREACH (node, &trace->nodes) {
        replay_node(*node, result);
        done += (*node)->row_count;
        if (progress && done % PROGRESS_ROWS < (*node)->row_count && done >= PROGRESS_ROWS)
            progress(done);
    }
}
