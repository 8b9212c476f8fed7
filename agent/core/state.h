/* The core's private state, and what its files offer each other. */
#pragma once

#include <uthash.h>

#include "agent/core/agent.h"
#include "agent/core/victims.h"

enum {
    CPU_WINDOW_MS = 400, /* The host counts CPU time in ticks of 10 ms, so a shorter window is noise. */
    OUTSIDE_CPU_WINDOWS = 3,
    CALM_MS = 1000,  /* Nothing is lent for this long after an eviction or a declined launch. */
    STUCK_MS = 5000, /* A killed attempt that frees nothing for this long is no longer counted on. */
    SAMPLE_STALE_MS = 5000,
};

enum attempt_state {
    ATTEMPT_WAITING = 1, /* Not launched yet. */
    ATTEMPT_RUNNING,
    ATTEMPT_WARNED,
    ATTEMPT_KILLED,
    ATTEMPT_ENDED,
    ATTEMPT_STATE_COUNT,
};

struct attempt {
    struct attempt_id id;
    enum attempt_state state;
    struct launch launch; /* With its program only while it waits. */
    struct resources request;
    int32_t pid;
    int64_t started_ms;
    int64_t warned_ms;
    int64_t deadline_ms; /* Once killed: when its memory counts as stuck. */
    struct attempt_end end;
    struct unit_set gpus;
    struct cpu_placement placement;

    bool measured;
    struct usage used;
    bool has_trends; /* It is past its warm-up. */
    bool in_history; /* Its use is part of what the predictors see. */
    struct trend trends[LENT_KINDS];
    int64_t cpu_us, cpu_wait_us;
    int64_t window_cpu_us, window_wait_us;
    int64_t recent_cpu_milli, recent_wait_milli; /* An owner's, smoothed. */
    int64_t peak_memory_bytes;
    int64_t killed_at_bytes;
    int64_t growing_until_ms; /* When it counts as steady, if it grows no more. */

    int64_t quota_milli;
    int64_t useful_ms, starved_ms;
    bool should_move; /* As of the last window, and not yet said. */

    /* What this session has been told. */
    bool told_start, told_end, told_usage;
    struct usage told_used;

    UT_hash_handle hh;
};

enum session_state { SESSION_DOWN, SESSION_GREETED, SESSION_WELCOMED };

struct agent {
    struct node_description node;
    struct agent_policy policy;
    struct resource_names names;
    struct resources capacity;
    ARRAY(struct cpu_core) cores;
    bool pinning;             /* An attempt may want cores, or be kept off some. */
    struct attempt *attempts; /* By id, and in order of arrival. */
    struct agent_effects effects;
    int64_t now_ms;

    struct {
        bool taken;
        bool fresh; /* No decision has used it yet. */
        int64_t at_ms;
        struct usage host;
        struct usage outside;   /* All of it, also what fits beside a slice. */
        int64_t orphaned_bytes; /* Outside use that is charged to the pool, like files left in a tmpfs. */
        double memory_stall;
        int64_t growth_bytes_per_s;
    } sample;
    struct {
        int64_t start_ms;
        int64_t start_busy_us;
        int64_t start_pool_us;
    } window;
    struct node_history history;
    struct { /* What a restored history has missed. The first sample makes up for it. */
        int64_t duration_ms;
        bool owners_left;
        struct trend owners[LENT_KINDS];
    } downtime;
    int64_t outside_cpu_windows_milli[OUTSIDE_CPU_WINDOWS], outside_recent_cpu_milli;
    int64_t calm_until_ms;

    enum session_state session;
    uint64_t launches_seen;
    int64_t harvested_cpu_us;
    bool report_due;
    int64_t reported_ms;
    struct report reported;
};

static inline int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t most(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline bool attempt_has_processes(const struct attempt *attempt)
{
    return attempt->state != ATTEMPT_WAITING && attempt->state != ATTEMPT_ENDED;
}

static inline bool attempt_is_stopping(const struct attempt *attempt)
{
    return attempt->state == ATTEMPT_WARNED || attempt->state == ATTEMPT_KILLED;
}

static inline bool attempt_is_borrowing(const struct attempt *attempt)
{
    return attempt->state == ATTEMPT_RUNNING && attempt->launch.borrower;
}

/* attempts.c */
struct agent_effect *agent_emit(struct agent *agent, enum agent_effect_kind kind, struct attempt_id id);
struct attempt *attempt_find(const struct agent *agent, struct attempt_id id);
struct attempt *attempt_add(struct agent *agent, const struct launch *launch);
void attempt_remove(struct agent *agent, struct attempt *attempt);
void attempt_launch(struct agent *agent, struct attempt *attempt);
/* The first reason given stands. An attempt that still waits ends at once. */
void attempt_stop(struct agent *agent, struct attempt *attempt, bool with_grace, enum end_reason reason,
                  const char *detail);
/* When it is to be warned for its time limit, or killed after its grace time. INT64_MAX if neither. */
int64_t attempt_due_ms(const struct agent *agent, const struct attempt *attempt);
void attempt_stop_if_due(struct agent *agent, struct attempt *attempt);
void attempt_finish(struct agent *agent, struct attempt *attempt, const struct attempt_end *end);
struct victim_candidate attempt_as_candidate(const struct agent *agent, struct attempt *attempt);

/* admission.c */
void agent_admit_waiting(struct agent *agent);

/* hardware.c */
/* For an attempt that is about to be launched. */
void agent_assign_hardware(struct agent *agent, struct attempt *attempt);
void agent_pin_cores(struct agent *agent);

/* measure.c */
void agent_count_cpu(struct agent *agent, struct attempt *attempt, int64_t cpu_us);
/* The part of the use outside Sublet that does not fit in the rest of the host. */
struct usage agent_outside_on_node(const struct agent *agent, struct usage outside);

/* history.c */
void agent_learn(struct agent *agent, int64_t elapsed_ms);
/* Call when an attempt has ended or changed its class. */
void agent_update_membership(struct agent *agent, struct attempt *attempt);
struct usage agent_outside_could_use(const struct agent *agent);

/* lending.c */
/* The figures of a report, without what belongs to a session. */
struct report agent_figures(const struct agent *agent);
struct lending_record agent_lending_record(const struct agent *agent);

/* memory.c */
/* The distance from the eviction line to the limit, and from the admission line to the eviction line. */
int64_t agent_memory_reserve(const struct agent *agent);
/* What containers may use together and leave that many reserves free, on the node and on the host. */
int64_t agent_memory_room(const struct agent *agent, int64_t outside_bytes, int64_t reserves);
void agent_protect_memory(struct agent *agent);
int64_t agent_memory_watch_ms(const struct agent *agent);

/* cpu.c */
void agent_share_cpu(struct agent *agent);
void agent_note_starving(struct agent *agent, struct attempt *attempt, int64_t window_ms);

/* session.c */
void agent_tell_allocator(struct agent *agent);
