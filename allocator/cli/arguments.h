/* Reading the command line against the table of commands. Every failure is -EINVAL. */
#pragma once

#include "allocator/cli/command.h"

/* With --help or --version, the command and its operands may be missing. May reorder argv. */
int arguments_parse(int argc, char **argv, struct invocation *call, struct err *err);

bool command_in_group(const struct subcommand *command, const char *group);

bool flag_given(const struct invocation *call, const char *name);
/* The last value given, or NULL. */
const char *flag_value(const struct invocation *call, const char *name);
/* Leaves `value` alone if the flag was not given. */
int flag_integer(const struct invocation *call, const char *name, int64_t least, int64_t most, int64_t *value,
                 struct err *err);

/* The place of `word`, in any letter case, in a list that ends with NULL. */
int word_choose(const char *word, const char *const *choices, struct err *err);

/* Ids go into request paths, so they are checked first. `what` is "job" or "token". */
int id_check(const char *id, const char *what, struct err *err);
int operands_check_ids(const struct invocation *call, const char *what, struct err *err);
