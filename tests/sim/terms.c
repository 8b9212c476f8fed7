/* Holds the core to each job's terms, from the committed records and the machines alone. */
#include <inttypes.h>

#include "tests/sim/sim.h"

static bool condition_holds(const struct sim *sim, const struct dependency *dependency)
{
    enum run_state result = sim->store.jobs.items[dependency->job - 1].record.state;
    return result == STATE_SUCCEEDED ? dependency->kind != AFTER_FAILURE
                                     : result > STATE_RUNNING && dependency->kind != AFTER_SUCCESS;
}

void terms_check_job(struct sim *sim, const struct stored_job *job)
{
    const struct job_record *record = &job->record;
    const struct submission *submission = store_submission(sim, record->id);
    bool all_hold = true, one_failed = false, cause_failed = false;
    for (size_t i = 0; i < submission->dependency_count; i++) {
        const struct dependency *dependency = &submission->dependencies[i];
        bool holds = condition_holds(sim, dependency);
        bool failed = !holds && sim->store.jobs.items[dependency->job - 1].record.state > STATE_RUNNING;
        all_hold &= holds;
        one_failed |= failed;
        cause_failed |= failed && dependency->job == record->failed_dependency;
    }
    bool let_in = !record->awaiting && (job->before.awaiting || job->before.id == 0);
    if (let_in && !all_hold)
        sim_fail(sim, "job %" PRIu64 " is let in before its conditions hold", record->id);
    if (record->failed_dependency && (!cause_failed || record->state != STATE_CANCELLED))
        sim_fail(sim, "job %" PRIu64 " blames a dependency that did not fail", record->id);
    if (record->awaiting && record->state == STATE_PENDING && (all_hold || one_failed))
        sim_fail(sim, "job %" PRIu64 " still waits, though its conditions are decided", record->id);
    sim->tally->dependencies_met += let_in && submission->dependency_count > 0;
    sim->tally->dependencies_failed += record->failed_dependency != 0;
}

static bool lists(const char *const *names, size_t count, const char *name)
{
    while (count > 0 && strcmp(names[count - 1], name) != 0)
        count--;
    return count > 0;
}

static bool failed_by_itself(const struct container_record *container)
{
    enum end_reason reason = container->end.reason;
    return reason == END_TIME_LIMIT || (reason == END_EXITED && container->end.exit_code != 0);
}

static void check_start(struct sim *sim, const struct stored_job *job, const struct container_record *before,
                        const struct container_record *after)
{
    const struct job_record *record = &job->record;
    int64_t ended_after_ms = store_container(sim, after->id)->launched_ms;
    const struct submission *submission = store_submission(sim, record->id);
    if (record->awaiting || record->held || record->input_passed)
        sim_fail(sim, "job %" PRIu64 " starts, though it %s", record->id,
                 record->awaiting ? "awaits another"
                 : record->held   ? "is held"
                                  : "was passed input");
    if (lists(submission->exclude, submission->exclude_count, after->node) ||
        (submission->node_count && !lists(submission->nodes, submission->node_count, after->node)))
        sim_fail(sim, "job %" PRIu64 " starts on %s, against its wish", record->id, after->node);
    /* The records have only the wall clock, so one that has jumped proves nothing. */
    bool delayed = before->retries > 0 && failed_by_itself(before) && sim->clock_jumped_ms < ended_after_ms;
    if (delayed && after->started_ms - before->ended_ms < record->policy.retry_delay_ms
                                                              << (before->retries - 1))
        sim_fail(sim, "job %" PRIu64 " is retried before its delay has passed", record->id);
}

void terms_check_container(struct sim *sim, const struct stored_job *job,
                           const struct container_record *before, const struct container_record *after)
{
    const struct job_record *record = &job->record;
    const struct submission *submission = store_submission(sim, record->id);
    bool reopened = job->before.state > STATE_RUNNING;
    if (before->state == STATE_SUCCEEDED || (before->state > STATE_RUNNING && !reopened))
        sim_fail(sim, "a container of job %" PRIu64 " has a second result", record->id);
    if (submission->array.count && !ranges_contain(&submission->array, after->id.index))
        sim_fail(sim, "job %" PRIu64 " has a container outside its array", record->id);
    if (after->id.attempt < before->id.attempt)
        sim_fail(sim, "job %" PRIu64 " counts an attempt twice", record->id);
    if (after->id.attempt > before->id.attempt)
        check_start(sim, job, before, after);
    if (after->state == STATE_FAILED && failed_by_itself(after) && record->requeue &&
        after->retries != record->policy.retries)
        sim_fail(sim, "job %" PRIu64 " fails with retries left", record->id);
    sim->tally->retries += after->retries > before->retries;
}

void terms_check_machine(struct machine *machine)
{
    struct sim *sim = machine->sim;
    ARRAY_FOREACH (process, &machine->processes) {
        int64_t limit_ms = process->launch.terms.time_limit_ms;
        bool overdue =
            machine->agent && !process->ended && limit_ms && sim->now_ms - process->started_ms > limit_ms;
        process->overdue_ms = overdue ? process->overdue_ms + STEP_MS : 0;
        if (process->overdue_ms > 2 * GRACE_MS + REPORT_INTERVAL_MS)
            sim_fail(sim, "job %" PRIu64 " runs on past its time limit", process->launch.id.job);
        if (process->stopping == END_TIME_LIMIT && !store_submission(sim, process->launch.id.job)->had_limit)
            sim_fail(sim, "job %" PRIu64 " is stopped for a limit that it never had", process->launch.id.job);
    }
}

void terms_check_limits_arrived(struct machine *machine)
{
    struct sim *sim = machine->sim;
    ARRAY_FOREACH (process, &machine->processes) {
        const struct job_record *job = &sim->store.jobs.items[process->launch.id.job - 1].record;
        if (!process->ended && process->launch.terms.time_limit_ms != job->policy.stop.time_limit_ms)
            sim_fail(sim, "%s has an outdated time limit for job %" PRIu64, machine->node.name, job->id);
    }
}
