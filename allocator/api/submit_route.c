/* POST /v1/jobs. The answer waits for the commit, which also holds the scheduling pass that follows. */
#include <errno.h>
#include <inttypes.h>

#include "allocator/api/groups.h"
#include "allocator/api/identity.h"
#include "allocator/api/job_json.h"
#include "allocator/api/job_request.h"
#include "allocator/api/limits.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/api/waiting.h"

struct accepted_job {
    uint64_t id;
    bool replayed;
};

static void answer_submission(struct request *request)
{
    const struct accepted_job *accepted = request->state;
    char text[48];
    if (store_has_withdrawn(request->api->store, accepted->id)) {
        const char *cause = store_failure(request->api->store);
        reply_error(request, ERROR_STORE_UNAVAILABLE,
                    "the job is refused and will not run, because the database cannot be written: %s",
                    cause ? cause : "a commit failed");
        return;
    }
    struct stored_job job;
    if (!job_read(request, accepted->id, &job) ||
        !job_reply(request, MHD_HTTP_CREATED, &job, (struct container_page){.limit = PAGE_ITEMS_MAX}))
        return;
    text_format(text, sizeof text, "/v1/jobs/%" PRIu64, accepted->id);
    reply_header(request, MHD_HTTP_HEADER_LOCATION, text);
    if (accepted->replayed)
        reply_header(request, "Idempotent-Replayed", "true");
}

/* Notes the key and the body's digest, and looks for the job that an earlier request made with them. */
static bool check_idempotency(struct request *request, struct submission *submission,
                              struct accepted_job *accepted)
{
    if (!request_idempotency(request, &submission->idempotency_key, submission->digest))
        return false;
    const char *key = submission->idempotency_key;
    if (!key)
        return true;
    uint8_t earlier[REQUEST_DIGEST_SIZE];
    struct err err;
    int rc = store_find_submission(request->api->store, submission->user, key, &accepted->id, earlier, &err);
    if (rc < 0)
        return rc == -ENOENT || reply_read_failed(request, &err);
    if (memcmp(earlier, submission->digest, sizeof earlier) != 0)
        return reply_error(request, ERROR_IDEMPOTENCY_CONFLICT,
                           "this Idempotency-Key made job %" PRIu64 " from a different body", accepted->id);
    accepted->replayed = true;
    return true;
}

static enum api_error error_for(int rc, const struct job_spec *spec)
{
    switch (rc) {
    case -ENOSPC:
        return ERROR_NO_NODE_FITS;
    case -ENOENT:
        return spec->reservation ? ERROR_UNKNOWN_RESERVATION : ERROR_UNKNOWN_QUEUE;
    case -EACCES:
        return ERROR_FORBIDDEN;
    case -ESHUTDOWN:
        return ERROR_QUEUE_STOPPED;
    case -EDQUOT:
        return ERROR_TOO_MANY_JOBS;
    default:
        return ERROR_INVALID_FIELD;
    }
}

static bool accept_job(struct request *request, const struct job_request *job, struct accepted_job *accepted)
{
    struct api *api = request->api;
    struct submission submission = {.user = request->caller.user, .name = job->name, .program = job->program};
    char user[NAME_SIZE];
    if (!check_idempotency(request, &submission, accepted))
        return false;
    if (accepted->replayed)
        return true;
    if (!identity_choose_user(request, job->spec.user, user))
        return false;
    if (api->no_own_jobs && strcmp(user, api->own_user) == 0)
        return reply_error(request, ERROR_INVALID_FIELD,
                           "user: '%s' is the allocator's own account, which runs no jobs: name another user",
                           user);
    struct job_spec spec = job->spec;
    group_list groups = accounts_groups(&request->api->accounts, user);
    spec.user = user;
    spec.group_count = groups.count;
    spec.groups = principal_of(user, &groups).groups;
    spec.by_admin = request->caller.admin;
    struct err err;
    int rc = cluster_submit(api->cluster, &spec, &accepted->id, &err);
    groups_free(&groups);
    if (rc < 0)
        return reply_error(request, error_for(rc, &spec), "%s", err.message);
    submission.job = accepted->id;
    store_add_submission(api->store, &submission);
    api->host.changed(api->host.context);
    return true;
}

void route_submit_job(struct request *request)
{
    AUTO_JSON cJSON *body = NULL;
    if (!request_json_body(request, &body))
        return;
    struct accepted_job *accepted = request->state = xcalloc(1, sizeof *accepted);
    struct job_request job;
    struct err err;
    int rc = job_request_decode(body, &job, &err);
    if (rc < 0)
        reply_error(request, rc == -E2BIG ? ERROR_TOO_LARGE : ERROR_INVALID_FIELD, "%s", err.message);
    else if (accept_job(request, &job, accepted))
        await_commit(request, answer_submission);
    job_request_free(&job);
}
