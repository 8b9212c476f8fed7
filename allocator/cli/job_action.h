/* One request for each job that the command line names. */
#pragma once

#include "allocator/cli/command.h"

struct job_action {
    const char *method;
    const char *suffix; /* Of the job's path. */
    const cJSON *body;
    void (*tell)(const cJSON *job); /* Prints the outcome, unless JSON was asked for. */
};

/* A refusal is told, makes the status STATUS_FAILED, and does not spare the other jobs. */
int job_action_run(struct invocation *call, const struct job_action *action, struct err *err);
