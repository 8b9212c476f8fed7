/* Reservations, plans and refusals as the API shows them. */
#pragma once

#include "allocator/api/request.h"
#include "allocator/core/view.h"

/* From the store. Replies with the error if it returns false. */
bool reservation_read(struct request *request, uint64_t id, struct reservation_record *out);
/* The stored record, with what the core knows of its present. Gives the number of steps in its plan. */
size_t reservation_render(const struct cluster *cluster, cJSON *object,
                          const struct reservation_record *record);

/* Each of these replies, with an error if need be. */
bool reservation_reply(struct request *request, unsigned status, uint64_t id);
void reservation_reply_plan(struct request *request, const struct queue_view *queue);
void reservation_reply_refusal(struct request *request, const struct refusal *refusal, const char *summary);
