#include "allocator/api/job_terms.h"

#include <errno.h>
#include <math.h>

#include "allocator/api/limits.h"
#include "shared/signals.h"
#include "shared/units.h"

int json_get_seconds(const cJSON *body, const char *name, int64_t *out_ms, struct err *err)
{
    double seconds = -1;
    int rc = json_get_number(body, name, JSON_OPTIONAL, 0, (double)DURATION_MS_MAX / 1000, &seconds, err);
    if (seconds >= 0) /* Not rounded to 0, which would be no limit at all. */
        *out_ms = seconds > 0 && seconds < 0.001 ? 1 : llround(seconds * 1000);
    return rc;
}

int json_get_signal(const cJSON *body, const char *name, int (*parse)(const char *, int *, struct err *),
                    int32_t *out, struct err *err)
{
    const cJSON *value = json_field(body, name);
    if (!value)
        return 0;
    if (!cJSON_IsString(value) && !cJSON_IsNumber(value))
        return err_set(err, -EINVAL, "%s must be a name such as \"USR1\", or a number", name);
    char digits[32];
    text_format(digits, sizeof digits, "%g", value->valuedouble);
    int number;
    int rc = parse(cJSON_IsString(value) ? value->valuestring : digits, &number, err);
    if (rc < 0)
        return err_wrap(err, rc, "%s", name);
    *out = number;
    return 0;
}

int job_policy_decode(const cJSON *body, struct job_policy *out, struct err *err)
{
    int64_t max_parallel = 0, retries = 0;
    *out =
        (struct job_policy){.retry_delay_ms = RETRY_DELAY_MS, .stop.has_grace = json_field(body, "grace_s")};
    int rc = json_get_integer(body, "max_parallel", JSON_OPTIONAL, 1, JOB_CONTAINERS_MAX, &max_parallel, err);
    if (rc == 0)
        rc = json_get_integer(body, "retries", JSON_OPTIONAL, 0, RETRIES_MAX, &retries, err);
    if (rc == 0)
        rc = json_get_seconds(body, "retry_delay_s", &out->retry_delay_ms, err);
    if (rc == 0)
        rc = json_get_seconds(body, "time_limit_s", &out->stop.time_limit_ms, err);
    if (rc == 0)
        rc = json_get_seconds(body, "grace_s", &out->stop.grace_ms, err);
    if (rc == 0)
        rc = json_get_signal(body, "warn_signal", signal_parse_warning, &out->stop.warn_signal, err);
    if (rc == 0)
        rc = json_get_bool(body, "exclusive_cores", JSON_OPTIONAL, &out->exclusive_cores, err);
    out->max_parallel = (uint32_t)max_parallel;
    out->retries = (uint32_t)retries;
    return rc;
}

static int decode_array(const cJSON *body, struct ranges *out, struct job_policy *policy, struct err *err)
{
    const char *text = NULL;
    uint32_t max_parallel = 0;
    int rc = json_get_string(body, "array", JSON_OPTIONAL, BODY_BYTES_MAX, &text, err);
    if (rc < 0 || !text)
        return rc;
    if (ranges_parse(text, out, &max_parallel, err) < 0)
        return err_wrap(err, -EINVAL, "array");
    if (max_parallel && policy->max_parallel && max_parallel != policy->max_parallel)
        return err_set(err, -EINVAL, "array ends with %%%u, but max_parallel is %u: give only one of them",
                       max_parallel, policy->max_parallel);
    policy->max_parallel = max_parallel ? max_parallel : policy->max_parallel;
    return 0;
}

static int decode_job_id(const cJSON *value, const char *field, uint64_t *out, struct err *err)
{
    int64_t id = 0;
    int rc = cJSON_IsString(value) ? integer_parse(value->valuestring, 1, INT64_MAX, &id, err)
                                   : json_as_integer(value, field, 1, JSON_INTEGER_MAX, &id, err);
    *out = (uint64_t)id;
    return rc < 0 ? err_set(err, -EINVAL, "%s must hold the ids of jobs, like [\"17\"]", field) : 0;
}

static int decode_dependencies(const cJSON *body, struct job_terms *out, struct err *err)
{
    ARRAY(struct dependency) dependencies = {0};
    int rc = 0;
    for (enum dependency_kind kind = 0; rc == 0 && kind < DEPENDENCY_KIND_COUNT; kind++) {
        const char *field = dependency_kind_names[kind];
        const cJSON *array = NULL;
        rc = json_get_array(body, field, JSON_OPTIONAL, DEPENDENCIES_MAX, &array, err) < 0 ? -EINVAL : 0;
        for (const cJSON *id = array ? array->child : NULL; rc == 0 && id; id = id->next) {
            struct dependency *dependency = ARRAY_ADD(&dependencies);
            dependency->kind = kind;
            rc = decode_job_id(id, field, &dependency->job, err);
        }
    }
    out->dependency_count = dependencies.count;
    out->dependencies = dependencies.items;
    return rc;
}

static int decode_nodes(const cJSON *body, const char *field, struct node_list *out, struct err *err)
{
    ARRAY(const char *) names = {0};
    const cJSON *array = NULL;
    int rc = json_get_array(body, field, JSON_OPTIONAL, JOB_NODES_MAX, &array, err) < 0 ? -EINVAL : 0;
    for (const cJSON *name = array ? array->child : NULL; rc == 0 && name; name = name->next) {
        rc = json_as_name(name, field, (char[NAME_SIZE]){""}, NAME_SIZE, err);
        ARRAY_PUSH(&names, name->valuestring);
    }
    *out = (struct node_list){names.count, names.items};
    return rc;
}

int job_terms_decode(const cJSON *body, struct job_terms *out, struct job_policy *policy, struct err *err)
{
    *out = (struct job_terms){0};
    int rc = decode_array(body, &out->array, policy, err);
    if (rc == 0)
        rc = decode_dependencies(body, out, err);
    if (rc == 0)
        rc = decode_nodes(body, "nodes", &out->nodes, err);
    return rc < 0 ? rc : decode_nodes(body, "exclude", &out->exclude, err);
}

void job_terms_free(struct job_terms *terms)
{
    ranges_free(&terms->array);
    free((void *)terms->dependencies);
    free((void *)terms->nodes.names);
    free((void *)terms->exclude.names);
}
