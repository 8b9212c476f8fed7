/* Help, made from the table of commands. */
#pragma once

#include <stdio.h>

#include "allocator/cli/command.h"

/* For the command that was named, else for its group, else for them all. */
void help_print(FILE *out, const struct invocation *call);
