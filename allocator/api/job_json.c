/* Jobs as the caller may see them. */
#include "allocator/api/job_json.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

#include "allocator/api/container_json.h"
#include "allocator/api/identity.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/core/view.h"
#include "shared/signals.h"
#include "shared/units.h"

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
    if (rc == -ENOENT && job->record.has_terms)
        return reply_error(request, ERROR_NOT_FOUND, "job %" PRIu64 " has no container %u", job->record.id,
                           index);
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

static void render_policy(cJSON *object, const struct job_policy *policy)
{
    const struct stop_terms *stop = &policy->stop;
    render_number(object, "max_parallel", policy->max_parallel > 0, policy->max_parallel);
    render_count(object, "retries", policy->retries);
    render_number(object, "retry_delay_s", true, (double)policy->retry_delay_ms / 1000);
    render_number(object, "time_limit_s", stop->time_limit_ms > 0, (double)stop->time_limit_ms / 1000);
    render_text(object, "warn_signal", signal_name(stop->warn_signal ? stop->warn_signal : SIGTERM));
    render_number(object, "grace_s", stop->has_grace, (double)stop->grace_ms / 1000);
    render_flag(object, "exclusive_cores", policy->exclusive_cores);
}

static void render_tally(cJSON *object, const struct job_tally *tally)
{
    render_number(object, "cpu_seconds", tally->attempts > 0, (double)tally->cpu_us / 1e6);
    render_number(object, "peak_memory_mib", tally->attempts > 0, (double)tally->peak_memory_bytes / MIB);
}

static void render_failed_dependency(cJSON *object, uint64_t cause, const struct job_terms *terms)
{
    bool wanted[DEPENDENCY_KIND_COUNT] = {0};
    for (size_t i = 0; i < terms->dependency_count; i++)
        wanted[terms->dependencies[i].kind] |= terms->dependencies[i].job == cause;
    char message[DETAIL_SIZE] = "";
    if (cause)
        text_format(message, sizeof message, "it was to start after job %" PRIu64 " %s", cause,
                    !wanted[AFTER_FAILURE]   ? "succeeded, and that job did not"
                    : !wanted[AFTER_SUCCESS] ? "failed, and that job succeeded"
                                             : "both succeeded and failed");
    render_text(object, "reason", cause ? end_reason_names[END_DEPENDENCY_FAILED] : NULL);
    render_text(object, "message", message);
}

static void render_names(cJSON *object, const char *field, struct node_list list)
{
    render_item(object, field,
                list.count ? cJSON_CreateStringArray(list.names, (int)list.count) : cJSON_CreateArray());
}

static bool render_terms(struct request *request, cJSON *object, const struct job_record *job, size_t *bytes)
{
    struct job_terms terms;
    struct err err;
    if (store_read_terms(request->api->store, job, &terms, &err) < 0)
        return reply_read_failed(request, &err);
    AUTO_FREE char *array = terms.array.count ? ranges_text(&terms.array) : NULL;
    render_text(object, "array", array);
    cJSON *lists[DEPENDENCY_KIND_COUNT];
    for (size_t kind = 0; kind < DEPENDENCY_KIND_COUNT; kind++)
        render_item(object, dependency_kind_names[kind], lists[kind] = cJSON_CreateArray());
    for (size_t i = 0; i < terms.dependency_count; i++)
        cJSON_AddItemToArray(lists[terms.dependencies[i].kind], render_id_value(terms.dependencies[i].job));
    render_names(object, "nodes", terms.nodes);
    render_names(object, "exclude", terms.exclude);
    render_failed_dependency(object, job->failed_dependency, &terms);
    *bytes += sizeof(cJSON) *
              (terms.array.count + terms.dependency_count + terms.nodes.count + terms.exclude.count);
    store_terms_free(&terms);
    return true;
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
    render_flag(object, "requeue", record->requeue);
    render_flag(object, "master", record->master);
    cJSON *labels = cJSON_AddArrayToObject(object, "require");
    for (size_t i = 0; i < record->labels.count; i++)
        cJSON_AddItemToArray(labels, cJSON_CreateString(record->labels.names[i]));
    render_flag(object, "cancelling", record->cancelling && !state_is_final(record->state));
    render_spec(object, "resources", view_resource_names(cluster), &job->request);
    render_flag(object, "held", record->held && !state_is_final(record->state));
    render_policy(object, &record->policy);
    render_counts(object, &record->counts);
    render_tally(object, &job->tally);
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

static void render_program(cJSON *object, const struct stored_program *stored, bool whole)
{
    const struct program *program = &stored->program;
    render_item(
        object, "command",
        cJSON_CreateStringArray((const char *const *)program->arguments, (int)program->argument_count));
    render_text(object, "cwd", program->directory);
    render_text(object, "output", program->output_path);
    render_text(object, "error", program->error_path);
    render_flag(object, "stdin", program->input);
    render_flag(object, "slurm_variables", stored->slurm_variables);
    if (whole) {
        render_text(object, "script", program->script);
        render_environment(object, program);
    }
}

static size_t size_of_program(const struct program *program)
{
    size_t bytes = program->script ? strlen(program->script) : 0;
    for (size_t i = 0; i < program->argument_count; i++)
        bytes += strlen(program->arguments[i]) + 1;
    for (size_t i = 0; i < program->variable_count; i++)
        bytes += strlen(program->variables[i]) + 1;
    return bytes;
}

static bool render_job(struct request *request, cJSON *object, const struct stored_job *job, bool whole,
                       size_t *program_bytes)
{
    render_public_fields(object, request->api->cluster, job);
    if (!render_terms(request, object, &job->record, program_bytes))
        return false;
    if (!identity_owns_job(&request->caller, &job->record))
        return true;
    struct stored_program stored;
    struct err err;
    if (store_read_program(request->api->store, job->record.id, 0, &stored, &err) < 0)
        return reply_read_failed(request, &err);
    render_program(object, &stored, whole);
    *program_bytes += size_of_program(&stored.program);
    store_program_free(&stored);
    return true;
}

bool job_render(struct request *request, cJSON *object, const struct stored_job *job)
{
    bool rendered = render_job(request, object, job, true, &(size_t){0});
    render_text(object, "version", job_version(job).text);
    return rendered;
}

bool job_render_summary(struct request *request, cJSON *object, const struct stored_job *job,
                        size_t *program_bytes)
{
    return render_job(request, object, job, false, program_bytes);
}

bool job_reply(struct request *request, unsigned status, const struct stored_job *job,
               struct container_page page)
{
    json_scratch_begin();
    cJSON *body = cJSON_CreateObject();
    bool rendered = job_render(request, body, job) && containers_render(request, body, job, page);
    if (rendered)
        reply_json(request, status, body);
    else
        cJSON_Delete(body);
    json_scratch_end();
    return rendered;
}
