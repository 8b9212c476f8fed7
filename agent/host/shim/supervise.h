/* Runs a container from its start until nothing is left of it, and records how it ended. */
#pragma once

#include "agent/host/record.h"

void supervise(const struct record *record);
