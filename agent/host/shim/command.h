/* The shim's child: from the agent's privileges to the job's command. */
#pragma once

#include "agent/host/record.h"

struct command_fds {
    int input; /* -1: none. */
    int output[2];
    int failure; /* Gets a struct attempt_end if the command cannot start, and closes if it does. */
};

_Noreturn void command_run(const struct record *record, struct command_fds fds);
