/* One cgroup, whichever version. What differs between the two is behind cgroup_ops. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "agent/host/process.h"
#include "shared/error.h"

enum controller { CONTROLLER_MEMORY, CONTROLLER_PIDS, CONTROLLER_CPUACCT, CONTROLLER_CPU, CONTROLLER_COUNT };

extern const char *const controller_names[CONTROLLER_COUNT];

/* Zeroed, it stands for no cgroup. */
struct cgroup {
    int version;
    char *directory[CONTROLLER_COUNT]; /* NULL for a missing controller. On v2 they are all the same. */
};

/* In v1's units, where the default is 1024. */
enum { SHARES_IDLE = 0, SHARES_DEFAULT = 1024, SHARES_MAX = 262144 };

enum { CPU_PERIOD_US = 100000 };

/* Tells whether the kernel has killed in a container, and for whose limit. */
struct oom_watch {
    int fd; /* Has poll_events around the time of a kill for a cgroup's limit. */
    short poll_events;
    int pool_fd;
    int64_t own_limit_hits;
};

struct cgroup_ops {
    const char *join_file; /* A process with one thread joins by writing 0 to it. */
    const char *peak_file;
    const char *cpu_file;
    const char *kills_file; /* Has the field oom_kill. */

    /* These read one directory, so that they serve for ancestors. No limit is above SIZE_BYTES_MAX. */
    int64_t (*cpu_limit_milli)(const char *directory);
    int64_t (*memory_limit)(const char *directory);
    /* The text of memory.stat and of cpu_file. It is NULL if it could not be read. */
    bool (*parse_memory_used)(const char *stat, int64_t *bytes);
    bool (*parse_cpu_used)(const char *text, int64_t *us);

    /* Without swap. A container dies as a whole where the kernel can see to it; the pool must not. */
    int (*limit_memory)(const struct cgroup *cgroup, int64_t bytes, bool container, struct err *err);
    void (*protect_memory)(const struct cgroup *cgroup, int64_t bytes);
    int (*set_weight)(const char *directory, int64_t shares, struct err *err);
    int (*set_quota)(const char *directory, int64_t us_per_period, struct err *err); /* 0: none. */

    /* A descriptor that signals, edge-triggered, as the pool fills. */
    int (*open_wakeup)(const struct cgroup *pool, int64_t limit_bytes);
    int (*open_oom_watch)(const struct cgroup *container, struct oom_watch *watch, struct err *err);
    /* Updates own_limit_hits, and quiets the descriptor. True if a kill may be about to follow. */
    bool (*read_oom_watch)(struct oom_watch *watch);
};

extern const struct cgroup_ops cgroup1_ops;
extern const struct cgroup_ops cgroup2_ops;

/* NULL for no cgroup. */
const struct cgroup_ops *cgroup_ops(const struct cgroup *cgroup);

/* `kept_fd` is as kernel_file_reread takes it. */
bool cgroup_memory_used(const struct cgroup_ops *ops, const char *directory, int *kept_fd, int64_t *bytes);
bool cgroup_cpu_used(const struct cgroup *cgroup, int *kept_fd, int64_t *us);

/* Finds a process's cgroup from its mountinfo and cgroup files, or, given a path, that cgroup. The version is
 * the one that has the memory controller. */
int cgroup_locate(const char *proc_self, const char *path, struct cgroup *out, struct err *err);

/* Names a child, without making it. */
struct cgroup cgroup_child(const struct cgroup *parent, const char *name);
void cgroup_free(struct cgroup *cgroup);
/* As lines of a stored file, and back. */
void cgroup_print(const struct cgroup *cgroup, FILE *out);
struct cgroup cgroup_parse(const char *text);

/* Every call below does nothing for no cgroup. */
int cgroup_make(const struct cgroup *cgroup, struct err *err);
/* With any cgroups inside it. True once it is gone. */
bool cgroup_remove(const struct cgroup *cgroup);
/* Moves the caller, which has one thread. */
int cgroup_join(const struct cgroup *cgroup, struct err *err);
void cgroup_list(const struct cgroup *cgroup, pid_list *pids);
void cgroup_signal(const struct cgroup *cgroup, int signal);
/* Stops forks and kills what is there. Repeat it until the cgroup is empty. */
void cgroup_kill(const struct cgroup *cgroup);

int cgroup_set_shares(const struct cgroup *cgroup, int64_t shares, struct err *err);
int cgroup_set_quota(const struct cgroup *cgroup, int64_t cpu_milli, struct err *err);
/* Out of the idle class and any quota: a process needs a CPU even to die. */
void cgroup_lift(const struct cgroup *cgroup, int64_t shares);
