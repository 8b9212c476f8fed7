/* What the core asks to have stored, and is given back after a restart. Plain values with no pointers, so
 * that another thread can write them. Times are wall-clock milliseconds since 1970, and 0 is "not yet". */
#pragma once

#include "proto/message.h"
#include "shared/array.h"

enum { QUEUE_NAME_SIZE = 128, NODE_KEY_SIZE = 32, JOB_LABELS_MAX = 8 };

enum job_class { CLASS_FLEXIBLE, CLASS_GUARANTEED, CLASS_OPPORTUNISTIC, CLASS_COUNT };
enum run_state { STATE_PENDING, STATE_RUNNING, STATE_SUCCEEDED, STATE_FAILED, STATE_CANCELLED, STATE_COUNT };
enum node_state { NODE_READY, NODE_DRAINING, NODE_LOST, NODE_STATE_COUNT };
enum drain_cause { DRAIN_NONE, DRAIN_ADMIN, DRAIN_HEALTH_CHECK, DRAIN_LAUNCH_FAULTS, DRAIN_CAUSE_COUNT };

enum event_kind {
    EVENT_SUBMITTED,
    EVENT_STARTED,
    EVENT_HELD,
    EVENT_PROMOTED,
    EVENT_DEMOTED,
    EVENT_EVICTED,
    EVENT_REQUEUED, /* Back in line for another reason than eviction. */
    EVENT_ENDED,    /* A container has its result. */
    EVENT_FINISHED, /* So has the whole job. */
    EVENT_NODE_JOINED,
    EVENT_NODE_LOST,
    EVENT_RESERVATION, /* One was booked, changed, deleted, ended, put at risk or made safe. */
    EVENT_NODE_DRAINED,
    EVENT_NODE_RESUMED,
    EVENT_NODE_REMOVED,
    EVENT_CHANGED, /* A job was held, released, updated, signalled or retried. */
    EVENT_KIND_COUNT,
};

static const char *const job_class_names[CLASS_COUNT] = {"flexible", "guaranteed", "opportunistic"};
static const char *const run_state_names[STATE_COUNT] = {"pending", "running", "succeeded", "failed",
                                                         "cancelled"};
static const char *const node_state_names[NODE_STATE_COUNT] = {"ready", "draining", "lost"};
static const char *const drain_cause_names[DRAIN_CAUSE_COUNT] = {"none", "admin", "health_check",
                                                                 "launch_faults"};
static const char *const event_kind_names[EVENT_KIND_COUNT] = {
    "submitted",    "started",      "held",         "promoted",    "demoted",   "evicted",
    "requeued",     "ended",        "finished",     "node_joined", "node_lost", "reservation",
    "node_drained", "node_resumed", "node_removed", "changed"};

struct job_counts {
    uint32_t pending, guaranteed, opportunistic, succeeded, failed, cancelled;
};

/* A node must have all of them. */
struct job_labels {
    size_t count;
    char names[JOB_LABELS_MAX][NAME_SIZE];
};

/* Zeroed, it asks for nothing special. */
struct job_policy {
    uint32_t max_parallel;  /* 0: any number. */
    uint32_t retries;       /* Of each container that fails. */
    int64_t retry_delay_ms; /* Before the first. It doubles, up to RETRY_DELAY_MS_MAX or itself if longer. */
    struct stop_terms stop;
    bool exclusive_cores; /* The request's CPU is rounded up to whole ones. */
};

struct job_record {
    uint64_t id;
    char user[NAME_SIZE];
    char queue[QUEUE_NAME_SIZE];
    uint64_t reservation; /* The one it was submitted to, or 0. Stays when that has ended. */
    enum job_class class;
    int32_t priority;
    bool requeue;
    bool master; /* Container 0 is a batch by itself, and its result is the job's. */
    struct job_labels labels;
    enum run_state master_result; /* STATE_PENDING until the master has one. */
    enum run_state state;
    bool cancelling; /* Its containers have been told to stop. */
    struct job_policy policy;
    bool has_terms;             /* It has `job_terms`, which the shell keeps and gives back. */
    bool held;                  /* By a user: no container starts. */
    bool awaiting;              /* Its dependencies have not all been met. Stays if it ends that way. */
    bool input_passed;          /* Then `requeue` is false, and it cannot be retried. */
    uint64_t failed_dependency; /* The job whose result cancelled this one, or 0. */
    uint32_t container_count;
    struct job_counts counts;
    int64_t submitted_ms, started_ms, finished_ms;
};

/* A run of a job's containers that share one size. Those from `next_index` on have no record of their own:
 * they are pending, or cancelled if the batch is. An array job has one batch, from 0 to one past its last
 * value, and its containers are only those indexes that are values of the array. */
struct batch_record {
    uint64_t job;
    uint32_t first_index, next_index, end_index;
    bool cancelled;
    struct resources request;
};

struct container_record {
    struct attempt_id id; /* With the latest attempt; 0 before the first. */
    enum run_state state;
    bool borrower;
    char node[NAME_SIZE];     /* Of the latest attempt. */
    int32_t pid;              /* 0 until the agent confirms the start. */
    enum end_reason stopping; /* Why it has been told to stop, if it has. */
    uint32_t evictions;
    uint32_t node_faults;
    uint32_t retries; /* Used of the job's policy. A retry of the whole job starts again from 0. */
    int64_t started_ms, ended_ms;
    struct attempt_end end; /* Of the last attempt that ended. Cleared when the next one starts. */
};

struct node_record {
    struct node_description description;
    uint8_t key[NODE_KEY_SIZE]; /* The public key that owns this name. */
    enum node_state state;
    enum drain_cause drained_by; /* Stays while it is lost. */
    char drain_reason[DETAIL_SIZE];
    bool removed; /* Then the stored record goes. */
};

enum { STAGES_MAX = 16, SLOTS_MAX = 256 };

enum stage_order { ORDER_ALL, ORDER_ANY, ORDER_SEQUENCE, ORDER_SEQUENCE_NO_GAP, ORDER_COUNT };
enum reservation_state {
    RESERVATION_BOOKED,
    RESERVATION_ENDED,
    RESERVATION_DELETED,
    RESERVATION_STATE_COUNT
};

static const char *const stage_order_names[ORDER_COUNT] = {"all", "any", "sequence", "sequence_no_gap"};
static const char *const reservation_state_names[RESERVATION_STATE_COUNT] = {"booked", "ended", "deleted"};

/* `count` containers for `duration_s` each, in gangs that begin together. */
struct stage {
    struct resource_spec size; /* Of one container. In a request, zero CPU or memory means the default. */
    uint32_t count;
    uint32_t gang; /* Divides count. In a request, 0 means all of them. */
    int64_t duration_s;
};

/* Some containers of one stage, booked from `start_s` for that stage's duration. */
struct slot {
    uint32_t stage, count;
    int64_t start_s;
};

/* Times that end in _s are Unix seconds. */
struct reservation_terms {
    char name[NAME_SIZE]; /* For people. May be empty. */
    int64_t arrival_s, deadline_s;
    int64_t period_s; /* 0, or it repeats this often until it is deleted. */
    enum stage_order order;
};

struct reservation_head {
    uint64_t id;
    char user[NAME_SIZE];
    char queue[QUEUE_NAME_SIZE];
    enum reservation_state state;
    struct reservation_terms terms;
    int64_t start_s, end_s; /* Of its slots, which are its first occurrence. */
    int64_t booked_ms, finished_ms;
};

struct reservation_record {
    struct reservation_head head;
    size_t stage_count, slot_count;
    struct stage stages[STAGES_MAX];
    struct slot slots[SLOTS_MAX];
};

struct event_record {
    int64_t time_ms;
    enum event_kind kind;
    struct attempt_id id; /* job is 0 for a node's or a reservation's event. */
    bool about_container; /* index and attempt mean something. */
    char node[NAME_SIZE];
    char detail[DETAIL_SIZE];
};

struct totals_record {
    uint64_t last_job_id, last_reservation_id;
    int64_t backup_ms;            /* When this copy was taken, until an allocator has started from it. */
    uint64_t last_doubted_job_id; /* The backup's last, until its jobs are reconciled with the nodes. */
    uint64_t promotions, demotions, evictions;
    uint64_t owners_killed;   /* Evictions that hit an owner: the kernel took memory that was its own. */
    int64_t owner_killed_ms;  /* When the last of them did. */
    int64_t harvested_cpu_us; /* All that borrowers used. */
    int64_t wasted_cpu_us;    /* Used by attempts that were evicted. */
};

/* A message for the agent of one session. Drop it if that session has ended. */
struct command {
    uint64_t session;
    struct message message;
};

/* Store every record in one transaction, each array in order, and only then send the commands in order. */
struct effects {
    struct resource_names names; /* Gives meaning to the vectors below. */
    ARRAY(struct node_record) nodes;
    ARRAY(struct reservation_record) reservations; /* Each replaces any earlier one of its id. */
    ARRAY(struct job_record) jobs;
    ARRAY(struct batch_record) batches;
    ARRAY(struct container_record) containers;
    ARRAY(struct container_record) ended_attempts; /* Each container as it stood when an attempt ended. */
    ARRAY(struct event_record) events;
    bool totals_changed;
    struct totals_record totals;
    ARRAY(struct command) commands;
};
