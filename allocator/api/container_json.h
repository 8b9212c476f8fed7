/* Containers as the caller may see them. Each of these replies with the error when it returns false. */
#pragma once

#include "allocator/api/job_json.h"

/* Adds `containers` and `next`. */
bool containers_render(struct request *request, cJSON *object, const struct stored_job *job,
                       struct container_page page);
/* With its attempts. */
bool container_render(struct request *request, cJSON *object, const struct stored_job *job,
                      const struct container_record *container);
