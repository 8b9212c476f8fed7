/* The agent's state folder: agent.lock, agent.state, and the folders records and output. */
#pragma once

#include "agent/host/record.h"

struct state {
    char *path; /* Absolute. */
    char *records;
    char *output;
    int lock_fd;
    char id[BOOT_ID_SIZE]; /* Drawn when the folder was made. */
    char boot_id[BOOT_ID_SIZE];
    struct cgroup pool; /* The one last used in this boot. */
};

/* Call state_close even if it fails. */
int state_open(struct state *state, const char *path, struct err *err);
int state_save(const struct state *state, const struct cgroup *pool, struct err *err);
void state_close(struct state *state);

int state_open_record(const struct state *state, struct attempt_id id, int flags);
void state_remove_record(const struct state *state, struct attempt_id id);
