/* The agent's view of its machine: capacity, measurements, and containers that outlive the agent.
 *
 * It holds no policy and no event loop. The caller polls two descriptors, and every call but host_open and
 * host_prune_output returns without waiting for a process or the disk. Times are CLOCK_MONOTONIC.
 * A call that names a container which is unknown, or has ended, does nothing unless it says otherwise. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shared/attempt.h"
#include "shared/error.h"
#include "shared/hardware.h"
#include "shared/resources.h"
#include "shared/text.h"

struct host;

/* ---- Opening ---- */

/* Zero or NULL means the default. */
struct host_options {
    const char *state_path; /* Required. Made if missing, and locked against a second agent. */
    const char *cgroup;     /* "auto" (default), "off", or an existing cgroup to make the pool beneath. */
    struct usage capacity;  /* Replaces what is detected, up or down. */
    bool has_gpu_count;     /* Then gpu_count does too. */
    int64_t gpu_count;
    bool allow_root;
    int64_t output_bytes_max; /* Kept of one container's two streams together. 1 GiB. */
    int64_t tasks_max;        /* Processes and threads in one container. 8192. */
    const char *temp_path;    /* Holds each container's TMPDIR, so every user must reach it. /var/tmp. */
    const char *shim_path;    /* ../libexec/sublet/sublet-shim, from the running program. */
    const char
        *spawner_path;  /* The socket of a sublet-spawner: it starts the shims, and "auto" is its cgroup. */
    bool ask_for_scope; /* With "auto", leave a login's cgroup for one that systemd delegates. */
};

enum host_backend { HOST_NO_CGROUPS, HOST_CGROUP1, HOST_CGROUP2 };

struct host_facts {
    enum host_backend backend;
    struct usage capacity; /* The node's: the options', else the machine's as ancestor cgroups cap it. */
    int64_t gpu_count;
    const char *gpu_variable; /* The one that names a container's GPUs. NULL if containers are not told. */
    size_t core_count;
    const struct cpu_core *cores; /* Those that the agent may run on, with each NUMA node's together. */
    char epoch[80];               /* Changes with a new state folder or a reboot. */
    char pool[512];               /* The pool's directory (on v1, the memory one). Empty without cgroups. */
    char caveats[768];            /* For the log: what cannot be enforced here, and why. Empty if all can. */
};

/* Adopts what an earlier agent left: see host_containers. With "auto", cgroups that cannot be used give
 * HOST_NO_CGROUPS and a caveat; with a path they are an error. While containers of an earlier agent run, its
 * pool and back end are kept, whatever the options say. */
int host_open(const struct host_options *options, struct host **out, struct err *err);
/* Leaves containers running. If there are none, removes the cgroups. Accepts NULL. */
void host_close(struct host *host);
const struct host_facts *host_facts(const struct host *host);

/* ---- Containers ---- */

struct host_launch {
    struct attempt_id id;
    bool borrower;
    bool master;
    int32_t priority;
    char user[NAME_SIZE];
    struct resource_spec request;
    struct stop_terms terms;
    bool exclusive_cores;
    struct unit_set gpus; /* Each is below host_facts' gpu_count. */
    struct cpu_placement placement;
};

struct host_program {
    size_t argument_count;
    char *const *arguments;
    size_t variable_count;
    char *const *variables;               /* NAME=VALUE */
    const char *directory;                /* NULL: the user's home. */
    const char *script;                   /* If set, this text is run with the arguments. */
    const char *output_path, *error_path; /* Opened as the user. NULL: kept for host_read_output. */
    bool append_output, append_error;
    bool input; /* See host_write_input. */
};

/* All of this survives a restart of the agent. */
struct host_container {
    struct host_launch launch;   /* With its class, limit and placement as they are now. */
    int64_t launched_ms;         /* Meaningless after a reboot, but then it is about to end. */
    int32_t pid;                 /* The command's own. 0 until it has started. */
    enum end_reason stop_reason; /* Why it was told to stop, or END_NONE. */
    int64_t stopped_ms;          /* When it was first told. */
    struct attempt_end end;      /* END_NONE until nothing is left of it. */
};

/* Every container that has not been forgotten, oldest first. Pass NULL for the first; NULL follows the last.
 * After host_open these are the adopted ones. Those that ended meanwhile have their `end` and give no event.
 * One whose shim is gone looks alive at first, and ends as END_NODE_LOST once it has been cleared away. */
const struct host_container *host_containers(const struct host *host, const struct host_container *previous);
const struct host_container *host_find(const struct host *host, struct attempt_id id);

/* Records the launch and starts it. HOST_STARTED follows, unless it ends first, and then HOST_ENDED. The
 * job's own faults (command, directory, user, root) arrive that way too, as END_LAUNCH_FAILED. -EEXIST if the
 * id is known. Any other error is the node's fault, and leaves nothing behind. */
int host_launch(struct host *host, const struct host_launch *launch, const struct host_program *program,
                struct err *err);
/* Promotes or demotes in place. Clears any CPU quota. */
int host_reclass(struct host *host, struct attempt_id id, bool borrower, struct err *err);
/* Caps a borrower's CPU; 0 lifts the cap. Free when the value is unchanged. Does nothing to an owner, to a
 * container that is stopping, or without cgroups. */
int host_set_cpu_quota(struct host *host, struct attempt_id id, int64_t cpu_milli, struct err *err);

/* Records it. The caller keeps the time. */
int host_set_time_limit(struct host *host, struct attempt_id id, int64_t time_limit_ms, struct err *err);
/* Moves every thread. One that the job has bound itself keeps those of its CPUs that are still allowed. */
int host_pin(struct host *host, struct attempt_id id, const struct cpu_placement *placement, struct err *err);
/* To every process. */
void host_signal(struct host *host, struct attempt_id id, int signal);

/* Both record why, so that the container ends with this reason and detail however it exits; the latest
 * reason counts. Both lift it out of the idle class and its quota. host_warn sends the job's warning signal
 * to every process, and the grace time is the caller's to keep. Without cgroups nothing enforces a memory
 * request, so the caller kills with END_OUT_OF_MEMORY. */
void host_warn(struct host *host, struct attempt_id id, enum end_reason reason, const char *detail);
void host_kill(struct host *host, struct attempt_id id, enum end_reason reason, const char *detail);

/* Drops the record of a container that has ended, and keeps its output. */
void host_forget(struct host *host, struct attempt_id id);

enum host_event_kind { HOST_STARTED, HOST_ENDED };

struct host_event {
    enum host_event_kind kind;
    const struct host_container *container; /* Valid until it is forgotten. */
};

/* Readable while events wait. Then call host_next_event until it returns false, or for a bounded batch. */
int host_event_fd(const struct host *host);
bool host_next_event(struct host *host, struct host_event *event);

/* ---- Measuring. Memory "used" is what the kernel cannot drop: clean page cache is not use. ---- */

struct host_memory {
    int64_t total_bytes;     /* Of the machine. */
    int64_t available_bytes; /* On the machine. So total - available - pool_used is used outside Sublet. */
    /* Left under the tightest limit of a cgroup above the pool, and that limit. INT64_MAX if there is none.
     * The real host is short when either this or available_bytes is. */
    int64_t ancestor_left_bytes;
    int64_t ancestor_limit_bytes;
    int64_t pool_used_bytes; /* By all containers. With cgroups the kernel kills when it reaches capacity. */
};

/* Pressure stall information: for how long some, or all, runnable tasks have waited. */
struct host_stall {
    bool known;
    int64_t some_us; /* Counters. */
    int64_t full_us;
    double some_percent; /* Over the last ten seconds. */
    double full_percent;
};

struct host_container_sample {
    struct attempt_id id;
    bool measured;  /* False: it could not be read just now, and the figures are the previous ones. */
    int64_t cpu_us; /* Since it started. Never falls. */
    /* Grows while a thread waits for a CPU: a borrower's no faster than the clock, and an owner's by up to
     * its request in whole CPUs. */
    int64_t cpu_wait_us;
    int64_t memory_bytes;
    int64_t peak_memory_bytes;
};

/* Counters never fall; only their differences mean anything. */
struct host_sample {
    int64_t time_us;
    int64_t machine_cpu_milli; /* The CPUs that are online now and that the agent may run on. */
    int64_t machine_busy_us;   /* Counter, over those CPUs, in steps of 10 ms. */
    int64_t pool_cpu_us;       /* Counter: all containers, ended ones too. The rest of busy is outside. */
    struct usage capacity;     /* host_facts' capacity, less detected CPUs that have gone offline. */
    struct host_memory memory;
    /* The machine's. They include containers that are stalled by their own limit or quota. */
    struct host_stall cpu_stall;
    struct host_stall memory_stall;
    size_t container_count;
    const struct host_container_sample *containers; /* Those not ended. Valid until the next host_sample. */
};

/* Reads everything in one pass, then puts right any borrower's process that has left its class. */
int host_sample(struct host *host, struct host_sample *sample, struct err *err);
/* A few small reads, for polling every few milliseconds. */
int host_sample_memory(struct host *host, struct host_memory *memory, struct err *err);

/* Readable when the kernel says that memory is getting short: on v1 the pool's charge crossed 50, 75, 88 or
 * 95% of capacity; on v2 it met a limit; anywhere, tasks stalled on memory. Call host_clear_wakeup, then
 * measure. Page cache can hide a crossing and v2 speaks late, so this adds to polling and cannot replace it.
 */
int host_wakeup_fd(const struct host *host);
void host_clear_wakeup(struct host *host);

/* ---- Input and output ---- */

struct host_input {
    int64_t offset; /* Of these bytes in the stream. */
    size_t length;
    const uint8_t *bytes;
    bool end;
};

struct host_input_state {
    int64_t offset; /* How much of the stream has been taken, also by earlier agents. */
    bool closed;    /* No more is wanted. So it is for a container that has ended, or has no input. */
};

/* Takes as much as there is room for, and skips what it has taken before. No event announces room, so poll.
 */
int host_write_input(struct host *host, struct attempt_id id, const struct host_input *input,
                     struct host_input_state *state, struct err *err);

/* Reads stream 0 (standard output) or 1 (standard error), also of a forgotten container. Returns the length,
 * 0 at the present end, or -ENOENT if no output of that id is here. Output is complete once the container has
 * ended; until then no event announces more, so poll. */
int64_t host_read_output(const struct host *host, struct attempt_id id, int stream, int64_t offset,
                         void *buffer, size_t size, struct err *err);
/* Removes forgotten containers' output that is older than age_ms, then the oldest until at most total_bytes
 * remain. It walks a folder, so call it on a worker thread: it is safe beside any call but host_close. */
int host_prune_output(const struct host *host, int64_t age_ms, int64_t total_bytes, struct err *err);
