/* The allocator's pure core: events and the time go in, effects come out. It does no I/O and reads no clock.
 *
 * A shell sets the time, reports what happened, runs `cluster_schedule` while `cluster_wants_pass`, and takes
 * the effects. Only unfinished jobs live here; the store answers for the rest. To look, use view.h. */
#pragma once

#include "allocator/core/config.h"

enum {
    JOB_CONTAINERS_MAX = 10 * 1000 * 1000,
    PRIORITY_MAX = 1000 * 1000, /* And its negative. */
    PLACEMENTS_PER_PASS = 512,  /* Keeps one turn of the event loop short. */
    TICK_INTERVAL_MS = 250,
};

struct cluster;

struct cluster_time {
    int64_t monotonic_ms; /* For every timeout. */
    int64_t wall_ms;      /* For the records. */
};

struct job_spec {
    const char *user;
    size_t group_count; /* The user's groups, for access lists and default queues. */
    const char *const *groups;
    bool by_admin;     /* Access lists do not apply. */
    const char *queue; /* NULL: the user's default one. */
    enum job_class class;
    int32_t priority;
    uint32_t count;
    bool requeue;
    bool master; /* Container 0 is a master, and the others start after it. */
    struct job_labels labels;
    bool wait_for_node;           /* Queue it even if no known node could ever fit it. */
    struct resource_spec request; /* Zero CPU or memory means the default. */
};

struct cluster *cluster_create(struct cluster_time now);
void cluster_destroy(struct cluster *cluster);
/* All or nothing. */
int cluster_configure(struct cluster *cluster, const struct cluster_config *config, struct err *err);

/* Call before the events of each turn of the loop. */
void cluster_set_time(struct cluster *cluster, struct cluster_time now);
/* Call every TICK_INTERVAL_MS. */
void cluster_tick(struct cluster *cluster);

/* After a restart, in this order: totals, nodes, then each unfinished job followed by its batches in index
 * order and its pending and running containers. The request's names come as a spec; record->request is
 * unused. A record that contradicts the others is an error. */
void cluster_restore_totals(struct cluster *cluster, const struct totals_record *record);
int cluster_restore_node(struct cluster *cluster, const struct node_record *record, struct err *err);
int cluster_restore_job(struct cluster *cluster, const struct job_record *record, struct err *err);
int cluster_restore_batch(struct cluster *cluster, const struct batch_record *record,
                          const struct resource_spec *request, struct err *err);
int cluster_restore_container(struct cluster *cluster, const struct container_record *record,
                              struct err *err);

/* -ENOENT: no such queue. -ENOSPC: there are nodes, and none could ever fit it. -EINVAL, -E2BIG: a bad spec.
 * -EACCES: the user may not submit there. -ESHUTDOWN: the queue is stopped. -EDQUOT: it has too many jobs.
 */
int cluster_submit(struct cluster *cluster, const struct job_spec *spec, uint64_t *job_id, struct err *err);
/* -ENOENT if the job is unknown or finished. */
int cluster_cancel(struct cluster *cluster, uint64_t job_id);

/* For a job with a master. Adds a batch of `count` containers, and gives the first one's index. */
int cluster_add_containers(struct cluster *cluster, uint64_t job_id, uint32_t count,
                           const struct resource_spec *request, uint32_t *first_index, struct err *err);
/* Cancels one container, unless it has finished. -ENOENT: no such job or index. */
int cluster_release_container(struct cluster *cluster, uint64_t job_id, uint32_t index, struct err *err);
/* Cancels those that wait to start, but never the master. Gives how many. */
int cluster_release_pending(struct cluster *cluster, uint64_t job_id, uint32_t *released, struct err *err);

/* A message from the authenticated holder of `key`. Session ids are nonzero and never reused. HELLO binds the
 * session to a node and ends that node's earlier session. On an error, log it and close the session; for a
 * HELLO, first send the cause in MESSAGE_REFUSED. MESSAGE_OUTPUT is the shell's business. */
int cluster_receive(struct cluster *cluster, uint64_t session, const uint8_t key[NODE_KEY_SIZE],
                    const struct message *message, struct err *err);
void cluster_disconnect(struct cluster *cluster, uint64_t session);

bool cluster_wants_pass(const struct cluster *cluster);
/* One pass of at most `budget` decisions. */
void cluster_schedule(struct cluster *cluster, size_t budget);

bool cluster_has_effects(const struct cluster *cluster);
/* Everything since the last call. The caller passes it to effects_free. */
struct effects cluster_take_effects(struct cluster *cluster);
void effects_free(struct effects *effects);
