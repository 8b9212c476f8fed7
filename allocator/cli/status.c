/* sublet status and sublet nodes */
#include "allocator/cli/status.h"

#include <inttypes.h>
#include <math.h>

#include "allocator/cli/command.h"
#include "allocator/cli/describe.h"
#include "allocator/cli/table.h"
#include "shared/text.h"
#include "shared/units.h"

#define FULL_BAR "############"
#define EMPTY_BAR "............"

enum {
    FORECASTS_FOR_A_RATE = 100, /* With fewer, one miss alone is above the default risk. */
    ROOMY_WIDTH = 120,          /* Below it, a node's traits move to the second table, which is narrower. */
};

void status_add_share(struct table *table, int64_t part, int64_t whole, enum style style)
{
    const int width = (int)strlen(FULL_BAR);
    double share = whole > 0 ? fmax(0, (double)part / (double)whole) : 0;
    int filled = (int)lround(fmin(share, 1) * width);
    table_cell(table, "%.*s%.*s", filled, FULL_BAR, width - filled, EMPTY_BAR);
    table_style(table, style);
    table_cell(table, "%.0f%%", 100 * share);
}

/* Measured use has more digits than anybody reads. */
static struct amount_text rounded_cpus(int64_t milli)
{
    return cpus_text(milli >= 10 ? (milli + 5) / 10 * 10 : milli);
}

void status_print_load(FILE *out, const cJSON *status)
{
    static const struct {
        const char *label, *path;
        enum style style;
        bool always;
    } rows[] = {
        {"Capacity", "capacity", STYLE_PLAIN, true},
        {"Booked by owners", "guaranteed.allocated", STYLE_GOOD, true},
        {"  really used", "guaranteed.used", STYLE_GOOD, true},
        {"Lent to borrowers", "opportunistic.allocated", STYLE_LENT, true},
        {"  really used", "opportunistic.used", STYLE_LENT, true},
        {"Held for waiting jobs", "held", STYLE_WAITING, false},
        {"Used outside Sublet", "outside_used", STYLE_WAITING, false},
        {"Still lendable", "lendable", STYLE_PLAIN, true},
    };
    struct usage capacity = field_usage(status, "capacity");
    struct table table;
    table_start(&table, "|>CPUS|?|>|>MEMORY|?|>");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct usage usage = field_usage(status, rows[i].path);
        if (!rows[i].always && usage.cpu_milli == 0 && usage.memory_bytes == 0)
            continue;
        table_text(&table, rows[i].label);
        table_text(&table, rounded_cpus(usage.cpu_milli).text);
        status_add_share(&table, usage.cpu_milli, capacity.cpu_milli, rows[i].style);
        table_cell(&table, "  %s", size_text(usage.memory_bytes).text);
        status_add_share(&table, usage.memory_bytes, capacity.memory_bytes, rows[i].style);
    }
    table_finish(&table, out);
}

static double countable_amount(const cJSON *status, const char *vector, const cJSON *kind)
{
    /* Not by path: a resource's name may hold a dot. */
    const cJSON *amount = cJSON_GetObjectItemCaseSensitive(field(status, vector), kind->string);
    return cJSON_IsNumber(amount) ? amount->valuedouble : 0;
}

static void add_watch(struct table *table, const cJSON *status)
{
    if (!field_is_set(status, "watch"))
        return;
    struct usage mean = field_usage(status, "watch.mean_lendable");
    table_text(table, "Watching");
    table_cell(table, "%s could have lent %s CPUs and %s on average over %s: %.2f CPU-hours, %.2f GiB-hours",
               describe_count(field_integer(status, "watch.nodes"), "node").text,
               rounded_cpus(mean.cpu_milli).text, size_text(mean.memory_bytes).text,
               duration_text(1000 * field_scaled(status, "watch.watched_seconds", 1)).text,
               field_number(status, "watch.harvestable_cpu_seconds") / 3600,
               field_number(status, "watch.harvestable_memory_mib_seconds") / 1024 / 3600);
}

static void print_summary(const cJSON *status)
{
    struct table table;
    table_start(&table, "|");
    const cJSON *capacity = field(status, "capacity");
    const cJSON *kind;
    cJSON_ArrayForEach (kind, capacity) {
        if (!is_countable(kind) || kind->valuedouble == 0)
            continue;
        table_text(&table, kind->string);
        table_cell(&table, "%.0f in all, %.0f booked, %.0f lent", kind->valuedouble,
                   countable_amount(status, "guaranteed.allocated", kind),
                   countable_amount(status, "opportunistic.allocated", kind));
    }
    table_text(&table, "Running");
    table_cell(&table, "%s and %s, asking for %.2fx the CPUs and %.2fx the memory",
               describe_count(field_integer(status, "guaranteed.containers"), "owner").text,
               describe_count(field_integer(status, "opportunistic.containers"), "borrower").text,
               field_number(status, "oversubscription.cpus"),
               field_number(status, "oversubscription.memory"));
    if (field_integer(status, "waiting_owners.containers") > 0) {
        table_text(&table, "Short of CPU");
        table_text(&table, describe_count(field_integer(status, "waiting_owners.containers"), "owner").text);
        table_style(&table, STYLE_BAD);
    }
    int64_t pending = field_integer(status, "pending.containers");
    table_text(&table, "Waiting");
    if (pending > 0)
        table_cell(&table, "%s, asking for %s", describe_count(pending, "container").text,
                   field_resources(status, "pending.requested").text);
    else
        table_text(&table, "nothing");
    table_text(&table, "So far");
    table_cell(&table, "%.1f CPU-seconds lent, %.1f lost to %s; %s",
               field_number(status, "totals.harvested_cpu_seconds"),
               field_number(status, "totals.wasted_cpu_seconds"),
               describe_count(field_integer(status, "totals.evictions"), "eviction").text,
               describe_count(field_integer(status, "totals.promotions"), "promotion").text);
    add_watch(&table, status);
    table_finish(&table, stdout);
}

struct description status_node_counts(const cJSON *status)
{
    struct description out;
    text_format(out.text, sizeof out.text, "%s ready",
                describe_count(field_integer(status, "node_counts.ready"), "node").text);
    static const char *const others[][2] = {{"node_counts.draining", "draining"},
                                            {"silent_nodes", "not connected"},
                                            {"node_counts.lost", "lost"}};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (field_integer(status, others[i][0]) > 0)
            text_append(out.text, sizeof out.text, ", %" PRId64 " %s", field_integer(status, others[i][0]),
                        others[i][1]);
    return out;
}

static int show_status(struct invocation *call, struct err *err)
{
    AUTO_JSON cJSON *status = NULL;
    int rc = client_get(&call->client, "/v1/status", &status, err);
    if (rc < 0)
        return rc;
    if (call->json) {
        json_print(status);
        return STATUS_OK;
    }
    print_line(stdout, STYLE_BOLD, "%s", status_node_counts(status).text);
    putchar('\n');
    status_print_load(stdout, status);
    putchar('\n');
    print_summary(status);
    return STATUS_OK;
}

static struct description node_remarks(const cJSON *node)
{
    struct description out = {""};
    if (cJSON_IsTrue(field(node, "pressure")))
        text_append(out.text, sizeof out.text, " pressure");
    if (field_is_set(node, "lend") && !field_is(node, "lend", "on"))
        text_append(out.text, sizeof out.text, " lend=%s", field_text(node, "lend"));
    const cJSON *capacity = field(node, "capacity"), *labels = field(node, "labels"), *item;
    cJSON_ArrayForEach (item, capacity)
        if (is_countable(item) && item->valuedouble > 0)
            text_append(out.text, sizeof out.text, " %s=%.0f", item->string, item->valuedouble);
    cJSON_ArrayForEach (item, labels)
        if (cJSON_IsString(item))
            text_append(out.text, sizeof out.text, " %s", item->valuestring);
    if (field_is_set(node, "drain"))
        text_append(out.text, sizeof out.text, " (%s)", field_text(node, "drain.reason"));
    return out;
}

static void add_node(struct table *table, const cJSON *node)
{
    bool silent = cJSON_IsFalse(field(node, "connected")) && !field_is(node, "state", "lost");
    table_text(table, field_text(node, "name"));
    table_word(table, silent ? "silent" : field_text(node, "state"));
    struct usage capacity = field_usage(node, "capacity"), booked = field_usage(node, "guaranteed.allocated"),
                 used = field_usage(node, "guaranteed.used"),
                 lent = field_usage(node, "opportunistic.allocated");
    table_text(table, cpus_text(capacity.cpu_milli).text);
    table_text(table, rounded_cpus(booked.cpu_milli).text);
    table_text(table, rounded_cpus(used.cpu_milli).text);
    table_text(table, rounded_cpus(lent.cpu_milli).text);
    table_cell(table, "  %s", size_text(capacity.memory_bytes).text);
    table_text(table, size_text(booked.memory_bytes).text);
    table_text(table, size_text(used.memory_bytes).text);
    table_text(table, size_text(lent.memory_bytes).text);
}

static void add_traits(struct table *table, const cJSON *node)
{
    struct description remarks = node_remarks(node);
    table_text(table, field_text(node, "isolation"));
    table_cell(table, "%s", remarks.text + (*remarks.text == ' '));
}

static void add_rate(struct table *table, const cJSON *node, const char *path)
{
    if (field_is_set(node, path))
        table_cell(table, "%.2f%%", 100 * field_number(node, path));
    else
        table_text(table, "");
}

/* A miss is judged at once and a hit only after its hour, so the first forecasts give a count and no rate. */
static void add_miss_rate(struct table *table, const cJSON *node, const char *rate, const char *forecasts)
{
    int64_t judged = field_integer(node, forecasts);
    if (judged > 0 && judged < FORECASTS_FOR_A_RATE)
        table_cell(table, "%.0f of %" PRId64, field_number(node, rate) * (double)judged, judged);
    else
        add_rate(table, node, rate);
}

static void add_predictions(struct table *table, const cJSON *node)
{
    struct usage peak = field_usage(node, "predicted_peak");
    table_text(table, field_text(node, "name"));
    add_rate(table, node, "risk");
    table_text(table, rounded_cpus(peak.cpu_milli).text);
    add_miss_rate(table, node, "miss_rate.cpus", "forecasts.cpus");
    table_text(table, size_text(peak.memory_bytes).text);
    add_miss_rate(table, node, "miss_rate.memory", "forecasts.memory");
}

static void print_nodes(const cJSON *nodes, const char *headings,
                        void (*add_cells)(struct table *, const cJSON *), bool with_traits)
{
    AUTO_FREE char *all = xasprintf("%s%s", headings, with_traits ? "|?ISOLATION|*" : "");
    struct table table;
    table_start(&table, all);
    const cJSON *node;
    cJSON_ArrayForEach (node, nodes) {
        add_cells(&table, node);
        if (with_traits)
            add_traits(&table, node);
    }
    table_finish(&table, stdout);
}

static int list_nodes(struct invocation *call, struct err *err)
{
    AUTO_JSON cJSON *answer = NULL;
    int rc = client_list(&call->client, "/v1/nodes", "nodes", INT64_MAX, &answer, err);
    if (rc < 0)
        return rc;
    const cJSON *nodes = field(answer, "nodes");
    if (call->json) {
        json_print(answer);
    } else if (!nodes->child) {
        note("no node has joined yet");
    } else {
        bool roomy = output_width(stdout) >= ROOMY_WIDTH;
        print_nodes(nodes, "NODE|STATE|>CPUS|>BOOKED|?>USED|?>LENT|>MEMORY|>BOOKED|?>USED|?>LENT", add_node,
                    roomy);
        putchar('\n');
        print_nodes(nodes, "NODE|?>RISK|>CPU PEAK|?>MISSED|>MEMORY PEAK|?>MISSED", add_predictions, !roomy);
    }
    return STATUS_OK;
}

const struct subcommand status_command = {
    .name = "status",
    .summary = "Show what the cluster has booked, used and lent",
    .details = "Owners are guaranteed what they book. Borrowers run on what the owners leave idle.",
    .run = show_status,
};

const struct subcommand nodes_command = {
    .name = "nodes",
    .summary = "List the nodes",
    .details =
        "For CPUs and then memory: what the node has, what its owners have BOOKED and really USED, and\n"
        "what is LENT to borrowers. Below that: the owners' predicted PEAK over the next hour, and how\n"
        "often they have outgrown it (MISSED), beside the RISK that the agent was asked to take.",
    .run = list_nodes,
};
