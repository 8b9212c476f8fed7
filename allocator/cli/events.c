/* sublet events */
#include <errno.h>
#include <inttypes.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/history.h"
#include "allocator/cli/http.h"
#include "allocator/cli/terminal.h"
#include "shared/text.h"

/* Columns of a fixed width, since later lines cannot be known. */
static void print_event(const cJSON *event)
{
    char subject[3 * NAME_SIZE] = "";
    if (field_is_set(event, "job"))
        text_append(subject, sizeof subject, "job %s", field_text(event, "job"));
    if (field_is_set(event, "index"))
        text_append(subject, sizeof subject, "[%" PRId64 "]", field_integer(event, "index"));
    if (field_is_set(event, "node"))
        text_append(subject, sizeof subject, "%s%s", *subject ? " on " : "", field_text(event, "node"));
    const char *message = field_text(event, "message");
    AUTO_FREE char *kind = text_printable(field_text(event, "kind"));
    AUTO_FREE char *padded_kind = xasprintf("%-12s ", kind);
    printf("%s  ", field_time(event, "time").text);
    styled_put(stdout, style_of(kind), padded_kind);
    print_line(stdout, STYLE_PLAIN, "%s%s%s", subject, *subject && *message ? ": " : "", message);
}

/* Leaves the last one's id in `last`. */
static void print_events(const cJSON *answer, bool json, struct field_string *last)
{
    const cJSON *events = field(answer, "events");
    const cJSON *event;
    cJSON_ArrayForEach (event, events) {
        (json ? json_print : print_event)(event);
        *last = field_id(event, "id");
    }
}

static int follow_events(struct invocation *call, const char *path, struct field_string *last,
                         struct err *err)
{
    call->client.patience_ms = FOLLOW_PATIENCE_MS;
    AUTO_FREE char *wait = xasprintf("%d", LONG_POLL_S);
    int rc;
    while ((rc = stdout_flush(err)) == 0) {
        AUTO_FREE char *later = xstrdup(path);
        http_query_add(&later, "after", *last->text ? last->text : NULL);
        http_query_add(&later, "wait", wait);
        AUTO_JSON cJSON *answer = NULL;
        struct api_call get = {.method = "GET", .path = later, .wait_s = LONG_POLL_S};
        rc = client_call(&call->client, &get, &answer, err);
        if (rc < 0)
            break;
        print_events(answer, call->json, last);
    }
    return rc;
}

static int list_events(struct invocation *call, struct err *err)
{
    const char *job = call->operand_count > 0 ? call->operands[0] : flag_value(call, "job");
    if (job && id_check(job, "job", err) < 0)
        return -EINVAL;
    AUTO_FREE char *path = xstrdup("/v1/events");
    http_query_add(&path, "job", job);
    AUTO_JSON cJSON *answer = NULL;
    int rc = history_fetch(call, path, "events", &answer, err);
    if (rc < 0)
        return rc;
    bool follow = flag_given(call, "follow");
    if (call->json && !follow) {
        json_print(answer);
        return STATUS_OK;
    }
    struct field_string last = {""};
    print_events(answer, call->json, &last);
    if (follow)
        return follow_events(call, path, &last, err);
    if (!*last.text)
        note("no events");
    history_note_cut(call, answer, "events");
    return STATUS_OK;
}

const struct subcommand events_command = {
    .name = "events",
    .summary = "Show what happened, and why",
    .operands = "[JOB]",
    .flags =
        (const struct flag[]){
            {"job", 0, "JOB", "Only this job's; the same as the argument"},
            {"follow", 'f', NULL, "Keep printing new events"},
            {"limit", 0, "N", "The latest N (default: 50, and all with --json)"},
            {"all", 'a', NULL, "No limit"},
            {0},
        },
    .operands_most = 1,
    .run = list_events,
};
