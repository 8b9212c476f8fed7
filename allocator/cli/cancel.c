/* sublet cancel */
#include <errno.h>

#include "allocator/cli/describe.h"
#include "allocator/cli/http.h"
#include "allocator/cli/job_action.h"
#include "allocator/cli/job_filter.h"
#include "allocator/cli/terminal.h"

static void tell_cancelled(const cJSON *job)
{
    const char *id = field_text(job, "id");
    if (!has_finished(job))
        print_line(stdout, STYLE_PLAIN, "job %s is stopping", id);
    else if (field_is(job, "state", "cancelled"))
        print_line(stdout, STYLE_PLAIN, "job %s is cancelled", id);
    else
        print_line(stdout, STYLE_PLAIN, "job %s had already %s", id, field_text(job, "state"));
}

static int cancel_matching(struct invocation *call, struct err *err)
{
    AUTO_FREE char *matching = xstrdup("/v1/jobs");
    int rc = job_filter_add(call, &matching, err);
    if (rc < 0)
        return rc;
    int64_t cancelled = 0, forbidden = 0;
    AUTO_JSON cJSON *page = NULL;
    do {
        AUTO_FREE char *path = xstrdup(matching);
        http_query_add(&path, "after", page ? field_id(page, "next").text : NULL);
        rc = client_call(&call->client, &(struct api_call){.method = "DELETE", .path = path}, &page, err);
        if (rc < 0)
            return rc;
        const cJSON *ids = field(page, "cancelled"), *id;
        cancelled += cJSON_GetArraySize(ids);
        forbidden += field_integer(page, "forbidden");
        if (call->json)
            json_print(page);
        else
            cJSON_ArrayForEach (id, ids)
                print_line(stdout, STYLE_PLAIN, "cancelled job %s",
                           cJSON_IsString(id) ? id->valuestring : "");
    } while (field_is_set(page, "next"));
    if (forbidden > 0)
        note("left alone %s that you may not cancel", describe_count(forbidden, "job").text);
    else if (cancelled == 0)
        note("no unfinished job matches");
    return forbidden > 0 && cancelled == 0 ? STATUS_FAILED : STATUS_OK;
}

static int cancel(struct invocation *call, struct err *err)
{
    if (job_filter_given(call) == (call->operand_count > 0))
        return err_set(err, -EINVAL,
                       "name the jobs, or choose them with --user, --queue, --state or --name%s",
                       call->operand_count > 0 ? ", but not both" : "");
    if (call->operand_count == 0)
        return cancel_matching(call, err);
    return job_action_run(call, &(struct job_action){"DELETE", "", NULL, tell_cancelled}, err);
}

const struct subcommand cancel_command = {
    .name = "cancel",
    .summary = "Stop jobs",
    .operands = "[JOB...]",
    .details =
        "Running containers get their warning signal, and SIGKILL after their grace time. This returns\n"
        "at once; 'sublet wait' waits until they have gone.\n\n"
        "In place of ids, the options choose unfinished jobs. 'sublet jobs' with the same options shows\n"
        "what they match. For an admin, that includes other users' jobs.",
    .flags =
        (const struct flag[]){
            {"state", 0, "STATE,...", "Only these: pending, running"},
            JOB_FILTER_FLAGS,
            {0},
        },
    .operands_most = OPERANDS_UNLIMITED,
    .run = cancel,
};
