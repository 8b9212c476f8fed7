/* A configuration as it was understood, for people and for programs. */
#pragma once

#include <stdio.h>

#include "allocator/config/config.h"
#include "proto/json.h"

/* Every setting, with its default if the file left it out. The caller passes it to cJSON_Delete. */
cJSON *config_describe(const struct allocator_config *config);
/* A description as an indented tree. A queue shows its shares, and what else differs from the defaults. */
void config_print(const cJSON *description, FILE *out);
