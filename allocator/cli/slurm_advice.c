#include "allocator/cli/slurm_advice.h"

#include <string.h>

#include "shared/array.h"

#define SUBMITTING "after" /* Only run and submit have it. */
#define ONE_NODE "a container runs on one node; --cpus sizes it, --node places it and --count makes many"
#define NO_TERMINAL "a job has no terminal or display, but 'sublet run' passes on standard input"
#define NO_MAIL "for mail, submit a job that sends it, with --after-any"

static const struct slurm_advice advice[] = {
    {"account", 'A', "queue", "the nearest is --queue"},
    {"begin", 'b', SUBMITTING, "to start later, use --hold and 'sublet release'"},
    {"chdir", 'D', "cwd", "use --cwd"},
    {"constraint", 'C', "require", "use --require LABEL"},
    {"cpu-bind", 0, SUBMITTING, "the nearest is --exclusive-cores"},
    {"cpus-per-gpu", 0, "cpus", "use --cpus, for all of a container's CPUs"},
    {"cpus-per-task", 0, "cpus", "use --cpus"},
    {"dependency", 'd', SUBMITTING, "use --after, --after-any or --after-failure"},
    {"exclude", 'x', "exclude", "use --exclude"},
    {"exclusive", 0, SUBMITTING, "ask for all of a node's CPUs, or use --exclusive-cores"},
    {"export", 0, "env", "the job gets your whole environment, and --env adds to it"},
    {"gpus", 'G', "gpus", "use --gpus"},
    {"gpus-per-node", 0, "gpus", "use --gpus"},
    {"gpus-per-task", 0, "gpus", "use --gpus"},
    {"gres", 0, SUBMITTING, "use --gpus N, or --resource NAME=N"},
    {"hold", 'H', "hold", "use --hold"},
    {"job-name", 'J', "name", "use --name"},
    {"licenses", 'L', "resource", "use --resource NAME=N"},
    {"mail-type", 0, SUBMITTING, NO_MAIL},
    {"mail-user", 0, SUBMITTING, NO_MAIL},
    {"me", 0, "state", "use --user \"$USER\""},
    {"mem-per-cpu", 0, "memory", "use --memory, for all of a container's memory"},
    {"mem-per-gpu", 0, "memory", "use --memory, for all of a container's memory"},
    {"nice", 0, "priority", "the nearest is --priority"},
    {"nodelist", 'w', "node", "use --node"},
    {"nodes", 'N', SUBMITTING, ONE_NODE},
    {"ntasks", 0, SUBMITTING, ONE_NODE},
    {"ntasks-per-core", 0, SUBMITTING, ONE_NODE},
    {"ntasks-per-node", 0, SUBMITTING, ONE_NODE},
    {"open-mode", 0, SUBMITTING, "a container's first attempt empties its files, and later ones append"},
    {"parsable", 0, SUBMITTING, "'sublet submit' prints only the id as it is"},
    {"partition", 'p', "queue", "use --queue"},
    {"pty", 0, SUBMITTING, NO_TERMINAL},
    {"qos", 0, SUBMITTING, "the nearest are --queue and --class"},
    {"requeue", 0, SUBMITTING, "a job is requeued unless it has --no-requeue"},
    {"reservation", 0, "reservation", "use --reservation ID, outside #SBATCH lines"},
    {"signal", 0, SUBMITTING, "use --warn-signal and --grace"},
    {"wait", 'W', SUBMITTING, "use 'sublet run', or 'sublet wait' with the job's id"},
    {"wrap", 0, SUBMITTING, "write the command after the options: -- sh -c '...'"},
    {"x11", 0, SUBMITTING, NO_TERMINAL},
};

const struct slurm_advice *slurm_advice_for(const char *word, size_t length)
{
    for (const struct slurm_advice *each = advice;
         length >= 2 && word[0] == '-' && each < advice + COUNT_OF(advice); each++)
        if (word[1] == '-' ? strncmp(each->name, word + 2, length - 2) == 0 && !each->name[length - 2]
                           : word[1] == each->letter)
            return each;
    return NULL;
}
