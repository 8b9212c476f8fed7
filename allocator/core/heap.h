/* An intrusive binary heap whose items can be removed or re-ranked from anywhere. Zeroed is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "shared/array.h"

#define OWNER_OF(pointer, type, field) ((type *)(void *)((char *)(pointer)-offsetof(type, field)))

struct heap_item {
    size_t position; /* From 1; 0 while it is in no heap. */
};

struct heap {
    ARRAY(struct heap_item *) slots;
};

/* Whether a comes out before b. Every call on one heap must pass the same order. */
typedef bool heap_order(const struct heap_item *a, const struct heap_item *b);

/* Puts the item in its place, whether it is new or its rank has changed. */
void heap_place(struct heap *heap, struct heap_item *item, heap_order *before);
/* Does nothing to an item that is in no heap. */
void heap_remove(struct heap *heap, struct heap_item *item, heap_order *before);
void heap_clear(struct heap *heap);

static inline struct heap_item *heap_top(const struct heap *heap)
{
    return heap->slots.count ? heap->slots.items[0] : NULL;
}
