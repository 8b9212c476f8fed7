/* Jobs and containers in words. */
#pragma once

#include "allocator/cli/fields.h"
#include "shared/units.h"

struct description {
    char text[640];
};

/* Of a job or a container. */
bool has_finished(const cJSON *item);
bool has_master(const cJSON *job);

/* Its state, or "held" or "stopping" where that says more. */
const char *describe_state(const cJSON *job);
/* "job 17", or "job 17 container 2" if the job has several, or "the master of job 17". */
struct description describe_container(const cJSON *job, int64_t index);
/* How a container or an attempt ended, to follow its name: "ran out of memory: ...". */
struct description describe_end(const cJSON *ended);
/* A remark on standard error that names the container and its item, or the dependency that failed. */
void note_end(const cJSON *job, const cJSON *container);
/* "2 guaranteed, 1 pending" */
struct description describe_counts(const cJSON *job);
/* The command, quoted for a shell. The caller frees it. */
char *describe_command(const cJSON *job);
/* Its name, or else the start of its command. The caller frees it. */
char *describe_title(const cJSON *job);
/* The strings of an array, joined. The caller frees it. */
char *describe_list(const cJSON *strings, const char *separator);
/* How long a job or a container ran, or has run. Empty before its start. */
struct description describe_run_time(const cJSON *item);
/* A field of seconds, as in "1h30m". */
struct amount_text describe_seconds(const cJSON *item, const char *path);
/* "1 node", "2 nodes" */
struct description describe_count(int64_t count, const char *noun);
