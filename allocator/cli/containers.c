/* sublet containers add and sublet containers release: what a master written in shell needs. */
#include <errno.h>
#include <inttypes.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/describe.h"
#include "allocator/cli/submission.h"
#include "allocator/cli/terminal.h"
#include "shared/units.h"

/* NULL after a failure. The caller frees it. */
static char *containers_path(const struct invocation *call, struct err *err)
{
    const char *job = flag_given(call, "job") ? flag_value(call, "job") : getenv("SUBLET_JOB");
    if (!job) {
        err_set(err, -EINVAL, "SUBLET_JOB is not set, as it is inside a job: name one with --job");
        return NULL;
    }
    return id_check(job, "job", err) < 0 ? NULL : xasprintf("/v1/jobs/%s/containers", job);
}

static int add(struct invocation *call, struct err *err)
{
    AUTO_FREE char *path = containers_path(call, err);
    __attribute__((cleanup(submission_free))) struct submission submission = {0};
    int rc = path ? submission_prepare_workers(call, &submission, err) : -EINVAL;
    if (rc < 0)
        return rc;
    call->client.patience_ms = SUBMIT_PATIENCE_MS;
    struct api_call post = {
        .method = "POST", .path = path, .body = submission.body, .idempotency_key = submission.key};
    AUTO_JSON cJSON *added = NULL;
    rc = client_call(&call->client, &post, &added, err);
    if (rc < 0)
        return rc;
    if (call->json) {
        json_print(added);
        return STATUS_OK;
    }
    int64_t first = field_integer(added, "first_index"), end = first + field_integer(added, "count");
    for (int64_t index = first; index < end; index++)
        printf("%" PRId64 "\n", index);
    return STATUS_OK;
}

static int release_pending(struct invocation *call, const char *containers, struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s?state=pending", containers);
    AUTO_JSON cJSON *answer = NULL;
    int rc = client_call(&call->client, &(struct api_call){.method = "DELETE", .path = path}, &answer, err);
    if (rc == 0 && call->json)
        json_print(answer);
    else if (rc == 0)
        printf("released %s\n", describe_count(field_integer(answer, "released"), "waiting container").text);
    return rc;
}

static int release_one(struct invocation *call, const char *containers, int64_t index, struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s/%" PRId64, containers, index);
    AUTO_JSON cJSON *container = NULL;
    int rc =
        client_call(&call->client, &(struct api_call){.method = "DELETE", .path = path}, &container, err);
    if (rc < 0)
        return rc;
    if (call->json)
        json_print(container);
    else if (!has_finished(container))
        printf("container %" PRId64 " is stopping\n", index);
    else
        print_line(stdout, STYLE_PLAIN, "container %" PRId64 " %s %s", index,
                   field_is(container, "state", "cancelled") ? "is" : "had already",
                   field_text(container, "state"));
    return 0;
}

static int release(struct invocation *call, struct err *err)
{
    AUTO_FREE char *path = containers_path(call, err);
    if (!path)
        return -EINVAL;
    bool pending = flag_given(call, "pending");
    if (!pending && call->operand_count == 0)
        return err_set(err, -EINVAL, "name the containers by their indexes, or give --pending");
    AUTO_FREE int64_t *indexes = xcalloc((size_t)call->operand_count + 1, sizeof *indexes);
    for (int i = 0; i < call->operand_count; i++)
        if (integer_parse(call->operands[i], 0, UINT32_MAX, &indexes[i], err) < 0)
            return err_wrap(err, -EINVAL, "a container's index");
    call->client.patience_ms = SUBMIT_PATIENCE_MS;

    /* Those that wait go first, or they would start in the room of those that run. */
    int rc = pending ? release_pending(call, path, err) : 0, status = STATUS_OK;
    for (int i = 0; rc == 0 && i < call->operand_count; i++) {
        rc = release_one(call, path, indexes[i], err);
        if (rc == -EREMOTEIO) {
            note("%s", err->message);
            status = STATUS_FAILED;
            rc = 0;
        }
    }
    return rc < 0 ? rc : status;
}

const struct subcommand containers_add_command = {
    .name = "containers add",
    .summary = "Add workers to a job that has a master, and print their indexes",
    .operands = "[--] [COMMAND [ARGUMENT...]]",
    .details = "What is left out is the job's own: its command, size, directory and environment.\n\n"
               "  sublet containers add --count 4 --cpus 1 --memory 2G -- ./worker",
    .flags =
        (const struct flag[]){
            {"job", 0, "JOB", "The job (default: $SUBLET_JOB)"},
            {"count", 'n', "N", "How many (default: 1)"},
            {"cpus", 'c', "N", "CPUs for each, such as 2 or 0.5"},
            {"memory", 'm', "SIZE", "Memory for each, such as 512M or 1.5G"},
            {"resource", 0, "NAME=N", "A countable resource, such as gpu=1; may be repeated"},
            {"cwd", 0, "DIR", "Start in DIR"},
            {"env", 'e', "NAME=VALUE", "Set a variable on top of the job's; may be repeated"},
            {"idempotency-key", 0, "KEY", "Repeating the same request with this key adds no more"},
            {0},
        },
    .operands_most = OPERANDS_UNLIMITED,
    .runs_program = true,
    .run = add,
};

const struct subcommand containers_release_command = {
    .name = "containers release",
    .summary = "Stop workers of a job that has a master",
    .operands = "[INDEX...]",
    .details = "Running ones are stopped as by 'sublet cancel'. This returns at once.",
    .flags =
        (const struct flag[]){
            {"job", 0, "JOB", "The job (default: $SUBLET_JOB)"},
            {"pending", 0, NULL, "Every worker that waits to start"},
            {0},
        },
    .operands_most = OPERANDS_UNLIMITED,
    .run = release,
};
