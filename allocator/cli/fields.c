/* Reading the allocator's answers for display. */
#include "allocator/cli/fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "shared/alloc.h"
#include "shared/text.h"
#include "shared/units.h"

const cJSON *field(const cJSON *object, const char *path)
{
    char copy[2 * NAME_SIZE];
    text_copy(copy, sizeof copy, path);
    for (char *rest = copy; rest;)
        object = cJSON_GetObjectItemCaseSensitive(object, strsep(&rest, "."));
    return object;
}

bool field_is_set(const cJSON *object, const char *path)
{
    const cJSON *value = field(object, path);
    return value && !cJSON_IsNull(value);
}

bool field_is(const cJSON *object, const char *path, const char *text)
{
    return strcmp(field_text(object, path), text) == 0;
}

const char *field_text(const cJSON *object, const char *path)
{
    const char *text = cJSON_GetStringValue(field(object, path));
    return text ? text : "";
}

double field_number(const cJSON *object, const char *path)
{
    const cJSON *value = field(object, path);
    return cJSON_IsNumber(value) && isfinite(value->valuedouble) ? value->valuedouble : 0;
}

/* Bounded, so that sums of a few cannot overflow. */
static int64_t rounded(double value)
{
    const double bound = 0x1p60;
    return llround(fmax(-bound, fmin(value, bound)));
}

int64_t field_scaled(const cJSON *object, const char *path, int64_t unit)
{
    return rounded(field_number(object, path) * (double)unit);
}

int64_t field_integer(const cJSON *object, const char *path)
{
    return field_scaled(object, path, 1);
}

struct field_string field_id(const cJSON *object, const char *path)
{
    struct field_string out;
    if (cJSON_IsNumber(field(object, path)))
        text_format(out.text, sizeof out.text, "%" PRId64, field_integer(object, path));
    else
        text_copy(out.text, sizeof out.text, field_text(object, path));
    return out;
}

struct field_string field_time(const cJSON *object, const char *path)
{
    struct field_string out = {""};
    time_t seconds = (time_t)rounded(floor(field_number(object, path)));
    struct tm local;
    if (seconds != 0 && localtime_r(&seconds, &local))
        strftime(out.text, sizeof out.text, "%F %T", &local);
    return out;
}

struct usage field_usage(const cJSON *object, const char *path)
{
    const cJSON *vector = field(object, path);
    return (struct usage){
        .cpu_milli = field_scaled(vector, "cpus", MILLI_PER_CPU),
        .memory_bytes = field_scaled(vector, "memory_mib", MIB),
    };
}

bool is_countable(const cJSON *vector_member)
{
    return cJSON_IsNumber(vector_member) && vector_member->string &&
           strcmp(vector_member->string, "cpus") != 0 && strcmp(vector_member->string, "memory_mib") != 0;
}

struct field_string field_resources(const cJSON *object, const char *path)
{
    struct field_string out = {""};
    if (!field_is_set(object, path))
        return out;
    struct usage usage = field_usage(object, path);
    text_format(out.text, sizeof out.text, "%s CPU%s, %s", cpus_text(usage.cpu_milli).text,
                usage.cpu_milli == MILLI_PER_CPU ? "" : "s", size_text(usage.memory_bytes).text);
    const cJSON *vector = field(object, path);
    const cJSON *member;
    cJSON_ArrayForEach (member, vector)
        if (is_countable(member) && member->valuedouble != 0)
            text_append(out.text, sizeof out.text, ", %.0f %s", member->valuedouble, member->string);
    return out;
}

void json_print(const cJSON *json)
{
    AUTO_FREE char *text = cJSON_PrintUnformatted(json);
    if (!text)
        abort();
    puts(text);
}
