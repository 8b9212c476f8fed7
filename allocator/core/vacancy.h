/* How many gangs of a draft booking could begin at a given time, under the plan and its user's quotas. */
#pragma once

#include "allocator/core/timeline.h"

struct vacancies {
    struct reservation *draft;
    struct resources capacity, user_most, user_average;
    int64_t window_s; /* Of the average. 0 if the quota for an instant implies it. */
    struct rhythm rhythm;
    struct timeline everyone, user, own;
    struct timeline charged; /* `user`, and what they were served earlier. Only with a window. */
    __int128 *charged_areas; /* Amount x seconds before each of its steps. */
    int64_t work_left;       /* Steps that may still be looked at. */
};

struct vacancy {
    int64_t gangs;
    int64_t retry_s;         /* With no gangs: none can begin before this... */
    struct refusal obstacle; /* ...because of this. */
};

static inline int64_t binding_window(const struct booking_quota *quota)
{
    return quota->average_percent < quota->max_percent ? quota->window_s : 0;
}

/* For slots from `from_s` on, leaving out the booking that the draft `replaces`, if any. Returns the latest
 * end that it can judge: `to_s`, or less if too many repetitions lie in the way. */
int64_t vacancies_survey(struct vacancies *vacancies, const struct cluster *cluster,
                         struct reservation *draft, const struct reservation *replaces, int64_t from_s,
                         int64_t to_s);
void vacancies_free(struct vacancies *vacancies);
/* Call after the draft's slots have changed. */
void vacancies_count_draft(struct vacancies *vacancies);
struct vacancy vacancy_at(struct vacancies *vacancies, size_t stage, int64_t start_s);
