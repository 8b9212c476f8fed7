/* Taking in work: new jobs, and what a master adds to or releases from its own. */
#include "allocator/core/submit.h"

#include <errno.h>
#include <inttypes.h>

#include "allocator/core/access.h"
#include "allocator/core/container.h"
#include "allocator/core/dependency.h"
#include "allocator/core/effects.h"
#include "allocator/core/gate.h"
#include "allocator/core/job.h"
#include "allocator/core/node.h"
#include "allocator/core/plan_queue.h"
#include "allocator/core/queue.h"
#include "allocator/core/why.h"
#include "shared/units.h"

enum {
    JOB_BATCHES_MAX = 10000,   /* Unfinished ones. */
    RELEASE_AHEAD_MAX = 10000, /* Releasing a container gives a record to every one before it. */
};

/* In each resource's own unit. Far above any cluster, they keep every sum inside 64 bits. */
#define BATCH_REQUEST_MAX (INT64_C(1) << 57)
#define CLUSTER_REQUEST_MAX (INT64_C(1) << 62)

static int resolve_request(struct cluster *cluster, const struct resource_spec *spec,
                           const struct job_policy *policy, bool wait_for_node, struct resources *request,
                           struct err *err)
{
    int rc = wait_for_node ? resource_names_learn(&cluster->names, spec, err) : 0;
    if (rc < 0)
        return rc;
    if (resources_from_spec(&cluster->names, spec, request, err) < 0)
        return -ENOSPC;
    *request = with_default_request(cluster, *request);
    int64_t *cpu = &request->of[RESOURCE_CPU];
    if (policy->exclusive_cores && *cpu % MILLI_PER_CPU && *cpu < BATCH_REQUEST_MAX)
        *cpu += MILLI_PER_CPU - *cpu % MILLI_PER_CPU;
    return 0;
}

int check_size(struct cluster *cluster, const struct room *need, uint32_t count, bool wait_for_node,
               struct err *err)
{
    if (count < 1 || count > JOB_CONTAINERS_MAX)
        return err_set(err, -EINVAL, "count must be from 1 to %d", JOB_CONTAINERS_MAX);
    if (!wait_for_node && !node_find(cluster, MEASURE_CAPACITY, need)) {
        explain_misfit(cluster, need, err->message, sizeof err->message);
        return -ENOSPC;
    }
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        if (need->amounts.of[kind] > BATCH_REQUEST_MAX / count ||
            need->amounts.of[kind] * count > CLUSTER_REQUEST_MAX - cluster->requested.of[kind])
            return err_set(err, -E2BIG,
                           "%" PRIu32 " containers of that size ask for more %s than can be counted", count,
                           resource_name(&cluster->names, kind));
    return 0;
}

/* For a job that can only borrow. */
static int check_lendable(struct cluster *cluster, struct room need, struct err *err)
{
    int64_t asked = need.amounts.of[RESOURCE_MEMORY], *capacity = &need.amounts.of[RESOURCE_MEMORY];
    while (*capacity - 2 * memory_reserve_of(*capacity) < asked)
        *capacity = asked + 2 * memory_reserve_of(*capacity);
    if (node_find(cluster, MEASURE_CAPACITY, &need))
        return 0;
    return err_set(err, -ENOSPC,
                   "no node can lend %s of memory: each keeps a reserve, so that takes a node of %s",
                   size_text(asked).text, size_text(*capacity).text);
}

static uint32_t jobs_of_user(const struct queue *queue, const char *user)
{
    const struct member *member = member_find(queue, user);
    uint32_t count = member ? member->job_count : 0;
    for (const struct queue *hidden = queue->children; hidden; hidden = hidden->next)
        count += jobs_of_user(hidden, user);
    return count;
}

static int find_queue(const struct cluster *cluster, const struct job_spec *spec, const struct principal *who,
                      struct queue **queue, struct err *err)
{
    if (!spec->reservation)
        return access_find_leaf(cluster, who, spec->queue, queue, err);
    struct reservation *reservation;
    int rc = access_find_followed(cluster, spec->reservation, spec->queue, &reservation, err);
    if (rc < 0)
        return rc;
    *queue = reservation->plan->queue;
    return access_check_reservation(reservation, who, spec->by_admin, err);
}

int check_queue(const struct queue *leaf, const struct queue *former, const struct principal *who,
                bool by_admin, struct err *err)
{
    if (!by_admin && !access_may_submit(leaf, who))
        return err_set(err, -EACCES, "user %s may not submit to queue '%s'", who->user, leaf->name);
    if (leaf->removed || leaf->stopped)
        return err_set(err, -ESHUTDOWN, "queue '%s' %s, and takes no new jobs", leaf->name,
                       leaf->removed ? "has been removed" : "is stopped");
    for (const struct queue *queue = leaf; queue && !queue_is_within(former, queue); queue = queue->parent)
        if (queue->config->limits.jobs && queue->job_count >= queue->config->limits.jobs)
            return err_set(err, -EDQUOT,
                           "queue '%s' is at its limit of %" PRIu32 " unfinished jobs (max_jobs)",
                           queue->name, queue->config->limits.jobs);
    uint32_t limit = leaf->config->limits.jobs_per_user;
    if (limit && jobs_of_user(leaf, who->user) >= limit)
        return err_set(err, -EDQUOT,
                       "user %s is at the limit of %" PRIu32
                       " unfinished jobs in queue '%s' (max_jobs_per_user)",
                       who->user, limit, leaf->name);
    return 0;
}

static void append_batch(struct cluster *cluster, struct job *job, uint32_t count,
                         const struct resources *request)
{
    uint32_t first = job->record.container_count;
    job->record.container_count += count;
    job_add_batch(cluster, job,
                  &(struct batch_record){job->record.id, first, first, job_end_index(job), false, *request});
}

int check_priority(int32_t priority, struct err *err)
{
    if (priority < -PRIORITY_MAX || priority > PRIORITY_MAX)
        return err_set(err, -EINVAL, "priority must be from %d to %d", -PRIORITY_MAX, PRIORITY_MAX);
    return 0;
}

static int check_policy(const struct job_spec *spec, struct err *err)
{
    const struct job_policy *policy = &spec->policy;
    if (policy->retries > RETRIES_MAX)
        return err_set(err, -EINVAL, "retries must be from 0 to %d", RETRIES_MAX);
    if (policy->retries > 0 && !spec->requeue)
        return err_set(err, -EINVAL, "a job that must never be started twice cannot have retries");
    if (spec->master && (spec->terms.array.count || policy->max_parallel || policy->retries))
        return err_set(
            err, -EINVAL,
            "a job with a master cannot have an array, max_parallel or retries: the master decides "
            "what runs");
    if (policy->exclusive_cores && spec->class == CLASS_OPPORTUNISTIC)
        return err_set(err, -EINVAL, "only owners get exclusive cores, and an opportunistic job never owns");
    return 0;
}

/* A name that no node has is more likely a slip than a node to come. */
static int check_nodes_are_known(const struct cluster *cluster, const struct node_list *list, struct err *err)
{
    for (size_t i = 0; i < list->count; i++)
        if (!node_named(cluster, list->names[i]))
            return err_set(err, -ENOSPC, "there is no node '%s'", list->names[i]);
    return 0;
}

/* Fills in the need, which already has its filter. */
static int resolve_need(struct cluster *cluster, const struct job_spec *spec, uint32_t count,
                        struct room *need, struct err *err)
{
    bool wait_for_node = spec->wait_for_node || cluster->nodes.count == 0;
    int rc;
    if (!wait_for_node && ((rc = check_nodes_are_known(cluster, &spec->terms.nodes, err)) < 0 ||
                           (rc = check_nodes_are_known(cluster, &spec->terms.exclude, err)) < 0))
        return rc;
    if ((rc = resolve_request(cluster, &spec->request, &spec->policy, wait_for_node, &need->amounts, err)) <
        0)
        return rc;
    rc = label_set_from_names(&cluster->labels, spec->labels.names, spec->labels.count, wait_for_node,
                              &need->labels, err);
    if (rc < 0 || (rc = check_size(cluster, need, count, wait_for_node, err)) < 0)
        return rc == -ENOENT ? -ENOSPC : rc;
    return spec->class == CLASS_OPPORTUNISTIC && !wait_for_node ? check_lendable(cluster, *need, err) : 0;
}

static struct job *create_job(struct cluster *cluster, const struct job_spec *spec, struct queue *queue,
                              const struct label_set *labels)
{
    const struct job_terms *terms = &spec->terms;
    struct job_record record = {.id = ++cluster->totals.last_job_id,
                                .reservation = spec->reservation,
                                .class = spec->class,
                                .priority = spec->priority,
                                .requeue = spec->requeue,
                                .master = spec->master,
                                .labels = spec->labels,
                                .policy = spec->policy,
                                .has_terms = terms->array.count || terms->dependency_count ||
                                             terms->nodes.count || terms->exclude.count,
                                .held = spec->held,
                                .submitted_ms = cluster->now.wall_ms};
    text_copy(record.user, sizeof record.user, spec->user);
    text_copy(record.queue, sizeof record.queue, queue->name);
    struct queue *reserved = reserved_leaf_of(cluster, &record);
    struct job *job = job_create(cluster, &record, reserved ? reserved : queue_ordinary_leaf(queue), labels);
    if (terms->array.count)
        job->array = ranges_copy(&terms->array);
    save_totals(cluster);
    return job;
}

int cluster_submit(struct cluster *cluster, const struct job_spec *spec, uint64_t *job_id, struct err *err)
{
    struct principal who = {spec->user, spec->group_count, spec->groups};
    uint32_t count = spec->terms.array.count ? ranges_size(&spec->terms.array) : spec->count;
    const struct dependency *failed;
    struct node_filter *filter;
    struct queue *queue;
    int rc;
    if ((rc = check_priority(spec->priority, err)) < 0 || (rc = check_policy(spec, err)) < 0 ||
        (rc = find_queue(cluster, spec, &who, &queue, err)) < 0 ||
        (rc = check_queue(queue, NULL, &who, spec->by_admin, err)) < 0 ||
        (rc = dependencies_check(cluster, &spec->terms, &failed, err)) < 0 ||
        (rc = node_filter_join(&cluster->filters, &spec->terms, &filter, err)) < 0)
        return rc;
    struct room need = {.filter = filter};
    if ((rc = resolve_need(cluster, spec, count, &need, err)) < 0) {
        node_filter_leave(&cluster->filters, filter);
        return rc;
    }

    struct job *job = create_job(cluster, spec, queue, &need.labels);
    *job_id = job->record.id;
    job->filter = filter;
    dependencies_await(cluster, job, &spec->terms);
    job->record.awaiting |= failed != NULL;
    if (spec->master)
        append_batch(cluster, job, 1, &need.amounts);
    if (count > job->record.container_count)
        append_batch(cluster, job, count - job->record.container_count, &need.amounts);
    gate_enter(cluster, job, false);
    log_event(cluster, EVENT_SUBMITTED, (struct event_subject){.job = job},
              "by %s to queue %s: %" PRIu32 " x %s", job->record.user, job->record.queue, count,
              resources_text(&cluster->names, &need.amounts).text);
    if (failed)
        dependency_fail(cluster, job, failed);
    return 0;
}

static int find_mastered_job(const struct cluster *cluster, uint64_t id, struct job **job, struct err *err)
{
    int rc = job_find_unfinished(cluster, id, job, err);
    if (rc < 0)
        return rc;
    if (!(*job)->record.master)
        return err_set(err, -EINVAL, "job %" PRIu64 " has no master, so its containers are fixed", id);
    return 0;
}

int cluster_add_containers(struct cluster *cluster, uint64_t job_id, uint32_t count,
                           const struct resource_spec *request, uint32_t *first_index, struct err *err)
{
    struct job *job;
    int rc = find_mastered_job(cluster, job_id, &job, err);
    if (rc < 0)
        return rc;
    if (job->record.cancelling)
        return err_set(err, -ESHUTDOWN, "job %" PRIu64 " is ending", job_id);
    struct room need = {.labels = job->labels, .filter = job->filter};
    if ((rc = resolve_request(cluster, request, &job->record.policy, false, &need.amounts, err)) < 0 ||
        (rc = check_size(cluster, &need, count, false, err)) < 0)
        return rc;
    const struct batch *batch;
    size_t batch_count;
    DL_COUNT(job->batches, batch, batch_count);
    if (count > JOB_CONTAINERS_MAX - job->record.container_count || batch_count >= JOB_BATCHES_MAX)
        return err_set(err, -E2BIG, "a job is limited to %d containers, and %d unfinished requests for them",
                       JOB_CONTAINERS_MAX, JOB_BATCHES_MAX);
    *first_index = job->record.container_count;
    append_batch(cluster, job, count, &need.amounts);
    return 0;
}

int cluster_release_container(struct cluster *cluster, uint64_t job_id, uint32_t index, struct err *err)
{
    struct job *job;
    int rc = find_mastered_job(cluster, job_id, &job, err);
    if (rc < 0)
        return rc;
    if (index >= job->record.container_count)
        return err_set(err, -ENOENT, "job %" PRIu64 " has no container %" PRIu32, job_id, index);
    if (index == 0)
        return err_set(err, -EINVAL, "container 0 is the master: cancel the job instead");
    struct batch *batch = job_batch_of(job, index);
    if (batch && batch_unstarted(batch) && index > batch->record.next_index + RELEASE_AHEAD_MAX)
        return err_set(err, -E2BIG,
                       "more than %d containers wait before that one: release all pending ones instead",
                       RELEASE_AHEAD_MAX);
    while (batch && batch_unstarted(batch) && batch->record.next_index <= index)
        container_create_next(cluster, batch);
    struct container *container = container_find(cluster, job_id, index);
    if (container)
        container_cancel(cluster, container);
    job_settle(cluster, job);
    return 0;
}

int cluster_release_pending(struct cluster *cluster, uint64_t job_id, uint32_t *released, struct err *err)
{
    struct job *job;
    int rc = find_mastered_job(cluster, job_id, &job, err);
    if (rc < 0)
        return rc;
    uint32_t before = job->record.counts.cancelled;
    struct batch *batch;
    DL_FOREACH (job->batches, batch)
        if (!batch_is_master(batch))
            batch_cancel_unstarted(cluster, batch);
    struct container *container, *next;
    DL_FOREACH_SAFE2 (job->containers, container, next, job_next)
        if (!container->node && !batch_is_master(container->batch))
            container_cancel(cluster, container);
    *released = job->record.counts.cancelled - before;
    job_settle(cluster, job);
    return 0;
}
