/* Telling a script, of which the allocator keeps a copy, from a command, which runs where it is. */
#pragma once

#include "allocator/cli/command.h"
#include "allocator/cli/text_file.h"

/* Leaves `script` empty if the first operand is a command. */
int script_load(const struct invocation *call, struct text_file *script, struct err *err);
