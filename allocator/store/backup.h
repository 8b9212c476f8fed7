/* A copy of a running allocator's database and keys. */
#pragma once

#include <stdint.h>

#include "shared/error.h"

/* Makes the folder `target`, which must not exist, and gives the database's size. It blocks, and shares
 * nothing with the store, so call it on a worker thread. On failure it leaves nothing behind. */
int backup_write(const char *state_folder, const char *target, int64_t now_ms, int64_t *bytes,
                 struct err *err);
