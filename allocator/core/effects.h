/* Collecting what the shell must store and send. */
#pragma once

#include "allocator/core/model.h"

void save_node(struct cluster *cluster, const struct node *node);
void save_job(struct cluster *cluster, struct job *job);
void save_batch(struct cluster *cluster, struct batch *batch);
void save_container(struct cluster *cluster, struct container *container);
void save_totals(struct cluster *cluster);

/* The message to fill in. It goes nowhere if the node is not connected: reconciling makes up for it. */
struct message *send_to(struct cluster *cluster, const struct node *node, enum message_kind kind);

/* Any of the three subjects may be NULL. A container implies its job. */
struct event_subject {
    const struct job *job;
    const struct container *container;
    const struct node *node;
};

void log_event(struct cluster *cluster, enum event_kind kind, struct event_subject subject,
               const char *format, ...) __attribute__((format(printf, 4, 5)));
