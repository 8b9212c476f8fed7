/* The allocator's shell: one event loop around the core, the store, the agents and HTTP. */
#pragma once

#include "allocator/daemon/options.h"

/* Serves until SIGTERM or SIGINT. Fails if it cannot start. */
int daemon_run(const struct options *options, struct err *err);
