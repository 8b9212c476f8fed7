/* A cluster whose agents obey at once. Every step runs the scheduler until it rests, and checks the books. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/checker/checker.h"

struct world {
    struct cluster *cluster;
    struct cluster_time now;
    uint64_t sessions;
    bool unchecked;                 /* While a large cluster is set up. */
    bool deaf;                      /* Agents get no commands. */
    ARRAY(struct command) commands; /* All that were sent. */
    ARRAY(struct job_record) finished;
    ARRAY(struct event_record) events;
    struct ranges array; /* Of the last ask, like these. */
    struct dependency dependencies[DEPENDENCY_KIND_COUNT];
    ARRAY(struct batch_record) batches;          /* Every version. */
    ARRAY(struct container_record) unsuccessful; /* As each failed or was cancelled. */
};

/* What is left out gets a default: user "u", one flexible container. */
struct ask {
    const char *size, *user, *queue, *label, *group;
    enum job_class class;
    uint64_t reservation;
    int32_t priority;
    uint32_t count;
    bool master, no_requeue, wait_for_node, by_admin;
    struct job_policy policy;
    const char *array, *node, *exclude;
    uint64_t after, after_any, after_failure;
    bool held;
    bool with_next; /* The scheduler does not run until the next step. */
};

int world_setup(void **state);
int world_teardown(void **state);
#define WORLD_TEST(test) cmocka_unit_test_setup_teardown(test, world_setup, world_teardown)

void world_settle(struct world *world);
/* Time passes. Every connected node reports, as it last did. */
void world_wait(struct world *world, int64_t ms);

struct resource_spec spec_of(const char *text);
struct resources amounts_of(const struct world *world, const char *text);
void assert_amounts(const struct world *world, const struct resources *actual, const char *expected);

struct node_description node_of(const char *name, const char *capacity);
int try_hello(struct world *world, const struct node_description *node, const struct known_attempt *attempts,
              size_t attempt_count, uint8_t key_byte);
void add_node(struct world *world, const char *name, const char *capacity);
void add_labelled_node(struct world *world, const char *name, const char *capacity, const char *label);
void disconnect_node(struct world *world, const char *name);
void tell(struct world *world, const char *node, const struct message *message);
/* The node reports this much as lendable, with every launch reflected. */
void lend(struct world *world, const char *node, const char *amounts);

/* They point into the ask and the world, and last until the next call. */
struct job_terms terms_of(struct world *world, const struct ask *ask);
int try_submit(struct world *world, struct ask ask, uint64_t *id, struct err *err);
uint64_t submit_ask(struct world *world, struct ask ask);
#define SUBMIT(world, ...) submit_ask(world, (struct ask){.size = __VA_ARGS__})
void end_container(struct world *world, uint64_t job, uint32_t index, enum end_reason reason,
                   int32_t exit_code);
void finish(struct world *world, uint64_t job); /* Its container 0 succeeds. */
void cancel(struct world *world, uint64_t job);

const struct job_record *job_of(const struct world *world, uint64_t job);
/* "waits", "owns on n1", "borrows on n1", "borrows on n1, held on n2", or the job's final state. */
const char *place_of(const struct world *world, uint64_t job, uint32_t index);
#define assert_place(world, job, expected) assert_string_equal(place_of(world, job, 0), expected)
const char *wait_code(const struct world *world, uint64_t job);
/* The message of the job's reason with that code, or "none". */
const char *reason_text(const struct world *world, uint64_t job, const char *code);
void update_job(struct world *world, uint64_t job, struct job_update update);
#define UPDATE(world, job, ...) update_job(world, job, (struct job_update){__VA_ARGS__})
/* From the records that the world has seen. Only once for each job. */
int try_retry(struct world *world, uint64_t job, struct ask ask, uint32_t *retried, struct err *err);
void hold_job(struct world *world, uint64_t job, bool held);
size_t commands_sent(const struct world *world, enum message_kind kind);
