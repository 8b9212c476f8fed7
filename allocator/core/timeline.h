/* Amounts that change in steps. The first step reaches back for ever, and the last one forward. */
#pragma once

#include "allocator/core/plan.h"

struct timeline {
    size_t kinds;
    ARRAY(int64_t) starts;
    ARRAY(int64_t) amounts; /* `kinds` for each step. */
};

struct timeline_filter {
    const struct reservation *except; /* May be NULL. */
    const char *user;                 /* NULL: everyone. */
};

/* Replaces what it held with the sums of sorted edges. Those up to `from_s` make the first step. */
void timeline_fill(struct timeline *timeline, const struct edges *edges, int64_t from_s,
                   struct timeline_filter filter);
void timeline_free(struct timeline *timeline);
size_t timeline_step_at(const struct timeline *timeline, int64_t at_s);

static inline int64_t timeline_step_end(const struct timeline *timeline, size_t step)
{
    return step + 1 < timeline->starts.count ? timeline->starts.items[step + 1] : NEVER_S;
}

static inline const int64_t *timeline_amounts(const struct timeline *timeline, size_t step)
{
    return &timeline->amounts.items[step * timeline->kinds];
}
