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
    struct label_set labels;
    union {
        const struct node_filter *filter; /* In a need. NULL: any node. */
        const char *node_name;            /* In an offer. */
    };
    struct resources amounts; /* Last, so that what every search reads lies together. */
};

struct room_entry {
    struct room_entry *child[2];
    int64_t rank;
    uint64_t serial; /* Unique; breaks ties. */
    bool present;
    struct room most, own;
};

struct room_index {
    struct room_entry *root;
    size_t kinds; /* How many resources are in use. May only grow. */
};

/* Adds the entry, or changes it. */
void room_index_set(struct room_index *index, struct room_entry *entry, int64_t rank,
                    const struct room *room);
void room_index_remove(struct room_index *index, struct room_entry *entry);
/* Fills `found` with up to `wanted` entries that fit, in order. Returns how many. */
size_t room_index_find(const struct room_index *index, const struct room *need, struct room_entry **found,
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
