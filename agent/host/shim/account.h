/* A job's user, and as one line for its record: "NAME:UID:GID:GROUP,GROUP:HOME". */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "shared/array.h"

struct account {
    const char *name, *home;
    uid_t uid;
    gid_t gid;
    ARRAY(gid_t) groups;
};

/* The caller frees the line. NULL with errno as getpwnam leaves it. */
char *account_look_up(const char *name);
/* Cuts up the line, and points into it. */
bool account_parse(char *line, struct account *account);
