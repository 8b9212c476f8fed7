/* On cgroup v2, a login shell's cgroup is systemd's, and shared. An agent started there asks for its own. */
#pragma once

#include "shared/error.h"

/* Moves the caller into the delegated scope NAME.scope, made if need be. Does nothing without systemd or
 * cgroup v2, nor where the caller was placed on purpose: in a service, a delegated or limited scope, or a
 * cgroup below those. */
int scope_enter(const char *name, struct err *err);
