/* Adding containers to a job that has a master, and releasing them. Each answer waits for its commit. */
#include <errno.h>
#include <inttypes.h>

#include "allocator/api/identity.h"
#include "allocator/api/job_json.h"
#include "allocator/api/job_request.h"
#include "allocator/api/query.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/api/waiting.h"

struct change {
    uint32_t index, count;
    bool replayed;
};

static bool read_mastered_job(struct request *request, struct stored_job *job)
{
    if (!job_read_named(request, job) || !identity_check_job(request, &job->record, "change its containers"))
        return false;
    return job->record.master ||
           reply_error(request, ERROR_NO_MASTER, "job %" PRIu64 " has no master, so its containers are fixed",
                       job->record.id);
}

static bool reply_refusal(struct request *request, int rc, const struct err *err)
{
    enum api_error error = rc == -ENOENT || rc == -ESHUTDOWN ? ERROR_JOB_ENDED
                           : rc == -ENOSPC                   ? ERROR_NO_NODE_FITS
                                                             : ERROR_INVALID_FIELD;
    return reply_error(request, error, "%s", err->message);
}

static void answer_addition(struct request *request)
{
    const struct change *added = request->state;
    if (!request->durable) {
        reply_not_durable(request, "the request for containers");
        return;
    }
    cJSON *body = cJSON_CreateObject();
    render_count(body, "first_index", added->index);
    render_count(body, "count", added->count);
    reply_json(request, MHD_HTTP_CREATED, body);
    if (added->replayed)
        reply_header(request, "Idempotent-Replayed", "true");
}

static bool check_idempotency(struct request *request, struct batch_program *batch, struct change *added)
{
    if (!request_idempotency(request, &batch->idempotency_key, batch->digest))
        return false;
    if (!batch->idempotency_key)
        return true;
    uint8_t earlier[REQUEST_DIGEST_SIZE];
    struct err err;
    int rc = store_find_program(request->api->store, batch->job, batch->idempotency_key, &added->index,
                                earlier, &err);
    if (rc < 0)
        return rc == -ENOENT || reply_read_failed(request, &err);
    if (memcmp(earlier, batch->digest, sizeof earlier) != 0)
        return reply_error(request, ERROR_IDEMPOTENCY_CONFLICT,
                           "this Idempotency-Key added container %" PRIu32 " from a different body",
                           added->index);
    added->replayed = true;
    return true;
}

static bool accept_batch(struct request *request, uint64_t job, const struct job_request *asked)
{
    struct api *api = request->api;
    struct change *added = request->state = xcalloc(1, sizeof *added);
    struct batch_program batch = {
        .job = job, .program = asked->program, .slurm_variables = asked->slurm_variables};
    added->count = asked->spec.count;
    if (!check_idempotency(request, &batch, added))
        return false;
    if (added->replayed)
        return true;
    struct err err;
    int rc =
        cluster_add_containers(api->cluster, job, added->count, &asked->spec.request, &added->index, &err);
    if (rc < 0)
        return reply_refusal(request, rc, &err);
    batch.first_index = added->index;
    store_add_program(api->store, &batch);
    api->host.changed(api->host.context);
    return true;
}

void route_add_containers(struct request *request)
{
    AUTO_JSON cJSON *body = NULL;
    struct stored_job job;
    struct stored_program stored;
    struct err err;
    if (!read_mastered_job(request, &job) || !request_json_body(request, &body))
        return;
    if (store_read_program(request->api->store, job.record.id, 0, &stored, &err) < 0) {
        reply_read_failed(request, &err);
        return;
    }
    struct job_request asked;
    int rc = job_request_decode_batch(body, &job.request, &stored.program, &asked, &err);
    asked.slurm_variables = stored.slurm_variables;
    if (rc < 0)
        reply_error(request, rc == -E2BIG ? ERROR_TOO_LARGE : ERROR_INVALID_FIELD, "%s", err.message);
    else if (accept_batch(request, job.record.id, &asked))
        await_commit(request, answer_addition);
    job_request_free(&asked);
    store_program_free(&stored);
}

static void answer_release(struct request *request)
{
    if (request->durable)
        route_get_container(request);
    else
        reply_not_durable(request, "the release");
}

void route_release_container(struct request *request)
{
    struct api *api = request->api;
    struct stored_job job;
    struct container_record container;
    if (!read_mastered_job(request, &job) || !job_read_named_container(request, &job, &container))
        return;
    struct err err;
    int rc = cluster_release_container(api->cluster, job.record.id, container.id.index, &err);
    if (rc < 0) {
        reply_refusal(request, rc, &err);
        return;
    }
    api->host.changed(api->host.context);
    await_commit(request, answer_release);
}

static void answer_pending_release(struct request *request)
{
    const struct change *released = request->state;
    if (!request->durable) {
        reply_not_durable(request, "the release");
        return;
    }
    cJSON *body = cJSON_CreateObject();
    render_count(body, "released", released->count);
    reply_json(request, MHD_HTTP_OK, body);
}

void route_release_pending(struct request *request)
{
    struct api *api = request->api;
    struct change *released = request->state = xcalloc(1, sizeof *released);
    struct stored_job job;
    if (!read_mastered_job(request, &job))
        return;
    const char *state = query_text(request, "state");
    if (!state || strcmp(state, run_state_names[STATE_PENDING]) != 0) {
        reply_error(request, ERROR_INVALID_QUERY,
                    "this needs ?state=pending; release a running container by its index");
        return;
    }
    struct err err;
    int rc = cluster_release_pending(api->cluster, job.record.id, &released->count, &err);
    if (rc < 0) {
        reply_refusal(request, rc, &err);
        return;
    }
    api->host.changed(api->host.context);
    await_commit(request, answer_pending_release);
}
