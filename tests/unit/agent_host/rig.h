/* A real host in a scratch folder, and ways to wait for what it does. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/host/clock.h"
#include "agent/host/host.h"
#include "shared/alloc.h"
#include "shared/units.h"

enum { DEADLINE_US = 60 * 1000 * 1000 };

struct rig {
    char folder[64]; /* The jobs' directory. */
    char state_path[96];
    struct host_options options;
    struct host *host;
    uint64_t last_job;
    char output[8192];
};

struct job {
    const char *script; /* For sh. "$0" is the program of workload/main.c. */
    bool borrower;
    int64_t memory_bytes;        /* 64 MiB. */
    const char *user;            /* The tests'. */
    struct host_program program; /* Instead of the script. */
    struct stop_terms terms;
    const char *gpus, *cpus; /* Lists. */
};

/* The initial state is the value of --cgroup. The node has 1 CPU and 256 MiB. */
int rig_set_up(void **state);
int rig_tear_down(void **state);
#define WITH_CGROUPS(test)                                          \
    {                                                               \
#test " (cgroups)", test, rig_set_up, rig_tear_down, "auto" \
    }
#define WITHOUT_CGROUPS(test)                                         \
    {                                                                 \
#test " (no cgroups)", test, rig_set_up, rig_tear_down, "off" \
    }
#define BOTH_WAYS(test) WITH_CGROUPS(test), WITHOUT_CGROUPS(test)

/* Skips the test if it wants cgroups and the machine gives none. */
struct rig *rig_open(void **state);
void rig_close(struct rig *rig);
void rig_reopen(struct rig *rig);
void skip_unless(bool condition, const char *need);

struct attempt_id rig_launch(struct rig *rig, struct job job);
/* Launches, and waits for the job to print "ready". */
struct attempt_id rig_start(struct rig *rig, struct job job);
struct attempt_end rig_await_end(struct rig *rig, struct attempt_id id);
const char *rig_output(struct rig *rig, struct attempt_id id, int stream);
struct host_container_sample rig_sample(struct rig *rig, struct attempt_id id);
/* A setting of the container's cgroup, by controller. */
int64_t rig_setting(struct rig *rig, struct attempt_id id, int controller, const char *name);
pid_t rig_shim(struct rig *rig, struct attempt_id id);
bool rig_has_cgroup(struct rig *rig, struct attempt_id id);

bool process_is_running(pid_t pid);
/* Makes its folders too. */
void write_file(const char *folder, const char *name, const char *text);
void remove_folder(const char *folder);
void assert_contains(const char *text, const char *part);

/* Fails the test at the deadline. `rig` may be NULL, to wait as an agent that is stopped would. */
void rig_pause(struct rig *rig, int64_t since_us, const char *condition);
#define AWAIT(rig, condition)                              \
    for (int64_t since_us = monotonic_us(); !(condition);) \
    rig_pause(rig, since_us, #condition)
