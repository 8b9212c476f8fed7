/* A real store and core in a temporary folder. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "allocator/store/store.h"

struct fixture {
    char *folder, *path;
    uv_loop_t loop;
    struct cluster *cluster;
    struct store *store;
    struct store_watcher watcher;
    size_t commits;
    ARRAY(struct launch) launches; /* As they became due. */
    struct err err;
};

int fixture_setup(void **state);
int fixture_teardown(void **state);
#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)

int fixture_open(struct fixture *fixture);
void fixture_close(struct fixture *fixture);
void fixture_restart(struct fixture *fixture);
/* Schedules and commits until nothing is left to do. */
void fixture_settle(struct fixture *fixture);
/* Runs SQL on a connection of its own. */
void fixture_execute(const struct fixture *fixture, const char *sql);

/* Each container asks for 1 CPU and 1 GiB, and runs `echo "" "two words"`. */
uint64_t fixture_submit(struct fixture *fixture, const char *user, uint32_t count,
                        const char *idempotency_key);
