/* A host's CPUs and GPUs, as the agent's core hands them out and its shell applies them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GPU_RESOURCE "gpu"

enum { UNITS_MAX = 1024, UNIT_WORDS = UNITS_MAX / 64 }; /* As many as a cpu_set_t holds. */

/* CPUs by the kernel's numbers, or GPUs by their place in the node's list. Zeroed is empty. */
struct unit_set {
    uint64_t words[UNIT_WORDS];
};

struct cpu_core {
    uint32_t numa_node;
    struct unit_set cpus; /* Its hardware threads. */
};

/* Where a container may run. */
struct cpu_placement {
    struct unit_set cpus; /* Empty: anywhere. */
    bool exclusive;
};

struct unit_set_text {
    char text[3 * UNITS_MAX]; /* The longest is every third number left out. */
};

static inline bool unit_set_has(const struct unit_set *set, size_t unit)
{
    return set->words[unit / 64] >> (unit % 64) & 1;
}

static inline void unit_set_add(struct unit_set *set, size_t unit)
{
    set->words[unit / 64] |= UINT64_C(1) << (unit % 64);
}

void unit_set_join(struct unit_set *set, const struct unit_set *more);
void unit_set_remove(struct unit_set *set, const struct unit_set *less);
bool unit_set_meets(const struct unit_set *a, const struct unit_set *b);
bool unit_set_equal(const struct unit_set *a, const struct unit_set *b);
bool unit_set_is_empty(const struct unit_set *set);
int64_t unit_set_count(const struct unit_set *set);

/* "0-3,8", as the kernel lists CPUs. Parsing goes as far as the text makes sense. */
struct unit_set_text unit_set_text(const struct unit_set *set);
struct unit_set unit_set_parse(const char *text);
