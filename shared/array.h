/* A typed growing array. Zeroed is empty. A push may move the items. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "shared/alloc.h"

#define ARRAY(type)      \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

static inline void *array_grown(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (count < *capacity)
        return items;
    *capacity = *capacity ? 2 * *capacity : 4;
    return xreallocarray(items, *capacity, item_size);
}

/* Appends a zeroed item and gives its address. */
#define ARRAY_ADD(array)                                                                          \
    ((array)->items =                                                                             \
         array_grown((array)->items, (array)->count, &(array)->capacity, sizeof *(array)->items), \
     (__typeof__((array)->items))memset(&(array)->items[(array)->count++], 0, sizeof *(array)->items))

#define ARRAY_PUSH(array, value) (*ARRAY_ADD(array) = (value))

#define ARRAY_FOREACH(item, array)                              \
    for (__typeof__((array)->items + 0)(item) = (array)->items; \
         (item) && (item) < (array)->items + (array)->count; (item)++)

#define ARRAY_FREE(array) (free((array)->items), (void)memset((array), 0, sizeof *(array)))

#define COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof((fixed_array)[0]))
