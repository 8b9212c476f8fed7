/* Think of a level rising: each user gets weight x level of the cluster, in the proportions of their demand,
 * until that demand is met. The level stops where some resource runs out. Placing containers changes no
 * demand, so the users stay sorted while it happens, and each question is a binary search. */
#include "allocator/core/fair_share.h"

#include <math.h>

#include "allocator/core/line.h"
#include "allocator/core/queue.h"

struct claim {
    double met_at;                     /* The level at which this user's demand is met. */
    double before[RESOURCE_KINDS_MAX]; /* The demands of the users before it. At first, its own. */
    double rate[RESOURCE_KINDS_MAX];   /* What it and those after it take per unit of level. */
};

double member_share(const struct cluster *cluster, const struct member *member, enum line line)
{
    return resources_dominant_share(&member->taken[line], &cluster->load.capacity) / member->weight;
}

static struct resources demand_of(struct cluster *cluster, const struct member *member)
{
    struct resources demand = member->taken[LINE_OWN];
    for (const struct lane *lane = member->lanes; lane; lane = lane->hh.next) {
        int64_t tickets = lane->standing[LINE_OWN].tickets;
        if (tickets == 0 || !resources_fit(lane_request(lane), &member->queue->maximum) ||
            !shape_is_possible(cluster, lane->shape))
            continue;
        struct resources left = resources_excess(&member->queue->user_cap, &demand);
        int64_t allowed = resources_count_fitting(lane_request(lane), &left);
        resources_add_times(&demand, lane_request(lane), tickets < allowed ? tickets : allowed);
    }
    return demand;
}

static void learn_demand(struct cluster *cluster, struct member *member)
{
    if (member->demand_as_of == cluster->descriptions + 1 && !cluster->shares_changed)
        return;
    member->demand_as_of = cluster->descriptions + 1;
    member->demand = demand_of(cluster, member);
    member->demand_share =
        resources_dominant_share(&member->demand, &cluster->load.capacity) / member->weight;
}

static int compare_claims(const void *a, const void *b)
{
    double first = ((const struct claim *)a)->met_at, second = ((const struct claim *)b)->met_at;
    return (first > second) - (first < second);
}

static void add_claim(const struct cluster *cluster, struct queue *queue, const struct resources *demand,
                      double met_at)
{
    if (met_at == 0)
        return;
    struct claim *claim = ARRAY_ADD(&queue->claims);
    claim->met_at = met_at;
    for (size_t kind = 0; kind < resource_kind_count(&cluster->names); kind++)
        claim->before[kind] = cluster->load.capacity.of[kind] > 0 ? (double)demand->of[kind] : 0;
}

static void sort_claims(struct cluster *cluster, struct queue *queue, const char *greedy)
{
    size_t kinds = resource_kind_count(&cluster->names);
    queue->claims_known = true;
    queue->claims.count = 0;
    if (greedy)
        add_claim(cluster, queue, &cluster->load.capacity,
                  resources_are_zero(&cluster->load.capacity) ? 0 : 1 / member_weight(queue, greedy));
    for (struct member *member = queue->members; member; member = member->hh.next) {
        learn_demand(cluster, member);
        if (!greedy || strcmp(member->user, greedy) != 0)
            add_claim(cluster, queue, &member->demand, member->demand_share);
    }
    struct claim *claims = queue->claims.items;
    size_t count = queue->claims.count;
    if (count > 1)
        qsort(claims, count, sizeof *claims, compare_claims);
    for (size_t kind = 0; kind < kinds; kind++) {
        double rate = 0, sum = 0;
        for (size_t i = count; i-- > 0;)
            claims[i].rate[kind] = rate += claims[i].before[kind] / claims[i].met_at;
        for (size_t i = 0; i < count; i++) {
            double own = claims[i].before[kind];
            claims[i].before[kind] = sum;
            sum += own;
        }
    }
}

/* Where a resource would run out if this claim and those after it never stopped growing. */
static double exhausted_at(const struct claim *claim, const struct resources *reach, size_t kinds)
{
    double level = INFINITY;
    for (size_t kind = 0; kind < kinds; kind++)
        if (claim->rate[kind] > 0)
            level = fmin(level, ((double)reach->of[kind] - claim->before[kind]) / claim->rate[kind]);
    return level;
}

double fair_level(struct cluster *cluster, struct queue *queue, const struct resources *reach)
{
    size_t kinds = resource_kind_count(&cluster->names);
    if (!queue->claims_known)
        sort_claims(cluster, queue, NULL);
    size_t low = 0, high = queue->claims.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct claim *claim = &queue->claims.items[middle];
        if (exhausted_at(claim, reach, kinds) >= claim->met_at * (1 - 1e-12))
            low = middle + 1;
        else
            high = middle;
    }
    return low < queue->claims.count ? fmax(0, exhausted_at(&queue->claims.items[low], reach, kinds))
                                     : INFINITY;
}

double fair_level_if_greedy(struct cluster *cluster, struct queue *queue, const struct resources *reach,
                            const char *user)
{
    sort_claims(cluster, queue, user);
    double level = fair_level(cluster, queue, reach);
    queue->claims_known = false;
    return level;
}

struct resources fair_limit(const struct cluster *cluster, const struct queue *queue, double weight,
                            double level, const struct resources *reach)
{
    double floor =
        queue->config->min_user_percent / 100 * resources_dominant_share(reach, &cluster->load.capacity);
    struct resources limit =
        scaled_up(cluster, &cluster->load.capacity, fmin(1, fmax(level * weight, floor)));
    resources_cap(&limit, &queue->user_cap);
    return limit;
}
