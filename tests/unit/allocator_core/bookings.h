/* Bookings written in one line. Times are seconds from the world's start, and a unit is 1 CPU and 1 GiB. */
#pragma once

#include "tests/unit/allocator_core/queues.h"

#define START_S INT64_C(1800000000)

struct stage_ask {
    int64_t units;
    uint32_t count, gang;
    int64_t duration_s;
    const char *size; /* Instead of units. */
};

/* What is left out gets a default: user "u", the only reservable queue. */
struct booking {
    int64_t from_s, to_s;
    struct stage_ask stages[4];
    enum stage_order order;
    int64_t period_s;
    const char *user, *queue;
    uint64_t changes; /* The reservation that it replaces. */
};

struct outcome {
    int rc;
    uint64_t id;
    struct refusal refusal;
    struct err err;
};

/* The scheduler does not run. */
struct outcome try_book(struct world *world, struct booking booking);
#define TRY_BOOK(world, ...) try_book(world, (struct booking){.from_s = __VA_ARGS__})
uint64_t book(struct world *world, struct booking booking);
#define BOOK(world, ...) book(world, (struct booking){.from_s = __VA_ARGS__})
/* So many units for all of that time. */
uint64_t book_block(struct world *world, int64_t from_s, int64_t to_s, uint32_t units);
void unbook(struct world *world, uint64_t id);

/* "0-10:20 10-30:10": each step's times and CPUs. */
const char *plan_of(const struct world *world, uint64_t id);
struct reservation_view reservation_of(const struct world *world, uint64_t id);
/* Only the wall clock moves. */
void set_clock(struct world *world, int64_t at_s);
