/* Decodes the bodies of POST /v1/jobs and POST /v1/jobs/ID/containers. */
#include "allocator/api/job_request.h"

#include <errno.h>
#include <limits.h>

#include "allocator/api/job_terms.h"
#include "allocator/api/limits.h"
#include "allocator/api/master_token.h"
#include "allocator/store/store.h"
#include "shared/output_pattern.h"
#include "shared/units.h"

static const char *const fields[] = {"command",
                                     "resources",
                                     "class",
                                     "queue",
                                     "priority",
                                     "count",
                                     "name",
                                     "user",
                                     "cwd",
                                     "env",
                                     "requeue",
                                     "wait_for_node",
                                     "master",
                                     "require",
                                     "reservation",
                                     "script",
                                     "array",
                                     "items",
                                     "max_parallel",
                                     "after",
                                     "after_any",
                                     "after_failure",
                                     "held",
                                     "retries",
                                     "retry_delay_s",
                                     "time_limit_s",
                                     "warn_signal",
                                     "grace_s",
                                     "nodes",
                                     "exclude",
                                     "exclusive_cores",
                                     "output",
                                     "error",
                                     "stdin",
                                     "slurm_variables",
                                     NULL};
static const char *const batch_fields[] = {"count", "resources", "command", "cwd", "env", NULL};

static int count_string(const char *text, size_t *program_bytes, struct err *err)
{
    size_t length = strlen(text);
    if (length > PROGRAM_STRING_BYTES_MAX)
        return err_set(err, -E2BIG, "%zu bytes are above the limit of %d for one string", length,
                       PROGRAM_STRING_BYTES_MAX);
    *program_bytes += length + 1;
    return 0;
}

static int decode_command(const cJSON *body, struct program *program, size_t *program_bytes, struct err *err)
{
    const cJSON *command = json_field(body, "command");
    if (program->script ? command && !cJSON_IsArray(command) : !cJSON_IsArray(command) || !command->child)
        return err_set(err, -EINVAL,
                       "command %s: give an array of strings, like [\"sh\", \"-c\", \"echo hello\"]",
                       !command                 ? "is missing"
                       : cJSON_IsArray(command) ? "is empty"
                                                : "is not an array");
    size_t count = (size_t)cJSON_GetArraySize(command);
    if (count > PROGRAM_STRINGS_MAX)
        return err_set(err, -E2BIG, "command has more than the limit of %d strings", PROGRAM_STRINGS_MAX);
    program->arguments = xcalloc(count + 1, sizeof *program->arguments);
    const cJSON *argument;
    cJSON_ArrayForEach (argument, command) {
        if (!cJSON_IsString(argument))
            return err_set(err, -EINVAL, "command[%zu] must be a string", program->argument_count);
        int rc = count_string(argument->valuestring, program_bytes, err);
        if (rc < 0)
            return err_wrap(err, rc, "command[%zu]", program->argument_count);
        program->arguments[program->argument_count++] = argument->valuestring;
    }
    return program->script || program->arguments[0][0]
               ? 0
               : err_set(err, -EINVAL, "command[0] is empty: it must name a program");
}

static int decode_environment(const cJSON *body, struct program *program, size_t *program_bytes,
                              struct err *err)
{
    const cJSON *environment = NULL;
    int rc = json_get_object(body, "env", JSON_OPTIONAL, &environment, err);
    if (rc < 0)
        return rc;
    size_t count = (size_t)cJSON_GetArraySize(environment);
    if (count > PROGRAM_STRINGS_MAX)
        return err_set(err, -E2BIG, "env has more than the limit of %d variables", PROGRAM_STRINGS_MAX);
    program->variables = xcalloc(count + 1, sizeof *program->variables);
    const cJSON *variable;
    cJSON_ArrayForEach (variable, environment) {
        const char *name = variable->string;
        if (!name[0] || strchr(name, '='))
            return err_set(err, -EINVAL, "env: a variable's name cannot be empty or hold '=', as '%s' does",
                           name);
        if (!cJSON_IsString(variable))
            return err_set(err, -EINVAL, "env: the value of %s must be a string", name);
        char *text = xasprintf("%s=%s", name, variable->valuestring);
        program->variables[program->variable_count++] = text;
        rc = count_string(text, program_bytes, err);
        if (rc < 0)
            return err_wrap(err, rc, "env: %.64s", name);
    }
    return 0;
}

static int decode_program(const cJSON *body, struct program *program, struct err *err)
{
    size_t bytes = 0;
    const char *directory = NULL;
    int rc = decode_command(body, program, &bytes, err);
    if (rc == 0)
        rc = decode_environment(body, program, &bytes, err);
    if (rc == 0)
        rc = json_get_string(body, "cwd", JSON_OPTIONAL, PATH_MAX - 1, &directory, err);
    if (rc < 0)
        return rc;
    if (bytes > PROGRAM_BYTES_MAX)
        return err_set(err, -E2BIG, "command and env take %zu bytes together, above the limit of %s", bytes,
                       size_text(PROGRAM_BYTES_MAX).text);
    if (directory && directory[0] != '/')
        return err_set(err, -EINVAL, "cwd must be an absolute path, and '%s' is not", directory);
    program->directory = directory ? xstrdup(directory) : NULL;
    return 0;
}

static int decode_script(const cJSON *body, struct program *program, struct err *err)
{
    const char *script = NULL;
    int rc = json_get_string(body, "script", JSON_OPTIONAL, BODY_BYTES_MAX, &script, err);
    if (rc < 0 || !script)
        return rc;
    if (!script[0])
        return err_set(err, -EINVAL, "script is empty");
    if (strlen(script) > SCRIPT_BYTES_MAX)
        return err_set(err, -E2BIG, "script takes %zu bytes, above the limit of %s", strlen(script),
                       size_text(SCRIPT_BYTES_MAX).text);
    const char *line_end = strchr(script, '\n');
    if (line_end && line_end > script && line_end[-1] == '\r')
        return err_set(err, -EINVAL,
                       "script has Windows line ends (CRLF), which no shell reads: send it with LF");
    program->script = xstrdup(script);
    return 0;
}

static int decode_pattern(const cJSON *body, const char *field, const char *job_name, char **out,
                          struct err *err)
{
    const char *pattern = NULL;
    int rc = json_get_string(body, field, JSON_OPTIONAL, PATH_MAX - 1, &pattern, err);
    if (rc < 0 || !pattern)
        return rc;
    *out = xstrdup(pattern);
    rc = output_pattern_check(pattern, job_name, err);
    return rc < 0 ? err_wrap(err, rc, "%s", field) : 0;
}

static int decode_items(const cJSON *body, struct job_request *out, struct err *err)
{
    const cJSON *items = NULL, *item;
    int rc = json_get_array(body, "items", JSON_OPTIONAL, ITEMS_MAX, &items, err);
    if (rc < 0 || !items)
        return rc;
    cJSON_ArrayForEach (item, items) {
        if (!cJSON_IsString(item))
            return err_set(err, -EINVAL, "items[%zu] must be a string", out->items.count);
        if (strlen(item->valuestring) > ITEM_BYTES_MAX)
            return err_set(err, -E2BIG, "items[%zu] is above the limit of %s", out->items.count,
                           size_text(ITEM_BYTES_MAX).text);
        ARRAY_PUSH(&out->items, item->valuestring);
    }
    out->spec.count = (uint32_t)out->items.count;
    return out->items.count ? 0 : err_set(err, -EINVAL, "items is empty, so there is nothing to run");
}

static int check_combination(const cJSON *body, const struct job_request *job, struct err *err)
{
    const struct job_spec *spec = &job->spec;
    bool is_array = spec->terms.array.count > 0, has_items = job->items.count > 0;
    if (is_array + has_items + (json_field(body, "count") != NULL) > 1)
        return err_set(err, -EINVAL, "give only one of count, array and items");
    if (spec->master && (has_items || job->program.input))
        return err_set(err, -EINVAL, "a job with a master cannot have %s", has_items ? "items" : "stdin");
    if (job->program.input && (is_array || spec->count > 1))
        return err_set(err, -EINVAL, "stdin is for a job of one container");
    return 0;
}

/* Reads "memory": "1.5G", and takes it out of the vector, which is then a plain R. */
static int take_memory_size(cJSON *vector, int64_t *bytes, struct err *err)
{
    const cJSON *size = json_field(vector, "memory");
    if (!size)
        return 0;
    if (json_field(vector, "memory_mib"))
        return err_set(err, -EINVAL, "give either memory or memory_mib, not both");
    if (!cJSON_IsString(size))
        return err_set(err, -EINVAL,
                       "memory without a unit is ambiguous: write it like \"512M\", or use memory_mib");
    int rc = size_parse(size->valuestring, bytes, err);
    cJSON_DeleteItemFromObjectCaseSensitive(vector, "memory");
    return rc;
}

/* The core reads zero as "the default", which is not what somebody who writes 0 expects. */
int job_request_decode_size(cJSON *body, struct resource_spec *request, struct err *err)
{
    struct usage if_absent = {request->cpu_milli, request->memory_bytes};
    request->cpu_milli = request->memory_bytes = -1;
    int rc =
        take_memory_size(cJSON_GetObjectItemCaseSensitive(body, "resources"), &request->memory_bytes, err);
    if (rc < 0)
        return err_wrap(err, rc, "resources");
    rc = json_get_resources(body, "resources", JSON_OPTIONAL, request, err);
    if (rc < 0)
        return rc;
    if (request->cpu_milli == 0 || request->memory_bytes == 0)
        return err_set(err, -ERANGE, "resources: %s must be above 0; leave it out to get the default",
                       request->cpu_milli == 0 ? "cpus" : "memory");
    request->cpu_milli = request->cpu_milli < 0 ? if_absent.cpu_milli : request->cpu_milli;
    request->memory_bytes = request->memory_bytes < 0 ? if_absent.memory_bytes : request->memory_bytes;
    return 0;
}

static int decode_labels(const cJSON *body, struct job_labels *labels, struct err *err)
{
    const cJSON *array = NULL, *label;
    int rc = json_get_array(body, "require", JSON_OPTIONAL, JOB_LABELS_MAX, &array, err);
    if (rc < 0)
        return -EINVAL; /* -E2BIG is for the program alone. */
    cJSON_ArrayForEach (label, array) {
        rc = json_as_name(label, "require", labels->names[labels->count++], NAME_SIZE, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

static int decode_reservation(const cJSON *body, uint64_t *reservation, struct err *err)
{
    const char *text = NULL;
    int64_t id = 0;
    int rc = json_get_string(body, "reservation", JSON_OPTIONAL, NAME_SIZE - 1, &text, err);
    if (text && integer_parse(text, 1, INT64_MAX, &id, err) < 0)
        return err_set(err, -EINVAL, "reservation: '%s' is not an id, which is a number from 1", text);
    *reservation = (uint64_t)id;
    return rc;
}

static int decode_spec(cJSON *body, struct job_spec *spec, struct err *err)
{
    int64_t priority = 0, count = 1;
    spec->requeue = true;
    int rc = json_get_bool(body, "requeue", JSON_OPTIONAL, &spec->requeue, err);
    int class = spec->requeue ? CLASS_FLEXIBLE : CLASS_GUARANTEED;
    if (rc == 0)
        rc = json_get_choice(body, "class", JSON_OPTIONAL, job_class_names, CLASS_COUNT, &class, err);
    if (rc == 0)
        rc = json_get_integer(body, "priority", JSON_OPTIONAL, -PRIORITY_MAX, PRIORITY_MAX, &priority, err);
    if (rc == 0)
        rc = json_get_integer(body, "count", JSON_OPTIONAL, 1, JOB_CONTAINERS_MAX, &count, err);
    if (rc == 0)
        rc = json_get_bool(body, "wait_for_node", JSON_OPTIONAL, &spec->wait_for_node, err);
    if (rc == 0)
        rc = json_get_string(body, "user", JSON_OPTIONAL, NAME_SIZE - 1, &spec->user, err);
    if (rc == 0)
        rc = json_get_string(body, "queue", JSON_OPTIONAL, QUEUE_NAME_SIZE - 1, &spec->queue, err);
    if (rc == 0)
        rc = json_get_bool(body, "master", JSON_OPTIONAL, &spec->master, err);
    if (rc == 0)
        rc = decode_labels(body, &spec->labels, err);
    if (rc == 0)
        rc = decode_reservation(body, &spec->reservation, err);
    if (rc == 0)
        rc = json_get_bool(body, "held", JSON_OPTIONAL, &spec->held, err);
    if (rc == 0)
        rc = job_policy_decode(body, &spec->policy, err);
    if (rc == 0)
        rc = job_terms_decode(body, &spec->terms, &spec->policy, err);
    spec->class = (enum job_class) class;
    spec->priority = (int32_t)priority;
    spec->count = (uint32_t)count;
    return rc < 0 ? rc : job_request_decode_size(body, &spec->request, err);
}

int job_request_decode(cJSON *body, struct job_request *out, struct err *err)
{
    *out = (struct job_request){0};
    int rc = json_check_fields(body, fields, err);
    if (rc == 0)
        rc = decode_script(body, &out->program, err);
    if (rc == 0)
        rc = decode_program(body, &out->program, err);
    if (rc == 0)
        rc = decode_spec(body, &out->spec, err);
    if (rc == 0)
        rc = json_get_string(body, "name", JSON_OPTIONAL, JOB_NAME_SIZE - 1, &out->name, err);
    if (rc == 0)
        rc = decode_pattern(body, "output", out->name, &out->program.output_path, err);
    if (rc == 0)
        rc = decode_pattern(body, "error", out->name, &out->program.error_path, err);
    if (rc == 0)
        rc = json_get_bool(body, "stdin", JSON_OPTIONAL, &out->program.input, err);
    if (rc == 0)
        rc = json_get_bool(body, "slurm_variables", JSON_OPTIONAL, &out->slurm_variables, err);
    if (rc == 0)
        rc = decode_items(body, out, err);
    return rc < 0 ? rc : check_combination(body, out, err);
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Adds each of the job's variables that `environment` does not name. Sorted, as both can be long. */
static void inherit_variables(cJSON *environment, const struct program *job_program)
{
    AUTO_FREE const char **names = xcalloc((size_t)cJSON_GetArraySize(environment) + 1, sizeof *names);
    size_t count = 0;
    const cJSON *variable;
    cJSON_ArrayForEach (variable, environment)
        names[count++] = variable->string;
    qsort(names, count, sizeof *names, compare_strings);
    for (size_t i = 0; i < job_program->variable_count; i++) {
        AUTO_FREE char *copy = xstrdup(job_program->variables[i]);
        char *value = copy;
        const char *name = strsep(&value, "=");
        if (!bsearch(&name, names, count, sizeof *names, compare_strings))
            cJSON_AddStringToObject(environment, name, value ? value : "");
    }
}

/* Takes over `value`. A field that is null counts as absent. */
static void set_default(cJSON *body, const char *name, cJSON *value)
{
    if (json_field(body, name)) {
        cJSON_Delete(value);
        return;
    }
    cJSON_DeleteItemFromObjectCaseSensitive(body, name);
    cJSON_AddItemToObject(body, name, value);
}

static void inherit_program(cJSON *body, const struct program *job_program)
{
    set_default(body, "command",
                cJSON_CreateStringArray((const char *const *)job_program->arguments,
                                        (int)job_program->argument_count));
    if (job_program->directory)
        set_default(body, "cwd", cJSON_CreateString(job_program->directory));
    set_default(body, "env", cJSON_CreateObject());
    cJSON *environment = cJSON_GetObjectItemCaseSensitive(body, "env");
    if (!cJSON_IsObject(environment))
        return;
    /* A master that passes on its whole environment does not mean to pass on its token. */
    const char *token = cJSON_GetStringValue(json_field(environment, TOKEN_VARIABLE));
    if (token && master_token_job(token))
        cJSON_DeleteItemFromObjectCaseSensitive(environment, TOKEN_VARIABLE);
    inherit_variables(environment, job_program);
}

int job_request_decode_batch(cJSON *body, const struct resource_spec *job_size,
                             const struct program *job_program, struct job_request *out, struct err *err)
{
    *out = (struct job_request){.spec.request = *job_size};
    int rc = json_check_fields(body, batch_fields, err);
    if (rc < 0)
        return rc;
    out->program.script = json_field(body, "command") ? NULL : copy_optional(job_program->script);
    out->program.output_path = copy_optional(job_program->output_path);
    out->program.error_path = copy_optional(job_program->error_path);
    inherit_program(body, job_program);
    int64_t count = 1;
    rc = decode_program(body, &out->program, err);
    if (rc == 0)
        rc = json_get_integer(body, "count", JSON_OPTIONAL, 1, JOB_CONTAINERS_MAX, &count, err);
    out->spec.count = (uint32_t)count;
    return rc < 0 ? rc : job_request_decode_size(body, &out->spec.request, err);
}

void job_request_free(struct job_request *request)
{
    for (size_t i = 0; i < request->program.variable_count; i++)
        free(request->program.variables[i]);
    free(request->program.variables);
    free(request->program.arguments);
    free(request->program.directory);
    free(request->program.script);
    free(request->program.output_path);
    free(request->program.error_path);
    ARRAY_FREE(&request->items);
    job_terms_free(&request->spec.terms);
}
