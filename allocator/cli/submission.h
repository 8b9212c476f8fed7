/* Turning the command line of `run` and `submit` into a job, and that of `containers add` into workers. */
#pragma once

#include "allocator/cli/command.h"

enum { SUBMIT_PATIENCE_MS = 30000 };

struct submission {
    cJSON *body;
    char key[256];    /* Sending twice with it makes one job. */
    bool takes_input; /* `run` may pass its standard input on. */
};

extern const struct flag submission_flags[];

/* Free it even after a failure. */
int submission_prepare(const struct invocation *call, struct submission *submission, struct err *err);
/* The same for workers, which get only what the command line names. */
int submission_prepare_workers(const struct invocation *call, struct submission *submission, struct err *err);
int submission_send(struct client *client, const struct submission *submission, cJSON **job, struct err *err);
void submission_free(struct submission *submission);

/* Whether each flag has a sound value. Reads no file. */
int submission_check_flags(const struct invocation *call, struct err *err);
/* These add `resources` and `require` to a body, if the command line names any. */
int submission_add_resources(const struct invocation *call, cJSON *body, struct err *err);
int submission_add_labels(const struct invocation *call, cJSON *body, struct err *err);
