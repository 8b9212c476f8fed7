/* Finds the slots of a booking. */
#pragma once

#include "allocator/core/plan.h"

/* The least time that its stages could take. */
int64_t draft_least_duration(const struct reservation *draft);
/* Gives the draft slots between `from_s` and its deadline, as early as they fit beside all bookings but the
 * one that it `replaces`, if any. -ENOSPC: it fills `refusal`. -E2BIG: it is too hard to tell. */
int planner_place(const struct cluster *cluster, struct reservation *draft,
                  const struct reservation *replaces, int64_t from_s, struct refusal *refusal,
                  struct err *err);
