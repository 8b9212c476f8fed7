/* Records the use that the predictor sees, as a trace for `sublet replay`. */
#pragma once

#include "proto/message.h"

/* Zeroed at first. */
struct recorder {
    int64_t row_due_ms;
    struct usage peak; /* Since the last row. */
};

struct trace_settings {
    const char *path;
    int64_t interval_ms;
    int64_t bytes_max; /* Of the file and of the one before it, PATH.old, together. */
};

/* Call after every sample. Appends a row when one is due. */
int recorder_note(struct recorder *recorder, const struct trace_settings *settings,
                  const struct node_description *node, struct usage used, int64_t now_ms, int64_t wall_ms,
                  struct err *err);
