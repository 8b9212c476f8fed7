/* Each record's reader beside its writer. No write can break a constraint: a commit that fails is retried. */
#include "allocator/store/rows.h"

#include <inttypes.h>

#include "shared/signals.h"
#include "shared/units.h"

struct countables_text countables_text(const struct resource_spec *spec)
{
    struct countables_text out = {""};
    for (size_t i = 0; i < spec->countable_count; i++)
        text_append(out.text, sizeof out.text, "%s%s=%" PRId64, i ? "," : "", spec->countables[i].name,
                    spec->countables[i].count);
    return out;
}

void row_read_spec(struct query *query, struct resource_spec *out)
{
    *out = (struct resource_spec){0};
    out->cpu_milli = column_integer(query);
    out->memory_bytes = column_integer(query);
    const char *countables = column_text(query);
    if (countables && *countables && resource_spec_parse(countables, out, &(struct err){0}) < 0)
        column_reject(query);
}

void row_read_totals(struct query *query, struct totals_record *out)
{
    out->last_job_id = column_id(query);
    out->last_reservation_id = column_id(query);
    out->backup_ms = column_integer(query);
    out->last_doubted_job_id = column_id(query);
    out->promotions = column_id(query);
    out->demotions = column_id(query);
    out->evictions = column_id(query);
    out->owners_killed = column_id(query);
    out->owner_killed_ms = column_integer(query);
    out->harvested_cpu_us = column_integer(query);
    out->wasted_cpu_us = column_integer(query);
}

int row_write_totals(struct database *database, const struct totals_record *totals, struct err *err)
{
    static const char sql[] = "REPLACE INTO totals (id, " TOTALS_COLUMNS ") VALUES (1,?,?,?,?,?,?,?,?,?,?,?)";
    return query_run(QUERY(database, sql, sql_id(totals->last_job_id), sql_id(totals->last_reservation_id),
                           sql_integer(totals->backup_ms), sql_id(totals->last_doubted_job_id),
                           sql_id(totals->promotions), sql_id(totals->demotions), sql_id(totals->evictions),
                           sql_id(totals->owners_killed), sql_integer(totals->owner_killed_ms),
                           sql_integer(totals->harvested_cpu_us), sql_integer(totals->wasted_cpu_us)),
                     err);
}

struct labels_text {
    char text[NODE_LABELS_MAX * NAME_SIZE];
};

/* "fast,rack-2" */
static struct labels_text labels_text(const char (*names)[NAME_SIZE], size_t count)
{
    struct labels_text out = {""};
    for (size_t i = 0; i < count; i++)
        text_append(out.text, sizeof out.text, "%s%s", i ? "," : "", names[i]);
    return out;
}

static size_t read_labels(struct query *query, char (*names)[NAME_SIZE], size_t count_max)
{
    struct labels_text labels;
    column_copy_text(query, labels.text, sizeof labels.text);
    char *rest = *labels.text ? labels.text : NULL;
    size_t count = 0;
    while (rest && count < count_max)
        text_copy(names[count++], NAME_SIZE, strsep(&rest, ","));
    if (rest)
        column_reject(query);
    return count;
}

void row_read_node(struct query *query, struct node_record *out)
{
    *out = (struct node_record){0};
    struct node_description *node = &out->description;
    column_copy_text(query, node->name, sizeof node->name);
    column_copy_blob(query, out->key, sizeof out->key);
    out->state = column_choice(query, node_state_names, NODE_STATE_COUNT);
    column_copy_text(query, node->version, sizeof node->version);
    column_copy_text(query, node->epoch, sizeof node->epoch);
    row_read_spec(query, &node->capacity);
    node->labels.count = read_labels(query, node->labels.names, NODE_LABELS_MAX);
    node->isolation = column_choice(query, isolation_names, ISOLATION_COUNT);
    node->lend = column_choice(query, lend_mode_names, LEND_MODE_COUNT);
    node->max_ratio_percent = column_integer(query);
    out->drained_by = column_choice(query, drain_cause_names, DRAIN_CAUSE_COUNT);
    column_copy_text(query, out->drain_reason, sizeof out->drain_reason);
}

int row_write_node(struct database *database, const struct node_record *record, struct err *err)
{
    static const char sql[] = "REPLACE INTO nodes (" NODE_COLUMNS ") VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?)";
    const struct node_description *node = &record->description;
    if (record->removed)
        return query_run(QUERY(database, "DELETE FROM nodes WHERE name = ?", sql_text(node->name)), err);
    struct countables_text countables = countables_text(&node->capacity);
    struct labels_text labels = labels_text(node->labels.names, node->labels.count);
    return query_run(QUERY(database, sql, sql_text(node->name), sql_blob(record->key, sizeof record->key),
                           sql_text(node_state_names[record->state]), sql_text(node->version),
                           sql_text(node->epoch), sql_integer(node->capacity.cpu_milli),
                           sql_integer(node->capacity.memory_bytes), sql_text(countables.text),
                           sql_text(labels.text), sql_text(isolation_names[node->isolation]),
                           sql_text(lend_mode_names[node->lend]), sql_integer(node->max_ratio_percent),
                           sql_text(drain_cause_names[record->drained_by]), sql_text(record->drain_reason)),
                     err);
}

static void read_fixed_job(struct query *query, struct job_record *out)
{
    struct job_policy *policy = &out->policy;
    out->id = column_id(query);
    column_copy_text(query, out->user, sizeof out->user);
    out->class = column_choice(query, job_class_names, CLASS_COUNT);
    out->submitted_ms = column_integer(query);
    out->master = column_bool(query);
    out->labels.count = read_labels(query, out->labels.names, JOB_LABELS_MAX);
    out->reservation = column_id(query);
    policy->max_parallel = column_count(query);
    policy->retries = column_count(query);
    policy->retry_delay_ms = column_between(query, 0, DURATION_MS_MAX);
    policy->stop.warn_signal = (int32_t)column_between(query, 0, SIGNAL_MAX);
    policy->stop.has_grace = column_bool(query);
    policy->stop.grace_ms = column_between(query, 0, DURATION_MS_MAX);
    policy->exclusive_cores = column_bool(query);
    out->has_terms = column_bool(query);
}

void row_read_job(struct query *query, struct job_record *out)
{
    *out = (struct job_record){0};
    read_fixed_job(query, out);
    column_copy_text(query, out->queue, sizeof out->queue);
    out->state = column_choice(query, run_state_names, STATE_COUNT);
    out->finished_ms = column_integer(query);
    out->priority = column_int32(query);
    out->requeue = column_bool(query);
    out->cancelling = column_bool(query);
    out->container_count = column_count(query);
    out->counts.pending = column_count(query);
    out->counts.guaranteed = column_count(query);
    out->counts.opportunistic = column_count(query);
    out->counts.succeeded = column_count(query);
    out->counts.failed = column_count(query);
    out->counts.cancelled = column_count(query);
    out->started_ms = column_integer(query);
    out->master_result = column_choice(query, run_state_names, STATE_COUNT);
    out->policy.stop.time_limit_ms = column_between(query, 0, DURATION_MS_MAX);
    out->held = column_bool(query);
    out->awaiting = column_bool(query);
    out->input_passed = column_bool(query);
    out->failed_dependency = column_id(query);
}

#define JOB_CHANGING_VALUES "?16,?17,?18,?19,?20,?21,?22,?23,?24,?25,?26,?27,?28,?29,?30,?31,?32,?33,?34,?35"

int row_write_job(struct database *database, const struct job_record *job, struct err *err)
{
    static const char sql[] =
        "INSERT INTO jobs (" JOB_COLUMNS ") VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?," JOB_CHANGING_VALUES ")"
        " ON CONFLICT (id) DO UPDATE SET (" JOB_CHANGING_COLUMNS ") = (" JOB_CHANGING_VALUES "),"
        " revision = revision + 1";
    const struct job_counts *counts = &job->counts;
    const struct job_policy *policy = &job->policy;
    struct labels_text labels = labels_text(job->labels.names, job->labels.count);
    return query_run(
        QUERY(database, sql, sql_id(job->id), sql_text(job->user), sql_text(job_class_names[job->class]),
              sql_integer(job->submitted_ms), sql_integer(job->master), sql_text(labels.text),
              sql_id(job->reservation), sql_integer(policy->max_parallel), sql_integer(policy->retries),
              sql_integer(policy->retry_delay_ms), sql_integer(policy->stop.warn_signal),
              sql_integer(policy->stop.has_grace), sql_integer(policy->stop.grace_ms),
              sql_integer(policy->exclusive_cores), sql_integer(job->has_terms), sql_text(job->queue),
              sql_text(run_state_names[job->state]), sql_integer(job->finished_ms),
              sql_integer(job->priority), sql_integer(job->requeue), sql_integer(job->cancelling),
              sql_integer(job->container_count), sql_integer(counts->pending),
              sql_integer(counts->guaranteed), sql_integer(counts->opportunistic),
              sql_integer(counts->succeeded), sql_integer(counts->failed), sql_integer(counts->cancelled),
              sql_integer(job->started_ms), sql_text(run_state_names[job->master_result]),
              sql_integer(policy->stop.time_limit_ms), sql_integer(job->held), sql_integer(job->awaiting),
              sql_integer(job->input_passed), sql_id(job->failed_dependency)),
        err);
}

void row_read_batch(struct query *query, struct batch_record *out, struct resource_spec *request)
{
    *out = (struct batch_record){0};
    out->job = column_id(query);
    out->first_index = column_count(query);
    out->next_index = column_count(query);
    out->end_index = column_count(query);
    out->cancelled = column_bool(query);
    row_read_spec(query, request);
}

int row_write_batch(struct database *database, const struct batch_record *batch,
                    const struct resource_names *names, struct err *err)
{
    static const char sql[] = "REPLACE INTO batches (" BATCH_COLUMNS ") VALUES (?,?,?,?,?,?,?,?)";
    struct resource_spec request;
    resources_to_spec(names, &batch->request, &request);
    struct countables_text countables = countables_text(&request);
    return query_run(QUERY(database, sql, sql_id(batch->job), sql_integer(batch->first_index),
                           sql_integer(batch->next_index), sql_integer(batch->end_index),
                           sql_integer(batch->cancelled), sql_integer(request.cpu_milli),
                           sql_integer(request.memory_bytes), sql_text(countables.text)),
                     err);
}

static void read_attempt_id(struct query *query, struct attempt_id *out)
{
    out->job = column_id(query);
    out->index = column_count(query);
    out->attempt = column_count(query);
}

void row_read_container(struct query *query, struct container_record *out)
{
    *out = (struct container_record){0};
    read_attempt_id(query, &out->id);
    out->state = column_choice(query, run_state_names, STATE_COUNT);
    out->borrower = column_bool(query);
    column_copy_text(query, out->node, sizeof out->node);
    out->pid = column_int32(query);
    out->stopping = column_choice(query, end_reason_names, END_REASON_COUNT);
    out->evictions = column_count(query);
    out->node_faults = column_count(query);
    out->started_ms = column_integer(query);
    out->ended_ms = column_integer(query);
    out->end.reason = column_choice(query, end_reason_names, END_REASON_COUNT);
    out->end.exit_code = column_int32(query);
    out->end.cpu_us = column_integer(query);
    out->end.peak_memory_bytes = column_integer(query);
    column_copy_text(query, out->end.detail, sizeof out->end.detail);
    out->retries = column_count(query);
}

#define CONTAINER_VALUES "(" CONTAINER_COLUMNS ") VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)"

static int write_container(struct database *database, const char *sql, const struct container_record *record,
                           struct err *err)
{
    return query_run(QUERY(database, sql, sql_id(record->id.job), sql_integer(record->id.index),
                           sql_integer(record->id.attempt), sql_text(run_state_names[record->state]),
                           sql_integer(record->borrower), sql_text(record->node), sql_integer(record->pid),
                           sql_text(end_reason_names[record->stopping]), sql_integer(record->evictions),
                           sql_integer(record->node_faults), sql_integer(record->started_ms),
                           sql_integer(record->ended_ms), sql_text(end_reason_names[record->end.reason]),
                           sql_integer(record->end.exit_code), sql_integer(record->end.cpu_us),
                           sql_integer(record->end.peak_memory_bytes), sql_text(record->end.detail),
                           sql_integer(record->retries)),
                     err);
}

int row_write_container(struct database *database, const struct container_record *container, struct err *err)
{
    return write_container(database, "REPLACE INTO containers " CONTAINER_VALUES, container, err);
}

int row_write_attempt(struct database *database, const struct container_record *container, struct err *err)
{
    return write_container(database, "REPLACE INTO attempts " CONTAINER_VALUES, container, err);
}

void row_read_event(struct query *query, struct event_record *out)
{
    out->time_ms = column_integer(query);
    out->kind = column_choice(query, event_kind_names, EVENT_KIND_COUNT);
    read_attempt_id(query, &out->id);
    out->about_container = column_bool(query);
    column_copy_text(query, out->node, sizeof out->node);
    column_copy_text(query, out->detail, sizeof out->detail);
}

int row_write_event(struct database *database, const struct event_record *event, struct err *err)
{
    static const char sql[] = "INSERT INTO events (" EVENT_COLUMNS ") VALUES (?,?,?,?,?,?,?,?)";
    return query_run(
        QUERY(database, sql, sql_integer(event->time_ms), sql_text(event_kind_names[event->kind]),
              sql_id(event->id.job), sql_integer(event->id.index), sql_integer(event->id.attempt),
              sql_integer(event->about_container), sql_text(event->node), sql_text(event->detail)),
        err);
}
