/* Starting a shim: as the caller's child, or as the child of sublet-spawner, which lives in another systemd
 * unit. Namespaces, system call filters and no_new_privs pass to every descendant and cannot be shed, so that
 * is the only way for a confined agent to start jobs that are not confined. */
#pragma once

#include <sys/types.h>

#include "agent/host/record.h"
#include "agent/host/shim_contract.h"

/* By the number that the shim knows each by. -1 if it gets none. */
struct shim_fds {
    int of[SHIM_FD_END];
};

struct shim_fds shim_fds_none(void);
void shim_fds_close(const struct shim_fds *fds);

struct shim_order {
    const char *mode;
    const char *name;
    struct shim_fds *fds; /* The caller closes what is left of them. */
};

struct spawned_shim {
    pid_t pid;
    int pidfd;
};

int spawn_directly(const char *shim_path, struct shim_order order, struct spawned_shim *shim,
                   struct err *err);

enum { SPAWNER_PATIENCE_S = 10 };

/* The agent's side, which never waits. */
int spawner_find(const char *socket_path, pid_t *spawner, struct err *err);
/* Returns a connection that becomes readable once there is something to hear. */
int spawner_ask(const char *socket_path, struct shim_order order, struct err *err);
/* Makes it readable. Either the answer is here by now, or the spawner cannot send it, and stops the shim. */
void spawner_give_up(int connection);
/* -ETIMEDOUT if no answer came. `socket_path` is for the message, and NULL without a spawner. */
int spawner_hear(const char *socket_path, int connection, struct spawned_shim *shim, struct err *err);
/* The same order, on a new connection that is passed through a socket. */
int spawn_order_pass(int socket, struct shim_order order);

/* The spawner's side. It serves only its own user, and one order for each connection. */
int spawner_listen(const char *socket_path, struct err *err);
void spawner_answer(int listener, const char *shim_path);

struct order_packet {
    uint32_t version;
    char mode[16];
    char name[108];
};

/* The forker's side of spawn_order_pass. Gives the order's connection, or -1 once the socket has closed. */
int spawn_order_accept(int socket);
/* False if there is nothing to start or to answer. The caller closes `fds` either way. */
bool spawn_order_take(int connection, struct order_packet *packet, struct shim_fds *fds);
/* With the shim, or if `rc` is negative with the error. False if the agent has died or given up. */
bool spawn_order_answer(int connection, int rc, struct spawned_shim shim, const struct err *err);
