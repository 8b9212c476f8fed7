/* Reading the allocator's answers for display. A path is like "guaranteed.used.cpus". What is missing, null
 * or of another type reads as empty or zero, so an older or newer allocator leaves gaps rather than errors.
 */
#pragma once

#include <cJSON.h>
#include <stdbool.h>
#include <stdint.h>

#include "shared/resources.h"

static inline void json_delete_indirect(cJSON **json)
{
    cJSON_Delete(*json);
}

#define AUTO_JSON __attribute__((cleanup(json_delete_indirect)))

struct field_string {
    char text[160];
};

const cJSON *field(const cJSON *object, const char *path);
bool field_is_set(const cJSON *object, const char *path);
bool field_is(const cJSON *object, const char *path, const char *text);
const char *field_text(const cJSON *object, const char *path);
double field_number(const cJSON *object, const char *path);
int64_t field_integer(const cJSON *object, const char *path);
/* The number times `unit`, rounded. */
int64_t field_scaled(const cJSON *object, const char *path, int64_t unit);
/* A string or a whole number, as text. */
struct field_string field_id(const cJSON *object, const char *path);
/* Unix seconds as local time, like "2026-03-01 14:05:09". */
struct field_string field_time(const cJSON *object, const char *path);

/* CPU and memory of a resource vector. */
struct usage field_usage(const cJSON *object, const char *path);
/* "2 CPUs, 4 GiB, 1 gpu" */
struct field_string field_resources(const cJSON *object, const char *path);
bool is_countable(const cJSON *vector_member);

/* On one line of standard output. */
void json_print(const cJSON *json);
