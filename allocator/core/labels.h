/* Node labels as bits, so that an index can say which of them a whole subtree has. */
#pragma once

#include "shared/error.h"
#include "shared/text.h"

#include <stdint.h>

enum { LABEL_WORDS = 4, CLUSTER_LABELS_MAX = 64 * LABEL_WORDS };

struct label_set {
    uint64_t words[LABEL_WORDS];
};

struct label_names {
    size_t count;
    char names[CLUSTER_LABELS_MAX][NAME_SIZE];
};

/* With `learn`, new names are added (-E2BIG if they do not fit); without, they are -ENOENT. */
int label_set_from_names(struct label_names *table, const char (*names)[NAME_SIZE], size_t count, bool learn,
                         struct label_set *out, struct err *err);

static inline bool label_set_covers(const struct label_set *has, const struct label_set *needs)
{
    for (size_t i = 0; i < LABEL_WORDS; i++)
        if (needs->words[i] & ~has->words[i])
            return false;
    return true;
}
