/* What is booked of one reservable queue, and when. */
#pragma once

#include "allocator/core/model.h"

/* Of recurring slots, in one look at a plan. A look of this size takes tens of milliseconds. */
enum { REPETITIONS_MAX = 250 * 1000 };

#define NEVER_S INT64_MAX

struct booked_stage {
    struct resources size;
    uint32_t count, gang;
    int64_t duration_s;
};

struct reservation {
    struct reservation_head head;
    struct queue_plan *plan;
    ARRAY(struct booked_stage) stages;
    ARRAY(struct slot) slots;
    struct resources peak;

    struct resources amount, guarantee; /* Booked for now, and what the plan can give of that. */
    int64_t next_change_s;
    struct heap_item in_changes;
    struct reservation *prev, *next; /* In its plan's `current`. */
    struct queue *leaf;              /* While it has jobs. */

    bool at_risk;
    struct { /* Scratch for risk.c. */
        size_t rank;
        int64_t amount;
        bool exposed;
        struct heap_item item;
    } sweep;
};

/* Where a slot begins, or with a negative count ends. */
struct edge {
    int64_t at_s, count;
    int64_t slot_end_s;
    const struct resources *size;
    struct reservation *of;
};

struct edges {
    ARRAY(struct edge) all;
};

struct served_span {
    char user[NAME_SIZE];
    struct resources amount;
    int64_t from_s, to_s;
};

struct served_spans {
    ARRAY(struct served_span) all;
};

struct queue_plan {
    char name[QUEUE_NAME_SIZE];
    struct queue *queue; /* NULL if the allocator started without such a reservable queue. */
    size_t count;
    struct edges once; /* Of the bookings that do not recur. */
    size_t sorted_count;
    int64_t longest_s; /* No slot among them lasts longer. */
    ARRAY(struct reservation *) recurring;
    struct reservation *current; /* Those that have an amount now, oldest first. */
    bool amounts_changed, has_finished;
    struct served_spans served; /* See served.h. */

    struct resources assured; /* Its capacity, but slow to fall. */
    bool shrunk;
    int64_t shrunk_ms;
    int64_t assess_at_s; /* When to work out again who is at risk. */
    size_t at_risk_count;
};

static inline int64_t now_s(const struct cluster *cluster)
{
    return cluster->now.wall_ms / 1000;
}

static inline int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

struct queue_plan *plan_named(const struct cluster *cluster, const char *name);
struct queue_plan *plan_find_or_create(struct cluster *cluster, const char *name);
void plan_destroy(struct queue_plan *plan);
struct resources plan_capacity(const struct queue_plan *plan);

void plan_add(struct queue_plan *plan, struct reservation *reservation);
/* Takes out that one, which may be NULL, and all that have finished. */
void plan_remove(struct queue_plan *plan, const struct reservation *reservation);

/* From `settled_s` on, the plan repeats every `cycle_s`. */
struct rhythm {
    int64_t settled_s, cycle_s;
};

/* As it would be with a further booking of that period, which may be 0, that begins at `from_s`. */
struct rhythm plan_rhythm(struct queue_plan *plan, int64_t from_s, int64_t period_s);
/* In order, ends first: enough to tell what is booked from `from_s` to `to_s`, which is brought forward if
 * too many repetitions lie before it. The caller frees them. */
struct edges plan_edges(struct queue_plan *plan, int64_t from_s, int64_t *to_s);
void edges_add_slot(struct edges *edges, const struct slot *slot, const struct booked_stage *stages,
                    struct reservation *of);
void edges_sort(struct edges *edges);
/* Both are in order. */
void edges_merge(struct edges *edges, const struct edge *more, size_t count);

/* What it has booked at that time, and when that may next change. */
struct resources reservation_amount_at(const struct reservation *reservation, int64_t at_s, int64_t *next_s);
/* The first time, from `from_s` on, at which it has most. */
int64_t reservation_peak_time(const struct reservation *reservation, int64_t from_s);
