/* Turns a capacity-scheduler.xml into an allocator's queues. docs/from-yarn.md says how. */
#pragma once

#include <stdio.h>

#include "shared/error.h"

/* Prints the configuration to `out`, and to `notes` what it could not carry over. After an error, which
 * starts with the path, nothing has gone to `out`. */
int yarn_import(const char *path, FILE *out, FILE *notes, struct err *err);
