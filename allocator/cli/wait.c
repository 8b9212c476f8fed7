/* sublet wait */
#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/progress.h"
#include "allocator/cli/terminal.h"
#include "allocator/cli/waiting.h"

enum {
    FAILURES_EXPLAINED = 3, /* Of one job. */
    LAST_ANSWER_MS = 2000,  /* How long past --timeout an answer may take. */
    REDRAW_MS = 250,
    OTHERS_PER_REDRAW = 8, /* The jobs after the one that is waited for are looked at in turn. */
};

struct watch {
    struct invocation *call;
    int64_t began_ms, deadline_ms;
    bool shows_progress;
    struct progress *of_job; /* By operand. */
    struct progress first;
    int next_other;
};

static int explain_failures(struct client *client, const cJSON *job, struct err *err)
{
    const char *id = field_text(job, "id");
    int64_t failed = field_integer(job, "counts.failed");
    if (has_master(job) || field_integer(job, "count") == 1) { /* Workers do not decide their job's result. */
        const cJSON *first = cJSON_GetArrayItem(field(job, "containers"), 0);
        if (field_is(first, "state", "failed"))
            note_end(job, first);
        return 0;
    }
    if (failed == 0)
        return 0;
    AUTO_FREE char *path = xasprintf("/v1/jobs/%s/containers?state=failed", id);
    AUTO_JSON cJSON *page = NULL;
    int rc = client_list(client, path, "containers", MIN(failed, FAILURES_EXPLAINED), &page, err);
    if (rc < 0)
        return rc;
    const cJSON *containers = field(page, "containers"), *container;
    cJSON_ArrayForEach (container, containers)
        note_end(job, container);
    if (failed > FAILURES_EXPLAINED)
        note("'sublet show %s --state failed' lists all %" PRId64, id, failed);
    note("'sublet retry %s' runs again those that did not succeed", id);
    return 0;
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
    if (field_is_set(job, "reason"))
        note_end(job, NULL);
    else if (field_integer(job, "count") > 1 && !has_master(job))
        note("job %s %s: %s", id, cancelled ? "was cancelled" : "failed", describe_counts(job).text);
    else if (cancelled)
        note("job %s was cancelled", id);
    int rc = explain_failures(client, job, err);
    return rc < 0 ? rc : STATUS_FAILED;
}

/* Answers when the job has finished, or after `wait_ms`. */
static int look(struct watch *watch, int operand, int64_t wait_ms, cJSON **job, struct err *err)
{
    struct invocation *call = watch->call;
    AUTO_FREE char *path = xasprintf("/v1/jobs/%s?wait=%g%s", call->operands[operand], (double)wait_ms / 1000,
                                     call->json ? "" : "&limit=1");
    int rc = client_call(&call->client,
                         &(struct api_call){.method = "GET", .path = path, .wait_s = LONG_POLL_S}, job, err);
    if (rc == 0)
        watch->of_job[operand] = progress_of(*job);
    return rc;
}

static int look_ahead(struct watch *watch, int operand, struct err *err)
{
    int later = watch->call->operand_count - operand - 1, rc = 0;
    AUTO_JSON cJSON *job = NULL;
    for (int i = 0; rc == 0 && i < MIN(later, OTHERS_PER_REDRAW); i++) {
        watch->next_other = (watch->next_other + 1) % later;
        rc = look(watch, operand + 1 + watch->next_other, 0, &job, err);
    }
    return rc;
}

static struct progress total(const struct watch *watch)
{
    struct progress sum = {0};
    for (int i = 0; i < watch->call->operand_count; i++)
        progress_add(&sum, watch->of_job[i]);
    return sum;
}

/* From the background it would write over the shell's prompt. */
static void draw(const struct watch *watch, const char *waiting)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (watch->shows_progress && (foreground <= 0 || foreground == getpgrp()))
        status_line_show(progress_line(total(watch), watch->first, monotonic_ms() - watch->began_ms, waiting,
                                       output_width(stderr))
                             .text);
}

/* Leaves the job as it is when it has finished or time is up. */
static int await_job(struct watch *watch, int operand, cJSON **job, struct err *err)
{
    for (;;) {
        int64_t left_ms = watch->deadline_ms - monotonic_ms();
        int64_t patience_ms = watch->shows_progress ? REDRAW_MS : LONG_POLL_S * 1000;
        int rc = look(watch, operand, MIN(MAX(left_ms, 0), patience_ms), job, err);
        if (rc < 0 || has_finished(*job) || monotonic_ms() >= watch->deadline_ms)
            return rc;
        if (watch->shows_progress && (rc = look_ahead(watch, operand, err)) < 0)
            return rc;
        draw(watch, field_is(*job, "waiting.code", "starting") ? "" : field_text(*job, "waiting.message"));
    }
}

static int await_all(struct watch *watch, struct err *err)
{
    struct invocation *call = watch->call;
    AUTO_JSON cJSON *job = NULL;
    int rc = 0, status = STATUS_OK;
    /* A wrong id is told at once, and not after hours of waiting for those before it. */
    for (int i = watch->shows_progress ? 0 : 1; rc == 0 && i < call->operand_count; i++)
        rc = look(watch, i, 0, &job, err);
    watch->first = total(watch);
    for (int i = 0; rc >= 0 && i < call->operand_count; i++) {
        int64_t now_ms = monotonic_ms();
        if (watch->deadline_ms != NO_DEADLINE)
            call->client.deadline_ms = MAX(watch->deadline_ms, now_ms) + LAST_ANSWER_MS;
        rc = await_job(watch, i, &job, err);
        if (rc == 0 && i == call->operand_count - 1) {
            draw(watch, "");
            status_line_keep();
        }
        if (rc == 0 && call->json) {
            status_line_clear();
            json_print(job);
        }
        if (rc == 0)
            rc = explain(&call->client, job, err);
        status = MAX(status, rc);
    }
    return rc < 0 ? rc : status;
}

static int wait_for_jobs(struct invocation *call, struct err *err)
{
    if (operands_check_ids(call, "job", err) < 0)
        return -EINVAL;
    AUTO_FREE struct progress *of_job = xcalloc((size_t)call->operand_count, sizeof *of_job);
    struct watch watch = {
        .call = call,
        .began_ms = monotonic_ms(),
        .deadline_ms = NO_DEADLINE,
        .shows_progress = is_terminal(stderr) && !flag_given(call, "quiet"),
        .of_job = of_job,
    };
    if (flag_given(call, "timeout")) {
        int64_t timeout_ms;
        if (duration_parse(flag_value(call, "timeout"), &timeout_ms, err) < 0)
            return err_wrap(err, -EINVAL, "--timeout");
        watch.deadline_ms = watch.began_ms + timeout_ms;
    }
    call->client.patience_ms = FOLLOW_PATIENCE_MS;
    return await_all(&watch, err);
}

const struct subcommand wait_command = {
    .name = "wait",
    .summary = "Wait until jobs have finished",
    .operands = "JOB...",
    .details = "Exits with 0 if they all succeeded. Otherwise it says why, and exits with 1.\n"
               "On a terminal, it shows how many containers have ended.",
    .flags =
        (const struct flag[]){
            {"timeout", 0, "DURATION", "Give up after this long, such as 90s or 1h30m, and exit with 124"},
            {"quiet", 0, NULL, "No progress bar"},
            {0},
        },
    .operands_least = 1,
    .operands_most = OPERANDS_UNLIMITED,
    .run = wait_for_jobs,
};
