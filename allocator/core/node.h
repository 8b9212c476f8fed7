/* Each node's books, their sums over the cluster, and finding a node with room. */
#pragma once

#include "allocator/core/model.h"

static inline const char *node_name(const struct node *node)
{
    return node->record.description.name;
}

/* Whether it may be given work now. */
static inline bool node_is_open(const struct node *node)
{
    return node->session && !node->quiet && !node->rest_until_ms && node->record.state == NODE_READY &&
           node->strays.count == 0;
}

/* The position of the first node whose name is not before this one. */
size_t node_position(const struct cluster *cluster, const char *name);
struct node *node_named(const struct cluster *cluster, const char *name);
/* Makes the node, or takes in its new description. Changes nothing on failure. */
int node_describe(struct cluster *cluster, const struct node_record *record, struct node **out,
                  struct err *err);
void node_destroy(struct node *node);
/* Takes an abandoned node out of the cluster, and frees it. */
void node_forget(struct cluster *cluster, struct node *node);
void node_set_state(struct cluster *cluster, struct node *node, enum node_state state);

/* Call after any change to a node's fields; `node_gained_room` if guaranteed room may have grown. */
void node_changed(struct cluster *cluster, struct node *node);
/* The same, if only its report has changed. */
void node_reported(struct cluster *cluster, struct node *node);
void node_gained_room(struct cluster *cluster, struct node *node);
void node_unsettle(struct cluster *cluster, struct node *node);

struct room node_measure(const struct node *node, enum node_measure measure);
bool node_fits(const struct node *node, enum node_measure measure, const struct room *need);
/* Up to `wanted` nodes that fit, best first. */
enum { NODES_FOUND_MAX = 16 };
size_t nodes_find(struct cluster *cluster, enum node_measure measure, const struct room *need,
                  struct node **found, size_t wanted);
struct node *node_find(struct cluster *cluster, enum node_measure measure, const struct room *need);
/* Guaranteed room, by preference where no borrower would suffer for it. */
struct node *node_find_for_owner(struct cluster *cluster, const struct room *need);
