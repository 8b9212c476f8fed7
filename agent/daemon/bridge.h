/* Translates between the host and the core: what happened one way, effects the other. */
#pragma once

#include "agent/core/agent.h"
#include "agent/host/host.h"

/* Returns how many of the earlier agent's containers still run. */
size_t bridge_restore(struct agent *core, const struct host *host, int64_t now_ms);
/* Hands over a bounded batch of starts and ends. True if something ended. */
bool bridge_take_events(struct agent *core, struct host *host);
/* `sample` is what the host measured. */
int bridge_sample(struct agent *core, struct host *host, struct host_sample *sample, struct err *err);
/* A cheap look. False if the core would see much the same memory as it did in `last`. */
bool bridge_memory_has_grown(struct host *host, const struct host_memory *last);
/* Any effect but AGENT_SEND. */
void bridge_apply(struct agent *core, struct host *host, const struct agent_effect *effect);
