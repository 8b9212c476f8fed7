/* Sums over the stored jobs. Unlike a page of a list, each costs in proportion to the rows that it covers. */
#pragma once

#include "allocator/store/store.h"

/* Requests multiplied by running time, over all attempts. */
struct requested_time {
    int64_t cpu_seconds, mib_seconds;
};

int store_count_jobs(struct store *store, int64_t counts[STATE_COUNT], struct err *err);
int store_sum_requested_time(struct store *store, uint64_t job, int64_t now_ms, struct requested_time *out,
                             struct err *err);
