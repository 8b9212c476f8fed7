/* What an agent and the allocator say to each other. Plain structs, so that the cores can use them.
 *
 * Within a session the link delivers each message once and in order. A session starts with HELLO and
 * WELCOME, which reconcile the two sides, so nothing is carried over from the one before.
 * A message borrows what it points to. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shared/attempt.h"
#include "shared/resources.h"
#include "shared/text.h"

enum {
    REPORT_INTERVAL_MS = 1000, /* At the longest: a change worth acting on is reported at once. */
    NODE_LABELS_MAX = 32,
    EPOCH_SIZE = 80,
    OUTPUT_CHUNK_MAX = 96 * 1024, /* Of each stream, in one MESSAGE_OUTPUT. */
    INPUT_CHUNK_MAX = 96 * 1024,
};

enum isolation { ISOLATION_NONE, ISOLATION_CGROUP1, ISOLATION_CGROUP2, ISOLATION_COUNT };
enum lend_mode { LEND_OFF, LEND_ON, LEND_WATCH, LEND_MODE_COUNT };
enum output_stream { STREAM_STDOUT, STREAM_STDERR, STREAM_COUNT };

static const char *const isolation_names[ISOLATION_COUNT] = {"none", "cgroup1", "cgroup2"};
static const char *const lend_mode_names[LEND_MODE_COUNT] = {"off", "on", "watch"};

/* A node evicts when less than one reserve of its memory is left, and never lends the last two. */
static inline int64_t memory_reserve_of(int64_t bytes)
{
    int64_t most = INT64_C(2) << 30;
    return bytes / 16 < most ? bytes / 16 : most;
}

struct label_list {
    size_t count;
    char names[NODE_LABELS_MAX][NAME_SIZE];
};

struct node_description {
    char name[NAME_SIZE];
    char version[32];
    /* Changes whenever the agent may have forgotten a launch: a new state folder, or a reboot. While it
     * stays the same, an attempt that HELLO does not list has never started. */
    char epoch[EPOCH_SIZE];
    struct resource_spec capacity;
    struct label_list labels;
    enum isolation isolation;
    enum lend_mode lend;
    int64_t max_ratio_percent; /* Borrowers' requests as a share of capacity, at most. */
};

struct known_attempt {
    struct attempt_id id;
    bool borrower;
    int32_t pid;            /* 0 until it has started. */
    struct attempt_end end; /* END_NONE while it runs. */
    int64_t time_limit_ms;  /* As the node has it. If it has changed meanwhile, send MESSAGE_LIMIT. */
};

struct hello {
    const struct node_description *node;
    size_t attempt_count;
    const struct known_attempt *attempts; /* Every launch that the agent has not been told to forget. */
};

struct attempt_usage {
    struct attempt_id id;
    struct usage used;
};

/* Forecasts of the owners' peak: those whose outcome is known, and those of them that use outgrew. */
struct miss_count {
    int64_t judged, missed;
};

struct lending_record {
    int64_t risk_ppm;
    struct miss_count cpu, memory;
    int64_t watched_ms;      /* How long the node has been in LEND_WATCH, if it is now. */
    struct usage mean_offer; /* What it would have lent over that time. */
};

struct report {
    uint64_t launches_seen; /* How many of this session's launches the figures reflect. */
    bool pressure;          /* Nothing may be lent now, whatever `lendable` says. */
    struct usage lendable;  /* May be negative. */
    struct usage predicted_peak;
    struct lending_record lending;
    struct usage owners_used;
    struct usage borrowers_used;
    struct usage outside_used; /* By processes that Sublet did not start, as far as it counts on this node. */
    int64_t waiting_owners;    /* Those that are kept waiting for CPU within their request. */
    int64_t awaited_cpu_milli; /* How much they wait for, together. */
    int64_t harvested_cpu_us;  /* Used by borrowers since the last report. */
    size_t usage_count;
    const struct attempt_usage *usages; /* Only those that changed noticeably, or all in a session's first. */
};

/* What to run. The allocator's core never sees it: its shell adds it to a launch from the store. */
struct program {
    size_t argument_count;
    char **arguments;
    size_t variable_count;
    char **variables; /* NAME=VALUE */
    char *directory;  /* NULL: the user's home. */
    char *script;     /* If set, this text is run, and `arguments`, which may be empty, are its $1 onwards. */
    /* Files that the user opens, from `directory`. Both may name one. NULL: the agent keeps that stream. */
    char *output_path, *error_path;
    bool append_output, append_error; /* Not emptied first: it is shared, or an earlier attempt has run. */
    bool input;                       /* Standard input comes by MESSAGE_INPUT. Otherwise it is /dev/null. */
};

struct launch {
    struct attempt_id id;
    bool borrower;
    bool master;      /* Evicted last. */
    int32_t priority; /* Orders victims among one user's containers only. */
    char user[NAME_SIZE];
    struct resource_spec request;
    bool exclusive_cores; /* Pinned while it is an owner, if the node has the cores. */
    struct stop_terms terms;
    struct program program;
};

struct output_request {
    uint64_t request;
    struct attempt_id id;
    int64_t offset[STREAM_COUNT];
    int64_t wait_ms; /* How long to wait for something to answer with. */
};

struct output {
    uint64_t request;
    bool found; /* False: this node has no output of that attempt. */
    bool ended; /* Nothing will follow these bytes. */
    struct {
        size_t length;
        const uint8_t *bytes;
    } chunk[STREAM_COUNT];
};

/* A piece of standard input. It may be sent again: bytes that the node has taken already are skipped. */
struct input {
    uint64_t request;
    struct attempt_id id;
    int64_t offset; /* Of these bytes in the stream. */
    size_t length;
    const uint8_t *bytes;
    bool end;        /* The stream ends after these bytes. */
    int64_t wait_ms; /* How long to wait for the command to make room. */
};

/* Answers each MESSAGE_INPUT once: when all of it is taken, when none ever will be, or after its wait. */
struct input_taken {
    uint64_t request;
    int64_t offset; /* How much of the stream the node has. The sender goes on from here. */
    bool closed;    /* No more is wanted: the end was taken, the command closed its input, or it has ended. */
};

enum message_kind {
    /* From an agent. */
    MESSAGE_HELLO,
    MESSAGE_REPORT,
    MESSAGE_STARTED,
    MESSAGE_ENDED,
    MESSAGE_STARVED, /* This borrower has starved for longer than it has usefully run. Repeated while so. */
    MESSAGE_OUTPUT,
    MESSAGE_HEALTH, /* The result of the latest health check. */
    MESSAGE_INPUT_TAKEN,
    /* From the allocator. */
    MESSAGE_WELCOME,
    MESSAGE_REFUSED, /* Answers HELLO instead of WELCOME. */
    MESSAGE_LAUNCH,  /* Repeatable. An owner waits while borrowers give up countable resources it needs. */
    MESSAGE_RECLASS, /* Promote or demote. */
    MESSAGE_STOP,    /* Answered by ENDED with this reason, unless it has ended already. */
    MESSAGE_FORGET,  /* The end is durable: drop the record, keep the output. */
    MESSAGE_READ_OUTPUT,
    MESSAGE_SIGNAL, /* To every process of an attempt that runs. Not answered. */
    MESSAGE_LIMIT,  /* A new time limit, counted from the launch. Repeatable. Too late once it was warned. */
    MESSAGE_INPUT,
    MESSAGE_KIND_COUNT,
};

struct message {
    enum message_kind kind;
    union {
        struct hello hello;
        struct report report;
        struct {
            struct attempt_id id;
            int32_t pid;
        } started;
        struct {
            struct attempt_id id;
            struct attempt_end end;
        } ended;
        struct attempt_id starved;
        struct output output;
        struct {
            char problem[DETAIL_SIZE]; /* Empty: none. */
        } health;
        struct {
            char cause[DETAIL_SIZE];
        } refused;
        struct launch launch;
        struct {
            struct attempt_id id;
            bool borrower;
        } reclass;
        struct {
            struct attempt_id id;
            enum end_reason reason; /* Cancelled, evicted or superseded. The last gets no grace time. */
            char detail[DETAIL_SIZE];
        } stop;
        struct attempt_id forget;
        struct output_request read_output;
        struct {
            struct attempt_id id;
            int32_t number;
        } signal;
        struct {
            struct attempt_id id;
            int64_t time_limit_ms; /* 0: none. */
        } limit;
        struct input input;
        struct input_taken input_taken;
    };
};
