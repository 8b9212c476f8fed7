/* sublet queues */
#include <errno.h>
#include <inttypes.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/describe.h"
#include "allocator/cli/table.h"
#include "shared/text.h"

static void add_amounts(struct table *table, const cJSON *item, const char *path)
{
    bool any = false;
    const cJSON *vector = field(item, path);
    const cJSON *amount;
    cJSON_ArrayForEach (amount, vector)
        any |= amount->valuedouble != 0;
    table_text(table, any ? field_resources(item, path).text : "");
}

/* A queue with no guarantee has no percentage of it to show. */
static void add_level(struct table *table, const cJSON *queue)
{
    if (field_is_set(queue, "level") && field_number(queue, "guarantee.cpus") > 0)
        table_cell(table, "%.0f%%", 100 * field_number(queue, "level"));
    else
        table_text(table, field_is_set(queue, "level") && field_number(queue, "level") <= 1 ? "" : "over");
}

static void print_tree(const cJSON *queues)
{
    struct table table;
    table_start(&table, "QUEUE|GUARANTEE|?MAXIMUM|ALLOCATED|BORROWED|>LEVEL|>JOBS|>WAITING|");
    const cJSON *queue;
    cJSON_ArrayForEach (queue, queues) {
        table_text(&table, field_text(queue, "name"));
        add_amounts(&table, queue, "guarantee");
        add_amounts(&table, queue, "maximum");
        add_amounts(&table, queue, "allocated");
        add_amounts(&table, queue, "borrowed");
        add_level(&table, queue);
        table_text(&table, field_id(queue, "jobs").text);
        table_text(&table, field_id(queue, "pending_containers").text);
        table_cell(&table, "%s", field_is(queue, "state", "running") ? "" : field_text(queue, "state"));
        table_style(&table, STYLE_WAITING);
    }
    table_finish(&table, stdout);
}

/* By the names that they have in the configuration. */
static void add_limits(struct table *table, const cJSON *queue)
{
    const char *label = "Limits";
    const cJSON *limits = field(queue, "limits");
    const cJSON *limit;
    cJSON_ArrayForEach (limit, limits) {
        if (!cJSON_IsNumber(limit) || !limit->string)
            continue;
        table_cell(table, "%s", label);
        table_cell(table, "%s = %.10g", limit->string, limit->valuedouble);
        label = "";
    }
}

static void print_queue(const cJSON *queue)
{
    static const struct {
        const char *label, *path;
    } amounts[] = {{"Guarantee", "guarantee"},
                   {"Maximum", "maximum"},
                   {"Allocated", "allocated"},
                   {"Borrowed", "borrowed"}};
    bool leaf = cJSON_IsTrue(field(queue, "leaf"));
    struct table table;
    table_start(&table, "|");
    table_text(&table, "Queue");
    table_cell(&table, "%s%s", field_text(queue, "name"),
               leaf ? "" : " (its jobs are in the queues below it)");
    table_text(&table, "State");
    table_word(&table, field_text(queue, "state"));
    for (size_t i = 0; i < COUNT_OF(amounts); i++) {
        table_text(&table, amounts[i].label);
        add_amounts(&table, queue, amounts[i].path);
    }
    table_text(&table, "Level");
    add_level(&table, queue);
    table_text(&table, "Jobs");
    int64_t jobs = field_integer(queue, "jobs"), held_back = jobs - field_integer(queue, "admitted_jobs");
    if (held_back > 0)
        table_cell(&table, "%" PRId64 ", with %" PRId64 " held back by limits", jobs, held_back);
    else
        table_cell(&table, "%" PRId64, jobs);
    table_text(&table, "Waiting");
    table_text(&table, describe_count(field_integer(queue, "pending_containers"), "container").text);
    table_text(&table, "Preemptable");
    table_text(&table, cJSON_IsTrue(field(queue, "preemptable")) ? "yes" : "no");
    if (leaf) {
        table_text(&table, "Order");
        table_text(&table, field_text(queue, "order"));
        table_text(&table, "Masters");
        table_cell(&table, "%s of at most %s", field_resources(queue, "masters").text,
                   field_resources(queue, "master_limit").text);
    }
    add_limits(&table, queue);
    table_finish(&table, stdout);
}

static void print_users(const cJSON *users)
{
    if (!users || !users->child)
        return;
    putchar('\n');
    struct table table;
    table_start(&table, "USER|>WEIGHT|>JOBS|ALLOCATED|BORROWED|LIMIT");
    const cJSON *user;
    cJSON_ArrayForEach (user, users) {
        table_text(&table, field_text(user, "user"));
        table_cell(&table, "%g", field_number(user, "weight"));
        table_text(&table, field_id(user, "jobs").text);
        add_amounts(&table, user, "allocated");
        add_amounts(&table, user, "borrowed");
        add_amounts(&table, user, "limit");
    }
    table_finish(&table, stdout);
}

static int queues(struct invocation *call, struct err *err)
{
    const char *name = call->operand_count > 0 ? call->operands[0] : NULL;
    if (name && !text_is_name(name, SIZE_MAX))
        return err_set(err, -EINVAL, "'%s' is not a queue's name", name);
    AUTO_FREE char *path = name ? xasprintf("/v1/queues/%s", name) : NULL;
    AUTO_JSON cJSON *answer = NULL;
    int rc = name ? client_get(&call->client, path, &answer, err)
                  : client_list(&call->client, "/v1/queues", "queues", INT64_MAX, &answer, err);
    if (rc < 0)
        return rc;
    if (call->json) {
        json_print(answer);
    } else if (name) {
        print_queue(answer);
        print_users(field(answer, "users"));
    } else {
        print_tree(field(answer, "queues"));
    }
    return STATUS_OK;
}

const struct subcommand queues_command = {
    .name = "queues",
    .summary = "Show the queues, or one with its users and limits",
    .operands = "[QUEUE]",
    .details =
        "ALLOCATED is what a queue's owners ask for, and BORROWED what its borrowers do. LEVEL is the first\n"
        "as a share of the guarantee, in the resource where that is highest. WAITING counts containers.",
    .operands_most = 1,
    .run = queues,
};
