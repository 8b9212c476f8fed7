/* sublet wait */
#include <errno.h>
#include <sys/param.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/describe.h"
#include "allocator/cli/http.h"
#include "allocator/cli/terminal.h"
#include "allocator/cli/waiting.h"
#include "shared/units.h"

enum {
    FAILURES_EXPLAINED = 3, /* Of one job. */
    LAST_ANSWER_MS = 2000,  /* How long past --timeout an answer may take. */
};

static int explain_failures(struct client *client, const cJSON *job, struct err *err)
{
    const cJSON *first = cJSON_GetArrayItem(field(job, "containers"), 0);
    if (has_master(job) && field_is(first, "state", "failed"))
        note("%s %s", describe_container(job, 0).text, describe_end(first).text);
    if (has_master(job))
        return 0; /* Its workers do not decide its result. */
    int64_t left = MIN(field_integer(job, "counts.failed"), FAILURES_EXPLAINED);
    AUTO_JSON cJSON *later = NULL;
    for (const cJSON *page = job;; page = later) {
        const cJSON *containers = field(page, "containers");
        const cJSON *container;
        cJSON_ArrayForEach (container, containers)
            if (field_is(container, "state", "failed") && left-- > 0)
                note("%s %s", describe_container(job, field_integer(container, "index")).text,
                     describe_end(container).text);
        if (left <= 0 || !field_is_set(page, "next"))
            return 0;
        AUTO_FREE char *path = xasprintf("/v1/jobs/%s/containers", field_text(job, "id"));
        http_query_add(&path, "after", field_id(page, "next").text);
        int rc = client_get(client, path, &later, err);
        if (rc < 0)
            return rc;
    }
}

static int explain(struct client *client, const cJSON *job, struct err *err)
{
    const char *id = field_text(job, "id");
    if (!has_finished(job)) {
        bool pending = field_is(job, "state", "pending") && field_is_set(job, "waiting");
        note("time is up, and job %s is still %s%s%s", id, field_text(job, "state"), pending ? ": " : "",
             pending ? field_text(job, "waiting.message") : "");
        return STATUS_TIMED_OUT;
    }
    if (field_is(job, "state", "succeeded"))
        return STATUS_OK;
    bool cancelled = field_is(job, "state", "cancelled");
    if (field_integer(job, "count") > 1 && !has_master(job))
        note("job %s %s: %s", id, cancelled ? "was cancelled" : "failed", describe_counts(job).text);
    else if (cancelled)
        note("job %s was cancelled", id);
    int rc = explain_failures(client, job, err);
    return rc < 0 ? rc : STATUS_FAILED;
}

/* Leaves the job as it is when it has finished or time is up. */
static int await_job(struct client *client, const char *id, int64_t deadline_ms, cJSON **job, struct err *err)
{
    int rc;
    do {
        int64_t left_ms = deadline_ms - monotonic_ms();
        int64_t wait_ms = MIN(MAX(left_ms, 0), LONG_POLL_S * 1000);
        AUTO_FREE char *path = xasprintf("/v1/jobs/%s?wait=%g", id, (double)wait_ms / 1000);
        rc = client_call(client, &(struct api_call){.method = "GET", .path = path, .wait_s = LONG_POLL_S},
                         job, err);
    } while (rc == 0 && !has_finished(*job) && monotonic_ms() < deadline_ms);
    return rc;
}

static int wait_for_jobs(struct invocation *call, struct err *err)
{
    if (operands_check_ids(call, "job", err) < 0)
        return -EINVAL;
    int64_t deadline_ms = NO_DEADLINE;
    if (flag_given(call, "timeout")) {
        int64_t timeout_ms;
        if (duration_parse(flag_value(call, "timeout"), &timeout_ms, err) < 0)
            return err_wrap(err, -EINVAL, "--timeout");
        deadline_ms = monotonic_ms() + timeout_ms;
    }
    call->client.patience_ms = FOLLOW_PATIENCE_MS;

    AUTO_JSON cJSON *job = NULL;
    int rc = 0, status = STATUS_OK;
    /* A wrong id is told at once, and not after hours of waiting for those before it. */
    for (int i = 1; rc == 0 && i < call->operand_count; i++)
        rc = await_job(&call->client, call->operands[i], 0, &job, err);
    for (int i = 0; rc >= 0 && i < call->operand_count; i++) {
        int64_t now_ms = monotonic_ms();
        if (deadline_ms != NO_DEADLINE)
            call->client.deadline_ms = MAX(deadline_ms, now_ms) + LAST_ANSWER_MS;
        rc = await_job(&call->client, call->operands[i], deadline_ms, &job, err);
        if (rc == 0 && call->json)
            json_print(job);
        if (rc == 0)
            rc = explain(&call->client, job, err);
        status = MAX(status, rc);
    }
    return rc < 0 ? rc : status;
}

const struct subcommand wait_command = {
    .name = "wait",
    .summary = "Wait until jobs have finished",
    .operands = "JOB...",
    .details = "Exits with 0 if they all succeeded. Otherwise it says why, and exits with 1.",
    .flags =
        (const struct flag[]){
            {"timeout", 0, "DURATION", "Give up after this long, such as 90s or 1h30m, and exit with 124"},
            {0},
        },
    .operands_least = 1,
    .operands_most = OPERANDS_UNLIMITED,
    .run = wait_for_jobs,
};
