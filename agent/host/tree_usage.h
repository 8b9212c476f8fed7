/* What a container uses when it has no cgroup: the sum over its shim's descendants. */
#pragma once

#include "agent/host/process.h"

struct tree_member {
    pid_t pid;
    int64_t resident_bytes; /* When the tree was last weighed. */
};

struct tree_usage {
    ARRAY(struct tree_member) members;
    int64_t weighed_bytes; /* With each shared page counted once. */
    int64_t weighed_us;
    int64_t weighing_took_us;
};

/* Weighing walks page tables, which is slow for a large tree. It is done again when the processes have
 * changed or enough time has passed, and in between the growth of each is added. */
int64_t tree_usage_measure(struct tree_usage *tree, const char *proc, const pid_list *pids);
/* From the processes last seen, without weighing. */
int64_t tree_usage_estimate(const struct tree_usage *tree, const char *proc);
