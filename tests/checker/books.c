#include <errno.h>
#include <inttypes.h>

#include "allocator/core/node.h"
#include "allocator/core/recovery.h"
#include "tests/checker/checker.h"

static bool same(const struct resources *a, const struct resources *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

struct node_sums {
    struct resources owned, held, borrowed;
};

static struct node_sums sum_node(const struct node *node)
{
    struct node_sums sums = {0};
    const struct container *container;
    DL_FOREACH2 (node->containers, container, node_next)
        resources_add(container->record.borrower ? &sums.borrowed : &sums.owned,
                      container_request(container));
    DL_FOREACH2 (node->holds, container, hold_next)
        resources_add(&sums.held, container_request(container));
    if (node->gatherer)
        resources_add(&sums.held, &node->gatherer->gathered);
    return sums;
}

struct resources checked_free_room(const struct node *node)
{
    struct node_sums sums = sum_node(node);
    struct resources room = node->capacity.amounts;
    resources_subtract(&room, &sums.owned);
    resources_subtract(&room, &sums.held);
    return room;
}

static int check_nodes(const struct cluster *cluster, struct err *err)
{
    struct resources capacity = {0}, free_room = {0};
    ARRAY_FOREACH (slot, &cluster->nodes) {
        const struct node *node = *slot;
        struct node_sums sums = sum_node(node);
        struct resources room = checked_free_room(node);
        REQUIRE(same(&sums.owned, &node->owned) && same(&sums.held, &node->held) &&
                    same(&sums.borrowed, &node->borrowed),
                "the sums of node %s are not those of its containers", node_name(node));
        for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
            REQUIRE(room.of[kind] >= 0, "owners and holds exceed node %s", node_name(node));
        REQUIRE(node->session || resources_are_zero(&node->held), "room is held on absent node %s",
                node_name(node));
        if (node->record.state != NODE_LOST)
            resources_add(&capacity, &node->capacity.amounts);
        if (node_is_open(node))
            resources_add(&free_room, &room);
    }
    REQUIRE(same(&capacity, &cluster->load.capacity), "the cluster's capacity is not that of its nodes");
    REQUIRE(same(&free_room, &cluster->free), "the cluster's free room is not that of its nodes");
    return 0;
}

static int check_job(const struct cluster *cluster, const struct job *job, struct resources *pending,
                     struct err *err)
{
    struct job_counts counts = job->record.counts;
    struct resources taken[LINE_COUNT] = {0};
    uint64_t id = job->record.id;
    counts.pending = counts.guaranteed = counts.opportunistic = 0;
    int64_t tickets = 0, waiting = 0, launched = 0;
    const struct batch *batch;
    DL_FOREACH (job->batches, batch) {
        counts.pending += batch_unstarted(batch);
        resources_add_times(pending, lane_request(batch->lane), batch_unstarted(batch));
        tickets += batch->standing[LINE_OWN].tickets;
        waiting += batch_unstarted(batch);
    }
    const struct container *container;
    DL_FOREACH2 (job->containers, container, job_next) {
        const struct live_record *record = &container->record;
        bool owner = container->node && !record->borrower;
        REQUIRE(!container->hold || (container->node && record->borrower),
                "job %" PRIu64 " has a needless hold", id);
        REQUIRE(job->record.class != CLASS_OPPORTUNISTIC || !(owner || container->hold),
                "opportunistic job %" PRIu64 " has guaranteed room", id);
        REQUIRE((record->state == STATE_RUNNING) == (record->pid != 0), "job %" PRIu64 " runs without a pid",
                id);
        if (owner || container->hold)
            resources_add(&taken[LINE_OWN], container_request(container));
        else if (container->node && record->stopping != END_CANCELLED)
            tickets--;
        waiting += !container->node && !container->awaits_retry;
        launched += container->node != NULL;
        if (container->node && record->borrower)
            resources_add(&taken[LINE_BORROW], container_request(container));
        if (record->state == STATE_PENDING)
            resources_add(pending, container_request(container));
        (*(record->state == STATE_PENDING ? &counts.pending
           : owner                        ? &counts.guaranteed
                                          : &counts.opportunistic))++;
    }
    int64_t most = job->record.policy.max_parallel;
    if (!job->record.held)
        tickets -= most && most - launched < waiting ? most - launched : waiting;
    REQUIRE(launched == job->launched, "job %" PRIu64 " miscounts what it has launched", id);
    bool in_line = job->admitted && job->record.class != CLASS_OPPORTUNISTIC &&
                   (!job->record.master || job->record.started_ms);
    REQUIRE(!in_line || job_is_in_doubt(cluster, id) || tickets == 0,
            "job %" PRIu64 " has the wrong number of tickets", id);
    REQUIRE(memcmp(&counts, &job->record.counts, sizeof counts) == 0, "job %" PRIu64 " is miscounted", id);
    REQUIRE(counts.pending + counts.guaranteed + counts.opportunistic + counts.succeeded + counts.failed +
                    counts.cancelled ==
                job->record.container_count,
            "job %" PRIu64 " has lost or gained a container", id);
    REQUIRE(same(&taken[LINE_OWN], &job->taken[LINE_OWN]) &&
                same(&taken[LINE_BORROW], &job->taken[LINE_BORROW]),
            "the sums of job %" PRIu64 " are not those of its containers", id);
    return 0;
}

static int check_member(const struct cluster *cluster, const struct member *member, struct err *err)
{
    struct resources taken[LINE_COUNT] = {0};
    uint32_t jobs = 0, admitted = 0;
    for (const struct job *job = cluster->jobs; job; job = job->hh.next) {
        if (job->member != member)
            continue;
        jobs++;
        admitted += job->admitted;
        for (size_t line = 0; line < LINE_COUNT; line++)
            resources_add(&taken[line], &job->taken[line]);
    }
    REQUIRE(jobs == member->job_count && admitted == member->admitted_count &&
                same(&taken[LINE_OWN], &member->taken[LINE_OWN]) &&
                same(&taken[LINE_BORROW], &member->taken[LINE_BORROW]),
            "the sums of user %s are not those of the user's jobs", member->user);
    return 0;
}

static int check_queue(const struct cluster *cluster, const struct queue *queue, struct err *err)
{
    struct resources taken[LINE_COUNT] = {0}, promised = {0};
    uint32_t jobs = 0;
    int rc;
    for (const struct member *member = queue->members; member; member = member->hh.next) {
        if ((rc = check_member(cluster, member, err)) < 0)
            return rc;
        jobs += member->job_count;
        for (size_t line = 0; line < LINE_COUNT; line++)
            resources_add(&taken[line], &member->taken[line]);
    }
    const struct queue *child;
    DL_FOREACH (queue->children, child) {
        if ((rc = check_queue(cluster, child, err)) < 0)
            return rc;
        jobs += child->job_count;
        resources_add(&promised, &child->guarantee);
        for (size_t line = 0; line < LINE_COUNT; line++)
            resources_add(&taken[line], &child->taken[line]);
    }
    REQUIRE(jobs == queue->job_count && same(&taken[LINE_OWN], &queue->taken[LINE_OWN]) &&
                same(&taken[LINE_BORROW], &queue->taken[LINE_BORROW]),
            "the sums of queue '%s' are not those below it", queue->name);
    REQUIRE(resources_fit(&promised, &queue->guarantee), "queue '%s' promises more than it has", queue->name);
    return 0;
}

int check_books(const struct cluster *cluster, struct err *err)
{
    struct resources pending = {0};
    int rc = check_nodes(cluster, err);
    for (const struct job *job = cluster->jobs; job && rc == 0; job = job->hh.next)
        rc = check_job(cluster, job, &pending, err);
    if (rc < 0 || (rc = check_terms(cluster, err)) < 0)
        return rc;
    REQUIRE(same(&pending, &cluster->pending_requested), "the pending requests are miscounted");
    return check_queue(cluster, &cluster->root, err);
}
