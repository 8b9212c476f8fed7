/* The programs that the demo runs as jobs, and the cues that direct them.
 *
 * A cue is a file in the demo's folder that the demo keeps locked, and gives by unlocking it. So an idle
 * owner needs no polling, and if the demo is killed every cue is given at once and every job ends. */
#pragma once

#include "shared/error.h"

#define DEMO_WORK_COMMAND "demo-work"

enum cue { CUE_GROW, CUE_LEAVE, CUE_CLOSE, CUE_COUNT };

/* Returns a descriptor. Closing it gives the cue. */
int cue_withhold(const char *folder, enum cue cue, struct err *err);
