/* The core's own data. Only its files, and the tests' checker, include this.
 *
 *   queue -> member (one user in one leaf queue) -> lane (one size) -> batch -> container -> node
 *
 * A ticket is a container that wants room, or one of a batch that has no record yet. Tickets of one lane are
 * served strictly in order, so a pass looks only at each lane's head, however many wait behind it. */
#pragma once

#include <uthash.h>
#include <utlist.h>

/* Short chains: in a large cluster, every link of one is a cache miss. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 5U

#include "allocator/core/heap.h"
#include "allocator/core/room_index.h"
#include "allocator/core/view.h"

/* The line for guaranteed room, and the one for lent room. A waiting flexible container is in both. */
enum line { LINE_OWN, LINE_BORROW, LINE_COUNT };

enum node_measure {
    MEASURE_CAPACITY, /* Of every known node. The rest are of nodes that take work. */
    MEASURE_FREE,     /* Neither owned nor held. */
    MEASURE_VACANT,   /* Free, and not borrowed either. */
    MEASURE_LENDABLE, /* The largest borrower that it would admit. */
    MEASURE_COUNT,
};

/* Where a record already stands in the effects, so that many changes write it once. */
struct saved_slot {
    uint64_t generation;
    size_t position;
};

/* Launches that have failed on a node since the last that did not. */
struct node_faults {
    uint32_t strikes;
    size_t job_count;
    uint64_t jobs[3]; /* So many different ones drain it. */
};

struct node {
    struct node_record record; /* First, since only its last fields are often read. */
    struct room capacity;
    struct resources owned, held, borrowed; /* Requests, from launch to end. */
    struct class_view started[LINE_COUNT];  /* Those that the agent has confirmed. */
    struct container *containers;
    struct container *holds; /* Borrowers, running anywhere, whose room is here. */
    struct lane *gatherer;

    UT_hash_handle by_session; /* Beside what each message touches, like the next. */
    uint64_t session;
    struct node *prev, *next; /* In order of heard_ms. */
    int64_t heard_ms;
    int64_t excused_ms;    /* The cluster's, when it was heard. */
    bool reporting;        /* Its last report is fresh. */
    bool quiet;            /* Still connected, but silent for too long to be given work. */
    bool written_off;      /* Lost, and its containers have been requeued. */
    int64_t rest_until_ms; /* After a failed launch. 0: it does not rest. */
    struct report report;
    ARRAY(struct usage) unreflected; /* Launches that no report reflects yet, oldest first. */
    ARRAY(struct attempt_id) strays; /* Superseded attempts that are still dying there. */

    bool unsettled;    /* Its holds and borrowers should be looked at. */
    uint64_t searched; /* The last victim search that tried it. */
    uint64_t hoped;    /* The last one that added up... */
    struct usage hope; /* ...the most that it could free there. */
    bool measure_stale[MEASURE_COUNT];
    uint32_t slot;                 /* In the indexes. */
    uint64_t serial;               /* Never used for another node. */
    struct load_view counted_load; /* What it adds to the cluster's sums. */
    struct resources counted_free;
    struct node_faults faults;
};

/* Each of the first shapes has a bit, so that a walk can pass a whole queue at a glance. The rest share the
 * last. */
enum { SHAPE_BITS = 64, SHARED_SHAPE_BIT = SHAPE_BITS - 1 };

struct shape {
    struct room need;
    unsigned bit;
    size_t lane_count;
    size_t waiting_lanes[LINE_COUNT];
    uint64_t unfit_walk; /* The last walk that found no node for it. */
    uint64_t
        hopeless_walk; /* The last in which its lanes, unless they gather, had nothing to gain from a turn. */
    bool possible;     /* Some known node is large enough... */
    uint64_t possible_as_of; /* ...as of this many descriptions of nodes. */
    /* The last search of other queues that found no victims for it. It would fail for the asker's siblings
     * too. */
    struct {
        uint64_t walk;
        const struct queue *parent;
        bool owed;
    } no_victims;
    struct heap limited; /* Batches that could backfill, shortest time limit first. */
    UT_hash_handle hh;
};

/* A container_record but for its end, which would be two fifths of a container that has never had one. */
struct live_record {
    struct attempt_id id;
    enum run_state state;
    bool borrower;
    char node[NAME_SIZE];
    int32_t pid;
    enum end_reason stopping;
    uint32_t evictions, node_faults, retries;
    int64_t started_ms, ended_ms;
};

struct container {
    struct live_record record;
    struct attempt_end *end; /* NULL until an attempt ends, and again from the next one's start. */
    struct batch *batch;
    struct node *node; /* From launch to end. */
    struct node *hold; /* Where guaranteed room waits for this borrower. */
    struct usage used;

    uint64_t won_round;       /* When it last won its room by preemption, plus one. */
    int64_t preempt_after_ms; /* It lost that room again at once, so askers may be going round in a circle. */
    int64_t borrow_after_ms;  /* While it backs off. */
    bool awaits_retry;        /* Then it may not own before that time either. */
    bool listed;              /* Scratch, while its node reconciles. */
    uint64_t backfills;       /* The `backfill_serial` of the lane in whose hold it started. */
    struct heap_item in_line[LINE_COUNT], in_borrowers, in_backoff;
    /* Side by side, because the heap of victims is large and compares only these. */
    struct heap_item in_victims;
    int64_t importance;     /* Its job's priority, and whether it could run again. */
    uint64_t launch_serial; /* Larger has less work at risk. */
    struct saved_slot saved;
    struct container *job_prev, *job_next, *node_prev, *node_next, *hold_prev, *hold_next;
    struct container_key {
        uint64_t job, index;
    } key;
    UT_hash_handle hh;
};

/* The order of one user's own work. */
struct ticket {
    int32_t priority;
    uint32_t first_index;
    double served; /* Its job's share, in a fair queue. */
    uint64_t job;
};

struct batch {
    struct batch_record record;
    struct job *job;
    struct lane *lane;
    size_t container_count;       /* Unfinished ones that have a record. */
    struct heap line[LINE_COUNT]; /* Its containers that wait to start in each line, by index. */
    struct heap borrowers;        /* Those that run, and wait to be promoted. */
    struct heap_item in_limited;
    struct batch_standing {
        struct heap_item in_lane;
        int64_t tickets;
        struct ticket ticket;
    } standing[LINE_COUNT];
    struct saved_slot saved;
    uint64_t failed_on; /* The serial of the last node that could not launch one of them. */
    bool failed_widely, has_started;
    struct batch *prev, *next;
};

struct condition;

struct job {
    struct member *member;
    struct batch *batches;
    struct container *containers;
    struct label_set labels;
    struct node_filter *filter;
    struct ranges array;
    struct condition *conditions; /* While it awaits them. */
    uint32_t condition_count, unmet_count;
    uint32_t launched; /* Containers that have a node. */
    struct resources taken[LINE_COUNT];
    bool admitted;                  /* Past the limits on running jobs and on masters. */
    struct resources master_charge; /* What it counts against the master limit while admitted. */
    struct heap_item in_gate;
    struct saved_slot saved;
    UT_hash_handle hh;
    struct job_record record;
};

enum victim_kind { VICTIM_HOLD, VICTIM_OWNER, VICTIM_MASTER, VICTIM_KIND_COUNT };

struct lane {
    struct shape *shape;
    struct member *member;
    size_t batch_count;
    struct lane_standing {
        struct heap batches;
        int64_t tickets;
        struct heap_item in_member;
        struct ticket head;
        bool passed; /* By the walk that is under way. */
    } standing[LINE_COUNT];
    uint64_t fresh_round; /* The last round in which it gained tickets or was served. */

    /* Room set aside bit by bit for whichever ticket is at its head. */
    struct node *gather_node;
    struct resources gathered;
    struct lane *gather_prev, *gather_next;
    uint64_t backfill_serial; /* 0 until a container starts in this hold. */

    struct heap victims[VICTIM_KIND_COUNT]; /* Its containers that have guaranteed room. */
    size_t host_cursor;                     /* See plan_hosts.c. */

    UT_hash_handle hh;
};

/* A queue's or member's place in a line. */
struct walk_place {
    struct heap below;
    struct heap_item item;
    bool at_limit;
    double served;
    uint64_t oldest; /* The job of the ticket that it would serve next. */
};

struct member {
    char user[NAME_SIZE];
    struct queue *queue;
    double weight;
    struct lane *lanes;
    struct resources taken[LINE_COUNT]; /* Owners and complete holds; borrowers. */
    struct resources masters;
    uint32_t job_count, admitted_count, master_job_count;
    struct heap gates[2]; /* Jobs not yet admitted, without and with a master. */
    struct walk_place walk[LINE_COUNT];
    bool rank_stale;
    bool uses_priorities; /* Now or earlier. */
    UT_hash_handle hh;
    /* What it has and could be given, kept until it changes. See fair_share.c. */
    uint64_t demand_as_of; /* One more than the cluster's `descriptions`, or 0. */
    double demand_share;
    struct resources demand;
};

struct awaited;
struct claim;
struct queue_plan;
struct reservation;

/* What rebalance.c remembers of a leaf until it changes. */
struct queue_standing {
    bool known;
    bool waits;
    bool is_owed;   /* It asks for something that fits wholly inside its guarantee. */
    bool can_spare; /* It could lose a container and still have its guarantee. */
    double level;
    int64_t balanced_until_ms; /* Nobody in it could take from another. */
    int64_t search_after_ms;   /* A long search for victims has just failed. */
};

struct queue {
    struct queue_standing standing;
    const struct queue_config *config;
    struct queue *parent, *children, *prev, *next;
    size_t depth;
    bool removed; /* No longer configured: it drains. */
    bool preemptable, stopped, bounded;
    char name[QUEUE_NAME_SIZE];
    struct resources guarantee, maximum, user_cap;

    /* A reservable queue has a plan, and hidden leaves that are not in cluster->queues. See reservation.h. */
    struct queue_plan *plan;
    struct queue *ordinary;
    struct reservation *reservation; /* Of a hidden leaf, unless it is the ordinary one. */
    struct resources hosted;         /* Borrowers sent to its nodes since the plan last changed. */

    /* Summed over the queues below. */
    struct resources taken[LINE_COUNT];
    uint32_t job_count, admitted_count;
    uint64_t pending_containers;

    struct member *members;
    struct resources masters;
    uint32_t master_user_count, gated_count;

    /* The members' demands in order, kept until one changes. See fair_share.c. */
    ARRAY(struct claim) claims;
    bool claims_known, rank_stale;
    bool passed; /* By the walk that is under way. */
    uint32_t gatherer_count;
    uint64_t waiting_shapes[LINE_COUNT];
    uint32_t waiting_lanes[LINE_COUNT][SHAPE_BITS];
    struct walk_place walk[LINE_COUNT];
};

/* What another job's result means for one that awaits it. */
struct verdict {
    uint64_t job;
    struct dependency cause;
};

struct cluster {
    struct cluster_config config;
    struct cluster_time now;
    struct resource_names names;
    struct totals_record totals;
    struct effects effects;
    uint64_t effects_generation;

    ARRAY(struct node *) nodes; /* By name. */
    uint64_t descriptions;      /* How often a node has described itself. */
    struct node *sessions;
    struct node *by_silence; /* Longest silent first; not those written off. */
    size_t live_node_count;  /* The length of that list. */
    size_t resting_count;
    uint64_t node_counts[NODE_STATE_COUNT];
    struct load_view load;
    struct resources free; /* On nodes that take work. */
    struct room_index indexes[MEASURE_COUNT];
    ARRAY(uint32_t) spare_slots; /* Of nodes that were removed. */
    ARRAY(struct node *) stale[MEASURE_COUNT];
    ARRAY(struct node *) unsettled;
    int64_t recovering_until_ms; /* From a backup, at the earliest. */
    int64_t ticked_ms, awake_since_ms, cut_off_ms;
    int64_t excused_ms;            /* All the time in which the shell did not listen. */
    int64_t reconnecting_until_ms; /* After a restart, nobody is demoted for room that is about to return. */

    struct queue root;
    struct queue_config root_config, removed_config;
    ARRAY(struct queue *) queues; /* By name. */
    struct shape *shapes;
    struct job *jobs;
    struct container *containers;
    struct resources requested; /* By all unfinished containers. Bounds every other sum. */
    struct resources pending_requested;
    uint64_t launch_serial;
    struct node_filter *filters;
    struct awaited *awaited;
    ARRAY(struct verdict) verdicts; /* Those of the cascade that is under way. */

    ARRAY(struct queue *) busy_queues; /* Leaves that have jobs. */
    ARRAY(struct member *) stale_members, members_at_limit;
    ARRAY(struct queue *) stale_queues, passed_queues;
    uint64_t shape_bits, hopeless_shapes;
    ARRAY(struct lane *) passed_lanes;
    bool capacity_changed;  /* So guarantees and maximums are stale. */
    bool shares_changed;    /* So every rank is stale. */
    struct lane *gatherers; /* Longest without a turn first. */
    size_t gatherer_count, hold_count;
    size_t limited_count; /* Over all shapes. */
    uint64_t backfill_serial;
    struct heap backoff;
    size_t gated_count;
    bool wants_walk[LINE_COUNT];
    uint64_t round;  /* How often the line has come to stand still. */
    bool room_freed; /* In this round. */
    int64_t walk_again_ms;
    uint64_t walk_serial, search_serial;
    size_t search_steps;
    ARRAY(struct queue *) donors; /* Leaves over their guarantee, while rebalancing. */

    ARRAY(struct queue_plan *) plans;
    ARRAY(struct reservation *) reservations; /* By id. */
    struct heap reservation_changes;
    int64_t followed_s;

    struct label_names labels;
};

/* Whether users see it as a leaf. */
static inline bool queue_looks_like_leaf(const struct queue *queue)
{
    return !queue->children || queue->plan;
}

/* For such a queue, where its jobs without a reservation go. */
static inline struct queue *queue_ordinary_leaf(struct queue *queue)
{
    return queue->plan ? queue->ordinary : queue;
}

/* The queue by which users know a leaf. */
static inline const struct queue *queue_as_seen(const struct queue *leaf)
{
    return leaf->parent->plan ? leaf->parent : leaf;
}

static inline const struct resources *lane_request(const struct lane *lane)
{
    return &lane->shape->need.amounts;
}

static inline const struct resources *container_request(const struct container *container)
{
    return lane_request(container->batch->lane);
}

static inline bool batch_is_master(const struct batch *batch)
{
    return batch->job->record.master && batch->record.first_index == 0;
}

/* How many of the job's containers have a lower index. */
static inline uint32_t job_position(const struct job *job, uint32_t index)
{
    return job->array.count ? ranges_rank(&job->array, index) : index;
}

static inline uint32_t batch_unstarted(const struct batch *batch)
{
    const struct batch_record *record = &batch->record;
    return record->cancelled
               ? 0
               : job_position(batch->job, record->end_index) - job_position(batch->job, record->next_index);
}

/* How many more of its containers may start now. */
static inline uint32_t job_free_slots(const struct job *job)
{
    uint32_t most = job->record.held                  ? 0
                    : job->record.policy.max_parallel ? job->record.policy.max_parallel
                                                      : UINT32_MAX;
    return most > job->launched ? most - job->launched : 0;
}

static inline struct resources with_default_request(const struct cluster *cluster, struct resources request)
{
    if (request.of[RESOURCE_CPU] == 0)
        request.of[RESOURCE_CPU] = cluster->config.default_request.cpu_milli;
    if (request.of[RESOURCE_MEMORY] == 0)
        request.of[RESOURCE_MEMORY] = cluster->config.default_request.memory_bytes;
    return request;
}
