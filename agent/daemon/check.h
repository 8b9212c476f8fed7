/* sublet-agent --check: what an agent with these settings could enforce here, and whether it could join. */
#pragma once

#include "agent/daemon/settings.h"

/* Prints its findings. True if the agent would start and be let in, whatever it could not enforce. */
bool check_run(const struct agent_settings *settings);
