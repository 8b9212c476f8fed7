#include "allocator/core/room_index.h"

#include <string.h>

/* A fixed scramble of the serial stands in for a treap's random priority. */
static uint64_t priority(const struct room_entry *entry)
{
    uint64_t mixed = entry->serial * UINT64_C(0x9E3779B97F4A7C15);
    return (mixed ^ mixed >> 29) * UINT64_C(0xD6E8FEB86659FD93);
}

static bool goes_right(const struct room_entry *entry, const struct room_entry *of)
{
    return entry->rank != of->rank ? entry->rank > of->rank : entry->serial > of->serial;
}

static void widen(struct room *most, const struct room *room, size_t kinds)
{
    for (size_t kind = 0; kind < kinds; kind++)
        if (room->amounts.of[kind] > most->amounts.of[kind])
            most->amounts.of[kind] = room->amounts.of[kind];
    for (size_t i = 0; i < LABEL_WORDS; i++)
        most->labels.words[i] |= room->labels.words[i];
}

static struct room_entry *summarised(struct room_entry *entry, size_t kinds)
{
    for (size_t kind = 0; kind < kinds; kind++)
        entry->most.amounts.of[kind] = entry->own.amounts.of[kind];
    entry->most.labels = entry->own.labels;
    for (size_t side = 0; side < 2; side++)
        if (entry->child[side])
            widen(&entry->most, &entry->child[side]->most, kinds);
    return entry;
}

static struct room_entry *inserted(struct room_entry *root, struct room_entry *entry, size_t kinds)
{
    if (!root)
        return summarised(entry, kinds);
    bool side = goes_right(entry, root);
    root->child[side] = inserted(root->child[side], entry, kinds);
    if (root->child[side] != entry || priority(entry) <= priority(root)) {
        widen(&root->most, &entry->own, kinds);
        return root;
    }
    root->child[side] = entry->child[!side];
    entry->child[!side] = summarised(root, kinds);
    return summarised(entry, kinds);
}

static struct room_entry *merged(struct room_entry *left, struct room_entry *right, size_t kinds)
{
    if (!left || !right)
        return left ? left : right;
    if (priority(left) > priority(right)) {
        left->child[1] = merged(left->child[1], right, kinds);
        return summarised(left, kinds);
    }
    right->child[0] = merged(left, right->child[0], kinds);
    return summarised(right, kinds);
}

static struct room_entry *without(struct room_entry *root, struct room_entry *entry, size_t kinds)
{
    if (root == entry)
        return merged(entry->child[0], entry->child[1], kinds);
    bool side = goes_right(entry, root);
    root->child[side] = without(root->child[side], entry, kinds);
    return summarised(root, kinds);
}

void room_index_remove(struct room_index *index, struct room_entry *entry)
{
    if (entry->present)
        index->root = without(index->root, entry, index->kinds);
    entry->present = false;
    entry->child[0] = entry->child[1] = NULL;
}

void room_index_set(struct room_index *index, struct room_entry *entry, int64_t rank, const struct room *room)
{
    if (entry->present && entry->rank == rank && memcmp(&entry->own, room, sizeof *room) == 0)
        return;
    room_index_remove(index, entry);
    entry->rank = rank;
    entry->own = *room;
    entry->present = true;
    index->root = inserted(index->root, entry, index->kinds);
}

struct search {
    const struct room *need;
    size_t kinds; /* Up to the last resource that is needed. */
    struct room_entry **found;
    size_t count, wanted;
};

static bool suits(const struct search *search, const struct room *room)
{
    for (size_t kind = 0; kind < search->kinds; kind++)
        if (search->need->amounts.of[kind] > 0 && search->need->amounts.of[kind] > room->amounts.of[kind])
            return false;
    return label_set_covers(&room->labels, &search->need->labels);
}

static void collect(struct search *search, struct room_entry *entry)
{
    for (; entry && search->count < search->wanted && suits(search, &entry->most); entry = entry->child[1]) {
        collect(search, entry->child[0]);
        if (search->count < search->wanted && suits(search, &entry->own) &&
            node_filter_allows(search->need->filter, entry->own.node_name))
            search->found[search->count++] = entry;
    }
}

size_t room_index_find(const struct room_index *index, const struct room *need, struct room_entry **found,
                       size_t wanted)
{
    struct search search = {.need = need, .kinds = RESOURCE_KINDS_MAX, .found = found, .wanted = wanted};
    while (search.kinds > 0 && need->amounts.of[search.kinds - 1] == 0)
        search.kinds--;
    collect(&search, index->root);
    return search.count;
}
