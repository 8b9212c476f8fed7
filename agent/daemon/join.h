/* sublet-agent join: from the line that `sublet invite` prints to a running agent. */
#pragma once

#include "agent/daemon/config_edit.h"
#include "shared/array.h"

struct join_request {
    char **addresses; /* Of one allocator, the best first. */
    int address_count;
    const char *key_path; /* NULL: standard input. */
    const char *config_path, *state_path;
    ARRAY(struct assignment) assignments;
    bool wants_help, wants_version;
};

/* argv[0] is "join". Checks each flag's value. Borrows from argv, which it may reorder. */
int join_request_read(int argc, char **argv, struct join_request *request, struct err *err);
/* Changes nothing unless the allocator accepts the key. Without the unit, it becomes the agent. */
int join_run(struct join_request *request, struct err *err);
