#include "allocator/daemon/slurm_variables.h"

#include "allocator/daemon/variables.h"
#include "shared/units.h"

static void give_array(struct program *program, struct attempt_id id, uint32_t count,
                       const struct ranges *array)
{
    variable_set_number(program, "SLURM_ARRAY_JOB_ID", (int64_t)id.job);
    variable_set_number(program, "SLURM_ARRAY_TASK_ID", id.index);
    variable_set_number(program, "SLURM_ARRAY_TASK_COUNT", count);
    variable_set_number(program, "SLURM_ARRAY_TASK_MIN", array->count ? ranges_value_at(array, 0) : 0);
    variable_set_number(program, "SLURM_ARRAY_TASK_MAX",
                        array->count ? ranges_value_at(array, count - 1) : count - 1);
    variable_set_number(program, "SLURM_ARRAY_TASK_STEP", array->count == 1 ? array->items[0].step : 1);
}

static void give_size(struct program *program, const struct resource_spec *request)
{
    int64_t cpus = (request->cpu_milli + MILLI_PER_CPU - 1) / MILLI_PER_CPU;
    variable_set_number(program, "SLURM_CPUS_ON_NODE", cpus);
    variable_set_number(program, "SLURM_JOB_CPUS_PER_NODE", cpus);
    variable_set_number(program, "SLURM_MEM_PER_NODE", request->memory_bytes / MIB);
    /* Only the script's own lines say how its CPUs are divided into tasks. */
    if (!variable_is_set(program, "SLURM_NTASKS")) {
        variable_set_number(program, "SLURM_NTASKS", 1);
        variable_set_number(program, "SLURM_CPUS_PER_TASK", cpus);
    }
    for (size_t i = 0; i < request->countable_count; i++)
        if (strcmp(request->countables[i].name, "gpu") == 0 && request->countables[i].count > 0)
            variable_set_number(program, "SLURM_GPUS_ON_NODE", request->countables[i].count);
}

void slurm_variables_give(struct program *program, const struct launch *launch, const struct stored_job *job,
                          const struct ranges *array, const char *node)
{
    const struct job_record *record = &job->record;
    variable_set_number(program, "SLURM_JOB_ID", (int64_t)record->id);
    variable_set_number(program, "SLURM_JOBID", (int64_t)record->id);
    variable_set(program, "SLURM_JOB_NAME", job->name);
    variable_set(program, "SLURM_JOB_USER", record->user);
    variable_set(program, "SLURM_JOB_PARTITION", record->queue);
    variable_set(program, "SLURM_JOB_NODELIST", node);
    variable_set(program, "SLURM_NODELIST", node);
    variable_set(program, "SLURMD_NODENAME", node);
    variable_set_number(program, "SLURM_JOB_NUM_NODES", 1);
    variable_set_number(program, "SLURM_NNODES", 1);
    variable_set_number(program, "SLURM_PROCID", 0);
    if (program->directory)
        variable_set(program, "SLURM_SUBMIT_DIR", program->directory);
    if (launch->id.attempt > 1)
        variable_set_number(program, "SLURM_RESTART_COUNT", launch->id.attempt - 1);
    give_size(program, &launch->request);
    if (array->count || record->container_count > 1)
        give_array(program, launch->id, record->container_count, array);
}
