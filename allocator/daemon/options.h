/* The command line of sublet-allocator. */
#pragma once

#include "shared/error.h"

enum action { ACTION_SERVE, ACTION_HELP, ACTION_VERSION };

struct options {
    enum action action;
    const char *state;
    const char *config; /* NULL: the defaults. */
    const char *listen;
    const char *http;
};

extern const char options_help[];

/* The strings are borrowed from `arguments`. */
int options_parse(int count, char **arguments, struct options *out, struct err *err);
