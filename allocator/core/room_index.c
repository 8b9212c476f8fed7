#include "allocator/core/room_index.h"

#include <string.h>

enum { WIDTH_MAX = RESOURCE_KINDS_MAX + LABEL_WORDS };

struct entry {
    uint32_t child[2];
    int64_t rank;
    const char *node_name; /* NULL while it is not in the tree. */
    int64_t rows[];        /* The most beneath it, then its own. A row is amounts, then words of labels. */
};

static size_t width_of(const struct room_index *index)
{
    return index->kinds + index->label_words;
}

static size_t entry_size(const struct room_index *index)
{
    return sizeof(struct entry) + 2 * width_of(index) * sizeof(int64_t);
}

static struct entry *at(const struct room_index *index, uint32_t slot)
{
    return (struct entry *)(void *)(index->entries + slot * entry_size(index));
}

static int64_t *own_row(const struct room_index *index, struct entry *entry)
{
    return entry->rows + width_of(index);
}

static void fill_row(const struct room_index *index, int64_t *row, const struct room *room)
{
    for (size_t kind = 0; kind < index->kinds; kind++)
        row[kind] = room->amounts.of[kind];
    for (size_t word = 0; word < index->label_words; word++)
        row[index->kinds + word] = (int64_t)room->labels.words[word];
}

void room_index_free(struct room_index *index)
{
    free(index->entries);
    *index = (struct room_index){0};
}

bool room_index_prepare(struct room_index *index, size_t kinds, size_t label_count)
{
    size_t label_words = (label_count + 63) / 64;
    if (index->kinds == kinds && index->label_words == label_words)
        return false;
    room_index_free(index);
    index->kinds = kinds;
    index->label_words = label_words;
    return true;
}

/* A fixed scramble of the slot stands in for a treap's random priority. */
static uint64_t priority(uint32_t slot)
{
    uint64_t mixed = slot * UINT64_C(0x9E3779B97F4A7C15);
    return (mixed ^ mixed >> 29) * UINT64_C(0xD6E8FEB86659FD93);
}

static bool goes_right(const struct room_index *index, uint32_t slot, uint32_t of)
{
    int64_t rank = at(index, slot)->rank, other = at(index, of)->rank;
    return rank != other ? rank > other : slot > of;
}

static void widen(const struct room_index *index, int64_t *most, const int64_t *row)
{
    size_t kinds = index->kinds, width = width_of(index);
    for (size_t i = 0; i < kinds; i++)
        most[i] = row[i] > most[i] ? row[i] : most[i];
    for (size_t i = kinds; i < width; i++)
        most[i] |= row[i];
}

static uint32_t summarised(const struct room_index *index, uint32_t slot)
{
    struct entry *entry = at(index, slot);
    const int64_t *own = own_row(index, entry);
    for (int64_t *most = entry->rows; most < own; most++)
        *most = own[most - entry->rows];
    for (size_t side = 0; side < 2; side++)
        if (entry->child[side])
            widen(index, entry->rows, at(index, entry->child[side])->rows);
    return slot;
}

static uint32_t inserted(const struct room_index *index, uint32_t root, uint32_t slot)
{
    if (!root)
        return summarised(index, slot);
    struct entry *top = at(index, root), *entry = at(index, slot);
    bool side = goes_right(index, slot, root);
    top->child[side] = inserted(index, top->child[side], slot);
    if (top->child[side] != slot || priority(slot) <= priority(root)) {
        widen(index, top->rows, own_row(index, entry));
        return root;
    }
    top->child[side] = entry->child[!side];
    entry->child[!side] = summarised(index, root);
    return summarised(index, slot);
}

static uint32_t merged(const struct room_index *index, uint32_t left, uint32_t right)
{
    if (!left || !right)
        return left ? left : right;
    if (priority(left) > priority(right)) {
        at(index, left)->child[1] = merged(index, at(index, left)->child[1], right);
        return summarised(index, left);
    }
    at(index, right)->child[0] = merged(index, left, at(index, right)->child[0]);
    return summarised(index, right);
}

static uint32_t without(const struct room_index *index, uint32_t root, uint32_t slot)
{
    struct entry *top = at(index, root);
    if (root == slot)
        return merged(index, top->child[0], top->child[1]);
    bool side = goes_right(index, slot, root);
    top->child[side] = without(index, top->child[side], slot);
    return summarised(index, root);
}

void room_index_remove(struct room_index *index, uint32_t slot)
{
    if (slot >= index->slot_count || !at(index, slot)->node_name)
        return;
    index->root = without(index, index->root, slot);
    memset(at(index, slot), 0, sizeof(struct entry));
}

static void grow_to_hold(struct room_index *index, uint32_t slot)
{
    size_t count = 2 * (size_t)slot, size = entry_size(index);
    index->entries = xreallocarray(index->entries, count, size);
    memset(index->entries + index->slot_count * size, 0, (count - index->slot_count) * size);
    index->slot_count = count;
}

void room_index_set(struct room_index *index, uint32_t slot, int64_t rank, const struct room *room)
{
    if (slot >= index->slot_count)
        grow_to_hold(index, slot);
    struct entry *entry = at(index, slot);
    int64_t row[WIDTH_MAX];
    size_t row_size = width_of(index) * sizeof *row;
    fill_row(index, row, room);
    if (entry->node_name && entry->rank == rank && memcmp(own_row(index, entry), row, row_size) == 0)
        return;
    room_index_remove(index, slot);
    entry->rank = rank;
    entry->node_name = room->node_name;
    memcpy(own_row(index, entry), row, row_size);
    index->root = inserted(index, index->root, slot);
}

struct search {
    const struct room_index *index;
    const struct node_filter *filter;
    int64_t need[WIDTH_MAX];
    const char **found;
    size_t count, wanted;
};

static bool suits(const struct search *search, const int64_t *row)
{
    for (size_t i = 0; i < search->index->kinds; i++)
        if (search->need[i] > 0 && search->need[i] > row[i])
            return false;
    for (size_t i = search->index->kinds; i < width_of(search->index); i++)
        if (search->need[i] & ~row[i])
            return false;
    return true;
}

static void collect(struct search *search, uint32_t slot)
{
    while (slot && search->count < search->wanted) {
        struct entry *entry = at(search->index, slot);
        if (!suits(search, entry->rows))
            return;
        collect(search, entry->child[0]);
        if (search->count < search->wanted && suits(search, own_row(search->index, entry)) &&
            node_filter_allows(search->filter, entry->node_name))
            search->found[search->count++] = entry->node_name;
        slot = entry->child[1];
    }
}

size_t room_index_find(const struct room_index *index, const struct room *need, const char **found,
                       size_t wanted)
{
    struct search search = {.index = index, .filter = need->filter, .found = found, .wanted = wanted};
    fill_row(index, search.need, need);
    collect(&search, index->root);
    return search.count;
}
