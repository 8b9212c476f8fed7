/* Closes the connections to the agents' port that have no session, which nanomsg would keep for ever.
 *
 * nanomsg does not say which descriptor a pipe has, but the kernel knows when each last sent. A session is
 * answered every few seconds and a stranger is rejected only once, so a connection on which this process has
 * long sent nothing is a stranger's, whatever comes in on it. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>

#include "proto/address.h"
#include "proto/complaint.h"

struct rejected_pipe;

struct strangers {
    struct address listener;
    DIR *descriptors; /* Kept open, as it is needed most when none is left. */
    int64_t next_round_ms;
    struct rejected_pipe *rejected; /* Oldest first. */
    struct complaint closed;
};

int strangers_open(struct strangers *strangers, const struct sockaddr_storage *listener, struct err *err);
void strangers_close(struct strangers *strangers);

/* Whether a rejection may be sent. Nothing else may be sent on that pipe afterwards. */
bool strangers_add(struct strangers *strangers, uint32_t pipe, int64_t now_ms);
bool strangers_have(const struct strangers *strangers, uint32_t pipe);
/* Drops old rejections. */
void strangers_forget(struct strangers *strangers, int64_t now_ms);
/* Call a few times a second while there may be strangers. Each call looks at a bounded number of descriptors.
 */
void strangers_sweep(struct strangers *strangers, int64_t now_ms);
