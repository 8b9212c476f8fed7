/* What every part of Sublet says about one start of one container. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { DETAIL_SIZE = 256 }; /* A sentence for people, with its numbers. */

/* Has no padding, so it can key a hash table. */
struct attempt_id {
    uint64_t job;
    uint32_t index;
    uint32_t attempt; /* From 1. */
};

enum end_reason {
    END_NONE,
    END_EXITED,        /* By itself: see the exit code. */
    END_OUT_OF_MEMORY, /* Broke its own limit. */
    END_EVICTED,       /* Its room was needed, whether the agent or the kernel took it. */
    END_CANCELLED,
    END_LAUNCH_FAILED, /* For the job's reasons: no such command, directory or user. */
    END_NODE_FAULT,    /* Never started, for the node's reasons. */
    END_DECLINED,      /* Never started: a borrower that arrived after its room had gone. */
    END_NODE_LOST,     /* Nobody knows how it ended. */
    END_SUPERSEDED,    /* The allocator no longer knows this attempt. */
    END_TIME_LIMIT,
    END_DEPENDENCY_FAILED, /* Never started: the job's condition can no longer hold. Only the allocator says
                              so. */
    END_REASON_COUNT,
};

struct attempt_end {
    enum end_reason reason;
    int32_t exit_code; /* As a shell gives it: 128 + signal, 127 for no such command. -1 if there is none. */
    int64_t cpu_us;
    int64_t peak_memory_bytes;
    char detail[DETAIL_SIZE];
};

/* When and how a job wants its attempts stopped. Zeroed: no limit, SIGTERM, and the node's grace time. */
struct stop_terms {
    int64_t time_limit_ms; /* Of each attempt, from its launch. */
    int32_t warn_signal;
    bool has_grace;
    int64_t grace_ms; /* From the warning to SIGKILL. A node caps a borrower's. */
};

/* The stable codes of the API, the wire and the database. */
extern const char *const end_reason_names[END_REASON_COUNT];

static inline bool attempt_id_equal(struct attempt_id a, struct attempt_id b)
{
    return a.job == b.job && a.index == b.index && a.attempt == b.attempt;
}
