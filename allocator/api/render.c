/* How the API writes each kind of value. */
#include "allocator/api/render.h"

#include <inttypes.h>
#include <math.h>

#include "shared/alloc.h"
#include "shared/text.h"

static double to_three_decimals(double value)
{
    return round(value * 1000) / 1000;
}

void render_item(cJSON *object, const char *name, cJSON *item)
{
    cJSON_AddItemToObjectCS(object, name, item);
}

void render_text(cJSON *object, const char *name, const char *text)
{
    if (!text || !text[0]) {
        render_item(object, name, cJSON_CreateNull());
        return;
    }
    AUTO_FREE char *escaped = text_is_utf8(text) ? NULL : text_printable(text);
    render_item(object, name, cJSON_CreateString(escaped ? escaped : text));
}

cJSON *render_id_value(uint64_t id)
{
    char text[24];
    text_format(text, sizeof text, "%" PRIu64, id);
    return cJSON_CreateString(text);
}

void render_id(cJSON *object, const char *name, uint64_t id)
{
    render_item(object, name, id ? render_id_value(id) : cJSON_CreateNull());
}

void render_flag(cJSON *object, const char *name, bool value)
{
    render_item(object, name, cJSON_CreateBool(value));
}

void render_count(cJSON *object, const char *name, uint64_t count)
{
    render_item(object, name, cJSON_CreateNumber((double)count));
}

void render_number(cJSON *object, const char *name, bool known, double value)
{
    render_item(object, name, known ? cJSON_CreateNumber(to_three_decimals(value)) : cJSON_CreateNull());
}

void render_time(cJSON *object, const char *name, int64_t wall_ms)
{
    render_number(object, name, wall_ms != 0, (double)wall_ms / 1000);
}

static void render_vector(cJSON *object, const char *name, cJSON *vector)
{
    cJSON *memory = cJSON_GetObjectItemCaseSensitive(vector, "memory_mib");
    cJSON_SetNumberHelper(memory, to_three_decimals(memory->valuedouble));
    render_item(object, name, vector);
}

void render_resources(cJSON *object, const char *name, const struct resource_names *names,
                      const struct resources *resources)
{
    render_vector(object, name, json_from_resources(names, resources));
}

void render_spec(cJSON *object, const char *name, const struct resource_names *names,
                 const struct resource_spec *spec)
{
    cJSON *vector = json_from_spec(spec);
    for (size_t i = 0; i < names->countable_count; i++)
        if (!json_field(vector, names->countables[i]))
            cJSON_AddNumberToObject(vector, names->countables[i], 0);
    render_vector(object, name, vector);
}

void render_usage(cJSON *object, const char *name, const struct resource_names *names, struct usage usage)
{
    struct resources used = {
        .of = {[RESOURCE_CPU] = usage.cpu_milli, [RESOURCE_MEMORY] = usage.memory_bytes}};
    render_resources(object, name, names, &used);
}

cJSON *render_element(cJSON *array)
{
    cJSON *element = cJSON_CreateObject();
    cJSON_AddItemToArray(array, element);
    return element;
}
