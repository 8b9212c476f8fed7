/* How the API writes each kind of value. Each adds one field to an object; `name` must be a literal. */
#pragma once

#include "proto/json.h"

void render_item(cJSON *object, const char *name, cJSON *item);
/* Null for NULL or "". Bytes that are not UTF-8 are escaped. */
void render_text(cJSON *object, const char *name, const char *text);
/* A string, or null for 0. */
void render_id(cJSON *object, const char *name, uint64_t id);
cJSON *render_id_value(uint64_t id);
void render_flag(cJSON *object, const char *name, bool value);
void render_count(cJSON *object, const char *name, uint64_t count);
/* To three decimals. Null unless it is `known`. */
void render_number(cJSON *object, const char *name, bool known, double value);
/* Unix seconds, or null for 0. */
void render_time(cJSON *object, const char *name, int64_t wall_ms);

void render_resources(cJSON *object, const char *name, const struct resource_names *names,
                      const struct resources *resources);
void render_usage(cJSON *object, const char *name, const struct resource_names *names, struct usage usage);
/* Also has those of the spec's resources that the cluster does not know yet. */
void render_spec(cJSON *object, const char *name, const struct resource_names *names,
                 const struct resource_spec *spec);

/* A new object at the end of an array. */
cJSON *render_element(cJSON *array);
