/* #SBATCH lines as Sublet's flags. docs/from-slurm.md lists what is understood. */
#pragma once

#include "allocator/cli/directives.h"

/* Set `out`. The rest are options that depend on each other, and so wait for the last line. 0: not given. */
struct sbatch {
    struct directives *out;
    int line;
    const char *option; /* The one being read. */
    int64_t cpus_per_task, tasks, tasks_per_node;
    int64_t gpus, gpus_per_task;
    int64_t memory_bytes, memory_bytes_per_cpu, memory_bytes_per_gpu;
    int64_t time_s, signal_lead_s;
};

int sbatch_read_line(struct sbatch *sbatch, int line, const word_list *words, struct err *err);
/* `upper` has the flags that will overrule these, such as the --cpus that --mem-per-cpu multiplies. */
void sbatch_finish(struct sbatch *sbatch, const struct invocation *upper);
