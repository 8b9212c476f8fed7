/* What has been committed, and so acknowledged. Promise 5 is checked against it. */
#include <inttypes.h>

#include "tests/sim/sim.h"

static struct stored_job *job_of(struct sim *sim, uint64_t id)
{
    while (sim->store.jobs.count < id)
        ARRAY_ADD(&sim->store.jobs);
    return &sim->store.jobs.items[id - 1];
}

struct submission *store_submission(struct sim *sim, uint64_t job)
{
    while (sim->store.submissions.count < job)
        ARRAY_ADD(&sim->store.submissions);
    return &sim->store.submissions.items[job - 1];
}

struct stored_container *store_container(struct sim *sim, struct attempt_id id)
{
    struct stored_job *job = job_of(sim, id.job);
    while (job->containers.count <= id.index)
        ARRAY_ADD(&job->containers);
    return &job->containers.items[id.index];
}

static void commit_node(struct store *store, const struct node_record *record)
{
    ARRAY_FOREACH (node, &store->nodes) {
        if (strcmp(node->description.name, record->description.name) == 0) {
            *node = record->removed ? store->nodes.items[--store->nodes.count] : *record;
            return;
        }
    }
    ARRAY_PUSH(&store->nodes, *record);
}

static void commit_batch(struct stored_job *job, const struct batch_record *record,
                         const struct resource_names *names)
{
    struct stored_batch *slot = NULL;
    ARRAY_FOREACH (batch, &job->batches)
        if (batch->record.first_index == record->first_index)
            slot = batch;
    slot = slot ? slot : ARRAY_ADD(&job->batches);
    slot->record = *record;
    resources_to_spec(names, &record->request, &slot->request);
}

void store_commit(struct sim *sim, const struct effects *effects)
{
    if (effects->totals_changed)
        sim->store.totals = effects->totals;
    ARRAY_FOREACH (record, &effects->nodes)
        commit_node(&sim->store, record);
    ARRAY_FOREACH (record, &effects->reservations) {
        if (sim->store.reservations.count < record->head.id)
            ARRAY_ADD(&sim->store.reservations);
        sim->store.reservations.items[record->head.id - 1] = *record;
    }
    ARRAY_FOREACH (record, &effects->jobs) {
        struct stored_job *job = job_of(sim, record->id);
        bool reopened = job->record.state > STATE_RUNNING;
        if (reopened && ++job->reopenings > store_submission(sim, record->id)->retries_asked)
            sim_fail(sim, "job %" PRIu64 " changed after it had finished", record->id);
        sim->tally->jobs += job->record.id == 0;
        sim->tally->reopenings += reopened;
        job->before = job->record;
        job->record = *record;
    }
    ARRAY_FOREACH (record, &effects->jobs)
        terms_check_job(sim, job_of(sim, record->id));
    ARRAY_FOREACH (record, &effects->batches)
        commit_batch(job_of(sim, record->job), record, &effects->names);
    ARRAY_FOREACH (record, &effects->containers) {
        struct stored_container *container = store_container(sim, record->id);
        terms_check_container(sim, job_of(sim, record->id.job), &container->record, record);
        container->record = *record;
    }
}

void store_restore(struct sim *sim)
{
    struct err err;
    int rc = 0;
    cluster_restore_totals(sim->cluster, &sim->store.totals);
    ARRAY_FOREACH (node, &sim->store.nodes)
        rc = rc < 0 ? rc : cluster_restore_node(sim->cluster, node, &err);
    ARRAY_FOREACH (reservation, &sim->store.reservations)
        if (reservation->head.state == RESERVATION_BOOKED)
            rc = rc < 0 ? rc : cluster_restore_reservation(sim->cluster, reservation, &err);
    ARRAY_FOREACH (job, &sim->store.jobs) {
        if (job->record.state > STATE_RUNNING)
            continue;
        rc = rc < 0 ? rc : cluster_restore_job(sim->cluster, &job->record, &err);
        struct job_terms terms = terms_of(sim, store_submission(sim, job->record.id));
        if (job->record.has_terms)
            rc = rc < 0 ? rc : cluster_restore_terms(sim->cluster, job->record.id, &terms, &err);
        ARRAY_FOREACH (batch, &job->batches)
            rc = rc < 0 ? rc : cluster_restore_batch(sim->cluster, &batch->record, &batch->request, &err);
        ARRAY_FOREACH (container, &job->containers)
            if (container->record.id.job && container->record.state <= STATE_RUNNING)
                rc = rc < 0 ? rc : cluster_restore_container(sim->cluster, &container->record, &err);
    }
    if (rc < 0)
        sim_fail(sim, "the allocator cannot start: %s", err.message);
}

bool store_all_finished(const struct sim *sim)
{
    ARRAY_FOREACH (job, &sim->store.jobs)
        if (job->record.state <= STATE_RUNNING)
            return false;
    return true;
}

static void check_result(struct sim *sim, const struct stored_job *job,
                         const struct stored_container *container)
{
    const struct container_record *record = &container->record;
    if (record->state == STATE_SUCCEEDED && !container->really_succeeded)
        sim_fail(sim, "job %" PRIu64 " is said to have succeeded, but never did", record->id.job);
    if (record->state == STATE_FAILED && record->end.reason != END_EXITED &&
        record->end.reason != END_TIME_LIMIT && job->record.requeue)
        sim_fail(sim, "job %" PRIu64 " failed as %s, through no fault of its own", record->id.job,
                 end_reason_names[record->end.reason]);
    if (record->state == STATE_CANCELLED && !job->record.cancelling && !job->record.master)
        sim_fail(sim, "a container of job %" PRIu64 " was cancelled by nobody", record->id.job);
}

void store_check_results(struct sim *sim)
{
    ARRAY_FOREACH (job, &sim->store.jobs) {
        const struct job_counts *counts = &job->record.counts;
        uint32_t succeeded = 0;
        ARRAY_FOREACH (container, &job->containers) {
            check_result(sim, job, container);
            succeeded += container->record.state == STATE_SUCCEEDED;
        }
        const struct ranges *array = &store_submission(sim, job->record.id)->array;
        if ((array->count && ranges_size(array) != job->record.container_count) ||
            succeeded != counts->succeeded ||
            counts->succeeded + counts->failed + counts->cancelled != job->record.container_count)
            sim_fail(sim, "job %" PRIu64 " has not one result for each container", job->record.id);
    }
}

void store_free(struct store *store)
{
    ARRAY_FOREACH (job, &store->jobs) {
        ARRAY_FREE(&job->batches);
        ARRAY_FREE(&job->containers);
    }
    ARRAY_FOREACH (submission, &store->submissions)
        ranges_free(&submission->array);
    ARRAY_FREE(&store->submissions);
    ARRAY_FREE(&store->jobs);
    ARRAY_FREE(&store->reservations);
    ARRAY_FREE(&store->nodes);
}
