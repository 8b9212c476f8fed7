/* Queue trees written in one line, and views of them. */
#pragma once

#include "tests/unit/allocator_core/world.h"

/* A size in units of 1 CPU and 1 GiB, which is also the min_allocation of every tree made here. */
#define UNITS(count) "cpus=" #count ",memory=" #count "G"

/* "a 60% max:80% fair; a.b cpus=2,memory=2G; ...": each queue's name, then its guarantee and settings in any
 * order. Its position is its line. The scheduler does not run. */
int try_configure(struct world *world, const char *tree, struct err *err);
void configure(struct world *world, const char *tree);

struct queue_view queue_of(const struct world *world, const char *name);
/* `size` and `label` may be NULL. */
struct headroom_view headroom_of(struct world *world, struct ask ask);

#define assert_owners(world, job, count) assert_int_equal(job_of(world, job)->counts.guaranteed, count)
#define assert_borrowers(world, job, count) assert_int_equal(job_of(world, job)->counts.opportunistic, count)
#define assert_demotions(world, count) assert_int_equal((world)->cluster->totals.demotions, count)
void assert_mentions(const char *text, const char *part);
void assert_refused(struct world *world, struct ask ask, int code, const char *cause);
/* The checker must object, and name this. */
void assert_caught(const struct world *world, int (*check)(const struct cluster *, struct err *),
                   const char *fault);

/* Runs one test for each row of a table whose rows start with a name. The test gets the row as its state. */
int run_table(const char *group, CMUnitTestFunction test, const void *rows, size_t count, size_t row_size);
#define RUN_TABLE(test, rows) run_table(#test, test, rows, COUNT_OF(rows), sizeof(rows)[0])
struct row_state {
    struct world *world;
    const void *row;
};
