/* A host with fake processes under virtual time, around a real core. Job N has the one attempt N.0.1. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/core/agent.h"
#include "shared/units.h"

enum { JOBS_MAX = 256, SECOND = 1000 };

struct process {
    /* Set by the test. */
    struct usage wants;
    int64_t grows_per_s; /* 0: it has its memory at once. */
    int64_t frees_per_s; /* 0: it is gone at once when killed. */
    bool ignores_warning;

    bool alive, borrower;
    int launches, warnings, kills, starved_messages, ended_messages;
    int64_t warned_ms, killed_ms;
    int64_t quota_milli, cpu_milli, cpu_us, wait_us, memory_bytes;
    struct attempt_end end; /* As the allocator heard it. */
    bool forgotten;
    int32_t last_signal;
    int64_t recorded_limit_ms;
    struct unit_set gpus;
    struct cpu_placement placement;
};

struct world {
    struct agent *agent;
    struct node_description node;
    int64_t now_ms;
    struct usage host;
    struct usage outside;      /* What it wants. */
    int64_t outside_cpu_milli; /* What it gets. */
    double memory_stall;
    int64_t busy_us, pool_us;
    struct process jobs[JOBS_MAX];

    int samples, reports, started_messages;
    int64_t peak_bytes; /* Of all jobs together. */
    int64_t harvested_us;
    struct report report;
    size_t hello_count;
    struct known_attempt hello[JOBS_MAX];
};

/* The whole of its host, on cgroups, lending, with 2 gpus. Change it, then start it. */
struct world *world_create(int64_t cpus, int64_t memory_bytes);
/* With a warm-up of one second, and a session. */
struct world *world_start(struct world *world);
void world_destroy(struct world *world);

struct attempt_id job_id(int job);
struct launch owner(int job, int64_t cpu_milli, int64_t memory_bytes);
struct launch borrower(int job, int64_t cpu_milli, int64_t memory_bytes);

void world_connect(struct world *world);
void world_settle(struct world *world);
void world_tell(struct world *world, struct message message);
struct process *world_launch(struct world *world, struct launch launch, int64_t cpu_milli,
                             int64_t memory_bytes);
void world_stop(struct world *world, int job, enum end_reason reason);
void world_exit(struct world *world, int job);
void world_run(struct world *world, int64_t duration_ms);
int world_victims(const struct world *world);

/* Unlike cmocka's range check, it takes negative numbers. */
#define assert_between(value, low, high) check_between(value, low, high, #value, __LINE__)
void check_between(int64_t value, int64_t low, int64_t high, const char *text, int line);
