/* sublet reservations */
#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <time.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/booking.h"
#include "allocator/cli/history.h"
#include "allocator/cli/http.h"
#include "allocator/cli/table.h"
#include "allocator/cli/timeline.h"
#include "shared/moment.h"
#include "shared/units.h"

enum { SPAN_S_MIN = 60 };

static int show_one(struct invocation *call, struct err *err)
{
    if (operands_check_ids(call, "reservation", err) < 0)
        return -EINVAL;
    AUTO_FREE char *path = xasprintf("/v1/reservations/%s", call->operands[0]);
    AUTO_JSON cJSON *answer = NULL;
    int rc = client_get(&call->client, path, &answer, err);
    if (rc == 0)
        (call->json ? json_print : booking_print)(answer);
    return rc;
}

/* By default from now until each has had its next turn. */
static int choose_span(const struct invocation *call, const cJSON *reservations, struct timeline *timeline,
                       struct err *err)
{
    const char *from = flag_value(call, "from"), *to = flag_value(call, "to");
    int64_t now_s = time(NULL);
    *timeline = (struct timeline){.from_s = now_s, .width = terminal_width()};
    if (from && moment_parse(from, now_s, now_s - 1, &timeline->from_s, err) < 0)
        return err_wrap(err, -EINVAL, "--from");
    timeline->to_s = timeline->from_s + SPAN_S_MIN;
    const cJSON *reservation;
    cJSON_ArrayForEach (reservation, reservations) {
        int64_t end_s =
            field_integer(reservation, "deadline") + booking_shift_s(reservation, timeline->from_s);
        timeline->to_s = MAX(timeline->to_s, end_s);
    }
    if (to && moment_parse(to, now_s, timeline->from_s, &timeline->to_s, err) < 0)
        return err_wrap(err, -EINVAL, "--to");
    if (timeline->to_s <= timeline->from_s)
        return err_set(err, -EINVAL, "--to: %s is not after %s", moment_text(timeline->to_s).text,
                       moment_text(timeline->from_s).text);
    return 0;
}

static bool is_first_of_its_queue(const cJSON *reservations, const cJSON *reservation)
{
    const cJSON *first = reservations->child;
    while (!field_is(first, "queue", field_text(reservation, "queue")))
        first = first->next;
    return first == reservation;
}

/* The bookings are still drawn if the total is refused, as for a queue that is no longer reservable. */
static int draw_queue(struct invocation *call, struct timeline timeline, const char *queue,
                      const cJSON *reservations, struct err *err)
{
    AUTO_FREE char *path =
        xasprintf("/v1/queues/%s/plan?from=%" PRId64 "&to=%" PRId64, queue, timeline.from_s, timeline.to_s);
    AUTO_JSON cJSON *plan = NULL;
    int rc = client_get(&call->client, path, &plan, err);
    if (rc == -EREMOTEIO)
        note("no total for queue %s: %s", queue, err->message);
    else if (rc < 0)
        return rc;
    timeline_print(timeline, queue, reservations, plan);
    return 0;
}

static int draw(struct invocation *call, const cJSON *reservations, struct err *err)
{
    struct timeline timeline;
    int rc = choose_span(call, reservations, &timeline, err);
    for (const cJSON *each = reservations->child; rc == 0 && each; each = each->next)
        if (is_first_of_its_queue(reservations, each))
            rc = draw_queue(call, timeline, field_text(each, "queue"), reservations, err);
    if (rc == 0)
        timeline_print_legend();
    return rc;
}

static void print_table(const cJSON *reservations)
{
    struct table table;
    table_start(&table, ">ID|?USER|STATE|BEGINS|>LASTS|>EVERY|?PEAK|~NAME");
    const cJSON *reservation;
    cJSON_ArrayForEach (reservation, reservations) {
        int64_t start_s = field_integer(reservation, "start");
        table_text(&table, field_text(reservation, "id"));
        table_text(&table, field_text(reservation, "user"));
        table_word(&table, booking_state(reservation));
        table_text(&table,
                   moment_format(start_s + booking_shift_s(reservation, time(NULL)), "%b %d %R").text);
        table_text(&table, duration_text((field_integer(reservation, "end") - start_s) * 1000).text);
        table_text(&table, booking_length(field_integer(reservation, "period_s")).text);
        table_text(&table, field_resources(reservation, "peak").text);
        table_text(&table, field_text(reservation, "name"));
    }
    table_finish(&table, stdout);
}

static int list_reservations(struct invocation *call, struct err *err)
{
    if (call->operand_count > 0)
        return show_one(call, err);
    const char *state = flag_value(call, "state");
    AUTO_FREE char *path = xstrdup("/v1/reservations");
    http_query_add(&path, "state", state);
    http_query_add(&path, "user", flag_value(call, "user"));
    http_query_add(&path, "queue", flag_value(call, "queue"));
    AUTO_JSON cJSON *answer = NULL;
    int rc = history_fetch(call, path, "reservations", &answer, err);
    if (rc < 0)
        return rc;
    const cJSON *reservations = field(answer, "reservations");
    if (call->json) {
        json_print(answer);
    } else if (!reservations->child) {
        note(strchr(path, '?') ? "no reservation matches" : "nothing is booked; see 'sublet reserve --help'");
    } else {
        rc = !state || strcmp(state, "booked") == 0 ? draw(call, reservations, err) : 0;
        if (rc < 0)
            return rc;
        print_table(reservations);
        history_note_cut(call, answer, "reservations");
    }
    return STATUS_OK;
}

const struct subcommand reservations_command = {
    .name = "reservations",
    .summary = "Draw what is booked as a timeline, or show one reservation",
    .operands = "[ID]",
    .operands_most = 1,
    .flags =
        (const struct flag[]){
            {"from", 0, "TIME", "Begin the timeline here (default: now)"},
            {"to", 0, "TIME", "End it here (default: once each has had its next turn)"},
            {"queue", 'q', "QUEUE", "Only those in this queue"},
            {"user", 0, "USER", "Only this user's"},
            {"state", 0, "STATE,...", "List these instead: booked, ended, deleted"},
            {"limit", 0, "N", "The latest N (default: 50, and all with --json)"},
            {"all", 'a', NULL, "No limit"},
            {0},
        },
    .run = list_reservations,
};
