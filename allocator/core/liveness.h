/* Which nodes are heard from, and what becomes of the work on those that are not. */
#pragma once

#include "allocator/core/model.h"

void node_heard(struct cluster *cluster, struct node *node);
/* Ends its session, if any. Its containers stay; room held there is given up. */
void node_disconnect(struct cluster *cluster, struct node *node);
void node_give_up_holds(struct cluster *cluster, struct node *node);
/* Treats it as lost for good, at once. `why` follows its name in a sentence. */
void node_abandon(struct cluster *cluster, struct node *node, const char *why);
void nodes_check_silence(struct cluster *cluster);
/* For an attempt that runs there, and is not in the books. */
void node_stop_stray(struct cluster *cluster, struct node *node, struct attempt_id id);
/* Ends an attempt whose fate is unknown. May free the container and its job. */
void container_lost(struct cluster *cluster, struct container *container, const char *why);

/* The attempts on a node, as ids: ending one may end others. The caller frees them. */
struct attempt_ids {
    ARRAY(struct attempt_id) ids;
};

struct attempt_ids node_attempts(const struct node *node);
/* NULL unless that very attempt is on that node now. */
struct container *node_attempt(const struct cluster *cluster, const struct node *node, struct attempt_id id);
