/* Copying a container's output to ours, byte for byte, through its evictions and restarts. */
#pragma once

#include "allocator/cli/client.h"

/* Set the first three and call follower_seek. After -EINTR a call can be repeated, and loses nothing. */
struct follower {
    struct client *client;
    const char *job_id;
    bool json; /* Print the API's pieces, one a line, instead of the bytes. */

    cJSON *job; /* As last seen, with this container first on its page. The caller frees it. */
    int64_t index;
    int64_t attempt;
    int64_t offsets[2];
    bool restarting;            /* The next start is to be announced as a restart. */
    int64_t started_containers; /* How many of those sought so far had started. */
    char waiting_code[64];      /* The last reason for waiting that was announced. */
};

/* Moves to the start of an attempt of the first container from `index` on, since an array has gaps. Attempt 0
 * is the latest. */
int follower_seek(struct follower *follower, int64_t index, int64_t attempt, struct err *err);
const cJSON *follower_container(const struct follower *follower);
/* Call it once for each container, when done with it: whether a later one can have any output. */
bool follower_has_more(struct follower *follower);
/* Says which containers the job has instead. Returns -ENOENT. */
int follower_refuse_index(const struct follower *follower, int64_t index, struct err *err);
/* Says where the output is, if it goes to files and so cannot be followed. */
void follower_note_files(const cJSON *job);

/* Copies what the attempt has printed so far. */
int follower_copy(struct follower *follower, struct err *err);
/* Copies until the container has its result, and says on standard error why it waits or restarts. */
int follower_follow(struct follower *follower, struct err *err);
/* Waits until the whole job has finished. */
int follower_await_job(struct follower *follower, struct err *err);
