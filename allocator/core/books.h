/* Keeps every sum in step with the containers. To change a container's state, node, class or hold: take it
 * out of the books, change it, and put it back. */
#pragma once

#include "allocator/core/model.h"

void books_remove(struct cluster *cluster, struct container *container);
/* Also finds its place in the lines, and saves it and its job. */
void books_add(struct cluster *cluster, struct container *container);
/* From pending to running, which moves no room. */
void books_count_running(struct cluster *cluster, struct container *container);
/* For containers that have no record. A negative count takes them out. */
void books_add_pending(struct cluster *cluster, struct batch *batch, int64_t count);

/* The node on which it has guaranteed room, as an owner or through a hold. NULL if there is none. */
struct node *container_room_node(const struct container *container);
enum victim_kind container_victim_kind(const struct container *container);
/* Among one user's containers of one kind: lowest priority, then least work at risk. */
bool victim_before(const struct container *a, const struct container *b);
/* Puts it in, or takes it out of, its lane's victims. */
void books_list_victim(struct container *container, bool listed);
