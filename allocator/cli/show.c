/* sublet show */
#include <errno.h>
#include <inttypes.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/describe.h"
#include "allocator/cli/http.h"
#include "allocator/cli/job_facts.h"
#include "allocator/cli/job_filter.h"
#include "allocator/cli/table.h"
#include "shared/text.h"
#include "shared/units.h"

enum { CONTAINER_ROWS_DEFAULT = 50 };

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

static void add_identity(struct table *table, const cJSON *container, bool with_item)
{
    table_text(table, field_id(container, "index").text);
    if (with_item)
        table_text(table, field_text(container, "item"));
}

static void add_container(struct table *table, const cJSON *container, bool with_item)
{
    add_identity(table, container, with_item);
    table_word(table, field_text(container, "state"));
    add_attempt(table, container);
}

static void print_containers(const cJSON *list, const cJSON *only)
{
    const cJSON *items = only ? field(only, "attempts") : field(list, "containers");
    bool with_item = field_is_set(only ? only : cJSON_GetArrayItem(items, 0), "item");
    AUTO_FREE char *headings =
        xasprintf(">INDEX|%sSTATE|?>ATTEMPT|?CLASS|NODE|?>PID|>TIME|?USED|*", with_item ? "~ITEM|" : "");
    struct table table;
    table_start(&table, headings);
    const cJSON *item;
    cJSON_ArrayForEach (item, items) {
        if (!only) {
            add_container(&table, item, with_item);
        } else if (field_integer(item, "attempt") < field_integer(only, "attempt")) {
            add_identity(&table, only, with_item);
            table_word(&table, "requeued");
            add_attempt(&table, item);
        }
    }
    if (only)
        add_container(&table, only, with_item);
    table_finish(&table, stdout);
    if (!only && field_is_set(list, "next"))
        note("these are the first %d containers; --all shows them all, --state some, and --index any one",
             CONTAINER_ROWS_DEFAULT);
}

static int print_script(const struct invocation *call, const cJSON *job, struct err *err)
{
    if (!field_is_set(job, "script"))
        return err_set(err, -ENOENT,
                       field(job, "command") ? "job %s runs a command, not a script"
                                             : "only its user and admins may see what job %s runs",
                       call->operands[0]);
    const char *script = field_text(job, "script");
    if (!is_terminal(stdout)) {
        fputs(script, stdout);
        return STATUS_OK;
    }
    AUTO_FREE char *copy = xstrdup(script);
    for (char *tab = copy; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    for (char *rest = copy; rest && *rest;)
        print_line(stdout, STYLE_PLAIN, "%s", strsep(&rest, "\n"));
    return STATUS_OK;
}

/* Puts those in one state in the place of the job's containers. */
static int keep_state(struct client *client, const char *job_path, const char *state, int64_t most,
                      cJSON *job, struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s/containers", job_path);
    http_query_add(&path, "state", state);
    AUTO_JSON cJSON *kept = NULL;
    int rc = client_list(client, path, "containers", most, &kept, err);
    static const char *const keys[] = {"containers", "next"};
    for (size_t i = 0; rc == 0 && i < COUNT_OF(keys); i++) {
        cJSON_DeleteItemFromObjectCaseSensitive(job, keys[i]);
        cJSON_AddItemToObject(job, keys[i], cJSON_DetachItemFromObjectCaseSensitive(kept, keys[i]));
    }
    return rc;
}

static int show(struct invocation *call, struct err *err)
{
    int64_t index = 0;
    if (operands_check_ids(call, "job", err) < 0 ||
        flag_integer(call, "index", 0, UINT32_MAX, &index, err) < 0)
        return -EINVAL;
    bool indexed = flag_given(call, "index"), sifted = flag_given(call, "state"),
         script = flag_given(call, "script");
    int state = sifted ? word_choose(flag_value(call, "state"), job_states, err) : 0;
    if (state < 0)
        return err_wrap(err, state, "--state");
    if (indexed + sifted + script > 1)
        return err_set(err, -EINVAL, "give only one of --index, --state and --script");
    int64_t most = call->json || flag_given(call, "all") ? INT64_MAX : CONTAINER_ROWS_DEFAULT;
    AUTO_FREE char *path = xasprintf("/v1/jobs/%s", call->operands[0]);
    AUTO_JSON cJSON *job = NULL;
    AUTO_JSON cJSON *container = NULL;
    int rc =
        client_list(&call->client, path, "containers", indexed || sifted || script ? 1 : most, &job, err);
    if (rc == 0 && script && !call->json)
        return print_script(call, job, err);
    if (rc == 0 && sifted) {
        rc = keep_state(&call->client, path, job_states[state], most, job, err);
    } else if (rc == 0 && (indexed || (!call->json && field_integer(job, "count") == 1))) {
        if (!indexed)
            index = field_integer(field(job, "containers")->child, "index");
        AUTO_FREE char *container_path = xasprintf("%s/containers/%" PRId64, path, index);
        rc = client_get(&call->client, container_path, &container, err);
    }
    if (rc < 0)
        return rc;
    if (call->json) {
        json_print(indexed ? container : job);
    } else {
        job_facts_print(job);
        putchar('\n');
        if (sifted && cJSON_GetArraySize(field(job, "containers")) == 0)
            printf("No container is in the state %s.\n", job_states[state]);
        else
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
            {"state", 0, "STATE", "Only the containers in this state, such as failed"},
            {"script", 0, NULL, "Print the job's script, as it was submitted"},
            {"all", 'a', NULL, "Every container (default: the first 50, and all with --json)"},
            {0},
        },
    .operands_least = 1,
    .operands_most = 1,
    .run = show,
};
