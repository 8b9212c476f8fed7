/* The indexes of an array job, as ranges with steps: "1-1000:2,2000%50". Pure, so the cores may use it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shared/error.h"

enum {
    RANGES_MAX = 1000,
    RANGES_VALUES_MAX = 10000000,
    RANGES_VALUE_MAX = INT32_MAX,
    /* Ranges that overlap are sorted out value by value, so there may be fewer values in such a list. */
    RANGES_TANGLED_VALUES_MAX = 100000,
};

struct range {
    uint32_t first, last; /* Both are values of the range. */
    uint32_t step;
    uint32_t position; /* Of `first`: how many values the ranges before hold. */
};

/* Ascending, and each ends before the next begins. Zeroed is empty. */
struct ranges {
    struct range *items;
    size_t count;
};

/* Takes any order, and a value named twice counts once. *max_parallel is what follows '%', or 0. */
int ranges_parse(const char *text, struct ranges *out, uint32_t *max_parallel, struct err *err);
/* Text that parses to the same values, with no '%'. The caller frees it. */
char *ranges_text(const struct ranges *ranges);
struct ranges ranges_copy(const struct ranges *ranges);
void ranges_free(struct ranges *ranges);

/* How many values there are. Their positions count from 0, in ascending order. */
uint32_t ranges_size(const struct ranges *ranges);
/* `position` must be below the size. */
uint32_t ranges_value_at(const struct ranges *ranges, uint32_t position);
/* How many values are below `value`: its position if it is there, else that of the next one. */
uint32_t ranges_rank(const struct ranges *ranges, uint32_t value);
bool ranges_contain(const struct ranges *ranges, uint32_t value);
