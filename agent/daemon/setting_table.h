/* Every setting, as a flag and as a key of the configuration file. */
#pragma once

#include "agent/daemon/settings.h"

enum { SETTING_COUNT = 29, SETTING_NAME_SIZE = 24 };

struct setting {
    const char *flag;
    const char *argument; /* NULL for a switch. */
    int (*parse)(const char *text, void *field, struct err *err);
    size_t offset, size; /* Of the field in agent_settings. */
    const char *help;
    bool repeats;
    bool reloads;
    bool flag_only;
};

extern const struct setting agent_setting_table[SETTING_COUNT];

struct setting_key {
    char text[SETTING_NAME_SIZE];
};

/* The flag must exist. */
const struct setting *setting_named(const char *flag);
/* Its name in the configuration file. */
struct setting_key setting_key(const struct setting *setting);
