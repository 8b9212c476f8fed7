/* The pool: the one cgroup of an agent, beneath which its containers are siblings. */
#pragma once

#include "agent/host/cgroup.h"

/* Where the processes of the pool's parent go, on v2. */
#define POOL_LEAF "sublet.processes"

/* The cgroup to put the pool in: the given one, or the one that the process was started in. */
int pool_find_parent(pid_t pid, const char *path, struct cgroup *parent, struct err *err);
/* The same for the same state folder, and different for any other. The caller frees it. */
char *pool_name(const char *state_path);
/* Makes it, or takes it over. It has only the controllers that can be used. A failure leaves nothing. */
int pool_make(const struct cgroup *parent, const char *name, struct cgroup *pool, struct err *err);
/* Kills and removes every cgroup in the pool that is not wanted. */
void pool_clear(const struct cgroup *pool, bool (*wanted)(const char *name, void *context), void *context);
/* Removes an empty pool. The last one to go also puts its parent back as it was. */
void pool_remove(const struct cgroup *pool);
