/* The flags of `run` and `submit` that each set one field of the job. */
#pragma once

#include "allocator/cli/command.h"

/* A later flag replaces an earlier one, or adds to it if the field is a list. Reads no file. */
int job_options_add(const struct invocation *call, cJSON *body, struct err *err);
/* Adds the flags of `upper` to `lower`, and drops those of `lower` that they overrule. */
void job_options_overlay(struct invocation *lower, const struct invocation *upper);
/* Whether the flags ask for a job that may have several containers. */
bool job_options_make_several(const struct invocation *call);
