/* The database file: creating it, telling whether it can be trusted, and bringing it up to date. */
#pragma once

#include "allocator/store/database.h"

/* Opens the connection that writes. A file that is refused is not changed. Close it after an error too. */
int schema_open(struct database *database, const char *path, struct err *err);
/* Call once the contents have proved sound: from now on, closing folds the log into the file. */
void schema_accept(struct database *database);
/* From `version` to `target`, where steps[N] leads from N to N + 1. Each step is all or nothing. */
int schema_migrate(struct database *database, const char *const *steps, int64_t version, int64_t target,
                   struct err *err);
