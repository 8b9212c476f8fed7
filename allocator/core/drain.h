/* Taking nodes out of service: at an admin's word, for a failing health check, or for failing launches. */
#pragma once

#include "allocator/core/model.h"

/* Call before the container's attempt is ended. Returns whether the fault counts against the container. */
bool node_failed_launch(struct cluster *cluster, struct container *container, const char *detail);
void node_launched(struct container *container);
/* An empty problem means that the check passed. */
void node_checked_health(struct cluster *cluster, struct node *node, const char *problem);
void nodes_end_rests(struct cluster *cluster);
