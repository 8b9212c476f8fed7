/* Decodes the bodies that ask for containers. It checks what can be checked without the cluster or the
 * caller. */
#pragma once

#include "allocator/core/cluster.h"
#include "proto/json.h"

/* Borrows strings from the JSON that it was decoded from. */
struct job_request {
    struct job_spec spec; /* `user` is NULL unless the body names one. */
    const char *name;
    struct program program;
    bool slurm_variables;
    ARRAY(const char *) items;
};

/* -E2BIG if the command, environment, script or items are too large; -EINVAL or -ERANGE for anything else.
 * The caller passes *out to job_request_free, also after an error. May change `body`. */
int job_request_decode(cJSON *body, struct job_request *out, struct err *err);
/* The same for POST /v1/jobs/ID/containers, over the job's own size and program. Of the spec, it gives only
 * the count and the request. */
int job_request_decode_batch(cJSON *body, const struct resource_spec *job_size,
                             const struct program *job_program, struct job_request *out, struct err *err);
void job_request_free(struct job_request *request);

/* The field `resources` of `body`, which may change, over what *request holds. */
int job_request_decode_size(cJSON *body, struct resource_spec *request, struct err *err);
