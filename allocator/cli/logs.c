/* sublet logs */
#include <errno.h>
#include <inttypes.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/describe.h"
#include "allocator/cli/follow.h"
#include "allocator/cli/terminal.h"

static int print_container(struct follower *follower, int64_t attempt, bool follow, struct err *err)
{
    int64_t index = follower->index;
    int64_t attempts = field_integer(follower_container(follower), "attempt");
    if (attempt > attempts && (!follow || attempt > 1))
        return err_set(err, -ENOENT, "%s has had %s", describe_container(follower->job, index).text,
                       describe_count(attempts, "attempt").text);
    int rc = follow ? follower_follow(follower, err) : follower_copy(follower, err);
    if (rc < 0)
        return rc;
    const cJSON *container = follower_container(follower);
    bool never_ran =
        field_integer(container, "attempt") == 0 || field_is(container, "reason", "launch_failed");
    if (never_ran && has_finished(container))
        note_end(follower->job, container);
    else if (never_ran)
        note("%s has not started yet", describe_container(follower->job, index).text);
    return 0;
}

static int logs(struct invocation *call, struct err *err)
{
    int64_t index = 0, attempt = 0;
    if (operands_check_ids(call, "job", err) < 0 ||
        flag_integer(call, "index", 0, UINT32_MAX, &index, err) < 0 ||
        flag_integer(call, "attempt", 1, UINT32_MAX, &attempt, err) < 0)
        return -EINVAL;
    bool follow = flag_given(call, "follow");
    bool only_one = flag_given(call, "index") || attempt > 0;
    call->client.patience_ms = follow ? FOLLOW_PATIENCE_MS : 0;
    struct follower follower = {.client = &call->client, .job_id = call->operands[0], .json = call->json};
    int rc = follower_seek(&follower, index, attempt, err);
    if (rc == 0 && flag_given(call, "index") && follower.index != index)
        rc = follower_refuse_index(&follower, index, err);
    if (rc == 0)
        follower_note_files(follower.job);
    while (rc == 0) {
        rc = print_container(&follower, attempt, follow, err);
        if (rc < 0 || only_one || !follower_has_more(&follower))
            break;
        rc = follower_seek(&follower, follower.index + 1, attempt, err);
    }
    cJSON_Delete(follower.job);
    return rc;
}

const struct subcommand logs_command = {
    .name = "logs",
    .summary = "Print a job's output",
    .operands = "JOB",
    .details =
        "The job's standard output and error go to ours, unchanged. Its containers come one after another.",
    .flags =
        (const struct flag[]){
            {"follow", 'f', NULL, "Keep printing until the job has finished"},
            {"index", 'i', "N", "Only the container with this index"},
            {"attempt", 0, "N", "This attempt of one container, counting from 1 (default: the latest)"},
            {0},
        },
    .operands_least = 1,
    .operands_most = 1,
    .run = logs,
};
