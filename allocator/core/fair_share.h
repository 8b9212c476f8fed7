/* User limits: the weighted max-min fair share of what a queue can reach, by dominant resource. */
#pragma once

#include "allocator/core/model.h"

/* The dominant share of the cluster that a user of weight 1 gets when `reach` is divided among the queue's
 * users, given what each has and asks for. Infinite if there is enough for all. */
double fair_level(struct cluster *cluster, struct queue *queue, const struct resources *reach);

/* The same if this user, a member or not, asked for the whole cluster. */
double fair_level_if_greedy(struct cluster *cluster, struct queue *queue, const struct resources *reach,
                            const char *user);
/* That level as amounts for one user, between the queue's floor and its cap. */
struct resources fair_limit(const struct cluster *cluster, const struct queue *queue, double weight,
                            double level, const struct resources *reach);
/* What the user has in this line, as a dominant share of the cluster per unit of weight. */
double member_share(const struct cluster *cluster, const struct member *member, enum line line);

static inline bool is_over_limit(const struct resources *taken, const struct resources *limit)
{
    return !resources_fit(taken, limit);
}

/* Under its limit, a user gets one more container even if that one passes it. */
static inline bool is_under_limit(const struct resources *taken, const struct resources *limit)
{
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        if (taken->of[kind] > 0 && taken->of[kind] >= limit->of[kind])
            return false;
    return true;
}
