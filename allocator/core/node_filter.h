/* The nodes that a job asks for or excludes, by name. Equal filters are one object, so that their jobs share
 * a shape and a lane. */
#pragma once

#include <uthash.h>

#include "allocator/core/cluster.h"

struct node_filter {
    size_t users;
    UT_hash_handle hh;
    size_t count;
    bool only;               /* Else all but these. With the names, it is the key. */
    char names[][NAME_SIZE]; /* Sorted. */
};

/* Gives NULL if both lists are empty. Pair it with node_filter_leave, which takes NULL too. */
int node_filter_join(struct node_filter **table, const struct job_terms *terms, struct node_filter **out,
                     struct err *err);
void node_filter_leave(struct node_filter **table, struct node_filter *filter);
bool node_filter_lists(const struct node_filter *filter, const char *name);

static inline bool node_filter_allows(const struct node_filter *filter, const char *name)
{
    return !filter || node_filter_lists(filter, name) == filter->only;
}
