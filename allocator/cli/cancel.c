/* sublet cancel */
#include <errno.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/describe.h"
#include "allocator/cli/terminal.h"

static int cancel(struct invocation *call, struct err *err)
{
    if (operands_check_ids(call, "job", err) < 0)
        return -EINVAL;
    int status = STATUS_OK;
    for (int i = 0; i < call->operand_count; i++) {
        const char *id = call->operands[i];
        AUTO_FREE char *path = xasprintf("/v1/jobs/%s", id);
        AUTO_JSON cJSON *job = NULL;
        int rc = client_call(&call->client, &(struct api_call){.method = "DELETE", .path = path}, &job, err);
        if (rc == -EREMOTEIO) {
            note("%s", err->message);
            status = STATUS_FAILED;
        } else if (rc < 0) {
            return rc;
        } else if (call->json) {
            json_print(job);
        } else if (!has_finished(job)) {
            print_line(stdout, STYLE_PLAIN, "job %s is stopping", id);
        } else if (field_is(job, "state", "cancelled")) {
            print_line(stdout, STYLE_PLAIN, "job %s is cancelled", id);
        } else {
            print_line(stdout, STYLE_PLAIN, "job %s had already %s", id, field_text(job, "state"));
        }
    }
    return status;
}

const struct subcommand cancel_command = {
    .name = "cancel",
    .summary = "Stop jobs",
    .operands = "JOB...",
    .details = "Running containers get SIGTERM, and SIGKILL after their grace time. This returns at once;\n"
               "'sublet wait' waits until they have gone.",
    .operands_least = 1,
    .operands_most = OPERANDS_UNLIMITED,
    .run = cancel,
};
