/* Decodes the body of POST /v1/reservations and PUT /v1/reservations/ID. */
#pragma once

#include "allocator/core/cluster.h"
#include "proto/json.h"

/* Borrows strings from the JSON that it was decoded from. */
struct reservation_request {
    const char *user, *queue; /* NULL unless the body names one. */
    struct reservation_terms terms;
    size_t stage_count;
    struct stage stages[STAGES_MAX];
};

/* `arrival_s` is for a body that has none. May change `body`. */
int reservation_request_decode(cJSON *body, int64_t arrival_s, struct reservation_request *out,
                               struct err *err);
