/* The allocator's pure core: events and the time go in, effects come out. It does no I/O and reads no clock.
 *
 * A shell sets the time, reports what happened, runs `cluster_schedule` while `cluster_wants_pass`, and takes
 * the effects. Only unfinished jobs live here; the store answers for the rest. To look, use view.h. */
#pragma once

#include "allocator/core/config.h"
#include "shared/ranges.h"

enum {
    JOB_CONTAINERS_MAX = 10 * 1000 * 1000,
    PRIORITY_MAX = 1000 * 1000, /* And its negative. */
    PLACEMENTS_PER_PASS = 512,  /* Keeps one turn of the event loop short. */
    TICK_INTERVAL_MS = 250,
};

enum {
    RESERVATIONS_MAX = 100 * 1000, /* That have not ended. */
    RESERVATIONS_PER_USER_MAX = 20 * 1000,
    HORIZON_S = 2 * 366 * 24 * 3600, /* How far ahead a deadline may be. */
    PERIOD_S_MIN = 10,
    PERIOD_S_MAX = 7 * 24 * 3600, /* Every period divides it, so that a plan repeats within a week. */
};

enum {
    DEPENDENCIES_MAX = 10 * 1000, /* Of one job. */
    JOB_NODES_MAX = 1000,         /* In each of its two lists. */
    RETRIES_MAX = 1000,
    RETRY_DELAY_MS_MAX = 5 * 60 * 1000,
    RETRIED_CONTAINERS_MAX = 100 * 1000, /* In one cluster_retry, not counting those that have no record. */
};

struct cluster;

struct cluster_time {
    int64_t monotonic_ms; /* For every timeout. */
    int64_t wall_ms;      /* For the records. */
};

enum dependency_kind { AFTER_SUCCESS, AFTER_ANY, AFTER_FAILURE, DEPENDENCY_KIND_COUNT };

static const char *const dependency_kind_names[DEPENDENCY_KIND_COUNT] = {"after", "after_any",
                                                                         "after_failure"};

struct dependency {
    uint64_t job;
    enum dependency_kind kind; /* A job that is cancelled counts as a failure. */
    enum run_state
        state; /* As stored. Read only if view_job does not know the job, and never in a restore. */
};

struct node_list {
    size_t count;
    const char *const *names;
};

/* What is of any length and never changes. It is in no record: the shell stores it with the submission. The
 * core copies what it needs. Zeroed is none. */
struct job_terms {
    struct ranges array;
    size_t dependency_count;
    const struct dependency *dependencies;
    struct node_list nodes, exclude; /* Only on these, if there are any; never on those. */
};

struct job_spec {
    const char *user;
    size_t group_count; /* The user's groups, for access lists and default queues. */
    const char *const *groups;
    bool by_admin;        /* Access lists do not apply. */
    const char *queue;    /* NULL: the user's default one. */
    uint64_t reservation; /* 0: none. Otherwise `queue` must be NULL or the reservation's. */
    enum job_class class;
    int32_t priority;
    uint32_t count; /* Not read if there is an array. */
    bool requeue;
    bool master; /* Container 0 is a master, and the others start after it. */
    struct job_labels labels;
    bool wait_for_node;           /* Queue it even if no known node could ever fit it. */
    struct resource_spec request; /* Zero CPU or memory means the default. */
    struct job_policy policy;
    struct job_terms terms;
    bool held;
};

/* A finished job, as it is stored. */
struct retry_spec {
    struct principal who; /* The job's user. */
    bool by_admin;
    const struct job_record *job;
    struct job_terms terms;
    const struct batch_record *batch; /* Its first. */
    const struct resource_spec *request;
    size_t container_count;
    const struct container_record *containers; /* Every one that has a record and did not succeed. */
};

struct job_update {
    bool sets_priority, sets_time_limit;
    int32_t priority;
    int64_t time_limit_ms; /* 0: none. */
    const char *queue;     /* NULL: it stays. */
    struct principal who;  /* The job's user, for the new queue's access list. */
    bool by_admin;
};

/* Where a job's standard input goes. */
struct input_target {
    struct attempt_id id;
    uint64_t session;
};

struct reservation_spec {
    struct principal who;
    bool by_admin;     /* Access lists do not apply. Quotas do. */
    const char *queue; /* NULL: the user's default one if it is reservable, else the only one that is. */
    struct reservation_terms terms;
    size_t stage_count;
    const struct stage *stages;
};

enum shortage { SHORT_OF_PLAN, SHORT_OF_QUOTA, SHORT_OF_AVERAGE, SHORT_OF_NODE, SHORTAGE_COUNT };

static const char *const shortage_names[SHORTAGE_COUNT] = {"plan_full", "user_quota", "user_average_quota",
                                                           "no_node_fits"};

/* Why a booking does not fit. The error's sentence says the same but for the times, which the shell words. */
struct refusal {
    enum shortage shortage;
    size_t stage;              /* From 0. */
    size_t resource;           /* For resource_name. */
    int64_t needed, available; /* In that resource's unit. For SHORT_OF_AVERAGE, means over the window. */
    int64_t at_s;              /* When it is short; for SHORT_OF_AVERAGE, when that window begins. */
    int64_t
        earliest_s; /* The first later arrival at which a window of the same length fits. 0: none found. */
};

struct cluster *cluster_create(struct cluster_time now);
void cluster_destroy(struct cluster *cluster);
/* All or nothing. -EBUSY: a queue that has bookings would no longer be reservable. */
int cluster_configure(struct cluster *cluster, const struct cluster_config *config, struct err *err);

/* Call before the events of each turn of the loop. */
void cluster_set_time(struct cluster *cluster, struct cluster_time now);
/* Call every TICK_INTERVAL_MS. */
void cluster_tick(struct cluster *cluster);
/* The shell was too busy to listen for this long, which therefore counts toward no node's silence. */
void cluster_excuse_silence(struct cluster *cluster, int64_t duration_ms);

/* After a restart, in this order: totals, nodes, reservations that are RESERVATION_BOOKED, then each
 * unfinished job, by id, followed by its terms if it has any, its batches in index order and its pending and
 * running containers. The request's names come as a spec; record->request is unused. A record that
 * contradicts the others is an error. */
void cluster_restore_totals(struct cluster *cluster, const struct totals_record *record);
int cluster_restore_node(struct cluster *cluster, const struct node_record *record, struct err *err);
/* One whose queue is no longer reservable is kept, at risk, until it ends or the queue is back. */
int cluster_restore_reservation(struct cluster *cluster, const struct reservation_record *record,
                                struct err *err);
int cluster_restore_job(struct cluster *cluster, const struct job_record *record, struct err *err);
int cluster_restore_terms(struct cluster *cluster, uint64_t job_id, const struct job_terms *terms,
                          struct err *err);
int cluster_restore_batch(struct cluster *cluster, const struct batch_record *record,
                          const struct resource_spec *request, struct err *err);
int cluster_restore_container(struct cluster *cluster, const struct container_record *record,
                              struct err *err);

/* -ENOENT: no such queue. -ENOSPC: there are nodes, and none could ever fit it. -EINVAL, -E2BIG: a bad spec.
 * -EACCES: the user may not submit there. -ESHUTDOWN: the queue is stopped. -EDQUOT: it has too many jobs.
 * With a reservation, -ENOENT: it is unknown or over. -EACCES: the user neither booked it nor administers it.
 * -ESRCH: it depends on a job that was never submitted. -EAGAIN: on one that has finished, though its `state`
 * does not say so: ask again after the commit. A job whose condition has already failed is accepted, and has
 * finished when this returns. */
int cluster_submit(struct cluster *cluster, const struct job_spec *spec, uint64_t *job_id, struct err *err);
/* -ENOENT if the job is unknown or finished. */
int cluster_cancel(struct cluster *cluster, uint64_t job_id);

/* These four give -ENOENT for a job that is unknown or finished. Holding twice is no error. */
int cluster_hold(struct cluster *cluster, uint64_t job_id, bool held, struct err *err);
/* All or nothing. -EINVAL: a bad value. For the queue, -ENXIO: no such leaf. -EACCES, -ESHUTDOWN, -EDQUOT: as
 * for a new job, the last also if what the job runs would pass that queue's limits. */
int cluster_update(struct cluster *cluster, uint64_t job_id, const struct job_update *update,
                   struct err *err);
/* To the running containers on connected nodes, or to the one of that index unless it is NULL. Gives how
 * many, which may be none. */
int cluster_signal(struct cluster *cluster, uint64_t job_id, const uint32_t *index, int32_t number,
                   uint32_t *signalled, struct err *err);
/* For a job of one container. -EAGAIN: it is not running on a connected node. With `has_bytes` the job never
 * runs again: pass them on only once the effects so far are committed. */
int cluster_take_input(struct cluster *cluster, uint64_t job_id, bool has_bytes, struct input_target *target,
                       struct err *err);
/* Reopens the job, and gives how many containers will run again. If it ended while `awaiting`, it waits for
 * its dependencies again. -EBUSY: it has not finished. -EINVAL: it cannot be retried, and the error says why.
 * -E2BIG: past RETRIED_CONTAINERS_MAX. Otherwise as for cluster_submit. */
int cluster_retry(struct cluster *cluster, const struct retry_spec *spec, uint32_t *retried, struct err *err);

/* Books the stages as early as they fit, from now on. Whoever may submit to a queue may book it.
 * -ENOSPC: it does not fit, and `refusal` is filled. -ENOENT: no such reservable queue. -EINVAL, -E2BIG: a
 * bad spec, or past a limit. -EACCES, -ESHUTDOWN: as for a job. -EDQUOT: too many bookings. */
int cluster_reserve(struct cluster *cluster, const struct reservation_spec *spec, uint64_t *id,
                    struct refusal *refusal, struct err *err);
/* Replaces the terms and stages, or on failure changes nothing. It keeps its id, user, queue and jobs. If it
 * has begun, and the arrival is not moved past that beginning, the time since then counts as served.
 * Errors as above; -ENOENT: it is unknown or over. -EACCES: `who` neither booked it nor administers it. */
int cluster_change_reservation(struct cluster *cluster, uint64_t id, const struct reservation_spec *spec,
                               struct refusal *refusal, struct err *err);
/* Its jobs go on as ordinary jobs of its queue. -ENOENT and -EACCES as for a change. */
int cluster_delete_reservation(struct cluster *cluster, uint64_t id, const struct principal *who,
                               bool by_admin, struct err *err);

/* For a job with a master. Adds a batch of `count` containers, and gives the first one's index. */
int cluster_add_containers(struct cluster *cluster, uint64_t job_id, uint32_t count,
                           const struct resource_spec *request, uint32_t *first_index, struct err *err);
/* Cancels one container, unless it has finished. -ENOENT: no such job or index. */
int cluster_release_container(struct cluster *cluster, uint64_t job_id, uint32_t index, struct err *err);
/* Cancels those that wait to start, but never the master. Gives how many. */
int cluster_release_pending(struct cluster *cluster, uint64_t job_id, uint32_t *released, struct err *err);

/* These three give -ENOENT for an unknown node. A drained node keeps its containers and takes no new ones. */
int cluster_drain_node(struct cluster *cluster, const char *name, const char *reason, struct err *err);
int cluster_resume_node(struct cluster *cluster, const char *name, struct err *err);
/* Frees the name, and ends its attempts as lost. -EBUSY: its agent is still heard from. */
int cluster_remove_node(struct cluster *cluster, const char *name, struct err *err);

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
