/* What scripts that were written for Slurm expect to find in their environment. */
#pragma once

#include "allocator/store/store.h"

/* `array` is empty unless the job is one. */
void slurm_variables_give(struct program *program, const struct launch *launch, const struct stored_job *job,
                          const struct ranges *array, const char *node);
