/* Decodes the fields of a submission that say when, where and how often its containers run. */
#pragma once

#include "allocator/core/cluster.h"
#include "proto/json.h"

int job_policy_decode(const cJSON *body, struct job_policy *out, struct err *err);
/* Borrows the names of nodes from `body`. A '%' in the array sets policy->max_parallel. The caller passes
 * *out to job_terms_free, also after an error. */
int job_terms_decode(const cJSON *body, struct job_terms *out, struct job_policy *policy, struct err *err);
void job_terms_free(struct job_terms *terms);

/* These two leave *out alone if the field is absent. */
int json_get_seconds(const cJSON *body, const char *name, int64_t *out_ms, struct err *err);
/* A name or a number. `parse` is one of shared/signals.h. */
int json_get_signal(const cJSON *body, const char *name, int (*parse)(const char *, int *, struct err *),
                    int32_t *out, struct err *err);
