/* One request for each job that the command line names. */
#include "allocator/cli/job_action.h"

#include <errno.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/terminal.h"

int job_action_run(struct invocation *call, const struct job_action *action, struct err *err)
{
    if (operands_check_ids(call, "job", err) < 0)
        return -EINVAL;
    int status = STATUS_OK;
    for (int i = 0; i < call->operand_count; i++) {
        AUTO_FREE char *path = xasprintf("/v1/jobs/%s%s", call->operands[i], action->suffix);
        AUTO_JSON cJSON *job = NULL;
        struct api_call request = {.method = action->method, .path = path, .body = action->body};
        int rc = client_call(&call->client, &request, &job, err);
        if (rc == 0) {
            (call->json ? json_print : action->tell)(job);
        } else if (rc == -EREMOTEIO || rc == -EHOSTUNREACH || rc == -ENOSPC) {
            note("%s", err->message);
            status = STATUS_FAILED;
        } else {
            return rc;
        }
    }
    return status;
}
