/* The machine as a whole: what it has, and what /proc says is in use. */
#pragma once

#include <hwloc.h>

#include "agent/host/cgroup.h"
#include "agent/host/host.h"
#include "agent/host/topology.h"
#include "shared/array.h"

struct machine {
    const char *proc;    /* Where /proc is. */
    hwloc_bitmap_t cpus; /* Those the agent may run on. */
    core_list cores;
    struct gpu_list gpus;
    struct usage capacity;        /* As the cgroups above cap it. */
    ARRAY(char *) limiters;       /* The cgroups above that limit memory. */
    const struct cgroup_ops *ops; /* How to read them. */
    ARRAY(int64_t) busy_ticks;    /* By CPU, at the last reading. 0 if it was offline. */
    int64_t busy_us;
};

/* `above` is the cgroup that the pool is or would be beneath. */
int machine_open(struct machine *machine, const struct cgroup *above, struct err *err);
/* The same from a given topology, affinity and /proc. */
int machine_describe(struct machine *machine, hwloc_topology_t topology, hwloc_const_bitmap_t affinity,
                     const char *proc, const struct cgroup *above, struct err *err);
void machine_close(struct machine *machine);

/* Fills in all but the pool's use. */
int machine_read_memory(const struct machine *machine, struct host_memory *memory, struct err *err);
/* Fills in machine_cpu_milli, machine_busy_us and the stalls. */
int machine_read_cpu(struct machine *machine, struct host_sample *sample, struct err *err);
