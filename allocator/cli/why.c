/* sublet why */
#include <errno.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/describe.h"
#include "allocator/cli/terminal.h"

static void print_reason(const cJSON *reason)
{
    putchar('\n');
    print_wrapped(stdout, 2, "* %s (%s)", field_text(reason, "message"), field_text(reason, "code"));
    if (field_is_set(reason, "needed"))
        print_wrapped(stdout, 2, "  Needed: %s. Available: %s.", field_resources(reason, "needed").text,
                      field_resources(reason, "available").text);
    print_wrapped(stdout, 2, "  %s", field_text(reason, "remedy"));
}

static void print_answer(const cJSON *answer)
{
    const char *id = field_text(answer, "job"), *state = field_text(answer, "state");
    const cJSON *reasons = field(answer, "reasons");
    if (has_finished(answer))
        print_line(stdout, STYLE_PLAIN, "Job %s %s %s. 'sublet show %s' tells how it ended.", id,
                   field_is(answer, "state", "cancelled") ? "was" : "has", state, id);
    else if (!reasons || !reasons->child)
        print_line(stdout, STYLE_PLAIN, "Job %s is %s, and nothing of it waits.", id, state);
    else if (field_is(answer, "state", "pending"))
        print_line(stdout, STYLE_BOLD, "Job %s waits to start.", id);
    else
        print_line(stdout, STYLE_BOLD, "Job %s is running, and some of it waits to start or to be promoted.",
                   id);
    const cJSON *reason;
    cJSON_ArrayForEach (reason, reasons)
        print_reason(reason);
}

/* Whoever waited for a job that never started asks why, too. */
static int print_cause(struct invocation *call, struct err *err)
{
    AUTO_FREE char *path = xasprintf("/v1/jobs/%s?limit=1", call->operands[0]);
    AUTO_JSON cJSON *job = NULL;
    int rc = client_get(&call->client, path, &job, err);
    if (rc == 0 && field_is_set(job, "reason")) {
        putchar('\n');
        print_wrapped(stdout, 2, "* %s (%s)", field_text(job, "message"), field_text(job, "reason"));
    }
    return rc;
}

static int why(struct invocation *call, struct err *err)
{
    if (operands_check_ids(call, "job", err) < 0)
        return -EINVAL;
    AUTO_FREE char *path = xasprintf("/v1/jobs/%s/why", call->operands[0]);
    AUTO_JSON cJSON *answer = NULL;
    int rc = client_get(&call->client, path, &answer, err);
    if (rc < 0)
        return rc;
    (call->json ? json_print : print_answer)(answer);
    return !call->json && field_is(answer, "state", "cancelled") ? print_cause(call, err) : STATUS_OK;
}

const struct subcommand why_command = {
    .name = "why",
    .summary = "Say why a job waits, and what would change that",
    .operands = "JOB",
    .details =
        "A job can wait to start, or run as a borrower and wait to be promoted. The main reason is first.",
    .operands_least = 1,
    .operands_most = 1,
    .run = why,
};
