/* What hwloc says of cores and GPUs. */
#pragma once

#include <hwloc.h>

#include "shared/array.h"
#include "shared/error.h"
#include "shared/hardware.h"

typedef ARRAY(struct cpu_core) core_list;

struct gpu_vendor {
    unsigned short pci_id;
    const char *variable; /* Lists the devices that a process may see. */
    const char
        *overrides[3]; /* What else a container needs for that to hold, as PROGRAM_OVERRIDE takes it. */
};

/* All of one vendor, since they are one resource. */
struct gpu_list {
    const struct gpu_vendor *vendor; /* NULL if none is found or claimed. */
    ARRAY(char *) names;             /* As the vendor's variable takes them. */
};

/* Those with a thread in `cpus`, and only those threads. None on a host with CPUs beyond UNITS_MAX. */
core_list topology_cores(hwloc_topology_t topology, hwloc_const_bitmap_t cpus);
/* The topology must have its I/O devices. */
struct gpu_list topology_gpus(hwloc_topology_t topology);

/* Applies the operator's word: the vendor's variable in our own environment, then `count` unless it is
 * negative. */
int gpu_list_choose(struct gpu_list *gpus, int64_t count, struct err *err);
/* "0,3", which the caller frees, and back. Names that are not in the list are left out. */
char *gpu_list_names(const struct gpu_list *gpus, const struct unit_set *set);
struct unit_set gpu_list_find(const struct gpu_list *gpus, const char *names);
void gpu_list_free(struct gpu_list *gpus);
