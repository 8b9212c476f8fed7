/* The names of a job's output files, such as "logs/%x-%A_%a.out". docs/jobs.md lists the letters. */
#pragma once

#include "shared/attempt.h"
#include "shared/error.h"

struct pattern_values {
    struct attempt_id id;
    bool one_of_many; /* The job has other containers. */
    const char *name, *user, *node;
};

/* Refuses an unknown letter, and a pattern that could grow too long for a path. `name` may be NULL. */
int output_pattern_check(const char *pattern, const char *name, struct err *err);
/* Of a pattern that passed the check. The caller frees it. */
char *output_pattern_expand(const char *pattern, const struct pattern_values *values);
/* Whether each container of a job gets a file of its own. */
bool output_pattern_separates(const char *pattern);
