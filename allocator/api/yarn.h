/* What YARN's read routes share. YARN knows only whole megabytes and cores, and its clients take no null. */
#pragma once

#include "allocator/api/request.h"

/* Whether this is a path of a ResourceManager, served or not. */
bool yarn_owns_path(const char *path);

/* Both to the nearest. */
int64_t yarn_megabytes(const struct resources *resources);
int64_t yarn_cores(const struct resources *resources);

/* Each adds one field to an object; `name` must be a literal. */
void yarn_integer(cJSON *object, const char *name, int64_t value);
void yarn_text(cJSON *object, const char *name, const char *text);
void yarn_resource(cJSON *object, const char *name, const struct resources *resources);
/* In the resource where that is highest. */
void yarn_percent(cJSON *object, const char *name, const struct resources *part,
                  const struct resources *whole);

/* True if the parameter is absent, or lists the word. It may be repeated, and have commas. */
bool yarn_filter_allows(const struct request *request, const char *parameter, const char *word);

/* Answers {name: content}, and takes over `content`. */
void yarn_reply(struct request *request, const char *name, cJSON *content);
