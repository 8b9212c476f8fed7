/* Writes queues in the syntax of the configuration file. */
#pragma once

#include <stdio.h>

#include "allocator/core/config.h"

/* Leaves out what has its default. No name may hold a double quote, a backslash or a brace. */
void queues_write(const struct cluster_config *config, FILE *out);
