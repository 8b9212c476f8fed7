/* How each record maps to a row. A `*_COLUMNS` list is in the order that its `row_read_*` expects. */
#pragma once

#include "allocator/core/records.h"
#include "allocator/store/database.h"

#define SPEC_COLUMNS "cpu_milli, memory_bytes, countables"
#define TOTALS_COLUMNS                                                  \
    "last_job_id, last_reservation_id, backup_ms, last_doubted_job_id," \
    "promotions, demotions, evictions, owners_killed, owner_killed_ms, harvested_cpu_us, wasted_cpu_us"
#define NODE_COLUMNS                                                                                         \
    "name, public_key, state, version, epoch, " SPEC_COLUMNS ", labels, isolation, lend, max_ratio_percent," \
    "drained_by, drain_reason"
/* Those that can change once the job has a row come last. */
#define JOB_FIXED_COLUMNS                                                                                \
    "id, user, class, submitted_ms, master, labels, reservation, max_parallel, retries, retry_delay_ms," \
    "warn_signal, has_grace, grace_ms, exclusive_cores, has_terms"
#define JOB_CHANGING_COLUMNS                                                                                 \
    "queue, state, finished_ms, priority, requeue, cancelling, container_count, pending, guaranteed,"        \
    "opportunistic, succeeded, failed, cancelled, started_ms, master_result, time_limit_ms, held, awaiting," \
    "input_passed, failed_dependency"
#define JOB_COLUMNS JOB_FIXED_COLUMNS "," JOB_CHANGING_COLUMNS
#define BATCH_COLUMNS "job, first_index, next_index, end_index, cancelled, " SPEC_COLUMNS
#define CONTAINER_COLUMNS                                                                               \
    "job, position, attempt, state, borrower, node, pid, stopping, evictions, node_faults, started_ms," \
    "ended_ms, reason, exit_code, cpu_us, peak_memory_bytes, detail, retries"
#define EVENT_COLUMNS "time_ms, kind, job, position, attempt, about_container, node, detail"

struct countables_text {
    char text[COUNTABLES_MAX * (RESOURCE_NAME_SIZE + 24)];
};

/* "gpu=2,licence=1" */
struct countables_text countables_text(const struct resource_spec *spec);

void row_read_spec(struct query *query, struct resource_spec *out);
void row_read_totals(struct query *query, struct totals_record *out);
void row_read_node(struct query *query, struct node_record *out);
void row_read_job(struct query *query, struct job_record *out);
void row_read_batch(struct query *query, struct batch_record *out, struct resource_spec *request);
void row_read_container(struct query *query, struct container_record *out);
void row_read_event(struct query *query, struct event_record *out);

int row_write_totals(struct database *database, const struct totals_record *totals, struct err *err);
int row_write_node(struct database *database, const struct node_record *node, struct err *err);
int row_write_job(struct database *database, const struct job_record *job, struct err *err);
int row_write_batch(struct database *database, const struct batch_record *batch,
                    const struct resource_names *names, struct err *err);
int row_write_container(struct database *database, const struct container_record *container, struct err *err);
int row_write_attempt(struct database *database, const struct container_record *container, struct err *err);
int row_write_event(struct database *database, const struct event_record *event, struct err *err);
