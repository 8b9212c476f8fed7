/* Both real cores and the real reliable channel, on simulated machines under virtual time. A seed decides
 * everything, so a failure can be run again. */
#pragma once

#include "agent/core/agent.h"
#include "proto/channel.h"
#include "tests/checker/checker.h"

enum {
    STEP_MS = 50,
    CHASING_MASTERS = 100,
    MACHINES_MAX = 8,
    USERS = 4,
    TRACE_LINES = 400,
    TRACE_WIDTH = 400,
    GRACE_MS = 1000
};
enum side { SIDE_AGENT, SIDE_HEAD, SIDE_COUNT };

enum phase {
    PHASE_BUSY,  /* Work comes and goes, and faults happen. */
    PHASE_STILL, /* Nothing is submitted and nothing ends. */
    PHASE_DRAIN, /* Everything runs to its end. */
};

struct process {
    struct launch launch;
    int32_t pid;
    struct unit_set gpus;
    int64_t started_ms, work_left_ms;
    int64_t cpu_us, wait_us, memory_bytes;
    enum end_reason stopping;
    int64_t stopping_since_ms;
    int64_t overdue_ms; /* For how long an agent has seen it past its time limit. */
    bool killed, ended;
    struct attempt_end end;
};

struct packet {
    int64_t due_ms;
    size_t length;
    uint8_t bytes[CHANNEL_HEADER_SIZE + 64];
};

/* One end of a session. The channel carries only a message's number; the message waits in `sent`. */
struct link_end {
    struct machine *machine;
    bool open;
    bool cut; /* What it sends is lost. */
    int64_t heard_ms;
    struct channel channel;
    ARRAY(struct message) sent;
    ARRAY(struct packet) flying;
};

struct machine {
    struct sim *sim;
    struct node_description node;
    struct agent *agent; /* NULL while it is down. */
    int64_t back_ms, mended_ms;
    uint32_t boots;
    int64_t sick_until_ms;           /* It fails every launch. */
    ARRAY(struct process) processes; /* With their records, until the agent forgets them. */
    int64_t cpu_us;
    uint64_t session, older_session;
    struct link_end ends[SIDE_COUNT];
};

struct stored_batch {
    struct batch_record record;
    struct resource_spec request;
};

struct stored_container {
    struct container_record record;
    uint32_t starts, last_started; /* What really happened on the machines. */
    int64_t launched_ms;
    bool really_succeeded;
};

/* What the shell keeps with a submission, and what the user has done to the job since. */
struct submission {
    struct ranges array;
    size_t dependency_count;
    struct dependency dependencies[3];
    const char *nodes[2], *exclude[1];
    size_t node_count, exclude_count;
    bool requeue, had_limit;
    uint32_t retries_asked;
};

struct stored_job {
    struct job_record record;
    struct job_record before; /* The group that is being committed. */
    uint32_t reopenings;
    ARRAY(struct stored_batch) batches;
    ARRAY(struct stored_container) containers;
};

struct store {
    struct totals_record totals;
    ARRAY(struct node_record) nodes;
    ARRAY(struct reservation_record) reservations; /* By id, as the jobs are. */
    ARRAY(struct stored_job) jobs;                 /* Job 1 comes first. */
    ARRAY(struct submission) submissions;          /* Likewise, but with those that are not committed yet. */
};

struct tally {
    uint64_t faults, jobs, starts, promotions, demotions, evictions, probes, grants_checked, bookings;
    uint64_t backfills, time_limits, retries, reopenings, dependencies_met, dependencies_failed;
};

struct sim {
    uint64_t seed, random;
    bool faulty, preemption, booking, timed, verbose;
    size_t chasing_masters;
    uint64_t answered_headroom[CHASING_MASTERS];
    enum phase phase;
    int64_t now_ms, wall_offset_ms, clock_jumped_ms;

    size_t machine_count;
    struct machine machines[MACHINES_MAX];
    uint64_t sessions;

    struct cluster *cluster; /* NULL while the allocator is down. */
    struct cluster_config config;
    int64_t head_back_ms, disk_mended_ms;
    size_t pass_budget;
    ARRAY(struct effects) uncommitted;
    struct store store;

    struct tally *tally;
    size_t trace_count;
    char trace[TRACE_LINES][TRACE_WIDTH];
};

/* trace.c */
int64_t between(struct sim *sim, int64_t least, int64_t most);
bool one_in(struct sim *sim, int64_t times);
/* Whether a fault strikes here, which it does once in so many times while faults are on. */
bool strikes(struct sim *sim, int64_t times);
void trace(struct sim *sim, const char *format, ...) __attribute__((format(printf, 2, 3)));
_Noreturn void sim_fail(struct sim *sim, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* machine.c */
void machine_step(struct machine *machine);
void machine_settle(struct machine *machine);
void machine_destroy(struct machine *machine);

/* network.c */
void link_step(struct machine *machine);
void link_send(struct machine *machine, enum side from, const struct message *message);
void link_close(struct machine *machine, enum side side);
void link_free(struct machine *machine);

/* head.c */
void head_step(struct sim *sim);
void head_set_time(struct sim *sim);
/* Runs passes, with every check, until the core rests. */
void head_schedule(struct sim *sim);
void head_destroy(struct sim *sim);

/* store.c */
void store_commit(struct sim *sim, const struct effects *effects);
void store_restore(struct sim *sim);
struct submission *store_submission(struct sim *sim, uint64_t job);
struct stored_container *store_container(struct sim *sim, struct attempt_id id);
bool store_all_finished(const struct sim *sim);
void store_check_results(struct sim *sim);
void store_free(struct store *store);

/* users.c */
void make_cluster(struct sim *sim);
void make_config(struct sim *sim);
void users_step(struct sim *sim);
struct resource_spec any_size(struct sim *sim);

/* control.c: arrays, dependencies, limits, and what users do to their jobs. */
/* Some for the spec, which points into the submission. */
void add_any_terms(struct sim *sim, struct job_spec *spec, struct submission *submission);
/* With its dependencies' results as they are stored now. */
struct job_terms terms_of(const struct sim *sim, struct submission *submission);
void control_step(struct sim *sim);

/* terms.c: those, checked against what is committed and what the machines do. */
void terms_check_job(struct sim *sim, const struct stored_job *job);
void terms_check_container(struct sim *sim, const struct stored_job *job,
                           const struct container_record *before, const struct container_record *after);
void terms_check_machine(struct machine *machine);
/* Once faults have ceased. */
void terms_check_limits_arrived(struct machine *machine);

/* bookings.c */
void bookings_step(struct sim *sim);
/* Sometimes sends the job to a reservation instead of its queue. */
void use_any_reservation(struct sim *sim, struct job_spec *spec);

/* operator.c: drains, removals, and a node that cannot launch. */
void operator_step(struct sim *sim);
void operator_check(struct sim *sim, const struct effects *effects);

/* order.c: one decision of the core, checked against promises 2 and 3. */
void schedule_one_checked(struct sim *sim);
