/* sublet show */
#include <errno.h>
#include <inttypes.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/describe.h"
#include "allocator/cli/table.h"
#include "shared/text.h"
#include "shared/units.h"

enum { CONTAINER_ROWS_DEFAULT = 50 };

static void add_fact(struct table *table, const char *label, const char *text)
{
    if (!*text)
        return;
    table_text(table, label);
    table_text(table, text);
}

static void print_job(const cJSON *job)
{
    struct table table;
    table_start(&table, "|");
    add_fact(&table, "Job", field_text(job, "id"));
    add_fact(&table, "Name", field_text(job, "name"));
    table_text(&table, "State");
    table_word(&table, cJSON_IsTrue(field(job, "cancelling")) && !has_finished(job)
                           ? "stopping"
                           : field_text(job, "state"));
    add_fact(&table, field_integer(job, "counts.pending") > 0 ? "Waiting" : "Not promoted",
             field_text(job, "waiting.message"));
    add_fact(&table, "User", field_text(job, "user"));
    add_fact(&table, "Queue", field_text(job, "queue"));
    add_fact(&table, "Reservation", field_text(job, "reservation"));
    table_text(&table, "Class");
    table_cell(&table, "%s, priority %" PRId64 "%s", field_text(job, "class"), field_integer(job, "priority"),
               cJSON_IsFalse(field(job, "requeue")) ? ", never requeued" : "");
    add_fact(&table, "Containers", describe_counts(job).text);
    add_fact(&table, "Master", has_master(job) ? "container 0" : "");
    add_fact(&table, has_master(job) ? "Master asks" : "Each asks", field_resources(job, "resources").text);
    AUTO_FREE char *labels = describe_list(field(job, "require"), ", ");
    add_fact(&table, "Requires", labels);
    AUTO_FREE char *command = describe_command(job);
    add_fact(&table, "Command", command);
    add_fact(&table, "Directory", field_text(job, "cwd"));
    add_fact(&table, "Submitted", field_time(job, "submitted_at").text);
    add_fact(&table, "Started", field_time(job, "started_at").text);
    add_fact(&table, "Finished", field_time(job, "finished_at").text);
    table_finish(&table, stdout);
}

static struct description describe_use(const cJSON *item)
{
    struct description out = {""};
    if (field_is(item, "state", "running"))
        text_copy(out.text, sizeof out.text, field_resources(item, "used").text);
    else if (field_is_set(item, "cpu_seconds"))
        text_format(out.text, sizeof out.text, "%.1f CPU-s, peak %s", field_number(item, "cpu_seconds"),
                    size_text(field_scaled(item, "peak_memory_mib", MIB)).text);
    return out;
}

static struct description describe_remarks(const cJSON *item)
{
    struct description out = {""};
    if (field_is_set(item, "reason"))
        out = describe_end(item);
    else if (field_integer(item, "evictions") > 0)
        text_format(out.text, sizeof out.text, "after %s",
                    describe_count(field_integer(item, "evictions"), "eviction").text);
    if (field_is_set(item, "hold"))
        text_append(out.text, sizeof out.text, "%s%s %s on %s", *out.text ? "; " : "",
                    cJSON_IsTrue(field(item, "hold.complete")) ? "holds" : "has gathered",
                    field_resources(item, "hold.resources").text, field_text(item, "hold.node"));
    return out;
}

/* The columns that a container shares with its attempts. */
static void add_attempt(struct table *table, const cJSON *item)
{
    table_text(table, field_integer(item, "attempt") > 0 ? field_id(item, "attempt").text : "");
    table_word(table, field_text(item, "class"));
    table_text(table, field_text(item, "node"));
    table_text(table, field_id(item, "pid").text);
    table_text(table, field_is(item, "state", "pending") ? "" : describe_run_time(item).text);
    table_text(table, describe_use(item).text);
    table_cell(table, "%s", describe_remarks(item).text);
}

static void add_container(struct table *table, const cJSON *container)
{
    table_text(table, field_id(container, "index").text);
    table_word(table, field_text(container, "state"));
    add_attempt(table, container);
}

static void print_containers(const cJSON *job, const cJSON *only)
{
    struct table table;
    table_start(&table, ">INDEX|STATE|>ATTEMPT|CLASS|NODE|>PID|>TIME|USED|");
    const cJSON *items = only ? field(only, "attempts") : field(job, "containers");
    const cJSON *item;
    cJSON_ArrayForEach (item, items) {
        if (!only) {
            add_container(&table, item);
        } else if (field_integer(item, "attempt") < field_integer(only, "attempt")) {
            table_text(&table, field_id(only, "index").text);
            table_word(&table, "requeued");
            add_attempt(&table, item);
        }
    }
    if (only)
        add_container(&table, only);
    table_finish(&table, stdout);
    if (!only && field_is_set(job, "next"))
        note("these are the first %d containers; --all shows them all, and --index any one",
             CONTAINER_ROWS_DEFAULT);
}

static int show(struct invocation *call, struct err *err)
{
    int64_t index = 0;
    if (operands_check_ids(call, "job", err) < 0 ||
        flag_integer(call, "index", 0, UINT32_MAX, &index, err) < 0)
        return -EINVAL;
    bool indexed = flag_given(call, "index");
    int64_t most = indexed ? 1 : call->json || flag_given(call, "all") ? INT64_MAX : CONTAINER_ROWS_DEFAULT;
    AUTO_FREE char *path = xasprintf("/v1/jobs/%s", call->operands[0]);
    AUTO_JSON cJSON *job = NULL;
    AUTO_JSON cJSON *container = NULL;
    int rc = client_list(&call->client, path, "containers", most, &job, err);
    if (rc == 0 && (indexed || (!call->json && field_integer(job, "count") == 1))) {
        AUTO_FREE char *container_path = xasprintf("%s/containers/%" PRId64, path, index);
        rc = client_get(&call->client, container_path, &container, err);
    }
    if (rc < 0)
        return rc;
    if (call->json) {
        json_print(indexed ? container : job);
    } else {
        print_job(job);
        putchar('\n');
        print_containers(job, container);
    }
    return STATUS_OK;
}

const struct subcommand show_command = {
    .name = "show",
    .summary = "Show a job and its containers, and why it waits",
    .operands = "JOB",
    .flags =
        (const struct flag[]){
            {"index", 'i', "N", "Only this container, with its earlier attempts"},
            {"all", 'a', NULL, "Every container (default: the first 50, and all with --json)"},
            {0},
        },
    .operands_least = 1,
    .operands_most = 1,
    .run = show,
};
