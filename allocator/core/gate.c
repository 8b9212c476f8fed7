#include "allocator/core/gate.h"

#include <math.h>

#include "allocator/core/line.h"
#include "allocator/core/plan_queue.h"
#include "allocator/core/queue.h"

static struct job *job_at(const struct heap_item *item)
{
    return OWNER_OF(item, struct job, in_gate);
}

static bool gate_order(const struct heap_item *a, const struct heap_item *b)
{
    const struct job_record *first = &job_at(a)->record, *second = &job_at(b)->record;
    return first->priority != second->priority ? first->priority > second->priority : first->id < second->id;
}

/* The larger of the guarantee and the reach: a share of the maximum could be all that a busy cluster leaves
 * it. A reservation counts at its peak, so that its masters can start before it has grown. */
static struct resources master_base(const struct cluster *cluster, const struct queue *queue)
{
    if (queue->reservation)
        return *queue_full_size(queue);
    struct resources base = queue_reach(cluster, queue);
    resources_raise(&base, &queue->guarantee);
    return base;
}

struct resources queue_master_limit(const struct cluster *cluster, const struct queue *queue)
{
    struct resources base = master_base(cluster, queue);
    return scaled_up(cluster, &base, queue->config->max_master_percent / 100);
}

struct resources user_master_limit(const struct cluster *cluster, const struct queue *queue)
{
    struct resources base = master_base(cluster, queue);
    base = scaled_up(cluster, &base,
                     fmax(1 / fmax(1, queue->master_user_count), queue->config->min_user_percent / 100));
    resources_cap(&base, &queue->user_cap);
    return scaled_up(cluster, &base, queue->config->max_master_percent / 100);
}

/* The first master always passes, or a small queue could never start one. */
static bool master_passes(const struct resources *masters, const struct resources *request,
                          struct resources limit)
{
    resources_subtract(&limit, masters);
    return resources_are_zero(masters) || resources_fit(request, &limit);
}

enum gate_limit gate_check(const struct cluster *cluster, const struct job *job, const struct queue **where)
{
    const struct member *member = job->member;
    const struct queue *leaf = member->queue;
    for (*where = leaf; *where; *where = (*where)->parent)
        if ((*where)->config->limits.running && (*where)->admitted_count >= (*where)->config->limits.running)
            return GATE_QUEUE_JOBS;
    *where = leaf;
    if (leaf->config->limits.running_per_user &&
        member->admitted_count >= leaf->config->limits.running_per_user)
        return GATE_USER_JOBS;
    if (!job->record.master)
        return GATE_OPEN;
    if (!master_passes(&leaf->masters, &job->master_charge, queue_master_limit(cluster, leaf)))
        return GATE_QUEUE_MASTERS;
    if (!master_passes(&member->masters, &job->master_charge, user_master_limit(cluster, leaf)))
        return GATE_USER_MASTERS;
    return GATE_OPEN;
}

static void count_admitted(struct job *job, int sign)
{
    void (*apply)(struct resources *, const struct resources *) =
        sign > 0 ? resources_add : resources_subtract;
    struct member *member = job->member;
    job->admitted = sign > 0;
    member->admitted_count += (uint32_t)sign;
    apply(&member->masters, &job->master_charge);
    apply(&member->queue->masters, &job->master_charge);
    for (struct queue *queue = member->queue; queue; queue = queue->parent)
        queue->admitted_count += (uint32_t)sign;
}

static void count_gated(struct cluster *cluster, struct job *job, int sign)
{
    (sign > 0 ? heap_place : heap_remove)(&job->member->gates[job->record.master], &job->in_gate, gate_order);
    job->member->queue->gated_count += (uint32_t)sign;
    cluster->gated_count += (size_t)sign;
}

static void admit(struct cluster *cluster, struct job *job)
{
    count_gated(cluster, job, -1);
    count_admitted(job, 1);
    line_update_job(cluster, job);
}

static bool stays_outside(const struct job *job)
{
    return job->record.awaiting || (job->record.held && job->launched == 0);
}

static bool has_entered(const struct job *job)
{
    return job->admitted || job->in_gate.position != 0;
}

void gate_enter(struct cluster *cluster, struct job *job, bool admitted_before)
{
    struct member *member = job->member;
    const struct queue *where;
    if (stays_outside(job))
        return;
    if (job->record.master) {
        queues_follow_capacity(cluster);
        job->master_charge = *lane_request(job->batches->lane);
        member->queue->master_user_count += member->master_job_count++ == 0;
    }
    count_gated(cluster, job, 1);
    if (admitted_before || (cluster->gated_count == 1 && gate_check(cluster, job, &where) == GATE_OPEN))
        admit(cluster, job);
    cluster->wants_walk[LINE_OWN] = true;
}

void gate_leave(struct cluster *cluster, struct job *job)
{
    struct member *member = job->member;
    if (!has_entered(job))
        return;
    if (job->admitted)
        count_admitted(job, -1);
    else
        count_gated(cluster, job, -1);
    if (job->record.master)
        member->queue->master_user_count -= --member->master_job_count == 0;
    cluster->wants_walk[LINE_OWN] = true;
}

void gate_review(struct cluster *cluster, struct job *job, bool admitted_before)
{
    if (!has_entered(job)) {
        gate_enter(cluster, job, admitted_before);
    } else if (stays_outside(job)) {
        gate_leave(cluster, job);
        line_update_job(cluster, job);
    }
}

void gate_reorder(struct job *job)
{
    if (job->in_gate.position)
        heap_place(&job->member->gates[job->record.master], &job->in_gate, gate_order);
}

static int compare_age(const void *a, const void *b)
{
    uint64_t first = (*(struct job *const *)a)->record.id, second = (*(struct job *const *)b)->record.id;
    return (first > second) - (first < second);
}

/* One round: the first job at each gate, oldest first. Returns whether any passed. */
static bool admit_heads(struct cluster *cluster)
{
    ARRAY(struct job *) heads = {0};
    ARRAY_FOREACH (queue, &cluster->busy_queues)
        for (struct member *member = (*queue)->gated_count ? (*queue)->members : NULL; member;
             member = member->hh.next)
            for (size_t gate = 0; gate < COUNT_OF(member->gates); gate++)
                if (heap_top(&member->gates[gate]))
                    ARRAY_PUSH(&heads, job_at(heap_top(&member->gates[gate])));
    if (heads.count > 1)
        qsort(heads.items, heads.count, sizeof *heads.items, compare_age);
    size_t gated = cluster->gated_count;
    const struct queue *where;
    ARRAY_FOREACH (job, &heads)
        if (gate_check(cluster, *job, &where) == GATE_OPEN)
            admit(cluster, *job);
    ARRAY_FREE(&heads);
    return cluster->gated_count < gated;
}

void gates_open(struct cluster *cluster)
{
    queues_follow_capacity(cluster);
    while (cluster->gated_count > 0 && admit_heads(cluster))
        continue;
}
