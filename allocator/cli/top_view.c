/* The totals, then nodes, queues and borrowers, each with what matters most first. */
#include "allocator/cli/top_view.h"

#include <inttypes.h>
#include <sys/param.h>

#include "allocator/cli/status.h"
#include "allocator/cli/width.h"
#include "shared/text.h"

enum {
    HEAD_LINES = 4,
    LINES_AROUND_A_LIST = 2, /* A blank one, and the headings. */
};

/* The columns of /v1/node-map. */
enum { NODE_NAME, NODE_CONDITION, NODE_CPU, NODE_MEMORY = NODE_CPU + 3 };
enum { BOOKED, OWNERS, BORROWERS };

struct ranked {
    const cJSON *item;
    double rank;
    size_t place;
};

struct list {
    const char *headings, *noun;
    double (*rank)(const cJSON *item);
    void (*add_row)(struct table *table, const cJSON *item);
    const cJSON *items;
    int rows;
};

static int64_t node_percent(const cJSON *node, int column)
{
    const cJSON *cell = cJSON_GetArrayItem(node, column);
    return cJSON_IsNumber(cell) ? cell->valueint : 0;
}

static const char *node_text(const cJSON *node, int column)
{
    const char *text = cJSON_GetStringValue(cJSON_GetArrayItem(node, column));
    return text ? text : "";
}

static int64_t node_use(const cJSON *node, int kind)
{
    return node_percent(node, kind + OWNERS) + node_percent(node, kind + BORROWERS);
}

static double rank_node(const cJSON *node)
{
    const double trouble = 1e6; /* Above any percentage. */
    return (strcmp(node_text(node, NODE_CONDITION), "ready") != 0 ? trouble : 0) +
           (double)MAX(node_use(node, NODE_CPU), node_use(node, NODE_MEMORY));
}

static void add_node(struct table *table, const cJSON *node)
{
    table_text(table, node_text(node, NODE_NAME));
    table_word(table, node_text(node, NODE_CONDITION));
    for (int kind = NODE_CPU; kind <= NODE_MEMORY; kind += NODE_MEMORY - NODE_CPU) {
        table_cell(table, "%" PRId64 "%%", node_percent(node, kind + BOOKED));
        table_cell(table, "%" PRId64 "%%", node_percent(node, kind + OWNERS));
        table_cell(table, "%" PRId64 "%%", node_percent(node, kind + BORROWERS));
        table_style(table, node_percent(node, kind + BORROWERS) > 0 ? STYLE_LENT : STYLE_PLAIN);
    }
}

static double rank_queue(const cJSON *queue)
{
    return field_number(queue, "allocated.cpus") + field_number(queue, "borrowed.cpus") +
           (field_integer(queue, "jobs") > 0);
}

static void add_amount(struct table *table, const cJSON *item, const char *path)
{
    table_text(table, field_usage(item, path).memory_bytes > 0 ? field_resources(item, path).text : "");
}

static void add_queue(struct table *table, const cJSON *queue)
{
    table_text(table, field_text(queue, "name"));
    add_amount(table, queue, "guarantee");
    add_amount(table, queue, "allocated");
    add_amount(table, queue, "borrowed");
    table_text(table, field_id(queue, "jobs").text);
    table_text(table, field_id(queue, "pending_containers").text);
}

static double rank_borrower(const cJSON *job)
{
    return field_number(job, "counts.opportunistic") * field_number(job, "resources.cpus");
}

static void add_borrower(struct table *table, const cJSON *job)
{
    AUTO_FREE char *title = describe_title(job);
    table_text(table, field_text(job, "id"));
    table_text(table, field_text(job, "user"));
    table_text(table, field_text(job, "queue"));
    table_text(table, field_id(job, "counts.opportunistic").text);
    table_style(table, STYLE_LENT);
    table_text(table, field_resources(job, "resources").text);
    table_text(table, describe_run_time(job).text);
    table_text(table, title);
}

static int by_rank(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    return (a->place > b->place) - (a->place < b->place);
}

static void print_list(FILE *out, const struct list *list)
{
    int count = cJSON_GetArraySize(list->items);
    fputc('\n', out);
    if (count == 0) {
        print_line(out, STYLE_PLAIN, "No %ss.", list->noun);
        return;
    }
    AUTO_FREE struct ranked *order = xcalloc((size_t)count, sizeof *order);
    size_t place = 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, list->items) {
        order[place] = (struct ranked){item, list->rank(item), place};
        place++;
    }
    qsort(order, place, sizeof *order, by_rank);
    int shown = list->rows < count ? MAX(list->rows - 1, 1) : count;
    struct table table;
    table_start(&table, list->headings);
    for (int i = 0; i < shown; i++)
        list->add_row(&table, order[i].item);
    table_finish(&table, out);
    if (shown < count)
        print_line(out, STYLE_PLAIN, "and %d more", count - shown);
}

static void add_load(struct table *table, const cJSON *status, bool memory)
{
    static const char *const paths[] = {"capacity", "guaranteed.allocated", "guaranteed.used",
                                        "opportunistic.used", "opportunistic.allocated"};
    int64_t amounts[COUNT_OF(paths)];
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct usage usage = field_usage(status, paths[i]);
        amounts[i] = memory ? usage.memory_bytes : usage.cpu_milli;
    }
    table_text(table, memory ? "Memory" : "CPUs");
    table_text(table, (memory ? size_text : cpus_text)(amounts[0]).text);
    table_text(table, "booked");
    status_add_share(table, amounts[1], amounts[0], STYLE_GOOD);
    table_text(table, "used");
    status_add_share(table, amounts[2] + amounts[3], amounts[0], STYLE_GOOD);
    table_text(table, "lent");
    table_cell(table, "%.0f%%", amounts[0] > 0 ? 100 * (double)amounts[4] / (double)amounts[0] : 0);
    table_style(table, STYLE_LENT);
}

/* Frees `line`. */
static void print_cut(FILE *out, enum style style, char *line)
{
    AUTO_FREE char *cut = text_cut(line, output_width(out));
    print_line(out, style, "%s", cut);
    free(line);
}

static void print_head(FILE *out, const cJSON *sample, const char *remark)
{
    const cJSON *status = field(sample, "status");
    print_cut(
        out, STYLE_BOLD,
        xasprintf("%s  %s%s", field_time(sample, "time").text, status_node_counts(status).text, remark));
    int64_t suffering = field_integer(status, "waiting_owners.containers");
    char short_of_cpu[NAME_SIZE] = "";
    if (suffering > 0)
        text_format(short_of_cpu, sizeof short_of_cpu, " (%" PRId64 " short of CPU)", suffering);
    print_cut(out, suffering > 0 ? STYLE_BAD : STYLE_PLAIN,
              xasprintf("%s%s, %s, %" PRId64 " waiting; so far %s, %s",
                        describe_count(field_integer(status, "guaranteed.containers"), "owner").text,
                        short_of_cpu,
                        describe_count(field_integer(status, "opportunistic.containers"), "borrower").text,
                        field_integer(status, "pending.containers"),
                        describe_count(field_integer(status, "totals.promotions"), "promotion").text,
                        describe_count(field_integer(status, "totals.evictions"), "eviction").text));
    struct table table;
    table_start(&table, "|>||?|>||?|>||>");
    add_load(&table, status, false);
    add_load(&table, status, true);
    table_finish(&table, out);
}

void top_view_print(FILE *out, const cJSON *sample, int height, const char *remark)
{
    struct list lists[] = {
        {"~NODE|~STATE|>CPU BOOKED|>OWNERS|?>BORROWERS|>MEM BOOKED|>OWNERS|?>BORROWERS", "node", rank_node,
         add_node, field(sample, "node_map.nodes"), 0},
        {"~QUEUE|?GUARANTEE|~ALLOCATED|~BORROWED|>JOBS|>WAITING", "queue", rank_queue, add_queue,
         field(sample, "status.queues"), 0},
        {">JOB|~USER|?QUEUE|>BORROWERS|?EACH ASKS|>TIME|~NAME", "borrower", rank_borrower, add_borrower,
         field(sample, "borrowers"), 0},
    };
    int counts[COUNT_OF(lists)];
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        counts[i] = cJSON_GetArraySize(lists[i].items);
    /* Lines are dealt out in turn, so that a long list cannot crowd out a short one. */
    int spare = height - HEAD_LINES - LINES_AROUND_A_LIST * (int)COUNT_OF(lists);
    for (int before = 0; spare > 0 && spare != before;) {
        before = spare;
        for (size_t i = 0; i < COUNT_OF(lists) && spare > 0; i++) {
            bool wants = lists[i].rows < counts[i];
            lists[i].rows += wants;
            spare -= wants;
        }
    }
    print_head(out, sample, remark);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        print_list(out, &lists[i]);
}
