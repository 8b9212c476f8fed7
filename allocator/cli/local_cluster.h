/* An allocator and an agent as children of this process, for `up` and `demo`. */
#pragma once

#include <sys/types.h>

#include "allocator/cli/client.h"

enum local_daemon { LOCAL_ALLOCATOR, LOCAL_AGENT, LOCAL_DAEMON_COUNT };

struct local_options {
    const char *folder;                 /* Exists. Gets both daemons' state and logs. */
    bool usual_ports;                   /* Try 7420 and 7421 before any free ones. */
    const char *listen, *http, *config; /* The allocator's flags, or NULL. */
    const char *const *agent_arguments; /* Ends with NULL. */
    int interrupt_fd;
};

struct local_cluster {
    const char *folder;
    char listen[HOST_SIZE], http[HOST_SIZE];
    char url[PATH_MAX];
    pid_t pids[LOCAL_DAEMON_COUNT]; /* 0 while it does not run. */
    struct client client;
    cJSON *node; /* As it was when it joined. */
};

/* Returns once the node has joined. Call local_cluster_stop even after a failure. */
int local_cluster_start(struct local_cluster *cluster, const struct local_options *options, struct err *err);
/* -ECHILD, with the last line of its log, if a daemon has exited. */
int local_cluster_check(struct local_cluster *cluster, struct err *err);
/* Repeats on standard error what the daemons have warned of. */
void local_cluster_relay_warnings(const struct local_cluster *cluster);
/* With other arguments. Does not wait for it to join. */
int local_cluster_restart_agent(struct local_cluster *cluster, const char *const *arguments, struct err *err);
/* Containers keep running. */
void local_cluster_stop(struct local_cluster *cluster);

/* The running program's file, or NULL. The caller frees it. */
char *own_program(struct err *err);
