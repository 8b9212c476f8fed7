/* The command line of sublet-allocator. */
#pragma once

#include "allocator/config/config.h"

enum action { ACTION_SERVE, ACTION_HELP, ACTION_VERSION };

struct options {
    enum action action;
    const char *state;
    const char *config; /* NULL: the defaults. */
    const char *listen;
    const char *http;
    bool listen_is_flag;
    bool no_own_jobs;
    struct configured_addresses configured; /* What the file said at the start. */
};

extern const char options_help[];

/* The strings are borrowed from `arguments`. */
int options_parse(int count, char **arguments, struct options *out, struct err *err);
/* Takes the addresses that no flag gave from the configuration file, or else the defaults. */
int options_complete(struct options *options, struct err *err);
