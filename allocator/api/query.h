/* A request's query parameters. Each reader leaves *out alone if the parameter is absent, and replies with
 * the error and returns false if it is bad. */
#pragma once

#include "allocator/api/request.h"

/* Refuses a parameter that is repeated, or is not in `known`, a list such as "limit, after". */
bool query_check_names(struct request *request, const char *known);

/* NULL if it is absent. */
const char *query_text(const struct request *request, const char *name);
/* Whether it is there with no value, which the others take for absent. */
bool query_is_empty(const struct request *request, const char *name);
bool query_integer(struct request *request, const char *name, int64_t least, int64_t most, int64_t *out);
/* Names with commas between them; gives a bit for each. */
bool query_choices(struct request *request, const char *name, const char *const *choices, size_t choice_count,
                   unsigned *out);

/* user, queue, state and name. */
bool query_job_filter(struct request *request, struct job_filter *out);

/* These three always set *out. A limit or a wait above what is allowed is lowered to that. */
bool query_limit(struct request *request, size_t *out);
bool query_wait(struct request *request, int64_t *out_ms);
/* limit, after and order. Asks for one row more than the page holds, which tells whether another follows. */
bool query_page(struct request *request, struct page *out);
