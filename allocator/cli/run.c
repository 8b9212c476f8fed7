/* sublet run: a job that behaves as a local command would. */
#include <errno.h>
#include <stdio.h>

#include "allocator/cli/demotions.h"
#include "allocator/cli/describe.h"
#include "allocator/cli/follow.h"
#include "allocator/cli/input.h"
#include "allocator/cli/submission.h"
#include "allocator/cli/terminal.h"
#include "allocator/cli/waiting.h"

enum { CANCEL_PATIENCE_MS = 5000 };

struct run {
    struct client *client;
    struct follower follower;
    bool sought; /* The follower has reached the first container from `index` on. */
    int64_t index;
    int status; /* Of the first container that did not succeed. */
    int signal; /* The one that asked us to stop, or 0. */
};

static void record_result(struct run *run)
{
    const cJSON *job = run->follower.job;
    const cJSON *container = follower_container(&run->follower);
    if (field_is(container, "state", "succeeded"))
        return;
    int64_t exit_code = field_integer(container, "exit_code");
    if (run->status == STATUS_OK)
        run->status = exit_code > 0 && exit_code <= UINT8_MAX ? (int)exit_code : STATUS_RUN_FAILED;
    /* A lone command's own failure is for it to explain. */
    bool plain = field_is(container, "reason", "exited") && exit_code <= STATUS_SIGNAL_BASE &&
                 (field_integer(job, "count") == 1 || has_master(job));
    if (plain || (run->signal && field_is(container, "state", "cancelled")))
        return;
    note_end(job, container);
    if (field_is(container, "reason", "time_limit"))
        note("ask for longer with --time");
    if (field_is(container, "reason", "evicted") && cJSON_IsTrue(field(job, "stdin")))
        note("a job that has been given input cannot run again: use --class guaranteed, or --no-stdin");
    if (field_is(container, "reason", "out_of_memory"))
        note("ask for more with --memory");
}

/* One container after another, so that their output is not mixed. A master speaks for its whole job. */
static int follow_job(struct run *run, struct err *err)
{
    for (;; run->index = run->follower.index + 1, run->sought = false) {
        int rc = run->sought ? 0 : follower_seek(&run->follower, run->index, 1, err);
        run->sought = rc == 0;
        if (rc == 0)
            rc = follower_follow(&run->follower, err);
        if (rc < 0)
            return rc;
        record_result(run);
        if (has_master(run->follower.job))
            return follower_await_job(&run->follower, err);
        if (!follower_has_more(&run->follower))
            return 0;
    }
}

static int cancel(struct run *run, struct err *err)
{
    AUTO_FREE char *path = xasprintf("/v1/jobs/%s", run->follower.job_id);
    AUTO_JSON cJSON *job = NULL;
    run->client->patience_ms = CANCEL_PATIENCE_MS;
    int rc = client_call(run->client, &(struct api_call){.method = "DELETE", .path = path}, &job, err);
    if (rc < 0)
        return err_wrap(err, rc, "job %s was not cancelled and may still run", run->follower.job_id);
    return 0;
}

static int stop_on_signal(struct run *run, struct err *err)
{
    run->signal = interrupts_take(run->client->interrupt_fd);
    int rc = cancel(run, err);
    if (rc == 0) {
        note("cancelling job %s", run->follower.job_id);
        rc = follow_job(run, err);
        if (rc == -EINTR || rc == -EPIPE)
            rc = 0; /* It is stopping all the same. */
    }
    return rc;
}

static int see_through(struct run *run, struct err *err)
{
    run->client->patience_ms = FOLLOW_PATIENCE_MS;
    int rc = run->signal ? cancel(run, err) : follow_job(run, err);
    if (rc == -EINTR && !run->signal)
        return stop_on_signal(run, err);
    if (rc == -ENOTCONN && !run->signal)
        return err_wrap(err, rc, "job %s may still run", run->follower.job_id);
    if (rc == 0 || run->signal)
        return rc;
    /* Nobody is left to take its output. */
    struct err cause = *err;
    if (cancel(run, err) < 0)
        note("%s", err->message);
    *err = cause;
    return rc;
}

static int see_through_with_input(struct run *run, struct err *err)
{
    struct input_feed feed;
    struct err later;
    int rc = input_feed_start(&feed, run->client, run->follower.job_id, err);
    if (rc < 0) {
        if (cancel(run, &later) < 0)
            note("%s", later.message);
        return rc;
    }
    rc = see_through(run, err);
    if (input_feed_stop(&feed, &later) == 0)
        return rc;
    run->signal = 0; /* It was the feed's. */
    *err = later;
    return -EIO;
}

static int submit(struct run *run, const struct submission *submission, cJSON **job, struct err *err)
{
    run->client->patience_ms = SUBMIT_PATIENCE_MS;
    int rc = submission_send(run->client, submission, job, err);
    if (rc != -EINTR)
        return rc;
    run->signal = interrupts_take(run->client->interrupt_fd);
    if (!run->client->ever_connected)
        return rc;
    /* The job may exist already. Asking again is the only way to learn its id, and so to cancel it. */
    run->client->deadline_ms = monotonic_ms() + CANCEL_PATIENCE_MS;
    return submission_send(run->client, submission, job, err);
}

static int run_job(struct invocation *call, struct err *err)
{
    __attribute__((cleanup(submission_free))) struct submission submission = {0};
    int rc = submission_prepare(call, &submission, err);
    bool with_input = rc == 0 && submission.takes_input && input_is_worth_passing();
    if (with_input)
        cJSON_AddTrueToObject(submission.body, "stdin");
    AUTO_CLOSE int interrupt_fd = rc < 0 ? rc : interrupts_catch(err);
    rc = interrupt_fd;
    call->client.interrupt_fd = interrupt_fd;

    struct run run = {.client = &call->client};
    AUTO_JSON cJSON *job = NULL;
    if (rc >= 0)
        rc = submit(&run, &submission, &job, err);
    if (rc == -EINVAL)
        return rc;
    if (rc == 0) {
        run.follower =
            (struct follower){.client = run.client, .job_id = field_text(job, "id"), .json = call->json};
        struct demotion_watch watch;
        bool watching = demotion_watch_start(&watch, run.client, job, err) == 0;
        if (!watching)
            note("%s", err->message);
        follower_note_files(job);
        rc = with_input ? see_through_with_input(&run, err) : see_through(&run, err);
        if (watching)
            demotion_watch_stop(&watch);
    }
    if (rc == 0 && call->json)
        json_print(run.follower.job ? run.follower.job : job);
    cJSON_Delete(run.follower.job);
    if (rc < 0 && rc != -EPIPE)
        note("%s", err->message);
    if (run.signal)
        return STATUS_SIGNAL_BASE + run.signal;
    return rc < 0 && rc != -EPIPE ? STATUS_RUN_FAILED : run.status;
}

const struct subcommand run_command = {
    .name = "run",
    .summary = "Run a command on the cluster and show its output",
    .operands = "SCRIPT | [--] COMMAND [ARGUMENT...]",
    .details = "The job gets your directory, environment and standard input. Once any input has been passed\n"
               "on, the job is never run again. Ctrl-C cancels it. The exit status is the command's, or 125\n"
               "if Sublet itself failed. Several containers get no input, their output comes one after\n"
               "another, and the status is that of the first that failed. With --master, both are the\n"
               "master's alone.\n\n"
               "  sublet run --cpus 2 --memory 4G -- make -j2",
    .flags = submission_flags,
    .operands_least = 1,
    .operands_most = OPERANDS_UNLIMITED,
    .runs_program = true,
    .run = run_job,
};
