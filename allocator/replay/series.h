/* The offers of a replay as CSV: one row for each of the trace's, in its order. */
#pragma once

#include "allocator/replay/trace.h"

int series_write(const struct trace *trace, const char *path, struct err *err);
