/* The agent's end of its forker: a shim that has been loaded once and forks the others, which is much cheaper
 * than loading each. They are born as its siblings, so it may come and go. It exits when this end closes,
 * and dies with its parent. */
#pragma once

#include "agent/host/spawn.h"

/* Zeroed, there is none. */
struct forker {
    int64_t started_us;
    int socket;
    int pidfd;      /* If it is our child, else -1. */
    int spawner_fd; /* Else the order that started it, which must stay open. */
};

/* Starts one if there is none, through the spawner if that path is not NULL. Returns what spawner_ask does.
 * After a failure the order is still whole. */
int forker_ask(struct forker *forker, const char *shim_path, const char *spawner_path,
               struct shim_order order);
void forker_dismiss(struct forker *forker);
