/* Simulated hosts under virtual time. Each is booked in full by one owner, whose use follows a trace. */
#pragma once

#include "allocator/replay/trace.h"

enum { STEP_MS = 1000 };

/* The backlog is endless, and the same for every policy. A job wants one CPU. */
struct job {
    uint64_t number;
    int64_t work_us; /* Of CPU time: from a minute to four hours. */
    int64_t request_bytes, full_bytes;
};

struct borrower {
    struct job job;
    uint32_t attempt;
    int64_t started_ms;
    int64_t cpu_us, wait_us;
    struct usage used;
};

struct host {
    const struct trace_node *node;
    size_t row;
    struct usage capacity, owner_used, used;
    int64_t owner_cpu_us, cpu_us;
    ARRAY(struct borrower) borrowers; /* Oldest first. */
};

struct outcome {
    int64_t owners_us;
    int64_t harvested_us, lost_us;
    int64_t finished, evictions;
    int64_t short_ms; /* In which an owner wanted memory that borrowers held. */
};

struct hosts {
    int64_t now_ms, end_ms;
    ARRAY(struct host) list;
    struct outcome outcome;
};

struct job job_numbered(uint64_t number);
/* Runs every process for one step. Borrowers share the CPU that the owner leaves, as in the idle class. */
void hosts_step(struct hosts *hosts);
/* Removes a borrower. Its work is lost unless it is done. */
void host_end_borrower(struct hosts *hosts, struct host *host, struct borrower *borrower);
bool borrower_is_done(const struct borrower *borrower);

/* The policies. Each runs until `end_ms`. */
void run_cores(struct hosts *hosts);
void run_threshold(struct hosts *hosts);
