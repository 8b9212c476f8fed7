/* The line that `sublet wait` keeps up to date. */
#pragma once

#include "allocator/cli/describe.h"

/* Containers, summed over jobs. */
struct progress {
    int64_t pending, running, succeeded, failed, cancelled;
};

struct progress progress_of(const cJSON *job);
void progress_add(struct progress *sum, struct progress more);

/* "[####......] 412/1000, 3 failed, 16 running, 42s, about 1m left", within `width` if it can be.
 * `first` is how things stood `elapsed_ms` ago. `waiting` says why nothing runs, and may be empty. */
struct description progress_line(struct progress now, struct progress first, int64_t elapsed_ms,
                                 const char *waiting, int width);
