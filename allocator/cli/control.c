/* sublet retry, hold, release, update and signal */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/describe.h"
#include "allocator/cli/job_action.h"
#include "allocator/cli/job_options.h"
#include "allocator/cli/terminal.h"
#include "shared/signals.h"

static void tell_retried(const cJSON *job)
{
    int64_t retried = field_integer(job, "retried"), count = field_integer(job, "count");
    if (retried == count)
        print_line(stdout, STYLE_PLAIN, "job %s runs again", field_text(job, "id"));
    else
        print_line(stdout, STYLE_PLAIN, "job %s runs %" PRId64 " of its %" PRId64 " containers again",
                   field_text(job, "id"), retried, count);
}

static int compare_ids(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static int retry(struct invocation *call, struct err *err)
{
    /* A job depends only on older ones, which must be reopened before it. */
    qsort(call->operands, (size_t)call->operand_count, sizeof *call->operands, compare_ids);
    return job_action_run(call, &(struct job_action){"POST", "/retry", NULL, tell_retried}, err);
}

static void tell_held(const cJSON *job)
{
    int64_t running = field_integer(job, "counts.guaranteed") + field_integer(job, "counts.opportunistic");
    print_line(stdout, STYLE_PLAIN, "job %s is held%s%s", field_text(job, "id"),
               running > 0 ? ", and still runs " : "",
               running > 0 ? describe_count(running, "container").text : "");
}

static int hold(struct invocation *call, struct err *err)
{
    return job_action_run(call, &(struct job_action){"POST", "/hold", NULL, tell_held}, err);
}

static void tell_released(const cJSON *job)
{
    print_line(stdout, STYLE_PLAIN, "job %s is released", field_text(job, "id"));
}

static int release(struct invocation *call, struct err *err)
{
    return job_action_run(call, &(struct job_action){"POST", "/release", NULL, tell_released}, err);
}

static void tell_updated(const cJSON *job)
{
    bool limited = field_is_set(job, "time_limit_s");
    print_line(stdout, STYLE_PLAIN, "job %s is in queue %s, with priority %" PRId64 " and %s%s",
               field_text(job, "id"), field_text(job, "queue"), field_integer(job, "priority"),
               limited ? "a time limit of " : "no time limit",
               limited ? describe_seconds(job, "time_limit_s").text : "");
}

static int update(struct invocation *call, struct err *err)
{
    AUTO_JSON cJSON *body = cJSON_CreateObject();
    if (job_options_add(call, body, err) < 0)
        return -EINVAL;
    if (!body->child)
        return err_set(err, -EINVAL, "say what to change, with --priority, --queue or --time");
    return job_action_run(call, &(struct job_action){"PATCH", "", body, tell_updated}, err);
}

static void tell_signalled(const cJSON *job)
{
    print_line(stdout, STYLE_PLAIN, "signalled %s of job %s",
               describe_count(field_integer(job, "signalled"), "container").text, field_text(job, "id"));
}

static int send_signal(struct invocation *call, struct err *err)
{
    int64_t index = 0;
    if (flag_integer(call, "index", 0, UINT32_MAX, &index, err) < 0)
        return -EINVAL;
    const char *name = flag_value(call, "signal");
    /* A bare number could be a job's id, so among the operands a signal has a name. It may stand last or
     * first. */
    if (!name && call->operand_count > 1 &&
        isalpha((unsigned char)*call->operands[call->operand_count - 1])) {
        name = call->operands[--call->operand_count];
    } else if (!name && call->operand_count > 1 && isalpha((unsigned char)*call->operands[0])) {
        name = *call->operands++;
        call->operand_count--;
    }
    if (!name)
        return err_set(err, -EINVAL,
                       "name the jobs and a signal, as in 'sublet signal 17 USR1'; a signal's number goes "
                       "after --signal");
    int number;
    if (signal_parse(name, &number, err) < 0)
        return -EINVAL;
    AUTO_JSON cJSON *body = cJSON_CreateObject();
    cJSON_AddStringToObject(body, "signal", signal_name(number));
    if (flag_given(call, "index"))
        cJSON_AddNumberToObject(body, "index", (double)index);
    return job_action_run(call, &(struct job_action){"POST", "/signal", body, tell_signalled}, err);
}

const struct subcommand retry_command = {
    .name = "retry",
    .summary = "Run again the containers of a finished job that did not succeed",
    .operands = "JOB...",
    .details = "The job keeps its id, so 'sublet wait' and 'sublet logs' work as before.",
    .operands_least = 1,
    .operands_most = OPERANDS_UNLIMITED,
    .run = retry,
};

const struct subcommand hold_command = {
    .name = "hold",
    .summary = "Start no more of a job's containers",
    .operands = "JOB...",
    .details = "Those that run go on. It lasts until 'sublet release'.",
    .operands_least = 1,
    .operands_most = OPERANDS_UNLIMITED,
    .run = hold,
};

const struct subcommand release_command = {
    .name = "release",
    .summary = "Let a held job start",
    .operands = "JOB...",
    .operands_least = 1,
    .operands_most = OPERANDS_UNLIMITED,
    .run = release,
};

const struct subcommand update_command = {
    .name = "update",
    .summary = "Change a job's priority, queue or time limit",
    .operands = "JOB...",
    .flags =
        (const struct flag[]){
            {"priority", 0, "N", "Larger goes first, among your own jobs"},
            {"queue", 'q', "QUEUE", "Move it to this leaf queue"},
            {"time", 't', "DURATION", "How long an attempt may run, such as 2h, or none; running ones too"},
            {0},
        },
    .operands_least = 1,
    .operands_most = OPERANDS_UNLIMITED,
    .run = update,
};

const struct subcommand signal_command = {
    .name = "signal",
    .summary = "Send a signal to a job's running containers",
    .operands = "JOB... SIGNAL",
    .details = "The signal is a name, with or without SIG:\n\n"
               "  sublet signal 17 USR1",
    .flags =
        (const struct flag[]){
            {"signal", 's', "SIGNAL", "A name or a number, in place of the last argument"},
            {"index", 'i', "N", "Only this container"},
            {0},
        },
    .operands_least = 1,
    .operands_most = OPERANDS_UNLIMITED,
    .run = send_signal,
};
