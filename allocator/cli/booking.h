/* A reservation in words and local times, and the options of `reserve` as a request. */
#pragma once

#include "allocator/cli/command.h"
#include "allocator/cli/describe.h"

/* `old` is the reservation that the options change, or NULL. Every failure is -EINVAL. */
int booking_request(const struct invocation *call, const cJSON *old, cJSON *body, struct err *err);

/* What to add to its times for the occurrence that runs at `moment_s`, or comes next. */
int64_t booking_shift_s(const cJSON *reservation, int64_t moment_s);
/* "booked", "active", "AT RISK", "ended" or "deleted" */
const char *booking_state(const cJSON *reservation);
/* Every second of it: "1d2h30m5s". */
struct description booking_length(int64_t seconds);

void booking_print(const cJSON *reservation);
/* On standard error. `request` is the body that was refused. */
void booking_print_refusal(const cJSON *error, const cJSON *request, bool was_change);
