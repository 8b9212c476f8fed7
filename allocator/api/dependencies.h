/* The core forgets a job that has finished, so the store has to say how those ended that another waits for.
 */
#pragma once

#include "allocator/api/request.h"

/* Fills in each `state`. -EAGAIN: one has finished, and that is not on disk yet. -ESRCH: the store lacks one,
 * which can also be so only until the next commit. -EIO: as for any read. */
int dependencies_look_up(struct api *api, struct job_terms *terms, struct err *err);
