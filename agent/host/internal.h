/* What the files behind host.h share. */
#pragma once

#include <uthash.h>

#include "agent/host/clock.h"
#include "agent/host/forker.h"
#include "agent/host/host.h"
#include "agent/host/machine.h"
#include "agent/host/spawn.h"
#include "agent/host/state.h"
#include "agent/host/tree_usage.h"

struct shim_signal {
    int number, value;
};

struct container {
    struct host_container shown;       /* First, so that a pointer to it leads back here. */
    struct record record;              /* As last read. */
    char unrecorded_stop[DETAIL_SIZE]; /* The stop's detail, if the disk would not take it. */
    bool stop_unrecorded;

    pid_t shim_pid;
    int shim_fd; /* A pidfd, or -1 before the forker or spawner has answered and once the container has ended.
                  */
    int spawner_fd; /* Readable when it has answered, or -1. */
    int64_t asked_us;
    ARRAY(struct shim_signal) owed_signals; /* To a shim that the spawner has not named yet. */
    int started_fd; /* Readable when the record is worth reading for the start, or -1. */
    bool clearing;  /* The shim is one that only tidies up. */
    int64_t quota_milli;
    int64_t overdraft_bytes;
    int64_t input_taken;
    bool pin_owed; /* Its placement changed while it was starting. */

    struct host_container_sample sample;
    int cpu_fd, memory_fd; /* Its cgroup's counters, or -1. */
    int64_t sampled_us;
    int64_t timed_us, timed_cpu_us; /* The clock, and its CPU time, when its threads were last read. */
    struct thread_times thread_times;
    double wait_rate;           /* Between the last two readings of its threads. */
    int64_t ran_us, weighed_us; /* When its CPU time was last seen to grow, and its memory was last read. */
    struct tree_usage tree;
    size_t class_cursor;   /* Which of its processes to check next. */
    int class_checks_owed; /* For an owner: a process forked during the promotion may have been missed. */
    UT_hash_handle hh;
};

/* What a shim's child has lately found out about a user. */
struct known_account {
    char user[NAME_SIZE];
    char *account;
    int64_t until_ms;
};

struct host {
    struct host_facts facts;
    struct host_options options; /* With the defaults filled in. It keeps none of the caller's strings. */
    char *shim_path;
    char *spawner_path; /* NULL: shims are our own children. */
    struct forker forker;
    ARRAY(struct known_account) accounts;
    char *temp_path;
    bool schedule; /* See process_class. */

    struct state state;
    struct machine machine;
    struct cgroup pool;
    struct container *containers; /* By id. */
    int64_t owners_bytes;         /* Their requests. */

    int64_t overdraft_bytes;  /* Of all containers. */
    int64_t pool_limit_bytes; /* As the kernel has it. */

    int event_fd;
    int wakeup_fd;
    int pool_wakeup_fd;
    int stall_wakeup_fd;

    ARRAY(struct host_container_sample) samples;
    int64_t pool_cpu_us;
};

static inline bool container_is_live(const struct container *container)
{
    return container->shown.end.reason == END_NONE;
}

/* container.c */
struct container *container_add(struct host *host, const struct record *record); /* Takes the record over. */
struct container *container_find(const struct host *host, struct attempt_id id);
void container_destroy(struct host *host, struct container *container);
int container_watch(struct host *host, struct container *container, int fd);
/* Reads how it ended, now that its shim is gone. False if it has to be cleared away first. */
bool container_settle(struct host *host, struct container *container);

void container_tell_shim(struct container *container, int number, int value);
/* Has an event end the launch, if the spawner has had its time. */
void container_check_spawner(const struct container *container, int64_t now_us);
/* Gives the spawner a moment to answer, since it kills a shim that nobody is waiting for. */
void container_await_spawner(const struct host *host);
void container_list_processes(const struct container *container, pid_list *pids);

/* pin.c: moves threads that are where `before` put them, or have no allowed CPU. NULL moves all. */
void pin_processes(const struct host *host, const struct container *container, const struct unit_set *before);

/* overdraft.c */
void overdraft_grant(struct host *host, struct container *container); /* Before the signal that stops it. */
void overdraft_release(struct host *host, struct container *container);
/* After a sample: a victim may grow in its grace time, or have been stopped by an earlier agent. */
void overdraft_review(struct host *host);

/* input.c */
int input_create(const struct state *state, struct record *record, struct err *err);
void input_remove(const struct state *state, const struct record *record);

/* class.c */
int class_apply(const struct host *host, const struct cgroup *cgroup, const struct host_launch *launch,
                struct err *err);
/* Tells the pool of an owner's request coming (1) or going (-1). Does nothing for a borrower. */
void class_count_owner(struct host *host, const struct host_launch *launch, int sign);
void class_apply_to_processes(const struct host *host, const struct container *container);

/* launch.c */
void launch_note_account(struct host *host, const struct record *record);
/* Starts to watch a shim. One that cannot be watched is killed. */
int launch_follow_shim(struct host *host, struct container *container, struct spawned_shim shim,
                       struct err *err);
int launch_clearing_shim(struct host *host, struct container *container, struct err *err);

/* adopt.c: reading comes first and changes nothing, since the records decide which pool is used. */
int adopt_read_records(struct host *host, struct err *err);
void adopt_containers(struct host *host);

/* output.c */
/* Removes any old output of that id, and opens the folder for the shim. */
int output_prepare(const struct state *state, struct attempt_id id, int *folder_fd, struct err *err);
/* Before its record goes: without a file, a container that wrote nothing would look like one whose output is
 * gone. */
void output_keep(const struct state *state, struct attempt_id id);
