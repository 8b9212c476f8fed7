/* Writes one group as one transaction, on the worker thread. */
#include "allocator/store/internal.h"
#include "allocator/store/rows.h"

bool group_has_rows(const struct group *group)
{
    const struct effects *effects = &group->effects;
    return group->prune_ms || effects->nodes.count || effects->reservations.count || effects->jobs.count ||
           effects->batches.count || effects->containers.count || effects->ended_attempts.count ||
           effects->events.count || effects->totals_changed || group->submissions.count ||
           group->programs.count || group->empty_inputs.count || group->token_changes.count ||
           group->sample.time_s;
}

static int write_effects(struct database *database, const struct effects *effects, struct err *err)
{
    int rc = effects->totals_changed ? row_write_totals(database, &effects->totals, err) : 0;
    for (size_t i = 0; rc == 0 && i < effects->nodes.count; i++)
        rc = row_write_node(database, &effects->nodes.items[i], err);
    for (size_t i = 0; rc == 0 && i < effects->reservations.count; i++)
        rc = reservation_write(database, &effects->reservations.items[i], err);
    for (size_t i = 0; rc == 0 && i < effects->jobs.count; i++)
        rc = row_write_job(database, &effects->jobs.items[i], err);
    for (size_t i = 0; rc == 0 && i < effects->batches.count; i++)
        rc = row_write_batch(database, &effects->batches.items[i], &effects->names, err);
    for (size_t i = 0; rc == 0 && i < effects->ended_attempts.count; i++)
        rc = row_write_attempt(database, &effects->ended_attempts.items[i], err);
    for (size_t i = 0; rc == 0 && i < effects->events.count; i++)
        rc = row_write_event(database, &effects->events.items[i], err);
    for (size_t i = 0; rc == 0 && i < effects->containers.count; i++)
        rc = row_write_container(database, &effects->containers.items[i], err);
    return rc < 0 ? rc : tallies_write(database, effects, err);
}

static int write_group(struct database *database, const struct group *group, struct err *err)
{
    int rc = write_effects(database, &group->effects, err);
    for (size_t i = 0; rc == 0 && i < group->submissions.count; i++)
        rc = submission_write(database, group->submissions.items[i], err);
    for (size_t i = 0; rc == 0 && i < group->programs.count; i++)
        rc = program_write(database, &group->programs.items[i], err);
    for (size_t i = 0; rc == 0 && i < group->empty_inputs.count; i++)
        rc = empty_input_write(database, group->empty_inputs.items[i], err);
    for (size_t i = 0; rc == 0 && i < group->token_changes.count; i++)
        rc = token_change_write(database, &group->token_changes.items[i], err);
    if (rc == 0 && group->sample.time_s)
        rc = sample_write(database, &group->sample, err);
    return rc;
}

int groups_write(struct store *store, struct err *err)
{
    struct database *database = &store->writer;
    const struct group *sealed = &store->sealed;
    int rc = query_run(PLAIN_QUERY(database, "BEGIN IMMEDIATE"), err);
    if (rc == 0 && sealed->prune_ms)
        rc = prune_write(database, &sealed->retention, sealed->prune_ms, &store->more_to_prune, err);
    if (rc == 0)
        rc = write_group(database, sealed, err);
    if (rc == 0)
        rc = write_group(database, &store->sequel, err);
    if (rc == 0)
        rc = query_run(PLAIN_QUERY(database, "COMMIT"), err);

    /* SQLite rolls back by itself after some errors. If this fails, so does the retry, which comes here
     * again. */
    if (rc < 0 && !sqlite3_get_autocommit(database->handle))
        query_run(PLAIN_QUERY(database, "ROLLBACK"), &(struct err){0});
    return rc;
}

void group_free(struct store *store, struct group *group)
{
    effects_free(&group->effects);
    ARRAY_FOREACH (submission, &group->submissions)
        submission_destroy(store, *submission);
    ARRAY_FREE(&group->submissions);
    ARRAY_FOREACH (program, &group->programs)
        program_destroy(program);
    ARRAY_FREE(&group->programs);
    ARRAY_FREE(&group->empty_inputs);
    ARRAY_FREE(&group->token_changes);
    *group = (struct group){0};
}
