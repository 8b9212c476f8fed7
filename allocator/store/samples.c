/* Writes, thins and reads the history of totals. */
#include "allocator/store/samples.h"

#include "allocator/core/view.h"
#include "allocator/store/internal.h"
#include "shared/units.h"

enum { HOUR_S = 3600, DAY_S = 24 * HOUR_S };

/* About 360 points each, which is as many as a chart can show. */
static const struct tier {
    int64_t step_s, span_s;
} tiers[] = {
    {SAMPLE_INTERVAL_S, HOUR_S}, {240, DAY_S}, {1800, INT64_C(7) * DAY_S}, {7200, INT64_C(30) * DAY_S},
    {DAY_S, SAMPLE_SPAN_S_MAX},
};

static struct usage measured_part(const struct resources *resources)
{
    return (struct usage){resources->of[RESOURCE_CPU], resources->of[RESOURCE_MEMORY]};
}

void store_take_sample(struct store *store, int64_t now_s)
{
    struct status_view status;
    view_status(store->cluster, &status);
    const struct load_view *load = &status.load;
    store->gathering.sample = (struct sample){
        .time_s = now_s,
        .of = {[SERIES_CAPACITY] = measured_part(&load->capacity),
               [SERIES_BOOKED] = measured_part(&load->guaranteed.allocated),
               [SERIES_OWNERS] = load->guaranteed.used,
               [SERIES_BORROWERS] = load->opportunistic.used,
               [SERIES_OUTSIDE] = load->outside_used},
    };
}

static int write_tier(struct database *database, struct tier tier, const struct sample *sample,
                      struct err *err)
{
    static const char add[] =
        "INSERT INTO samples (step_s, time_s, series, count, cpu_milli_sum, memory_mib_sum)"
        " VALUES (?,?,?,1,?,?) ON CONFLICT (step_s, time_s, series) DO UPDATE SET count = count + 1,"
        " cpu_milli_sum = cpu_milli_sum + excluded.cpu_milli_sum,"
        " memory_mib_sum = memory_mib_sum + excluded.memory_mib_sum";
    /* Rows far ahead are from a clock that has since been set back. */
    static const char drop[] = "DELETE FROM samples WHERE step_s = ? AND time_s NOT BETWEEN ? AND ?";
    int64_t time_s = sample->time_s - sample->time_s % tier.step_s;
    int rc = query_run(QUERY(database, drop, sql_integer(tier.step_s), sql_integer(time_s - tier.span_s),
                             sql_integer(time_s + tier.span_s)),
                       err);
    for (size_t i = 0; rc == 0 && i < SERIES_COUNT; i++)
        rc = query_run(QUERY(database, add, sql_integer(tier.step_s), sql_integer(time_s),
                             sql_text(series_names[i]), sql_integer(sample->of[i].cpu_milli),
                             sql_integer(sample->of[i].memory_bytes / MIB)),
                       err);
    return rc;
}

int sample_write(struct database *database, const struct sample *sample, struct err *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < COUNT_OF(tiers); i++)
        rc = write_tier(database, tiers[i], sample, err);
    return rc;
}

int store_list_samples(struct store *store, int64_t now_s, int64_t span_s, int64_t *step_s, sample_list *out,
                       struct err *err)
{
    static const char sql[] = "SELECT time_s, series, cpu_milli_sum / count, memory_mib_sum / count"
                              " FROM samples WHERE step_s = ? AND time_s BETWEEN ? AND ? ORDER BY time_s";
    const struct tier *tier = tiers;
    while (tier->span_s < span_s && tier < tiers + COUNT_OF(tiers) - 1)
        tier++;
    *step_s = tier->step_s;
    struct query query = QUERY(&store->reader, sql, sql_integer(tier->step_s),
                               sql_integer(now_s - span_s - tier->step_s + 1), sql_integer(now_s));
    while (query_next(&query)) {
        int64_t time_s = column_integer(&query);
        if (out->count == 0 || out->items[out->count - 1].time_s != time_s)
            ARRAY_ADD(out)->time_s = time_s;
        struct usage *mean =
            &out->items[out->count - 1].of[column_choice(&query, series_names, SERIES_COUNT)];
        mean->cpu_milli = column_integer(&query);
        mean->memory_bytes = column_integer(&query) * MIB;
    }
    return query_close(&query, err);
}
