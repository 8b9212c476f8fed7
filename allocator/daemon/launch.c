#include "allocator/daemon/launch.h"

#include "allocator/daemon/slurm_variables.h"
#include "allocator/daemon/variables.h"
#include "shared/output_pattern.h"

static int give_item(struct store *store, struct attempt_id id, struct program *program, struct err *err)
{
    AUTO_FREE char *item = NULL;
    int rc = store_read_item(store, id.job, id.index, &item, err);
    if (rc == 0)
        variable_set(program, "SUBLET_ITEM", item);
    return rc;
}

static int give_slurm_variables(struct store *store, const struct launch *launch,
                                const struct stored_job *job, const char *node, struct program *program,
                                struct err *err)
{
    struct job_terms terms;
    int rc = store_read_terms(store, &job->record, &terms, err);
    if (rc == 0)
        slurm_variables_give(program, launch, job, &terms.array, node);
    store_terms_free(&terms);
    return rc;
}

/* Gives whether the job's other containers write to the same file. */
static bool expand_in_place(char **path, const struct pattern_values *values)
{
    AUTO_FREE char *pattern = *path;
    if (!pattern)
        return false;
    *path = output_pattern_expand(pattern, values);
    return values->one_of_many && !output_pattern_separates(pattern);
}

static int give_files(struct store *store, struct attempt_id id, const struct stored_job *job,
                      const char *node, struct program *program, struct err *err)
{
    const struct job_record *record = &job->record;
    struct pattern_values values = {id, record->container_count > 1 || record->master, job->name,
                                    record->user, node};
    if (!program->error_path)
        program->error_path = copy_optional(program->output_path);
    bool has_run = false;
    int rc = id.attempt == 1 ? 0 : store_has_run_before(store, id, &has_run, err);
    program->append_output = expand_in_place(&program->output_path, &values) || has_run;
    program->append_error = expand_in_place(&program->error_path, &values) || has_run;
    return rc;
}

static int complete_from_job(struct store *store, const struct master_contact *masters,
                             const struct launch *launch, struct stored_program *stored, struct err *err)
{
    struct program *program = &stored->program;
    struct stored_job job;
    struct container_record container;
    int rc = store_read_job(store, launch->id.job, &job, err);
    if (rc == 0)
        rc = store_read_container(store, launch->id.job, launch->id.index, &container, err);
    if (rc == 0 && launch->master)
        master_contact_give(masters, &job.record, program);
    if (rc == 0 && stored->slurm_variables)
        rc = give_slurm_variables(store, launch, &job, container.node, program, err);
    if (rc == 0 && (program->output_path || program->error_path))
        rc = give_files(store, launch->id, &job, container.node, program, err);
    return rc;
}

int launch_read_program(struct store *store, const struct master_contact *masters,
                        const struct launch *launch, struct stored_program *out, struct err *err)
{
    struct program *program = &out->program;
    int rc = store_read_program(store, launch->id.job, launch->id.index, out, err);
    program->input = program->input && !out->input_empty;
    if (rc == 0 && out->has_items)
        rc = give_item(store, launch->id, program, err);
    if (rc == 0 && (launch->master || out->slurm_variables || program->output_path || program->error_path))
        rc = complete_from_job(store, masters, launch, out, err);
    if (rc < 0)
        store_program_free(out);
    return rc;
}
