/* Changes keys of the agent's configuration file, and keeps every other byte of it. */
#pragma once

#include "agent/daemon/setting_table.h"

struct assignment {
    const struct setting *setting;
    const char *value;
};

/* Of several for one setting, a list takes all and any other the last. The file must parse, or be missing. */
int config_edit(const char *path, const struct assignment *assignments, size_t count, struct err *err);
