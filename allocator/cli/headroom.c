/* sublet headroom */
#include <errno.h>
#include <inttypes.h>
#include <time.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/describe.h"
#include "allocator/cli/http.h"
#include "allocator/cli/submission.h"
#include "allocator/cli/table.h"

/* Leaves a path to free even after a failure. */
static int build_path(const struct invocation *call, char **path, struct err *err)
{
    *path = xstrdup("/v1/headroom");
    AUTO_JSON cJSON *wanted = cJSON_CreateObject();
    if (submission_add_resources(call, wanted, err) < 0 || submission_add_labels(call, wanted, err) < 0)
        return -EINVAL;
    const cJSON *size = field(wanted, "resources"), *labels = field(wanted, "require");
    if (!size && flag_given(call, "fits"))
        return err_set(err, -EINVAL, "--fits needs a container's size: add --cpus, --memory or --resource");
    http_query_add(path, "queue", flag_value(call, "queue"));
    http_query_add(path, "reservation", flag_value(call, "reservation"));
    http_query_add(path, "user", flag_value(call, "user"));
    const cJSON *item;
    cJSON_ArrayForEach (item, size) {
        AUTO_FREE char *amount = xasprintf("%.15g", item->valuedouble);
        http_query_add(path, item->string, amount);
    }
    AUTO_FREE char *required = describe_list(labels, ",");
    http_query_add(path, "require", labels ? required : NULL);
    return 0;
}

static void add_row(struct table *table, const char *label, const char *value, const char *meaning)
{
    table_text(table, label);
    table_text(table, value);
    table_cell(table, "%s", meaning);
}

static void print_in_full(const cJSON *answer)
{
    AUTO_FREE char *share =
        xasprintf("yours by asking: %.0f%% of the cluster", 100 * field_number(answer, "share"));
    print_line(stdout, STYLE_BOLD, "For %s in queue %s%s%s",
               field_is_set(answer, "user") ? field_text(answer, "user") : "a new user",
               field_text(answer, "queue"), field_is_set(answer, "reservation") ? ", reservation " : "",
               field_text(answer, "reservation"));
    struct table table;
    table_start(&table, "||");
    add_row(&table, "Headroom", field_resources(answer, "headroom").text, share);
    add_row(&table, "Largest", field_resources(answer, "largest").text, "of that, in one container");
    add_row(&table, "Reclaimable", field_resources(answer, "reclaimable").text, "more, by demoting others");
    add_row(&table, "Borrowable", field_resources(answer, "borrowable").text,
            "idle, and lent without a guarantee");
    if (field_is_set(answer, "fits"))
        add_row(&table, "Fits", describe_count(field_integer(answer, "fits"), "container").text,
                "of the size given, within the headroom");
    table_finish(&table, stdout);
}

static void print_change(const cJSON *answer)
{
    AUTO_JSON cJSON *now = cJSON_CreateObject();
    cJSON_AddNumberToObject(now, "time", (double)time(NULL));
    bool sized = field_is_set(answer, "fits");
    print_line(stdout, STYLE_PLAIN, "%s  headroom %s (%.0f%%); largest %s; reclaimable %s%s%s",
               field_time(now, "time").text, field_resources(answer, "headroom").text,
               100 * field_number(answer, "share"), field_resources(answer, "largest").text,
               field_resources(answer, "reclaimable").text, sized ? "; fits " : "",
               field_id(answer, "fits").text);
}

static void print_answer(const struct invocation *call, const cJSON *answer)
{
    if (flag_given(call, "fits"))
        printf("%" PRId64 "\n", field_integer(answer, "fits"));
    else if (call->json)
        json_print(answer);
    else
        (flag_given(call, "watch") ? print_change : print_in_full)(answer);
}

static int watch(struct invocation *call, const char *path, cJSON **answer, struct err *err)
{
    call->client.patience_ms = FOLLOW_PATIENCE_MS;
    AUTO_FREE char *wait = xasprintf("%d", LONG_POLL_S);
    int rc;
    while ((rc = stdout_flush(err)) == 0) {
        struct field_string version = field_id(*answer, "version");
        int64_t fits = field_integer(*answer, "fits");
        AUTO_FREE char *later = xstrdup(path);
        http_query_add(&later, "after", version.text);
        http_query_add(&later, "wait", wait);
        struct api_call get = {.method = "GET", .path = later, .wait_s = LONG_POLL_S};
        rc = client_call(&call->client, &get, answer, err);
        if (rc < 0)
            break;
        if (!field_is(*answer, "version", version.text) || field_integer(*answer, "fits") != fits)
            print_answer(call, *answer);
    }
    return rc;
}

static int headroom(struct invocation *call, struct err *err)
{
    AUTO_FREE char *path = NULL;
    AUTO_JSON cJSON *answer = NULL;
    int rc = build_path(call, &path, err);
    if (rc == 0)
        rc = client_get(&call->client, path, &answer, err);
    if (rc < 0)
        return rc;
    print_answer(call, answer);
    return flag_given(call, "watch") ? watch(call, path, &answer, err) : STATUS_OK;
}

const struct subcommand headroom_command = {
    .name = "headroom",
    .summary = "Show what you could get in a queue by asking now",
    .details = "With a container's size, it also says how many such containers would start as owners.\n\n"
               "  sublet headroom --queue research.ml --cpus 2 --memory 4G",
    .flags =
        (const struct flag[]){
            {"queue", 'q', "QUEUE", "In this queue (default: the user's)"},
            {"reservation", 'r', "ID", "In this reservation"},
            {"user", 0, "USER", "For this user (default: you)"},
            {"cpus", 'c', "N", "CPUs of a container, such as 2 or 0.5"},
            {"memory", 'm', "SIZE", "Memory of a container, such as 512M or 1.5G"},
            {"resource", 0, "NAME=N", "A countable resource of a container; may be repeated"},
            {"require", 0, "LABEL", "Count only nodes with this label; may be repeated"},
            {"fits", 0, NULL, "Print only how many containers fit"},
            {"watch", 'w', NULL, "Print a line now, and another at each change"},
            {0},
        },
    .run = headroom,
};
