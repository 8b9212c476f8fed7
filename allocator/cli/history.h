/* Fetching the latest part of a list that only grows, as --limit and --all ask. */
#pragma once

#include "allocator/cli/command.h"

/* The items under `key` come oldest first. A table gets the latest 50 unless told otherwise. JSON gets all,
 * so that no script takes a part for the whole. */
int history_fetch(struct invocation *call, const char *path, const char *key, cJSON **answer,
                  struct err *err);
/* Says so on standard error if older items were left out, unasked. */
void history_note_cut(const struct invocation *call, const cJSON *answer, const char *key);
