/* The result of a replay on standard output, for people and as JSON. */
#pragma once

#include "allocator/replay/replay.h"

void summary_print(const struct trace *trace, const struct replay_result *result);
void summary_print_json(const struct trace *trace, const struct replay_result *result);
