/* Watches the core make one decision, and checks whom it passed over and whom it demoted. */
#include <inttypes.h>

#include "allocator/core/gate.h"
#include "allocator/core/hold.h"
#include "allocator/core/line.h"
#include "allocator/core/queue.h"
#include "allocator/core/reservation.h"
#include "tests/sim/sim.h"

/* A ticket as it stood before the decision. */
struct waiter {
    const struct batch *batch;
    struct ticket ticket;
    int64_t tickets;
    bool could_own, was_gathering;
    struct resources user_had;
    double levels[QUEUE_DEPTH_MAX + 3]; /* By depth. */
};

struct waiters {
    ARRAY(struct waiter) all;
};

static struct waiters find_waiters(const struct cluster *cluster)
{
    struct waiters waiters = {0};
    for (const struct job *job = cluster->jobs; job; job = job->hh.next) {
        for (const struct batch *batch = job->batches; batch; batch = batch->next) {
            if (batch->standing[LINE_OWN].tickets == 0)
                continue;
            struct waiter *waiter = ARRAY_ADD(&waiters.all);
            *waiter = (struct waiter){.batch = batch,
                                      .ticket = batch->standing[LINE_OWN].ticket,
                                      .tickets = batch->standing[LINE_OWN].tickets,
                                      .could_own = checked_lane_could_own(cluster, batch->lane),
                                      .was_gathering = batch->lane->gather_node != NULL,
                                      .user_had = job->member->taken[LINE_OWN]};
            for (const struct queue *queue = job->member->queue; queue; queue = queue->parent)
                waiter->levels[queue->depth] = queue_level(cluster, queue);
        }
    }
    return waiters;
}

/* A user's priorities can put an old ticket behind a newer one of their own, and then it is as new as that.
 */
static uint64_t effective_age(const struct waiters *waiters, const struct waiter *waiter)
{
    uint64_t age = waiter->ticket.job;
    ARRAY_FOREACH (other, &waiters->all)
        if (other->batch->job->member == waiter->batch->job->member && other->ticket.job > age &&
            ticket_before(&other->ticket, &waiter->ticket))
            age = other->ticket.job;
    return age;
}

/* Only where the rules leave no doubt, so that the checker need not repeat the core's fair shares. */
static bool clearly_earlier(const struct waiters *waiters, const struct waiter *a, const struct waiter *b)
{
    const struct member *first = a->batch->job->member, *second = b->batch->job->member;
    const struct job_record *a_job = &a->batch->job->record, *b_job = &b->batch->job->record;
    if (first == second)
        return a_job->priority != b_job->priority ? a_job->priority > b_job->priority
                                                  : !first->queue->config->fair && a_job->id < b_job->id;
    if (first->queue == second->queue)
        return first->weight >= second->weight && resources_fit(&a->user_had, &b->user_had) &&
               effective_age(waiters, a) < b_job->id;
    const struct queue *mine = first->queue, *theirs = second->queue;
    while (mine->parent != theirs->parent) {
        if (mine->depth > theirs->depth)
            mine = mine->parent;
        else
            theirs = theirs->parent;
    }
    return a->levels[mine->depth] < b->levels[theirs->depth];
}

/* An earlier ticket may have gathered the room meanwhile, so ask whether it is still there. If the winner was
 * gathering, what is there now may be what it has just given up. */
static bool could_still_own(const struct cluster *cluster, const struct waiter *waiter,
                            const struct waiter *winner)
{
    const struct lane *lane = waiter->batch->lane;
    return !winner->was_gathering &&
           (lane->shape == winner->batch->lane->shape || checked_lane_could_own(cluster, lane));
}

static struct resources gathered_on(const struct node *node)
{
    return node->gatherer ? node->gatherer->gathered : (struct resources){0};
}

/* The container that the decision started in another's hold, if it did. */
static const struct container *find_backfiller(const struct cluster *cluster, uint64_t launches_before)
{
    for (const struct container *container = cluster->containers; container; container = container->hh.next)
        if (container->launch_serial > launches_before && container->backfills)
            return container;
    return NULL;
}

void schedule_one_checked(struct sim *sim)
{
    struct cluster *cluster = sim->cluster;
    reservations_follow(cluster);
    holds_settle(cluster);
    gates_open(cluster);
    struct waiters waiters = find_waiters(cluster);
    uint64_t demotions = cluster->totals.demotions, searches = cluster->search_serial;
    struct resources gathered[MACHINES_MAX];
    for (size_t i = 0; i < cluster->nodes.count; i++)
        gathered[i] = gathered_on(cluster->nodes.items[i]);
    uint64_t launches = cluster->launch_serial;
    cluster_schedule(cluster, 1);

    const struct container *backfiller = find_backfiller(cluster, launches);
    struct err err;
    if (backfiller && check_backfill(cluster, backfiller, &err) < 0)
        sim_fail(sim, "%s", err.message);
    sim->tally->backfills += backfiller != NULL;

    const struct waiter *winner = NULL;
    ARRAY_FOREACH (waiter, &waiters.all)
        if (waiter->batch->standing[LINE_OWN].tickets < waiter->tickets)
            winner = waiter;
    bool demoted = cluster->totals.demotions > demotions;
    if (demoted && !winner)
        sim_fail(sim, "someone was demoted, and nobody got the room");
    bool room_was_gathered = false;
    for (size_t i = 0; i < cluster->nodes.count; i++) {
        struct resources now = gathered_on(cluster->nodes.items[i]);
        room_was_gathered |= !resources_fit(&now, &gathered[i]);
    }
    if (demoted && winner->could_own && !room_was_gathered)
        sim_fail(sim, "someone was demoted for job %" PRIu64 ", which had room already", winner->ticket.job);
    sim->tally->grants_checked += winner != NULL;
    ARRAY_FOREACH (waiter, &waiters.all)
        if (winner && !backfiller && cluster->search_serial == searches && waiter->could_own &&
            clearly_earlier(&waiters, waiter, winner) && could_still_own(cluster, waiter, winner))
            sim_fail(sim, "job %" PRIu64 " got room ahead of job %" PRIu64, winner->ticket.job,
                     waiter->ticket.job);
    ARRAY_FREE(&waiters.all);
}
