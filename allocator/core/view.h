/* Read-only views of the cluster as it is now. Pointers in a view last until the next event. Guarantees and
 * maximums follow a change of the nodes only in the next pass. */
#pragma once

#include "allocator/core/cluster.h"

struct class_view {
    uint64_t containers;
    struct resources allocated;
    struct usage used;
};

/* What nodes whose agents only watch would lend. */
struct watch_view {
    int64_t nodes;
    struct usage lendable;      /* Now. */
    struct usage mean_lendable; /* Since each began to watch. */
    int64_t watched_ms;         /* Summed over the nodes, like the next two. */
    int64_t cpu_ms, memory_mib_s;
};

/* Of one node, or summed over those that are not lost. */
struct load_view {
    struct resources capacity;
    struct resources lendable; /* What a borrower could get now; never negative. */
    struct resources held;
    struct class_view guaranteed, opportunistic;
    struct usage outside_used;
    struct watch_view watch;
    int64_t waiting_owners, awaited_cpu_milli; /* As in a report. */
};

struct status_view {
    uint64_t node_counts[NODE_STATE_COUNT];
    uint64_t silent_nodes; /* Not lost yet, but not connected. */
    struct load_view load;
    uint64_t pending_containers;
    struct resources pending_requested;
    struct totals_record totals;
};

struct node_view {
    const struct node_description *description;
    enum node_state state;
    enum drain_cause drained_by;
    const char *drain_reason;
    uint64_t session; /* 0 while it is not connected. */
    int64_t silent_ms;
    bool pressure;
    struct usage predicted_peak;
    struct lending_record lending;
    struct load_view load;
};

struct queue_view {
    const char *name;
    struct resources guarantee, maximum;
    struct resources allocated; /* Owners, and complete holds. */
    struct resources borrowed;
    uint64_t jobs;
    uint64_t pending_containers;
    const char *parent; /* NULL at the top. */
    bool leaf;
    const char *state; /* "running", "stopped", or "draining" once removed. */
    double level;      /* Above 1e15 if it has a resource of which it is guaranteed none. */
    bool preemptable;
    const struct queue_config *config;
    uint64_t admitted_jobs;
    struct resources masters, master_limit;
    struct resources reserved; /* Of a reservable queue: what its bookings are guaranteed now. */
};

struct user_view {
    const char *user;
    double weight;
    uint64_t jobs;
    struct resources allocated, borrowed, limit;
};

struct headroom_query {
    struct principal who;
    const char *queue;         /* NULL: the user's default one. */
    uint64_t reservation;      /* 0: none. As in a job_spec. */
    struct job_labels labels;  /* Only nodes with all of these count. */
    bool sized;                /* Whether `fits` is wanted. */
    struct resource_spec size; /* Zero CPU or memory means the default. */
};

struct headroom_view {
    const char *queue;
    struct resources headroom; /* Guaranteed room to be had now by asking, without preemption. */
    double share;              /* Its dominant share of the cluster. */
    struct resources largest;  /* The largest single container that would get it. */
    struct resources
        reclaimable; /* What preemption would add, up to the queue's guarantee or the user's share. */
    struct resources borrowable;
    int64_t fits;
    /* A digest of the guaranteed figures. `borrowable` moves with every report, so it is left out. */
    uint64_t version;
};

/* What the store does not keep about a container. */
struct container_view {
    struct usage used;
    const char *hold_node; /* NULL without a hold. */
    struct resources held;
    bool hold_complete;
};

struct job_load_view {
    struct resources allocated, borrowed; /* As for a queue. */
    struct resources queue_guarantee;
};

/* Why a job's next container is not an owner yet. */
struct wait_view {
    const char *code; /* Stable, such as "no_room" or "no_node_fits". */
    char message[2 * DETAIL_SIZE];
};

enum { REASONS_MAX = 16 };

struct reason_view {
    const char *code;
    char message[2 * DETAIL_SIZE];
    const char *remedy; /* What would change it. */
    bool has_numbers;
    struct resources needed, available;
};

/* The main reason first. None if nothing of the job waits. */
struct why_view {
    size_t count;
    struct reason_view reasons[REASONS_MAX];
};

struct reservation_view {
    const struct reservation_head *head;
    bool at_risk;               /* The plan has shrunk, and older bookings leave too little for it. */
    struct resources amount;    /* Booked for this instant. */
    struct resources guarantee; /* Less than that while the plan is short. */
    struct resources peak;
    struct resources allocated, borrowed;
    uint64_t jobs;
};

struct plan_step {
    int64_t start_s, end_s;
    struct resources amounts;
};

/* In order, leaving out the times when nothing is booked. The caller frees `steps`. */
struct plan_view {
    struct resource_names names;
    ARRAY(struct plan_step) steps;
};

const struct resource_names *view_resource_names(const struct cluster *cluster);
void view_status(const struct cluster *cluster, struct status_view *out);

/* Nodes go by name. `view_node_after` gives the position of the first name after this one. */
size_t view_node_count(const struct cluster *cluster);
size_t view_node_after(const struct cluster *cluster, const char *name);
void view_node_at(const struct cluster *cluster, size_t position, struct node_view *out);
bool view_node_named(const struct cluster *cluster, const char *name, struct node_view *out);
/* Whether some node is known by this public key. Looks at every node. */
bool view_key_owns_node(const struct cluster *cluster, const uint8_t key[NODE_KEY_SIZE]);

size_t view_queue_count(const struct cluster *cluster);
void view_queue_at(const struct cluster *cluster, size_t position, struct queue_view *out);
/* Up to `wanted` of the users that have jobs in that queue. Returns how many it gave. */
size_t view_queue_users(struct cluster *cluster, size_t position, struct user_view *out, size_t wanted);
bool view_may_administer(const struct cluster *cluster, const char *queue, const struct principal *who);
/* Exact once the core wants no pass. -ENOENT: no such leaf queue. */
int view_headroom(struct cluster *cluster, const struct headroom_query *query, struct headroom_view *out,
                  struct err *err);

/* Reservations that are not over go by id. `view_reservation_after` gives the position of the first above it.
 */
size_t view_reservation_count(const struct cluster *cluster);
size_t view_reservation_after(const struct cluster *cluster, uint64_t id);
void view_reservation_at(const struct cluster *cluster, size_t position, struct reservation_view *out);
bool view_reservation(const struct cluster *cluster, uint64_t id, struct reservation_view *out);
bool view_reservation_record(const struct cluster *cluster, uint64_t id, struct reservation_record *out);
/* The first occurrence of any record, a stored one too. */
struct plan_view view_record_plan(const struct reservation_record *record);
/* All that is booked in a queue between two times. -E2BIG: too many repetitions lie between them. */
int view_queue_plan(const struct cluster *cluster, const char *queue, int64_t from_s, int64_t to_s,
                    struct plan_view *out, struct err *err);

int64_t view_wall_ms(const struct cluster *cluster);
/* Containers for which guaranteed room is set aside. */
size_t view_hold_count(const struct cluster *cluster);
void view_each_job(const struct cluster *cluster, void (*visit)(void *context, const struct job_record *job),
                   void *context);
/* Leaves *out alone if the job has finished. */
void view_job_load(const struct cluster *cluster, uint64_t job_id, struct job_load_view *out);

/* NULL, or false, for what has finished or has no record of its own. */
const struct job_record *view_job(const struct cluster *cluster, uint64_t job_id);
bool view_container(const struct cluster *cluster, uint64_t job_id, uint32_t index,
                    struct container_view *out);
/* False if nothing of the job waits, to start or to be promoted. */
bool view_wait(struct cluster *cluster, uint64_t job_id, struct wait_view *out);
void view_why(struct cluster *cluster, uint64_t job_id, struct why_view *out);
