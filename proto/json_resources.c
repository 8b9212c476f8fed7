/* The API's resource vector: {"cpus": 1.5, "memory_mib": 512, "gpu": 1}. */
#include "proto/json.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "shared/units.h"

/* An amount too small to represent is refused, because zero would mean "the default". */
static int read_scaled(const cJSON *field, int64_t scale, int64_t most, int64_t *out, struct err *err)
{
    if (!cJSON_IsNumber(field))
        return err_set(err, -EINVAL, "'%s' must be a number", field->string);
    double scaled = field->valuedouble * (double)scale;
    if (scaled != 0 && !(scaled >= 0.5 && scaled <= (double)most))
        return err_set(err, -ERANGE, "'%s' must be from %g to %.15g, not %.15g", field->string,
                       1 / (double)scale, (double)most / (double)scale, field->valuedouble);
    *out = llround(scaled);
    return 0;
}

static int read_amount(const cJSON *field, struct resource_spec *spec, struct err *err)
{
    const char *name = field->string;
    if (strcmp(name, "cpus") == 0)
        return read_scaled(field, MILLI_PER_CPU, CPU_MILLI_MAX, &spec->cpu_milli, err);
    if (strcmp(name, "memory_mib") == 0)
        return read_scaled(field, MIB, SIZE_BYTES_MAX, &spec->memory_bytes, err);
    if (strcasecmp(name, "cpu") == 0 || strcasecmp(name, "cpus") == 0)
        return err_set(err, -EINVAL, "'%s' is not a resource: write cpus", name);
    if (strcasecmp(name, "mem") == 0 || strcasecmp(name, "memory") == 0 ||
        strcasecmp(name, "memory_mib") == 0)
        return err_set(err, -EINVAL, "'%s' is not a resource: write memory_mib", name);
    int64_t count;
    int rc = json_as_integer(field, name, 0, COUNT_MAX, &count, err);
    return rc < 0 ? rc : resource_spec_set(spec, name, count, err);
}

int json_get_resources(const cJSON *object, const char *name, enum json_need need, struct resource_spec *out,
                       struct err *err)
{
    const cJSON *vector = NULL;
    int rc = json_get_object(object, name, need, &vector, err);
    if (!vector)
        return rc;
    struct resource_spec spec = *out;
    for (const cJSON *field = vector->child; field; field = field->next) {
        rc = cJSON_IsNull(field) ? 0 : read_amount(field, &spec, err);
        if (rc < 0)
            return err_wrap(err, rc, "%s", name);
    }
    *out = spec;
    return 0;
}

cJSON *json_from_usage(struct usage usage)
{
    cJSON *vector = cJSON_CreateObject();
    cJSON_AddItemToObjectCS(vector, "cpus", cJSON_CreateNumber((double)usage.cpu_milli / MILLI_PER_CPU));
    cJSON_AddItemToObjectCS(vector, "memory_mib", cJSON_CreateNumber((double)usage.memory_bytes / MIB));
    return vector;
}

cJSON *json_from_spec(const struct resource_spec *spec)
{
    cJSON *vector = json_from_usage((struct usage){spec->cpu_milli, spec->memory_bytes});
    for (size_t i = 0; i < spec->countable_count; i++)
        cJSON_AddNumberToObject(vector, spec->countables[i].name, (double)spec->countables[i].count);
    return vector;
}

cJSON *json_from_resources(const struct resource_names *names, const struct resources *resources)
{
    cJSON *vector =
        json_from_usage((struct usage){resources->of[RESOURCE_CPU], resources->of[RESOURCE_MEMORY]});
    for (size_t kind = RESOURCE_FIRST_COUNTABLE; kind < resource_kind_count(names); kind++)
        cJSON_AddNumberToObject(vector, resource_name(names, kind), (double)resources->of[kind]);
    return vector;
}
