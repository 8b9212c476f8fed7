/* sublet report */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <strings.h>
#include <time.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/describe.h"
#include "allocator/cli/http.h"
#include "allocator/cli/job_filter.h"
#include "allocator/cli/table.h"
#include "shared/moment.h"
#include "shared/text.h"

enum { DAY_S = 24 * 3600 };

static const char *const groupings[] = {"user", "queue", "name", NULL};
static const char *const headings[] = {"USER", "QUEUE", "NAME"};

/* The CSV's columns after the key. They are the API's fields. */
static const char *const figures[] = {
    "jobs",
    "attempts",
    "run_seconds",
    "asked_cpu_seconds",
    "used_cpu_seconds",
    "borrowed_cpu_seconds",
    "lost_cpu_seconds",
    "lost_attempts",
    "asked_memory_mib_seconds",
    "used_memory_mib_seconds",
    "peak_memory_mib",
};

/* A spreadsheet would run a cell that starts like a formula, and some split cells at a semicolon. */
static void put_csv_text(const char *raw)
{
    AUTO_FREE char *text = text_printable(raw);
    const char *start = text + strspn(text, " ");
    const char *quote = strpbrk(text, ",;\" ") ? "\"" : "";
    printf("%s%s", quote, *start && strchr("=+-@", *start) ? "'" : "");
    for (const char *next = text; *next; next++)
        printf(*next == '"' ? "%c\"" : "%c", *next);
    fputs(quote, stdout);
}

static void put_csv_number(const cJSON *row, const char *path)
{
    putchar(',');
    if (field_is_set(row, path))
        printf("%.15g", field_number(row, path));
}

static void print_csv(const cJSON *report, int grouping)
{
    fputs(groupings[grouping], stdout);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        printf(",%s", figures[i]);
    puts(",suggested_for,suggested_cpus,suggested_memory_mib");
    const cJSON *rows = field(report, "rows"), *row;
    cJSON_ArrayForEach (row, rows) {
        put_csv_text(field_text(row, "key"));
        for (size_t i = 0; i < COUNT_OF(figures); i++)
            put_csv_number(row, figures[i]);
        putchar(',');
        put_csv_text(field_text(row, "suggestion.job"));
        put_csv_number(row, "suggestion.resources.cpus");
        put_csv_number(row, "suggestion.resources.memory_mib");
        putchar('\n');
    }
}

/* In hours once it is long, as cluster time is usually counted. */
static void add_time(struct table *table, const cJSON *row, const char *path)
{
    double seconds = field_number(row, path);
    if (seconds >= DAY_S)
        table_cell(table, "%.0fh", seconds / 3600);
    else if (seconds >= 60)
        table_text(table, describe_seconds(row, path).text);
    else
        table_cell(table, "%.*fs", seconds > 0 && seconds < 10, seconds);
}

static void add_share(struct table *table, const cJSON *row, const char *used, const char *asked)
{
    if (field_number(row, asked) > 0)
        table_cell(table, "%.0f%%", 100 * field_number(row, used) / field_number(row, asked));
    else
        table_text(table, "");
}

static void add_row(struct table *table, const cJSON *row, const char *key, enum style style)
{
    table_text(table, key);
    table_style(table, style);
    table_text(table, field_id(row, "jobs").text);
    add_time(table, row, "asked_cpu_seconds");
    add_time(table, row, "used_cpu_seconds");
    add_share(table, row, "used_cpu_seconds", "asked_cpu_seconds");
    add_time(table, row, "borrowed_cpu_seconds");
    add_time(table, row, "lost_cpu_seconds");
    double run_s = field_number(row, "run_seconds");
    double mean_mib = run_s > 0 ? field_number(row, "asked_memory_mib_seconds") / run_s : 0;
    table_text(table,
               run_s > 0 ? size_text(llround(fmin(mean_mib, (double)SIZE_BYTES_MAX / MIB)) * MIB).text : "");
    table_text(table, size_text(field_scaled(row, "peak_memory_mib", MIB)).text);
    add_share(table, row, "used_memory_mib_seconds", "asked_memory_mib_seconds");
}

static void print_suggestion(const cJSON *suggestion)
{
    int64_t mib = (int64_t)ceil((double)field_usage(suggestion, "resources").memory_bytes / (double)MIB);
    bool named = field_is_set(suggestion, "name"), in_gib = mib % 1024 == 0;
    print_wrapped(stdout, 4, "  %s%sjob %s%s asked for %s. Try --cpus %s --memory %" PRId64 "%s",
                  field_text(suggestion, "name"), named ? " (" : "", field_text(suggestion, "job"),
                  named ? ")" : "", field_resources(suggestion, "asked").text,
                  cpus_text(field_usage(suggestion, "resources").cpu_milli).text, in_gib ? mib / 1024 : mib,
                  in_gib ? "G" : "M");
}

static void print_table(const cJSON *report, int grouping)
{
    const cJSON *rows = field(report, "rows"), *row;
    struct moment_text from = moment_format(field_integer(report, "from"), "%F %R"),
                       to = moment_format(field_integer(report, "to"), "%F %R");
    if (cJSON_GetArraySize(rows) == 0) {
        note("no attempt ended between %s and %s", from.text, to.text);
        return;
    }
    print_wrapped(stdout, 0, "Attempts that ended between %s and %s", from.text, to.text);
    putchar('\n');
    AUTO_FREE char *columns = xasprintf(
        "~%s|?>JOBS|>CPU ASKED|>USED|?>%%|>BORROWED|>LOST|>MEMORY ASKED|>PEAK|?>%%", headings[grouping]);
    struct table table;
    table_start(&table, columns);
    cJSON_ArrayForEach (row, rows)
        add_row(&table, row, field_text(row, "key"), STYLE_PLAIN);
    if (rows->child->next)
        add_row(&table, field(report, "total"), "Total", STYLE_BOLD);
    table_finish(&table, stdout);
    bool announced = false;
    cJSON_ArrayForEach (row, rows) {
        if (!field_is_set(row, "suggestion"))
            continue;
        if (!announced)
            puts("\nThese would start sooner if they asked for less:");
        announced = true;
        print_suggestion(field(row, "suggestion"));
    }
}

/* A duration counts back from now. A time of day or a weekday is the last such. */
static int add_moment(const struct invocation *call, const char *flag, const char *parameter, char **path,
                      struct err *err)
{
    const char *text = flag_value(call, flag);
    if (!text)
        return 0;
    int64_t now_s = time(NULL), ago_ms, moment_s;
    if (strcasecmp(text, "yesterday") == 0) {
        text = "today";
        now_s -= DAY_S;
    }
    if (!strchr(text, ':') && duration_parse(text, &ago_ms, err) == 0)
        moment_s = now_s - ago_ms / 1000;
    else if (moment_parse(text, now_s, now_s - DAY_S, &moment_s, err) < 0 ||
             (moment_s > now_s && moment_parse(text, now_s, now_s - INT64_C(7) * DAY_S, &moment_s, err) < 0))
        return err_wrap(err, -EINVAL, "--%s takes a duration, such as 30d, or a time", flag);
    AUTO_FREE char *seconds = xasprintf("%" PRId64, moment_s);
    http_query_add(path, parameter, seconds);
    return 0;
}

static int report(struct invocation *call, struct err *err)
{
    int grouping = flag_given(call, "by") ? word_choose(flag_value(call, "by"), groupings, err) : 0;
    if (grouping < 0)
        return err_wrap(err, grouping, "--by");
    if (call->json && flag_given(call, "csv"))
        return err_set(err, -EINVAL, "give --json or --csv, but not both");
    AUTO_FREE char *path = xasprintf("/v1/report?by=%s", groupings[grouping]);
    AUTO_JSON cJSON *answer = NULL;
    int rc;
    if ((rc = job_filter_add(call, &path, err)) < 0 ||
        (rc = add_moment(call, "since", "from", &path, err)) < 0 ||
        (rc = add_moment(call, "until", "to", &path, err)) < 0 ||
        (rc = client_get(&call->client, path, &answer, err)) < 0)
        return rc;
    if (call->json)
        json_print(answer);
    else
        (flag_given(call, "csv") ? print_csv : print_table)(answer, grouping);
    if (cJSON_IsFalse(field(answer, "complete")))
        note("the oldest jobs or the smallest rows are left out; narrow the report with --since or a filter");
    return STATUS_OK;
}

const struct subcommand report_command = {
    .name = "report",
    .summary = "Sum what jobs asked for, used, borrowed and lost, and suggest better requests",
    .details =
        "CPU is in CPU time: what was ASKED for, what was USED, how much of that was BORROWED, and how much\n"
        "was LOST to evictions and lost nodes. Memory is the mean request and the highest PEAK. Each % is\n"
        "the share of the request that was used. An attempt counts once it has ended.",
    .flags =
        (const struct flag[]){
            {"by", 0, "user|queue|name", "What a row stands for (default: user)"},
            {"since", 0, "TIME",
             "From this time, or from so long ago, such as 30d (default: a week before --until)"},
            {"until", 0, "TIME", "To this time, or to so long ago (default: now)"},
            JOB_FILTER_FLAGS,
            {"csv", 0, NULL, "Print CSV, for a spreadsheet"},
            {0},
        },
    .run = report,
};
