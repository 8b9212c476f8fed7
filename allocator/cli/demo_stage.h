/* The demo's private cluster: setting it up, acting on it, watching it, and leaving nothing behind. */
#pragma once

#include "allocator/cli/demo_work.h"
#include "allocator/cli/local_cluster.h"

enum part { PART_DATABASE, PART_WEB, PART_BATCH, PART_COUNT };

struct part_spec {
    const char *name, *class, *role;
    int count;
    double cpus;
    int memory_mib; /* Asked for. */
    int uses_mib;
};

struct stage {
    char *folder;
    int cues[CUE_COUNT];
    bool cluster_started;
    struct local_cluster cluster;
    /* As of the last look. A job is NULL until it has been submitted. */
    cJSON *status;
    cJSON *jobs[PART_COUNT];
};

/* Call stage_clear even after a failure. */
int stage_set(struct stage *stage, const char *const *agent_arguments, int interrupt_fd, struct err *err);
int stage_clear(struct stage *stage, struct err *err);

int stage_submit(struct stage *stage, enum part part, const struct part_spec *spec, struct err *err);
void stage_cue(struct stage *stage, enum cue cue);
/* Reads the status and the jobs afresh. Fails if a daemon or a job has. */
int stage_look(struct stage *stage, struct err *err);
/* Looks until `reached` holds. -ETIMEDOUT, naming `what` was to happen, if it does not. */
int stage_await(struct stage *stage, bool (*reached)(const struct stage *), int64_t timeout_ms,
                const char *what, struct err *err);
const cJSON *stage_container(const struct stage *stage, enum part part, int index);
