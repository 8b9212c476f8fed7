/* POST /v1/jobs. The answer waits for the commit, which also holds the scheduling pass that follows. */
#include <errno.h>
#include <inttypes.h>

#include "allocator/api/dependencies.h"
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
    bool has_waited; /* For the store to catch up with its dependencies. */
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

static request_step decode_and_accept;

static void try_again(struct request *request)
{
    if (store_failure(request->api->store))
        reply_store_failing(request);
    else
        decode_and_accept(request);
}

/* False also if the request now waits, to start over. */
static bool check_dependencies(struct request *request, struct job_terms *terms,
                               struct accepted_job *accepted)
{
    struct err err;
    int rc = dependencies_look_up(request->api, terms, &err);
    bool may_change = rc == -EAGAIN || (rc == -ESRCH && !accepted->has_waited);
    if (may_change && !store_is_settled(request->api->store)) {
        accepted->has_waited = true;
        await_commit(request, try_again);
        return false;
    }
    if (rc == -ESRCH)
        return reply_job_refused(request, rc, &err);
    return rc == 0 || reply_read_failed(request, &err);
}

static bool accept_job(struct request *request, struct job_request *job, struct accepted_job *accepted)
{
    struct api *api = request->api;
    struct submission submission = {.user = request->caller.user,
                                    .name = job->name,
                                    .program = job->program,
                                    .slurm_variables = job->slurm_variables,
                                    .item_count = job->items.count,
                                    .items = job->items.items,
                                    .terms = job->spec.terms};
    char user[NAME_SIZE];
    if (!check_idempotency(request, &submission, accepted))
        return false;
    if (accepted->replayed)
        return true;
    if (!identity_choose_user(request, job->spec.user, user) ||
        !check_dependencies(request, &job->spec.terms, accepted))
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
    if (rc == -ENOENT && spec.reservation)
        return reply_error(request, ERROR_UNKNOWN_RESERVATION, "%s", err.message);
    if (rc < 0)
        return reply_job_refused(request, rc, &err);
    submission.job = accepted->id;
    store_add_submission(api->store, &submission);
    api->host.changed(api->host.context);
    return true;
}

static void decode_and_accept(struct request *request)
{
    AUTO_JSON cJSON *body = NULL;
    if (!request_json_body(request, &body))
        return;
    struct job_request job;
    struct err err;
    int rc = job_request_decode(body, &job, &err);
    if (rc < 0)
        reply_error(request, rc == -E2BIG ? ERROR_TOO_LARGE : ERROR_INVALID_FIELD, "%s", err.message);
    else if (accept_job(request, &job, request->state))
        await_commit(request, answer_submission);
    job_request_free(&job);
}

/* New work is what the allocator sheds, so that it still hears its nodes and finishes what it has. */
static bool check_pace(struct request *request)
{
    struct api *api = request->api;
    if (!api->host.loop(api->host.context).overloaded &&
        uv_now(api->loop) - request->received_ms <= SUBMISSION_WAIT_MS_MAX)
        return true;
    return reply_error(request, ERROR_OVERLOADED,
                       "the allocator is behind with its work, and did not take the job: try again");
}

void route_submit_job(struct request *request)
{
    if (!check_pace(request))
        return;
    request->state = xcalloc(1, sizeof(struct accepted_job));
    decode_and_accept(request);
}
