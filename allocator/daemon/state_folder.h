/* The allocator's state folder: its lock, its secrets, and where its other files go. */
#pragma once

#include "proto/keys.h"

struct state_folder {
    int lock_fd;
    char *database_path;
    char *socket_path;
    char *admin_token;
    struct allocator_keys keys;
};

/* Creates whatever is missing. -EBUSY if another allocator has it. Close it after an error too. */
int state_folder_open(struct state_folder *folder, const char *path, struct err *err);
void state_folder_close(struct state_folder *folder);
