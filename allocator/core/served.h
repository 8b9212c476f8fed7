/* What users have had of bookings that are no longer in the plan. The average quota still counts it. */
#pragma once

#include "allocator/core/plan.h"

/* Adds what the reservation had from `from_s` to `to_s`, beyond what its successor, if any, has then. */
void served_add(struct served_spans *served, const struct reservation *reservation,
                const struct reservation *successor, int64_t from_s, int64_t to_s);
/* Forgets the spans that are over by that time. */
void served_forget(struct served_spans *served, int64_t before_s);
/* The edges point into `served`, and are not in order. */
void served_add_edges(struct edges *edges, const struct served_spans *served, const char *user);
