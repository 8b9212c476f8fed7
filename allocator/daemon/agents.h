/* The daemon's side of its agents: their messages go to the core, and its commands to them once durable. */
#pragma once

#include "allocator/api/api.h"
#include "allocator/daemon/master_launch.h"
#include "allocator/store/store.h"
#include "proto/complaint.h"
#include "proto/link.h"

/* The daemon fills in the first five fields before the loop runs. */
struct agents {
    struct cluster *cluster;
    struct store *store;
    struct api *api;
    struct api_host host;
    const struct master_contact *masters;

    struct link_server *link;
    struct store_watcher watcher;
    ARRAY(struct command) backlog; /* Durable, but beyond what one turn of the loop could send. */
    size_t backlog_sent;
    uv_idle_t sender;
    struct node_session *node_sessions;
    struct complaint refused_node, refused_agent;
};

int agents_start(struct agents *agents, uv_loop_t *loop, const char *listen,
                 const struct allocator_keys *keys, struct err *err);
/* Sends without a commit, after whatever the session is still owed. False if it has ended. */
bool agents_send_now(struct agents *agents, uint64_t session, const struct message *message);
/* While so, placing more would only lengthen the backlog. */
bool agents_are_behind(const struct agents *agents);
/* Harmless if it has not started. */
void agents_stop(struct agents *agents);
