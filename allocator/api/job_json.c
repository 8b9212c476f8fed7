/* Jobs and containers as the caller may see them. */
#include "allocator/api/job_json.h"

#include <errno.h>
#include <inttypes.h>

#include "allocator/api/identity.h"
#include "allocator/api/limits.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/core/view.h"
#include "shared/units.h"

/* Stands in for a message that could quote the command or directory. */
#define PRIVATE_LAUNCH_FAILURE "it could not be started; the job's user can see why"

bool job_read(struct request *request, uint64_t id, struct stored_job *out)
{
    struct err err;
    int rc = store_read_job(request->api->store, id, out, &err);
    if (rc == -ENOENT)
        return reply_error(request, ERROR_NOT_FOUND, "there is no job %" PRIu64, id);
    return rc == 0 || reply_read_failed(request, &err);
}

bool job_read_container(struct request *request, const struct stored_job *job, uint32_t index,
                        struct container_record *out)
{
    struct err err;
    int rc = store_read_container(request->api->store, job->record.id, index, out, &err);
    if (rc == -ENOENT)
        return reply_error(request, ERROR_NOT_FOUND, "job %" PRIu64 " has no container %u: its last is %u",
                           job->record.id, index, job->record.container_count - 1);
    return rc == 0 || reply_read_failed(request, &err);
}

bool job_read_named(struct request *request, struct stored_job *out)
{
    uint64_t id;
    return request_path_id(request, "job", &id) && job_read(request, id, out);
}

bool job_read_named_container(struct request *request, const struct stored_job *job,
                              struct container_record *out)
{
    int64_t index;
    struct err err;
    if (integer_parse(request->arguments[1], 0, UINT32_MAX, &index, &err) < 0)
        return reply_error(request, ERROR_NOT_FOUND,
                           "there is no container '%s': an index is a number from 0", request->arguments[1]);
    return job_read_container(request, job, (uint32_t)index, out);
}

struct job_version job_version(const struct stored_job *job)
{
    struct job_version version;
    text_format(version.text, sizeof version.text, "%" PRIu64, job->revision);
    return version;
}

static const char *end_reason(const struct container_record *container)
{
    const struct attempt_end *end = &container->end;
    if (container->state == STATE_CANCELLED)
        return end_reason_names[END_CANCELLED];
    if (end->reason == END_NONE || (end->reason == END_EXITED && end->exit_code == 0))
        return NULL;
    return end_reason_names[end->reason];
}

/* `placed`: the record describes an attempt, not a place in line. */
static void render_attempt(cJSON *object, const struct container_record *container, bool placed, bool own)
{
    const struct attempt_end *end = &container->end;
    bool ended = placed && end->reason != END_NONE;
    const char *class = job_class_names[container->borrower ? CLASS_OPPORTUNISTIC : CLASS_GUARANTEED];
    render_count(object, "attempt", container->id.attempt);
    render_text(object, "class", placed ? class : NULL);
    render_text(object, "node", placed ? container->node : NULL);
    render_number(object, "pid", placed && container->pid > 0, container->pid);
    render_number(object, "exit_code", ended && end->exit_code >= 0, end->exit_code);
    render_text(object, "reason", end_reason(container));
    render_text(object, "message",
                own || end->reason != END_LAUNCH_FAILED ? end->detail : PRIVATE_LAUNCH_FAILURE);
    render_time(object, "started_at", placed ? container->started_ms : 0);
    render_time(object, "finished_at", ended || state_is_final(container->state) ? container->ended_ms : 0);
    render_number(object, "cpu_seconds", ended, (double)end->cpu_us / 1e6);
    render_number(object, "peak_memory_mib", ended, (double)end->peak_memory_bytes / MIB);
}

void job_render_container(const struct request *request, cJSON *object, const struct stored_job *job,
                          const struct container_record *container)
{
    const struct cluster *cluster = request->api->cluster;
    const struct resource_names *names = view_resource_names(cluster);
    struct container_view now;
    if (state_is_final(container->state) ||
        !view_container(cluster, job->record.id, container->id.index, &now))
        now = (struct container_view){0};
    render_count(object, "index", container->id.index);
    render_text(object, "state", run_state_names[container->state]);
    render_attempt(object, container, container->state != STATE_PENDING && container->id.attempt > 0,
                   identity_owns_job(&request->caller, &job->record));
    render_count(object, "evictions", container->evictions);
    render_usage(object, "used", names, now.used);
    cJSON *hold = now.hold_node ? cJSON_CreateObject() : cJSON_CreateNull();
    render_item(object, "hold", hold);
    if (now.hold_node) {
        render_text(hold, "node", now.hold_node);
        render_resources(hold, "resources", names, &now.held);
        cJSON_AddBoolToObject(hold, "complete", now.hold_complete);
    }
}

bool job_render_containers(struct request *request, cJSON *object, const struct stored_job *job,
                           struct container_page page)
{
    stored_container_list containers = {0};
    struct err err;
    int rc = store_list_containers(request->api->store, job->record.id, page.first_index, page.limit,
                                   &containers, &err);
    cJSON *array = cJSON_AddArrayToObject(object, "containers");
    char next[16] = "";
    ARRAY_FOREACH (container, &containers)
        job_render_container(request, render_element(array), job, container);
    if (containers.count > 0 && page.first_index + containers.count < job->record.container_count)
        text_format(next, sizeof next, "%u", containers.items[containers.count - 1].id.index);
    render_text(object, "next", next);
    ARRAY_FREE(&containers);
    return rc == 0 || reply_read_failed(request, &err);
}

bool job_render_attempts(struct request *request, cJSON *object, const struct stored_job *job, uint32_t index)
{
    stored_container_list attempts = {0};
    struct page latest = {.limit = PAGE_ITEMS_MAX, .newest_first = true};
    struct err err;
    int rc = store_list_attempts(request->api->store, job->record.id, index, latest, &attempts, &err);
    cJSON *array = cJSON_AddArrayToObject(object, "attempts");
    for (size_t i = attempts.count; i > 0; i--)
        render_attempt(render_element(array), &attempts.items[i - 1], true,
                       identity_owns_job(&request->caller, &job->record));
    ARRAY_FREE(&attempts);
    return rc == 0 || reply_read_failed(request, &err);
}

static void render_counts(cJSON *parent, const struct job_counts *counts)
{
    cJSON *object = cJSON_AddObjectToObject(parent, "counts");
    render_count(object, "pending", counts->pending);
    render_count(object, "guaranteed", counts->guaranteed);
    render_count(object, "opportunistic", counts->opportunistic);
    render_count(object, "succeeded", counts->succeeded);
    render_count(object, "failed", counts->failed);
    render_count(object, "cancelled", counts->cancelled);
}

static void render_public_fields(cJSON *object, struct cluster *cluster, const struct stored_job *job)
{
    const struct job_record *record = &job->record;
    render_id(object, "id", record->id);
    render_text(object, "name", job->name);
    render_text(object, "user", record->user);
    render_text(object, "queue", record->queue);
    render_id(object, "reservation", record->reservation);
    render_text(object, "state", run_state_names[record->state]);
    render_text(object, "class", job_class_names[record->class]);
    render_number(object, "priority", true, record->priority);
    render_count(object, "count", record->container_count);
    cJSON_AddBoolToObject(object, "requeue", record->requeue);
    cJSON_AddBoolToObject(object, "master", record->master);
    cJSON *labels = cJSON_AddArrayToObject(object, "require");
    for (size_t i = 0; i < record->labels.count; i++)
        cJSON_AddItemToArray(labels, cJSON_CreateString(record->labels.names[i]));
    cJSON_AddBoolToObject(object, "cancelling", record->cancelling && !state_is_final(record->state));
    render_spec(object, "resources", view_resource_names(cluster), &job->request);
    render_counts(object, &record->counts);
    render_time(object, "submitted_at", record->submitted_ms);
    render_time(object, "started_at", record->started_ms);
    render_time(object, "finished_at", record->finished_ms);
    struct wait_view wait;
    bool waits = view_wait(cluster, record->id, &wait);
    cJSON *waiting = waits ? cJSON_CreateObject() : cJSON_CreateNull();
    render_item(object, "waiting", waiting);
    if (waits) {
        render_text(waiting, "code", wait.code);
        render_text(waiting, "message", wait.message);
    }
}

static void render_environment(cJSON *parent, const struct program *program)
{
    cJSON *object = cJSON_AddObjectToObject(parent, "env");
    for (size_t i = 0; i < program->variable_count; i++) {
        AUTO_FREE char *copy = xstrdup(program->variables[i]);
        char *value = copy;
        const char *name = strsep(&value, "=");
        cJSON_AddStringToObject(object, name, value ? value : "");
    }
}

static bool render_job(struct request *request, cJSON *object, const struct stored_job *job, bool whole,
                       size_t *program_bytes)
{
    render_public_fields(object, request->api->cluster, job);
    if (!identity_owns_job(&request->caller, &job->record))
        return true;
    struct program program;
    struct err err;
    if (store_read_program(request->api->store, job->record.id, 0, &program, &err) < 0)
        return reply_read_failed(request, &err);
    render_item(object, "command",
                cJSON_CreateStringArray((const char *const *)program.arguments, (int)program.argument_count));
    render_text(object, "cwd", program.directory);
    if (whole)
        render_environment(object, &program);
    for (size_t i = 0; i < program.argument_count; i++)
        *program_bytes += strlen(program.arguments[i]) + 1;
    for (size_t i = 0; i < program.variable_count; i++)
        *program_bytes += strlen(program.variables[i]) + 1;
    store_program_free(&program);
    return true;
}

bool job_render_summary(struct request *request, cJSON *object, const struct stored_job *job,
                        size_t *program_bytes)
{
    return render_job(request, object, job, false, program_bytes);
}

bool job_reply(struct request *request, unsigned status, const struct stored_job *job,
               struct container_page page)
{
    cJSON *body = cJSON_CreateObject();
    bool rendered = render_job(request, body, job, true, &(size_t){0});
    render_text(body, "version", job_version(job).text);
    if (!rendered || !job_render_containers(request, body, job, page)) {
        cJSON_Delete(body);
        return false;
    }
    reply_json(request, status, body);
    return true;
}
