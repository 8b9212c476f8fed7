/* The terms that users give their jobs, and what they do to them afterwards. */
#include <inttypes.h>

#include "allocator/core/job.h"
#include "tests/sim/sim.h"

enum { SHORT_LIMIT_MS_MAX = 25000, LONG_LIMIT_MS = 24 * 3600 * 1000, RECENT_JOBS = 25 };

static uint64_t recent_job(struct sim *sim)
{
    int64_t last = (int64_t)sim->cluster->totals.last_job_id;
    return (uint64_t)between(sim, last > RECENT_JOBS ? last - RECENT_JOBS : last > 0, last);
}

static int64_t any_limit_ms(struct sim *sim)
{
    return between(sim, 500, one_in(sim, 2) ? 4000 : SHORT_LIMIT_MS_MAX);
}

struct job_terms terms_of(const struct sim *sim, struct submission *submission)
{
    for (size_t i = 0; i < submission->dependency_count; i++) {
        struct dependency *dependency = &submission->dependencies[i];
        bool stored = dependency->job > 0 && dependency->job <= sim->store.jobs.count;
        dependency->state = stored ? sim->store.jobs.items[dependency->job - 1].record.state : STATE_PENDING;
    }
    return (struct job_terms){.array = submission->array,
                              .dependency_count = submission->dependency_count,
                              .dependencies = submission->dependencies,
                              .nodes = {submission->node_count, submission->nodes},
                              .exclude = {submission->exclude_count, submission->exclude}};
}

static void add_array(struct sim *sim, struct job_spec *spec, struct submission *submission)
{
    char text[64];
    int64_t first = between(sim, 0, 5), last = first + between(sim, 0, 9), step = between(sim, 1, 3);
    text_format(text, sizeof text, "%" PRId64 "-%" PRId64 ":%" PRId64 ",%" PRId64, first, last, step,
                between(sim, 0, 30));
    if (one_in(sim, 2))
        text_append(text, sizeof text, "%%%" PRId64, between(sim, 1, 3));
    struct err err;
    if (ranges_parse(text, &submission->array, &spec->policy.max_parallel, &err) < 0)
        sim_fail(sim, "%s", err.message);
}

/* The first machine is always allowed, since only it is sure to fit the job. */
static void add_nodes(struct sim *sim, struct submission *submission)
{
    const char *other = sim->machines[between(sim, 1, (int64_t)sim->machine_count - 1)].node.name;
    if (one_in(sim, 3)) {
        submission->exclude[submission->exclude_count++] = other;
        return;
    }
    submission->nodes[submission->node_count++] = sim->machines[0].node.name;
    if (one_in(sim, 2))
        submission->nodes[submission->node_count++] = other;
}

void add_any_terms(struct sim *sim, struct job_spec *spec, struct submission *submission)
{
    if (!spec->master && one_in(sim, 4))
        add_array(sim, spec, submission);
    if (!spec->master && spec->requeue && one_in(sim, 4)) {
        spec->policy.retries = (uint32_t)between(sim, 1, 2);
        spec->policy.retry_delay_ms = between(sim, 0, 4) * 500;
    }
    if (sim->machine_count > 1 && one_in(sim, 8))
        add_nodes(sim, submission);
    if (sim->timed || one_in(sim, 6))
        spec->policy.stop.time_limit_ms = any_limit_ms(sim);
    spec->held = one_in(sim, 12);
    submission->dependency_count =
        one_in(sim, 4) ? (size_t)between(sim, 1, COUNT_OF(submission->dependencies)) : 0;
    for (size_t i = 0; i < submission->dependency_count; i++) {
        submission->dependencies[i].job = recent_job(sim);
        submission->dependencies[i].kind =
            one_in(sim, 3) ? AFTER_ANY : (enum dependency_kind)between(sim, 0, DEPENDENCY_KIND_COUNT - 1);
    }
    spec->terms = terms_of(sim, submission);
}

/* As the shell does it: from the store, once that is up to date. */
static void retry(struct sim *sim, uint64_t id)
{
    if (sim->uncommitted.count > 0 || id == 0)
        return;
    const struct stored_job *job = &sim->store.jobs.items[id - 1];
    ARRAY(struct container_record) failed = {0};
    ARRAY_FOREACH (container, &job->containers)
        if (container->record.id.job && container->record.state != STATE_SUCCEEDED)
            ARRAY_PUSH(&failed, container->record);
    struct retry_spec spec = {.who.user = job->record.user,
                              .job = &job->record,
                              .terms = terms_of(sim, store_submission(sim, id)),
                              .batch = &job->batches.items[0].record,
                              .request = &job->batches.items[0].request,
                              .container_count = failed.count,
                              .containers = failed.items};
    struct err err;
    int rc = cluster_retry(sim->cluster, &spec, &(uint32_t){0}, &err);
    store_submission(sim, id)->retries_asked += rc == 0;
    if (rc == -EINVAL && job->record.state != STATE_SUCCEEDED && !job->record.master &&
        !job->record.input_passed && !job->record.awaiting)
        sim_fail(sim, "a retry is refused: %s", err.message);
    ARRAY_FREE(&failed);
}

static void update(struct sim *sim, const struct job *job)
{
    static const char *const leaves[] = {"a", "b.x", "b.y", "c"};
    struct job_update update = {.who.user = job->record.user};
    update.sets_priority = one_in(sim, 2);
    update.priority = (int32_t)between(sim, -1, 2);
    update.sets_time_limit = one_in(sim, 2);
    update.time_limit_ms = one_in(sim, 2) ? any_limit_ms(sim) : between(sim, 0, 1) * LONG_LIMIT_MS;
    update.queue = one_in(sim, 3) ? leaves[between(sim, 0, COUNT_OF(leaves) - 1)] : NULL;
    store_submission(sim, job->record.id)->had_limit |= update.sets_time_limit;
    cluster_update(sim->cluster, job->record.id, &update, &(struct err){0});
}

static void meddle(struct sim *sim)
{
    struct err err;
    uint64_t id = recent_job(sim);
    const struct job *job = job_find(sim->cluster, id);
    if (!job)
        retry(sim, id);
    else if (job->record.held || one_in(sim, 4))
        cluster_hold(sim->cluster, id, !job->record.held, &err);
    else if (one_in(sim, 4))
        cluster_take_input(sim->cluster, id, true, &(struct input_target){0}, &err);
    else
        update(sim, job);
}

/* So that demand can stand still, and later all work can end. */
static void leave_alone(struct sim *sim, const struct job *job)
{
    struct err err;
    int64_t limit_ms = job->record.policy.stop.time_limit_ms;
    cluster_hold(sim->cluster, job->record.id, false, &err);
    if (limit_ms > 0 && limit_ms <= SHORT_LIMIT_MS_MAX)
        cluster_update(sim->cluster, job->record.id,
                       &(struct job_update){.sets_time_limit = true, .time_limit_ms = LONG_LIMIT_MS}, &err);
}

/* Each change is a group of effects by itself, so that the checks see what came before it and what after. */
void control_step(struct sim *sim)
{
    if (sim->phase == PHASE_BUSY && !sim->chasing_masters && one_in(sim, 15))
        meddle(sim);
    for (const struct job *job = sim->cluster->jobs; job && sim->phase == PHASE_STILL; job = job->hh.next)
        leave_alone(sim, job);
    head_schedule(sim);
}
