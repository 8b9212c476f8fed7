#include "allocator/core/labels.h"

#include <errno.h>
#include <string.h>

int label_set_from_names(struct label_names *table, const char (*names)[NAME_SIZE], size_t count, bool learn,
                         struct label_set *out, struct err *err)
{
    *out = (struct label_set){0};
    size_t known = table->count;
    for (size_t i = 0; i < count; i++) {
        size_t bit = 0;
        while (bit < known && strcmp(table->names[bit], names[i]) != 0)
            bit++;
        if (bit == known) {
            if (!learn)
                return err_set(err, -ENOENT, "no node has the label '%s'", names[i]);
            if (known == CLUSTER_LABELS_MAX)
                return err_set(err, -E2BIG, "'%s' would pass the limit of %d labels in a cluster", names[i],
                               CLUSTER_LABELS_MAX);
            text_copy(table->names[known++], NAME_SIZE, names[i]);
        }
        out->words[bit / 64] |= UINT64_C(1) << bit % 64;
    }
    table->count = known;
    return 0;
}
