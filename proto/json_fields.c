/* Typed, range-checked reading of parsed JSON. */
#include "proto/json.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "shared/text.h"

const cJSON *json_field(const cJSON *object, const char *name)
{
    const cJSON *value = cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, name) : NULL;
    return cJSON_IsNull(value) ? NULL : value;
}

static int absent(const char *name, enum json_need need, struct err *err)
{
    return need == JSON_REQUIRED ? err_set(err, -EINVAL, "'%s' is required", name) : 0;
}

int json_as_integer(const cJSON *value, const char *name, int64_t least, int64_t most, int64_t *out,
                    struct err *err)
{
    if (!cJSON_IsNumber(value))
        return err_set(err, -EINVAL, "'%s' must be a whole number", name);
    least = least < -JSON_INTEGER_MAX ? -JSON_INTEGER_MAX : least;
    most = most > JSON_INTEGER_MAX ? JSON_INTEGER_MAX : most;
    double number = value->valuedouble;
    if (!(number >= (double)least && number <= (double)most))
        return err_set(err, -ERANGE, "'%s' must be from %" PRId64 " to %" PRId64 ", not %.15g", name, least,
                       most, number);
    if ((double)(int64_t)number != number)
        return err_set(err, -EINVAL, "'%s' must be a whole number, not %.15g", name, number);
    *out = (int64_t)number;
    return 0;
}

int json_as_string(const cJSON *value, const char *name, size_t length_max, const char **out, struct err *err)
{
    if (!cJSON_IsString(value))
        return err_set(err, -EINVAL, "'%s' must be a string", name);
    if (strlen(value->valuestring) > length_max)
        return err_set(err, -ERANGE, "'%s' is longer than the limit of %zu bytes", name, length_max);
    *out = value->valuestring;
    return 0;
}

int json_as_name(const cJSON *value, const char *name, char *out, size_t size, struct err *err)
{
    if (!cJSON_IsString(value) || !text_is_name(value->valuestring, size))
        return err_set(
            err, -EINVAL,
            "'%s' must be a string of 1 to %zu letters, digits, '.', '_' or '-' that starts with a "
            "letter or digit",
            name, size - 1);
    text_copy(out, size, value->valuestring);
    return 0;
}

int json_as_choice(const cJSON *value, const char *name, const char *const *choices, size_t choice_count,
                   int *out, struct err *err)
{
    for (size_t i = 0; i < choice_count && cJSON_IsString(value); i++) {
        if (strcmp(value->valuestring, choices[i]) == 0) {
            *out = (int)i;
            return 0;
        }
    }
    char list[ERR_MESSAGE_MAX] = "";
    for (size_t i = 0; i < choice_count; i++)
        text_append(list, sizeof list, "%s%s", i ? ", " : "", choices[i]);
    return err_set(err, -EINVAL, "'%s' must be one of: %s", name, list);
}

int json_as_array(const cJSON *value, const char *name, size_t count_max, struct err *err)
{
    if (!cJSON_IsArray(value))
        return err_set(err, -EINVAL, "'%s' must be an array", name);
    if ((size_t)cJSON_GetArraySize(value) > count_max)
        return err_set(err, -ERANGE, "'%s' has more than the limit of %zu items", name, count_max);
    return 0;
}

int json_get_bool(const cJSON *object, const char *name, enum json_need need, bool *out, struct err *err)
{
    const cJSON *value = json_field(object, name);
    if (!value)
        return absent(name, need, err);
    if (!cJSON_IsBool(value))
        return err_set(err, -EINVAL, "'%s' must be true or false", name);
    *out = cJSON_IsTrue(value);
    return 0;
}

int json_get_integer(const cJSON *object, const char *name, enum json_need need, int64_t least, int64_t most,
                     int64_t *out, struct err *err)
{
    const cJSON *value = json_field(object, name);
    return value ? json_as_integer(value, name, least, most, out, err) : absent(name, need, err);
}

int json_get_number(const cJSON *object, const char *name, enum json_need need, double least, double most,
                    double *out, struct err *err)
{
    const cJSON *value = json_field(object, name);
    if (!value)
        return absent(name, need, err);
    if (!cJSON_IsNumber(value))
        return err_set(err, -EINVAL, "'%s' must be a number", name);
    if (!(value->valuedouble >= least && value->valuedouble <= most))
        return err_set(err, -ERANGE, "'%s' must be from %.15g to %.15g, not %.15g", name, least, most,
                       value->valuedouble);
    *out = value->valuedouble;
    return 0;
}

int json_get_string(const cJSON *object, const char *name, enum json_need need, size_t length_max,
                    const char **out, struct err *err)
{
    const cJSON *value = json_field(object, name);
    return value ? json_as_string(value, name, length_max, out, err) : absent(name, need, err);
}

int json_get_name(const cJSON *object, const char *name, enum json_need need, char *out, size_t size,
                  struct err *err)
{
    const cJSON *value = json_field(object, name);
    return value ? json_as_name(value, name, out, size, err) : absent(name, need, err);
}

int json_get_choice(const cJSON *object, const char *name, enum json_need need, const char *const *choices,
                    size_t choice_count, int *out, struct err *err)
{
    const cJSON *value = json_field(object, name);
    return value ? json_as_choice(value, name, choices, choice_count, out, err) : absent(name, need, err);
}

int json_get_array(const cJSON *object, const char *name, enum json_need need, size_t count_max,
                   const cJSON **out, struct err *err)
{
    const cJSON *value = json_field(object, name);
    if (!value)
        return absent(name, need, err);
    int rc = json_as_array(value, name, count_max, err);
    if (rc == 0)
        *out = value;
    return rc;
}

int json_get_object(const cJSON *object, const char *name, enum json_need need, const cJSON **out,
                    struct err *err)
{
    const cJSON *value = json_field(object, name);
    if (!value)
        return absent(name, need, err);
    if (!cJSON_IsObject(value))
        return err_set(err, -EINVAL, "'%s' must be an object", name);
    *out = value;
    return 0;
}

int json_check_fields(const cJSON *object, const char *const *known, struct err *err)
{
    if (!cJSON_IsObject(object))
        return err_set(err, -EINVAL, "expected a JSON object");
    for (const cJSON *field = object->child; field; field = field->next) {
        const char *const *name = known;
        while (*name && strcmp(*name, field->string) != 0)
            name++;
        if (*name)
            continue;
        char list[ERR_MESSAGE_MAX] = "";
        for (name = known; *name; name++)
            text_append(list, sizeof list, "%s%s", name == known ? "" : ", ", *name);
        return err_set(err, -EINVAL, "unknown field '%s'; the fields are: %s", field->string, list);
    }
    return 0;
}
