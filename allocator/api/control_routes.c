/* Holding, releasing, changing, signalling and retrying a job. Each answer waits for its commit. */
#include <errno.h>
#include <inttypes.h>

#include "allocator/api/dependencies.h"
#include "allocator/api/groups.h"
#include "allocator/api/identity.h"
#include "allocator/api/job_json.h"
#include "allocator/api/job_terms.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/api/waiting.h"
#include "allocator/core/view.h"
#include "shared/signals.h"

/* A number that the answer has beside the job. */
struct outcome {
    const char *field; /* NULL: none. */
    uint32_t count;
};

static void answer_change(struct request *request)
{
    const struct outcome *outcome = request->state;
    struct stored_job job;
    if (!request->durable) {
        reply_not_durable(request, "the change");
        return;
    }
    cJSON *body = cJSON_CreateObject();
    if (!job_read_named(request, &job) || !job_render(request, body, &job)) {
        cJSON_Delete(body);
        return;
    }
    if (outcome->field)
        render_count(body, outcome->field, outcome->count);
    reply_json(request, MHD_HTTP_OK, body);
}

static void commit_and_answer(struct request *request, struct outcome outcome)
{
    struct outcome *kept = request->state = xcalloc(1, sizeof *kept);
    *kept = outcome;
    request->api->host.changed(request->api->host.context);
    await_commit(request, answer_change);
}

static bool reply_refusal(struct request *request, uint64_t job, int rc, const struct err *err)
{
    return rc == -ENOENT ? reply_error(request, ERROR_JOB_ENDED, "job %" PRIu64 " has finished", job)
                         : reply_job_refused(request, rc, err);
}

static void set_hold(struct request *request, bool held)
{
    struct stored_job job;
    struct err err;
    if (!job_read_named(request, &job) ||
        !identity_check_control(request, &job.record, held ? "hold it" : "release it"))
        return;
    int rc = cluster_hold(request->api->cluster, job.record.id, held, &err);
    if (rc < 0)
        reply_refusal(request, job.record.id, rc, &err);
    else
        commit_and_answer(request, (struct outcome){0});
}

void route_hold_job(struct request *request)
{
    set_hold(request, true);
}

void route_release_job(struct request *request)
{
    set_hold(request, false);
}

static int decode_update(const cJSON *body, struct job_update *update, struct err *err)
{
    static const char *const fields[] = {"priority", "queue", "time_limit_s", NULL};
    int64_t priority = 0;
    int rc = json_check_fields(body, fields, err);
    if (rc == 0)
        rc = json_get_integer(body, "priority", JSON_OPTIONAL, -PRIORITY_MAX, PRIORITY_MAX, &priority, err);
    if (rc == 0)
        rc = json_get_string(body, "queue", JSON_OPTIONAL, QUEUE_NAME_SIZE - 1, &update->queue, err);
    if (rc == 0)
        rc = json_get_seconds(body, "time_limit_s", &update->time_limit_ms, err);
    update->priority = (int32_t)priority;
    update->sets_priority = json_field(body, "priority");
    update->sets_time_limit = cJSON_GetObjectItemCaseSensitive(body, "time_limit_s"); /* Null lifts it. */
    if (rc == 0 && !update->sets_priority && !update->sets_time_limit && !update->queue)
        return err_set(err, -EINVAL, "say what to change: priority, queue or time_limit_s");
    return rc;
}

void route_update_job(struct request *request)
{
    AUTO_JSON cJSON *body = NULL;
    struct stored_job job;
    if (!job_read_named(request, &job) || !identity_check_control(request, &job.record, "change it") ||
        !request_json_body(request, &body))
        return;
    group_list groups = accounts_groups(&request->api->accounts, job.record.user);
    struct job_update update = {.who = principal_of(job.record.user, &groups),
                                .by_admin = request->caller.admin};
    struct err err;
    int rc = decode_update(body, &update, &err);
    if (rc == 0)
        rc = cluster_update(request->api->cluster, job.record.id, &update, &err);
    groups_free(&groups);
    if (rc < 0)
        reply_refusal(request, job.record.id, rc, &err);
    else
        commit_and_answer(request, (struct outcome){0});
}

static int decode_signal(const cJSON *body, int32_t *number, int64_t *index, struct err *err)
{
    static const char *const fields[] = {"signal", "index", NULL};
    int rc = json_check_fields(body, fields, err);
    if (rc == 0 && !json_field(body, "signal"))
        return err_set(err, -EINVAL, "signal is missing: give a name such as \"USR1\"");
    if (rc == 0)
        rc = json_get_signal(body, "signal", signal_parse, number, err);
    return rc < 0 ? rc : json_get_integer(body, "index", JSON_OPTIONAL, 0, INT32_MAX, index, err);
}

void route_signal_job(struct request *request)
{
    AUTO_JSON cJSON *body = NULL;
    struct stored_job job;
    if (!job_read_named(request, &job) || !identity_check_user(request, &job.record, "signal it") ||
        !request_json_body(request, &body))
        return;
    uint64_t id = job.record.id;
    struct outcome outcome = {.field = "signalled"};
    int32_t number = 0;
    int64_t index = -1;
    struct err err;
    int rc = decode_signal(body, &number, &index, &err);
    if (rc == 0)
        rc = cluster_signal(request->api->cluster, id, index < 0 ? NULL : &(uint32_t){(uint32_t)index},
                            number, &outcome.count, &err);
    if (rc < 0)
        reply_refusal(request, id, rc, &err);
    else if (outcome.count == 0 && index < 0)
        reply_error(request, ERROR_NOT_RUNNING, "no container of job %" PRIu64 " runs on a connected node",
                    id);
    else if (outcome.count == 0)
        reply_error(request, ERROR_NOT_RUNNING,
                    "container %" PRId64 " of job %" PRIu64 " does not run on a connected node", index, id);
    else
        commit_and_answer(request, outcome);
}

/* Gives the core all that it has forgotten of the job. */
static int reopen(struct request *request, const struct stored_job *job, uint32_t *retried, struct err *err)
{
    struct api *api = request->api;
    group_list groups = accounts_groups(&api->accounts, job->record.user);
    stored_container_list containers = {0};
    struct batch_record batch;
    struct retry_spec spec = {.who = principal_of(job->record.user, &groups),
                              .by_admin = request->caller.admin,
                              .job = &job->record,
                              .batch = &batch,
                              .request = &job->request};
    int rc = store_read_terms(api->store, &job->record, &spec.terms, err);
    if (rc == 0 && job->record.awaiting)
        rc = dependencies_look_up(api, &spec.terms, err);
    if (rc == 0)
        rc = store_read_unsuccessful(api->store, job->record.id, RETRIED_CONTAINERS_MAX + 1, &batch,
                                     &containers, err);
    spec.container_count = containers.count;
    spec.containers = containers.items;
    if (rc == 0)
        rc = cluster_retry(api->cluster, &spec, retried, err);
    ARRAY_FREE(&containers);
    store_terms_free(&spec.terms);
    groups_free(&groups);
    return rc;
}

void route_retry_job(struct request *request)
{
    struct api *api = request->api;
    struct stored_job job;
    if (!job_read_named(request, &job) || !identity_check_user(request, &job.record, "retry it"))
        return;
    struct outcome outcome = {.field = "retried"};
    struct err err;
    int rc;
    if (view_job(api->cluster, job.record.id))
        rc = err_set(&err, -EBUSY, "job %" PRIu64 " has not finished: wait for it, or cancel it",
                     job.record.id);
    else if (job.record.state == STATE_SUCCEEDED) /* Known without reading its containers. */
        rc = err_set(&err, -EINVAL, "job %" PRIu64 " has succeeded, so there is nothing to retry",
                     job.record.id);
    else if (!state_is_final(job.record.state) || !store_can_reopen(api->store))
        rc = err_set(&err, -EAGAIN, "the end of job %" PRIu64 " is not on disk yet", job.record.id);
    else
        rc = reopen(request, &job, &outcome.count, &err);

    if (rc == 0) {
        store_note_reopening(api->store);
        commit_and_answer(request, outcome);
    } else if (rc == -EAGAIN && store_failure(api->store)) {
        reply_store_failing(request);
    } else if (rc == -EAGAIN && !store_is_settled(api->store)) {
        await_commit(request, route_retry_job);
    } else if (rc == -EIO || rc == -EAGAIN) {
        reply_read_failed(request, &err);
    } else if (rc == -EBUSY || rc == -EINVAL || rc == -E2BIG || rc == -ESRCH) {
        reply_error(request, ERROR_NOT_RETRYABLE, "%s", err.message);
    } else {
        reply_job_refused(request, rc, &err);
    }
}
