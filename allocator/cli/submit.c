/* sublet submit */
#include <stdio.h>

#include "allocator/cli/describe.h"
#include "allocator/cli/submission.h"
#include "allocator/cli/terminal.h"

static int submit(struct invocation *call, struct err *err)
{
    __attribute__((cleanup(submission_free))) struct submission submission = {0};
    AUTO_JSON cJSON *job = NULL;
    call->client.patience_ms = SUBMIT_PATIENCE_MS;
    int rc = submission_prepare(call, &submission, err);
    if (rc == 0)
        rc = submission_send(&call->client, &submission, &job, err);
    if (rc < 0)
        return rc;
    if (call->json)
        json_print(job);
    else
        print_line(stdout, STYLE_PLAIN, "%s", field_text(job, "id"));
    if (field_is(job, "reason", "dependency_failed"))
        note_end(job, NULL);
    return STATUS_OK;
}

const struct subcommand submit_command = {
    .name = "submit",
    .summary = "Queue a job and print its id",
    .operands = "SCRIPT | [--] COMMAND [ARGUMENT...]",
    .details = "The job gets your directory and environment. No shell reads the command: for pipes, write\n"
               "sh -c '...'. A script is copied, and its #SUBLET and #SBATCH lines are read as options,\n"
               "which those given here overrule. After --, a file without such lines runs where it is.\n\n"
               "  id=$(sublet submit --cpus 2 --memory 4G -- make -j2) && sublet wait \"$id\"\n"
               "  sublet submit --each-line samples.txt --max-parallel 50 align.sh",
    .flags = submission_flags,
    .operands_least = 1,
    .operands_most = OPERANDS_UNLIMITED,
    .runs_program = true,
    .run = submit,
};
