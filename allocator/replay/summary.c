#include "allocator/replay/summary.h"

#include <cjson/cJSON.h>
#include <math.h>

#include "shared/text.h"
#include "shared/units.h"

enum { CHART_WIDTH = 72, CHART_HEIGHT = 10 };

static const struct {
    const char *key, *title;
} rules[RULE_COUNT] = {
    [RULE_SUBLET] = {"sublet", "Sublet would lend"},
    [RULE_ORACLE] = {"oracle", "  knowing the next hour"},
    [RULE_YARN] = {"yarn", "  YARN's formula"},
    [RULE_KOORDINATOR] = {"koordinator", "  Koordinator's formula"},
    [RULE_VOLCANO] = {"volcano", "  Volcano's formula"},
};

static const struct {
    const char *key, *title, *unit_key;
    double unit;
} kinds[LENT_KINDS] = {{"cpu", "CPU", "cores", 1}, {"memory", "Memory", "gib", (double)GIB}};

static double miss_rate(const struct score *score)
{
    return (double)score->misses / (double)score->rows;
}

static void print_score(const struct score *score, size_t kind, bool with_misses)
{
    printf(" %10.1f %6.1f%%", score->amount / kinds[kind].unit, 100 * score->share);
    if (with_misses)
        printf(" %6.2f%%", 100 * miss_rate(score));
    else
        printf(" %7s", "-");
}

static void print_table(const struct replay_result *result)
{
    printf("%-24s %10s %7s %7s %10s %7s %7s\n", "On average", "CPU CORES", "SHARE", "MISSED", "MEMORY GiB",
           "SHARE", "MISSED");
    printf("%-24s", "The owners used");
    for (size_t kind = 0; kind < LENT_KINDS; kind++)
        print_score(&result->of[kind].used, kind, false);
    for (enum rule rule = 0; rule < RULE_COUNT; rule++) {
        printf("\n%-24s", rules[rule].title);
        for (size_t kind = 0; kind < LENT_KINDS; kind++)
            print_score(&result->of[kind].rules[rule], kind, result->judged);
    }
    puts("\n");
    puts(result->judged ? "An offer is missed if the owners grow into it within the hour."
                        : "Misses cannot be judged: that takes more than three hours of one node.");
    for (size_t kind = 0; kind < LENT_KINDS; kind++) {
        if (!result->of[kind].worst_node)
            continue;
        AUTO_FREE char *name = text_printable(result->of[kind].worst_node->name);
        printf("%s was missed most on %s: %.2f%%.\n", kinds[kind].title, name,
               100 * result->of[kind].worst_miss_rate);
    }
}

/* Use rises from the floor and the offer hangs from the ceiling, so the margin is the gap between them. */
static void print_chart(const struct trace *trace, size_t kind)
{
    struct {
        double capacity, used, offer;
    } columns[CHART_WIDTH] = {0};
    size_t per_node = trace->rows.count / trace->nodes.count;
    size_t width = per_node < CHART_WIDTH ? per_node : CHART_WIDTH;
    double span_s = trace->last_s - trace->first_s, per_s = span_s > 0 ? (double)width / span_s : 0;
    ARRAY_FOREACH (row, &trace->rows) {
        size_t x = (size_t)lower((row->time_s - trace->first_s) * per_s, (double)width - 1);
        columns[x].capacity += row->capacity[kind];
        columns[x].used += row->used[kind];
        columns[x].offer += row->offer[kind];
    }
    printf("\n%s of all nodes over time: # used, . offered\n", kinds[kind].title);
    for (int y = CHART_HEIGHT; y > 0; y--) {
        fputs(y == CHART_HEIGHT ? "100% |" : y == 1 ? "  0% |" : "     |", stdout);
        for (size_t x = 0; x < width; x++) {
            double level = (y - 0.5) / CHART_HEIGHT * columns[x].capacity;
            putchar(columns[x].used > level                          ? '#'
                    : columns[x].offer > columns[x].capacity - level ? '.'
                                                                     : ' ');
        }
        puts("|");
    }
}

void summary_print(const struct trace *trace, const struct replay_result *result)
{
    printf("%zu node%s, %zu row%s over %s, at a risk of %g%%\n\n", trace->nodes.count,
           trace->nodes.count == 1 ? "" : "s", trace->rows.count, trace->rows.count == 1 ? "" : "s",
           duration_text(llround((trace->last_s - trace->first_s) * 1000)).text, 100 * result->risk);
    print_table(result);
    for (size_t kind = 0; kind < LENT_KINDS; kind++)
        print_chart(trace, kind);
}

static void add_rounded(cJSON *object, const char *name, bool known, double value)
{
    cJSON_AddItemToObject(object, name,
                          known ? cJSON_CreateNumber(round(value * 1e6) / 1e6) : cJSON_CreateNull());
}

static cJSON *add_score(cJSON *parent, const char *name, const struct score *score, size_t kind)
{
    cJSON *object = cJSON_AddObjectToObject(parent, name);
    add_rounded(object, "share", true, score->share);
    add_rounded(object, kinds[kind].unit_key, true, score->amount / kinds[kind].unit);
    return object;
}

void summary_print_json(const struct trace *trace, const struct replay_result *result)
{
    cJSON *body = cJSON_CreateObject();
    add_rounded(body, "nodes", true, (double)trace->nodes.count);
    add_rounded(body, "rows", true, (double)trace->rows.count);
    add_rounded(body, "seconds", true, trace->last_s - trace->first_s);
    add_rounded(body, "risk", true, result->risk);
    for (size_t kind = 0; kind < LENT_KINDS; kind++) {
        const struct resource_result *of = &result->of[kind];
        cJSON *object = cJSON_AddObjectToObject(body, kinds[kind].key);
        add_score(object, "used", &of->used, kind);
        for (enum rule rule = 0; rule < RULE_COUNT; rule++)
            add_rounded(add_score(object, rules[rule].key, &of->rules[rule], kind), "miss_rate",
                        result->judged, miss_rate(&of->rules[rule]));
        if (!of->worst_node) {
            cJSON_AddNullToObject(object, "worst_node");
            continue;
        }
        cJSON *worst = cJSON_AddObjectToObject(object, "worst_node");
        AUTO_FREE char *name = text_printable(of->worst_node->name);
        cJSON_AddStringToObject(worst, "name", name);
        add_rounded(worst, "miss_rate", true, of->worst_miss_rate);
    }
    AUTO_FREE char *text = cJSON_PrintUnformatted(body);
    puts(text);
    cJSON_Delete(body);
}
