/* The flags that choose jobs, for `jobs`, `cancel` and `report`. */
#pragma once

#include "allocator/cli/command.h"

/* A command that also takes --state lists that itself. */
// clang-format off
#define JOB_FILTER_FLAGS                                   \
    {"user", 'u', "USER", "Only this user's jobs"},        \
    {"queue", 'q', "QUEUE", "Only those in this leaf queue"}, \
    {"name", 0, "NAME", "Only those with this name, in which * and ? are wildcards"}
// clang-format on

extern const char *const job_states[]; /* Ends with NULL. */

bool job_filter_given(const struct invocation *call);
/* Adds those that were given to a path's query. */
int job_filter_add(const struct invocation *call, char **path, struct err *err);
