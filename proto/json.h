/* Strict JSON on top of cJSON, for anything that comes from outside the process. */
#pragma once

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shared/error.h"
#include "shared/resources.h"

enum {
    JSON_DEPTH_MAX = 32,
    JSON_VALUES_MAX = 2 * 1000 * 1000, /* Two bytes of text can cost 80 of memory. */
};

/* cJSON prints larger whole numbers wrongly. */
#define JSON_INTEGER_MAX INT64_C(999999999999999)

/* Parses one value of any type; text needs no NUL. Refuses (-EINVAL) invalid UTF-8, NUL in any spelling, text
 * after the value, duplicate keys and infinite numbers, and (-E2BIG) more than length_max bytes or the limits
 * above. A byte-order mark is skipped. The caller passes *out to cJSON_Delete. */
int json_parse(const char *text, size_t length, size_t length_max, cJSON **out, struct err *err);

/* What cJSON_PrintUnformatted gives, several times as fast. The caller frees it. */
char *json_compact(const cJSON *value);

/* In between, cJSON takes its memory from one block that is used again and again. Delete every tree before
 * the end, and free cJSON's own texts with cJSON_free. Not nested, and only on the thread that uses cJSON. */
void json_scratch_begin(void);
void json_scratch_end(void);

static inline void json_delete_indirect(cJSON **value)
{
    cJSON_Delete(*value);
}

/* For locals: AUTO_JSON cJSON *body = NULL; */
#define AUTO_JSON __attribute__((cleanup(json_delete_indirect)))

/* Case-sensitive. NULL if the field is absent or null, or if `object` is not an object. */
const cJSON *json_field(const cJSON *object, const char *name);

/* Field readers. An optional field that is absent or null gives 0 and leaves *out alone, so set the default
 * first. Errors (-EINVAL, -ERANGE) name the field. Strings, arrays and objects are borrowed from `object`. */
enum json_need { JSON_OPTIONAL, JSON_REQUIRED };

int json_get_bool(const cJSON *object, const char *name, enum json_need need, bool *out, struct err *err);
int json_get_integer(const cJSON *object, const char *name, enum json_need need, int64_t least, int64_t most,
                     int64_t *out, struct err *err);
int json_get_number(const cJSON *object, const char *name, enum json_need need, double least, double most,
                    double *out, struct err *err);
int json_get_string(const cJSON *object, const char *name, enum json_need need, size_t length_max,
                    const char **out, struct err *err);
/* A string that passes text_is_name, copied to out[size]. */
int json_get_name(const cJSON *object, const char *name, enum json_need need, char *out, size_t size,
                  struct err *err);
/* A string that is one of `choices`; gives its index. */
int json_get_choice(const cJSON *object, const char *name, enum json_need need, const char *const *choices,
                    size_t choice_count, int *out, struct err *err);
int json_get_array(const cJSON *object, const char *name, enum json_need need, size_t count_max,
                   const cJSON **out, struct err *err);
int json_get_object(const cJSON *object, const char *name, enum json_need need, const cJSON **out,
                    struct err *err);
/* The API's resource vector, {"cpus": 1.5, "memory_mib": 512, "gpu": 1}, read over what *out already holds.
 */
int json_get_resources(const cJSON *object, const char *name, enum json_need need, struct resource_spec *out,
                       struct err *err);

/* The same checks for a value in hand, such as an item of an array. `name` is only for the error. */
int json_as_integer(const cJSON *value, const char *name, int64_t least, int64_t most, int64_t *out,
                    struct err *err);
int json_as_string(const cJSON *value, const char *name, size_t length_max, const char **out,
                   struct err *err);
int json_as_name(const cJSON *value, const char *name, char *out, size_t size, struct err *err);
int json_as_choice(const cJSON *value, const char *name, const char *const *choices, size_t choice_count,
                   int *out, struct err *err);
int json_as_array(const cJSON *value, const char *name, size_t count_max, struct err *err);

/* Fails if `object` is not an object, or has a field that the NULL-terminated list lacks. */
int json_check_fields(const cJSON *object, const char *const *known, struct err *err);

/* New resource vectors, which the caller owns. Each has cpus and memory_mib; json_from_resources also has
 * every countable resource in `names`, even at zero. */
cJSON *json_from_usage(struct usage usage);
cJSON *json_from_spec(const struct resource_spec *spec);
cJSON *json_from_resources(const struct resource_names *names, const struct resources *resources);
