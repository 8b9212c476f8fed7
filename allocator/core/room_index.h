/* Finds the first node, by rank, that has room for a request.
 *
 * A treap in which each entry knows the most of every resource below it. Ranked by CPU, a search for CPU and
 * memory is logarithmic. Further resources and labels only prune, which works well because few nodes have
 * them. */
#pragma once

#include "allocator/core/labels.h"
#include "allocator/core/node_filter.h"
#include "shared/resources.h"

/* What a container needs of a node, or what a node offers. Has no padding, so it can key a hash table. */
struct room {
    struct resources amounts;
    struct label_set labels;
    union {
        const struct node_filter *filter; /* In a need. NULL: any node. */
        const char *node_name;            /* In an offer. */
    };
};

/* Entries go by slot, from 1. They lie in one block and hold only the resources and labels that are in use,
 * so that the index of a large cluster stays in the processor's cache. Zeroed is empty. */
struct room_index {
    uint32_t root;
    size_t kinds, label_words;
    size_t slot_count;
    char *entries;
};

/* Empties the index if it was made for other numbers of resources and labels. Returns whether it did. */
bool room_index_prepare(struct room_index *index, size_t kinds, size_t label_count);
void room_index_free(struct room_index *index);
/* Adds the entry, or changes it. Of equal ranks, the lower slot comes first. */
void room_index_set(struct room_index *index, uint32_t slot, int64_t rank, const struct room *room);
void room_index_remove(struct room_index *index, uint32_t slot);
/* Fills `found` with the `node_name` of up to `wanted` entries that fit, in order. Returns how many. */
size_t room_index_find(const struct room_index *index, const struct room *need, const char **found,
                       size_t wanted);

/* Whether it is the right sort of node, however much room it has. */
static inline bool room_is_eligible(const struct room *need, const struct room *room)
{
    return label_set_covers(&room->labels, &need->labels) &&
           node_filter_allows(need->filter, room->node_name);
}

static inline bool room_fits(const struct room *need, const struct room *room)
{
    return resources_fit(&need->amounts, &room->amounts) && room_is_eligible(need, room);
}
