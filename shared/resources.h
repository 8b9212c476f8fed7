/* Resource vectors. A `resource_spec` names its resources and travels; a `resources` is indexed through a
 * `resource_names` table and is what the cores compute with. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shared/error.h"

enum {
    RESOURCE_CPU,    /* Thousandths of a CPU. */
    RESOURCE_MEMORY, /* Bytes. */
    RESOURCE_FIRST_COUNTABLE,
    RESOURCE_KINDS_MAX = 16,
    COUNTABLES_MAX = RESOURCE_KINDS_MAX - RESOURCE_FIRST_COUNTABLE,
    RESOURCE_NAME_SIZE = 32,
};

struct resources {
    int64_t of[RESOURCE_KINDS_MAX];
};

/* The two resources that are measured and lent. */
struct usage {
    int64_t cpu_milli;
    int64_t memory_bytes;
};

struct countable {
    char name[RESOURCE_NAME_SIZE];
    int64_t count;
};

struct resource_spec {
    int64_t cpu_milli;
    int64_t memory_bytes;
    size_t countable_count;
    struct countable countables[COUNTABLES_MAX];
};

/* Zeroed, it knows CPU and memory. It only grows, so indexes stay valid. */
struct resource_names {
    size_t countable_count;
    char countables[COUNTABLES_MAX][RESOURCE_NAME_SIZE];
};

/* Adds or replaces a countable resource, checking its name and count. Names are kept in lower case. */
int resource_spec_set(struct resource_spec *spec, const char *name, int64_t count, struct err *err);
/* Reads "cpus=1,memory=1G,gpu=2" over what spec already holds. */
int resource_spec_parse(const char *text, struct resource_spec *spec, struct err *err);

size_t resource_kind_count(const struct resource_names *names);
const char *resource_name(const struct resource_names *names, size_t kind); /* "cpus", "memory", "gpu" */
/* Learns the spec's names. -E2BIG when the table is full. */
int resource_names_learn(struct resource_names *names, const struct resource_spec *spec, struct err *err);
/* -ENOENT if the spec asks for a resource that the table does not know. */
int resources_from_spec(const struct resource_names *names, const struct resource_spec *spec,
                        struct resources *out, struct err *err);
void resources_to_spec(const struct resource_names *names, const struct resources *resources,
                       struct resource_spec *out);

struct resources_text {
    char text[160];
};

/* "2 CPUs, 4 GiB, 1 gpu", leaving out what is zero. */
struct resources_text resources_text(const struct resource_names *names, const struct resources *resources);

static inline void resources_add(struct resources *sum, const struct resources *term)
{
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        sum->of[kind] += term->of[kind];
}

static inline void resources_subtract(struct resources *sum, const struct resources *term)
{
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        sum->of[kind] -= term->of[kind];
}

/* A resource that is not asked for never stands in the way, even if the room in it is negative. */
static inline bool resources_fit(const struct resources *request, const struct resources *room)
{
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        if (request->of[kind] > 0 && request->of[kind] > room->of[kind])
            return false;
    return true;
}

bool resources_are_zero(const struct resources *resources);
/* Lowers each amount to at most the bound's. */
void resources_cap(struct resources *resources, const struct resources *bound);
/* Raises each amount to at least the bound's. */
void resources_raise(struct resources *resources, const struct resources *bound);
/* By how much a exceeds b in each resource, or zero. */
struct resources resources_excess(const struct resources *a, const struct resources *b);
/* Adds count times term, stopping at INT64_MAX. */
void resources_add_times(struct resources *sum, const struct resources *term, int64_t count);
/* How many of request fit in room. INT64_MAX for an empty request. */
int64_t resources_count_fitting(const struct resources *request, const struct resources *room);
/* The largest of part / whole over the resources that whole has. */
double resources_dominant_share(const struct resources *part, const struct resources *whole);
