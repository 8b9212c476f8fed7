#include "allocator/core/heap.h"

static struct heap_item *at(const struct heap *heap, size_t position)
{
    return heap->slots.items[position - 1];
}

static void put(struct heap *heap, size_t position, struct heap_item *item)
{
    heap->slots.items[position - 1] = item;
    item->position = position;
}

void heap_place(struct heap *heap, struct heap_item *item, heap_order *before)
{
    if (item->position == 0) {
        ARRAY_PUSH(&heap->slots, item);
        item->position = heap->slots.count;
    }
    size_t position = item->position;
    for (; position > 1 && before(item, at(heap, position / 2)); position /= 2)
        put(heap, position, at(heap, position / 2));
    for (size_t child; (child = 2 * position) <= heap->slots.count; position = child) {
        if (child < heap->slots.count && before(at(heap, child + 1), at(heap, child)))
            child++;
        if (!before(at(heap, child), item))
            break;
        put(heap, position, at(heap, child));
    }
    put(heap, position, item);
}

void heap_remove(struct heap *heap, struct heap_item *item, heap_order *before)
{
    if (item->position == 0)
        return;
    struct heap_item *last = at(heap, heap->slots.count--);
    if (last != item) {
        put(heap, item->position, last);
        heap_place(heap, last, before);
    }
    item->position = 0;
}

void heap_clear(struct heap *heap)
{
    ARRAY_FOREACH (slot, &heap->slots)
        (*slot)->position = 0;
    heap->slots.count = 0;
}
