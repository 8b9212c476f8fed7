/* The file `history` in the state folder: what the predictor has learned. */
#pragma once

#include "agent/core/history.h"

/* -ENOENT: there is none. -EPROTO: it is of a newer version. -EBADMSG: it is damaged. The caller frees
 * history->owners, also after an error. */
int history_file_read(const char *state_path, struct agent_history *history, int64_t *saved_wall_ms,
                      struct err *err);
int history_file_write(const char *state_path, const struct agent_history *history, int64_t wall_ms,
                       struct err *err);
