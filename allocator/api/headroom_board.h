/* Shares headroom among those who ask the same, and wakes them when it changes.
 *
 * An evaluation walks every node. So each distinct question is evaluated at most once for each turn in which
 * the core changed, and those that are waited on are redone in short slices with pauses between. */
#pragma once

#include <uthash.h>

#include "allocator/api/groups.h"
#include "allocator/api/waiting.h"
#include "allocator/core/view.h"

/* A hash key: zero all of it first. */
struct headroom_question {
    char user[NAME_SIZE];
    char queue[QUEUE_NAME_SIZE]; /* Empty: the user's default one. */
    uint64_t reservation;
    struct job_labels labels;
    bool sized;
    struct resource_spec size;
};

struct headroom_entry {
    struct headroom_question question;
    struct topic topic; /* Woken when the version changes, or the queue goes. */
    int rc;
    struct err err;
    struct headroom_view view; /* Its `queue` points at the copy below. */
    char queue[QUEUE_NAME_SIZE];

    group_list groups;
    uint64_t generation;
    struct headroom_entry *prev, *next;
    UT_hash_handle hh;
};

/* The present answer. It lasts until the step returns. */
const struct headroom_entry *headroom_board_ask(struct api *api, const struct headroom_question *question);

void headroom_board_open(struct api *api);
/* Leaves the timer to be closed. */
void headroom_board_close(struct api *api);
