/* Sets the host up as an agent would, notes what it got, and undoes it. */
#pragma once

#include "agent/host/host.h"

struct host_trial {
    struct host_facts facts;
    int mounted_version; /* Of the cgroups with the memory controller, usable or not. 0: none. */
    bool shares_cpu, has_idle_class, limits_tasks, limits_swap, has_stalls;
    int64_t swap_bytes;
};

/* Uses a state folder and a pool of its own, so a running agent does not notice. */
int host_try(const struct host_options *options, struct host_trial *trial, struct err *err);
