/* Arithmetic on figures that others report, which must not wrap. */
#pragma once

#include <stdint.h>

static inline int64_t clamped(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

/* Adds a term that is not negative, stopping at INT64_MAX. */
static inline void add_saturating(int64_t *sum, int64_t term)
{
    if (__builtin_add_overflow(*sum, term, sum))
        *sum = INT64_MAX;
}
