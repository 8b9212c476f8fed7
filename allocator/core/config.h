/* The allocator's policy settings, as the shell reads them from the configuration file. */
#pragma once

#include "allocator/core/records.h"

enum { QUEUES_MAX = 10000, QUEUE_DEPTH_MAX = 8, QUOTA_WINDOW_S_MAX = 31 * 24 * 3600 };

enum share_form { SHARE_UNSET, SHARE_FRACTION, SHARE_AMOUNT };

struct share {
    enum share_form form;
    double fraction; /* Of the parent's guarantee, or of its maximum. */
    struct resource_spec amount;
};

struct user_weight {
    char user[NAME_SIZE];
    double weight;
};

/* Names users, "@group"s or "*". */
struct access_list {
    bool given; /* If not, the parent's list decides. */
    ARRAY(char *) entries;
};

/* Zero means no limit. */
struct job_limits {
    uint32_t jobs, jobs_per_user;       /* Unfinished ones: more are refused. */
    uint32_t running, running_per_user; /* More wait. */
};

/* What one user may book of a plan, in each resource. */
struct booking_quota {
    double max_percent;     /* At any instant. */
    double average_percent; /* Over any stretch of window_s. */
    int64_t window_s;
};

struct queue_config {
    char name[QUEUE_NAME_SIZE]; /* The dotted path. */
    int line;                   /* In the file, for messages. */
    struct share guarantee, maximum;
    double min_user_percent;
    double user_limit_factor; /* 0: none. */
    double max_master_percent;
    bool preemptable; /* False covers the queues below it too, as does stopped. */
    bool stopped;
    bool fair;       /* Least served first, instead of oldest first. */
    bool reservable; /* For a leaf: its guarantee can be booked ahead. */
    struct booking_quota quota;
    struct job_limits limits;
    ARRAY(struct user_weight) weights;
    struct access_list submit, administer;
};

struct queue_mapping {
    char who[NAME_SIZE + 1]; /* A user, "@group" or "*". */
    char queue[QUEUE_NAME_SIZE];
    int line;
};

struct cluster_config {
    int64_t node_timeout_ms;
    struct usage default_request; /* For whichever of the two a job leaves out. */
    struct usage min_allocation;
    ARRAY(struct queue_config) queues;          /* None: one queue, "default". */
    ARRAY(struct queue_mapping) default_queues; /* The first that matches. */
};

/* A user, with the groups that the shell found for them. */
struct principal {
    const char *user;
    size_t group_count;
    const char *const *groups;
};

struct cluster_config cluster_config_default(void);
struct queue_config queue_config_default(const char *name);
void cluster_config_copy(struct cluster_config *copy, const struct cluster_config *config);
void cluster_config_free(struct cluster_config *config);

/* What can be told without knowing the nodes. A message about a queue starts with "line N: ". */
int cluster_config_check(const struct cluster_config *config, struct err *err);

/* Whether an entry of an access list or a mapping names this user. */
bool principal_matches(const struct principal *principal, const char *entry);
/* Cuts "a.b" to "a", and "a" to "". */
void queue_name_to_parent(char *name);
