/* Completes a launch with what the core never sees: the program, its item, its variables and its files. */
#pragma once

#include "allocator/daemon/master_launch.h"
#include "allocator/store/store.h"

/* On success the caller passes *out to store_program_free. */
int launch_read_program(struct store *store, const struct master_contact *masters,
                        const struct launch *launch, struct stored_program *out, struct err *err);
