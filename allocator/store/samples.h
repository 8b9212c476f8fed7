/* The history of the cluster's totals, for charts. Each sample is added to one row of every tier, and a tier
 * drops the rows that are older than its span, so the table never grows past a few thousand points. */
#pragma once

#include "allocator/store/store.h"

enum { SAMPLE_INTERVAL_S = 10, SAMPLE_SPAN_S_MAX = 366 * 24 * 3600 };

enum series {
    SERIES_CAPACITY,
    SERIES_BOOKED,
    SERIES_OWNERS,
    SERIES_BORROWERS,
    SERIES_OUTSIDE,
    SERIES_COUNT,
};

static const char *const series_names[SERIES_COUNT] = {"capacity", "booked", "owners", "borrowers",
                                                       "outside"};

struct sample {
    int64_t time_s;
    struct usage of[SERIES_COUNT]; /* Memory is kept to the MiB. */
};

typedef ARRAY(struct sample) sample_list;

/* Samples the core's totals into the next commit, in place of any sample that is waiting for it. */
void store_take_sample(struct store *store, int64_t now_s);
/* The means of the last `span_s`, oldest first, from the finest tier that reaches back so far. A point's time
 * is the start of its step, and a step in which no sample was taken has no point. */
int store_list_samples(struct store *store, int64_t now_s, int64_t span_s, int64_t *step_s, sample_list *out,
                       struct err *err);
