/* A trace of nodes' use, read whole from CSV as monitoring tools and spreadsheets write it. */
#pragma once

#include <stdio.h>
#include <uthash.h>

#include "agent/core/predictor.h"
#include "shared/array.h"
#include "shared/error.h"

enum {
    TRACE_ROWS_MAX = 50 * 1000 * 1000, /* 72 bytes each. */
    TRACE_NODES_MAX = 1000 * 1000,
    TRACE_NAME_MAX = 255,
    PROGRESS_ROWS = 1000 * 1000,
};

/* Amounts are cores and bytes. */
struct trace_row {
    double time_s;
    double capacity[LENT_KINDS], used[LENT_KINDS];
    double offer[LENT_KINDS]; /* Filled in by a replay. */
    uint32_t node;
    uint16_t doubts; /* The reader's: which cells look like 1.234 or 1,234. */
};

struct trace_node {
    char *name;
    uint32_t position;
    size_t row_count;
    struct trace_row **rows; /* By time. */
    UT_hash_handle hh;
};

struct trace {
    ARRAY(struct trace_row) rows;     /* In the file's order. */
    ARRAY(struct trace_node *) nodes; /* In the order first seen. */
    struct trace_node *by_name;
    double first_s, last_s;
};

/* `progress`, unless NULL, is called after every PROGRESS_ROWS. Call trace_free even if it fails. */
int trace_read(FILE *in, void (*progress)(size_t rows), struct trace *trace, struct err *err);
void trace_free(struct trace *trace);

/* For the reader. */
int trace_node_named(struct trace *trace, const char *name, uint32_t *position, struct err *err);
void trace_sort(struct trace *trace);
