/* A column shows the most that is booked at any instant in it, so that no short booking disappears. */
#include "allocator/cli/timeline.h"

#include <math.h>
#include <sys/param.h>

#include "allocator/cli/booking.h"
#include "allocator/cli/terminal.h"
#include "shared/moment.h"
#include "shared/text.h"

enum { LABEL_WIDTH = 7, COLUMNS_MIN = 20, COLUMNS_MAX = 240, DAY_S = 24 * 3600 };

static const double FULL = 0.9999; /* Amounts come rounded. */

struct scale {
    int64_t from_s, column_s;
    int columns;
};

/* A round length for a column, with columns that begin at round local times. */
static struct scale scale_for(struct timeline timeline)
{
    static const int64_t lengths_s[] = {1,   2,    5,    10,   15,   30,    60,    120,   300,   600,
                                        900, 1200, 1800, 3600, 7200, 10800, 14400, 21600, 43200, DAY_S};
    struct scale scale = {.columns = MAX(COLUMNS_MIN, MIN(timeline.width - LABEL_WIDTH - 2, COLUMNS_MAX))};
    int64_t least_s = (timeline.to_s - timeline.from_s + scale.columns - 2) / (scale.columns - 1);
    scale.column_s = (least_s + DAY_S - 1) / DAY_S * DAY_S;
    for (size_t i = COUNT_OF(lengths_s); i > 0 && lengths_s[i - 1] >= least_s; i--)
        scale.column_s = lengths_s[i - 1];
    scale.from_s = timeline.from_s - (timeline.from_s + moment_offset_s(timeline.from_s)) % scale.column_s;
    scale.columns =
        (int)MIN(scale.columns, (timeline.to_s - scale.from_s + scale.column_s - 1) / scale.column_s);
    return scale;
}

static int64_t column_start_s(struct scale scale, int column)
{
    return scale.from_s + column * scale.column_s;
}

/* Whether [start, end), or a later repetition of it, overlaps the column. */
static bool touches(struct scale scale, int column, int64_t start_s, int64_t end_s, int64_t period_s)
{
    int64_t from_s = column_start_s(scale, column);
    int64_t shift_s = period_s > 0 && from_s >= end_s ? ((from_s - end_s) / period_s + 1) * period_s : 0;
    return start_s + shift_s < from_s + scale.column_s && end_s + shift_s > from_s;
}

/* In the resource where it is highest. Above 1 also if `whole` has none of something. */
static double share_of(const cJSON *part, const cJSON *whole)
{
    double share = 0;
    const cJSON *amount;
    cJSON_ArrayForEach (amount, part) {
        double total = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(whole, amount->string));
        if (amount->valuedouble > 0)
            share = fmax(share, total > 0 ? amount->valuedouble / total : INFINITY);
    }
    return share;
}

static void measure(struct scale scale, const cJSON *holder, const char *whole, double *shares)
{
    const cJSON *plan = field(holder, "plan"), *step;
    int64_t period_s = field_integer(holder, "period_s");
    cJSON_ArrayForEach (step, plan) {
        double share = share_of(field(step, "resources"), field(holder, whole));
        int64_t start_s = field_integer(step, "start"), end_s = field_integer(step, "end");
        for (int column = 0; column < scale.columns; column++)
            if (touches(scale, column, start_s, end_s, period_s))
                shares[column] = fmax(shares[column], share);
    }
}

static void print_axis(struct scale scale)
{
    bool days = scale.column_s * scale.columns > DAY_S;
    const char *format = scale.column_s >= 3 * 3600 ? "%b %d"
                         : days                     ? "%a %R"
                         : scale.column_s < 10      ? "%T"
                                                    : "%R";
    int64_t round_s = scale.column_s >= 3 * 3600 ? DAY_S
                      : scale.column_s >= 300    ? 3600
                      : scale.column_s >= 10     ? 60
                                                 : 10;
    char line[COLUMNS_MAX + 1] = "";
    for (int column = 0, used = 0; column < scale.columns; column++) {
        int64_t start_s = column_start_s(scale, column);
        struct moment_text label = moment_format(start_s, format);
        int length = (int)strlen(label.text) + 1;
        if ((start_s + moment_offset_s(start_s)) % round_s >= scale.column_s ||
            (used > 0 && column < used + 2) || column + length > scale.columns + 1)
            continue;
        text_append(line, sizeof line, "%*s|%s", column - used, "", label.text);
        used = column + length;
    }
    print_line(stdout, STYLE_PLAIN, "%*s %s", LABEL_WIDTH, "", line);
}

static void print_reservation(struct scale scale, const cJSON *reservation)
{
    double shares[COLUMNS_MAX] = {0};
    char line[COLUMNS_MAX + 1] = "";
    bool at_risk = cJSON_IsTrue(field(reservation, "at_risk"));
    measure(scale, reservation, "peak", shares);
    for (int column = 0; column < scale.columns; column++) {
        bool in_window =
            touches(scale, column, field_integer(reservation, "arrival"),
                    field_integer(reservation, "deadline"), field_integer(reservation, "period_s"));
        const char *booked = at_risk ? "!" : shares[column] >= FULL ? "#" : "=";
        line[column] = *(shares[column] > 0 ? booked : in_window ? "." : " ");
    }
    print_line(stdout, at_risk ? STYLE_BAD : STYLE_PLAIN, "%*s[%s]", LABEL_WIDTH,
               field_text(reservation, "id"), line);
}

static void print_total(struct scale scale, const cJSON *plan)
{
    double shares[COLUMNS_MAX] = {0};
    char line[COLUMNS_MAX + 1] = "";
    measure(scale, plan, "capacity", shares);
    for (int column = 0; column < scale.columns; column++) {
        double share = shares[column];
        if (share >= FULL)
            line[column] = share * FULL > 1 ? '!' : 'F';
        else
            line[column] = " 123456789"[share > 0 ? MAX(1, MIN(9, lround(10 * share))) : 0];
    }
    print_line(stdout, STYLE_BOLD, "%*s[%s]", LABEL_WIDTH, "total", line);
}

void timeline_print(struct timeline timeline, const char *queue, const cJSON *reservations, const cJSON *plan)
{
    struct scale scale = scale_for(timeline);
    print_line(stdout, STYLE_BOLD, "Queue %s%s%s", queue, plan ? " offers " : "",
               field_resources(plan, "capacity").text);
    print_line(stdout, STYLE_PLAIN, "From %s, %s a column", moment_text(scale.from_s).text,
               booking_length(scale.column_s).text);
    print_axis(scale);
    const cJSON *reservation;
    cJSON_ArrayForEach (reservation, reservations)
        if (field_is(reservation, "queue", queue))
            print_reservation(scale, reservation);
    if (plan)
        print_total(scale, plan);
    putchar('\n');
}

void timeline_print_legend(void)
{
    puts("# its peak  = less  . its window  ! at risk\n"
         "total: tenths of the queue, F full, ! over\n");
}
