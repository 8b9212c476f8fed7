/* A reservation, or its refusal, in words and local times. */
#include "allocator/cli/booking.h"

#include <inttypes.h>
#include <time.h>

#include "allocator/cli/table.h"
#include "shared/moment.h"
#include "shared/text.h"

int64_t booking_shift_s(const cJSON *reservation, int64_t moment_s)
{
    int64_t period_s = field_integer(reservation, "period_s"), end_s = field_integer(reservation, "end");
    if (period_s <= 0 || moment_s < end_s || !field_is(reservation, "state", "booked"))
        return 0;
    return ((moment_s - end_s) / period_s + 1) * period_s;
}

const char *booking_state(const cJSON *reservation)
{
    if (cJSON_IsTrue(field(reservation, "at_risk")))
        return "AT RISK";
    return field_number(reservation, "amount.cpus") > 0 ? "active" : field_text(reservation, "state");
}

struct description booking_length(int64_t seconds)
{
    static const struct {
        char suffix;
        int64_t seconds;
    } units[] = {{'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}};
    struct description out = {""};
    for (size_t i = 0; i < COUNT_OF(units); seconds %= units[i++].seconds)
        if (seconds >= units[i].seconds)
            text_append(out.text, sizeof out.text, "%" PRId64 "%c", seconds / units[i].seconds,
                        units[i].suffix);
    return out;
}

static struct description describe_span(int64_t start_s, int64_t end_s)
{
    struct description out;
    bool same_day = strcmp(moment_format(start_s, "%F %Z").text, moment_format(end_s, "%F %Z").text) == 0;
    text_format(out.text, sizeof out.text, "%s to %s", moment_text(start_s).text,
                same_day ? moment_format(end_s, end_s % 60 ? "%T" : "%R").text : moment_text(end_s).text);
    return out;
}

static const char *describe_order(const cJSON *reservation)
{
    if (field_is(reservation, "order", "any"))
        return "any one of the stages";
    if (field_is(reservation, "order", "all"))
        return "all stages, and they may overlap";
    return field_is(reservation, "order", "sequence") ? "one stage after another"
                                                      : "one stage after another, with no gap";
}

static void add_stages(struct table *table, const cJSON *reservation)
{
    const cJSON *stages = field(reservation, "stages"), *stage;
    int number = 0;
    cJSON_ArrayForEach (stage, stages) {
        int64_t count = field_integer(stage, "count"), gang = field_integer(stage, "gang");
        AUTO_FREE char *gangs = gang < count ? xasprintf(", in gangs of %" PRId64, gang) : xstrdup("");
        table_cell(table, "Stage %d", ++number);
        table_cell(table, "%" PRId64 " x (%s) for %s%s", count, field_resources(stage, "resources").text,
                   booking_length(field_integer(stage, "duration_s")).text, gangs);
    }
    if (number > 1) {
        table_text(table, "Order");
        table_text(table, describe_order(reservation));
    }
}

static void add_present(struct table *table, const cJSON *reservation)
{
    if (field_number(reservation, "amount.cpus") > 0) {
        table_text(table, "Now");
        table_cell(table, "guaranteed %s", field_resources(reservation, "guarantee").text);
    }
    if (field_integer(reservation, "jobs") > 0) {
        table_text(table, "Jobs");
        table_cell(table, "%" PRId64 ", owning %s and borrowing %s", field_integer(reservation, "jobs"),
                   field_resources(reservation, "allocated").text,
                   field_resources(reservation, "borrowed").text);
    }
    if (cJSON_IsTrue(field(reservation, "at_risk"))) {
        table_text(table, "At risk");
        table_text(table, "the plan has shrunk, and older bookings leave too little for it");
        table_style(table, STYLE_BAD);
    }
}

void booking_print(const cJSON *reservation)
{
    int64_t shift_s = booking_shift_s(reservation, time(NULL)),
            period_s = field_integer(reservation, "period_s");
    bool named = field_is_set(reservation, "name");
    print_line(stdout, STYLE_BOLD, "Reservation %s%s%s%s for %s in queue %s: %s",
               field_text(reservation, "id"), named ? " (" : "", field_text(reservation, "name"),
               named ? ")" : "", field_text(reservation, "user"), field_text(reservation, "queue"),
               booking_state(reservation));
    struct table table;
    table_start(&table, "|");
    table_text(&table, "Window");
    table_text(&table, describe_span(field_integer(reservation, "arrival") + shift_s,
                                     field_integer(reservation, "deadline") + shift_s)
                           .text);
    if (period_s > 0) {
        table_text(&table, "Repeats");
        table_cell(&table, "every %s of elapsed time, until it is cancelled", booking_length(period_s).text);
    }
    add_stages(&table, reservation);
    const cJSON *plan = field(reservation, "plan"), *step;
    cJSON_ArrayForEach (step, plan) {
        table_cell(&table, "%s", step == plan->child ? "Booked" : "");
        table_cell(
            &table, "%s: %s",
            describe_span(field_integer(step, "start") + shift_s, field_integer(step, "end") + shift_s).text,
            field_resources(step, "resources").text);
    }
    add_present(&table, reservation);
    table_finish(&table, stdout);
}

void booking_print_refusal(const cJSON *error, const cJSON *request, bool was_change)
{
    note("%s: %s", was_change ? "not changed, and it stands as it was" : "not booked",
         field_text(error, "summary"));
    if (!field_is_set(error, "at"))
        return;
    print_line(stderr, STYLE_PLAIN, "  Short %s %s.",
               field_is(error, "code", "user_average_quota") ? "in the window from" : "at",
               moment_text(field_integer(error, "at")).text);
    int64_t earliest_s = field_integer(error, "earliest");
    if (!earliest_s) {
        print_line(stderr, STYLE_PLAIN, "  No later start was found to fit: ask for less.");
        return;
    }
    print_line(stderr, STYLE_PLAIN,
               "  The earliest start that fits is %s. To take it:", moment_text(earliest_s).text);
    char options[2 * sizeof(struct moment_text) + 32];
    text_format(options, sizeof options, "--start %s", moment_format(earliest_s, "%FT%T%z").text);
    if (field_is_set(request, "deadline")) {
        int64_t window_s = field_integer(request, "deadline") - field_integer(request, "arrival");
        text_append(options, sizeof options, " --deadline %s",
                    moment_format(earliest_s + window_s, "%FT%T%z").text);
    }
    print_line(stderr, STYLE_PLAIN, "    %s", options);
}
