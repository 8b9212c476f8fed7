/* The agent's event loop: it feeds the core from the host, the link and the clock, and carries out its
 * effects.
 */
#pragma once

#include "agent/daemon/settings.h"
#include "agent/host/host.h"

/* Until SIGTERM or SIGINT. SIGHUP reads the arguments and their configuration file again. */
int agent_daemon_run(const struct agent_settings *settings, int argc, char **argv, struct err *err);
/* Borrows from the settings. */
struct host_options agent_host_options(const struct agent_settings *settings);
