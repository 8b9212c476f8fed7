/* Leaving nothing of a container behind. */
#pragma once

#include "agent/host/record.h"

/* Where there is no cgroup to lift, the idle class is each thread's own. */
void clear_lift_descendants(const struct record *record);
/* One round of SIGKILL for everything in the cgroup or, if `descendants`, also beneath this process. */
void clear_strike(const struct record *record, bool descendants);
/* Fills in the CPU time and the peak. */
void clear_take_totals(const struct record *record, struct attempt_end *end);
/* The kernel's peak has page cache in it, so a job that only read large files would seem to need its whole
 * request. */
void clear_discount_cache(const struct record *record, struct attempt_end *end);
/* Removes the cgroup and the temporary directory, and records that. */
void clear_remains(const struct record *record);
/* All of it, for a container whose shim died. */
void clear_orphan(struct record *record);
