#include "agent/host/shim/environment.h"

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "shared/units.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

static void replace(const char *name, const char *value)
{
    unsetenv(name); /* All of them, if it is there twice. */
    if (value)
        setenv(name, value, true);
}

/* Left alone, each of these starts a thread for every CPU of the host. */
static void default_thread_counts(int64_t cpu_milli)
{
    static const char *const before_openmp[] = {"OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS",
                                                "NUMEXPR_NUM_THREADS"};
    static const char *const others[] = {"OMP_NUM_THREADS", "JULIA_NUM_THREADS", "RAYON_NUM_THREADS",
                                         "GOMAXPROCS"};
    char count[24];
    text_format(count, sizeof count, "%" PRId64, MAX(1, (cpu_milli + MILLI_PER_CPU - 1) / MILLI_PER_CPU));
    /* These outrank OMP_NUM_THREADS, so they would undo a job's own choice of that. */
    for (size_t i = 0; i < COUNT_OF(before_openmp) && !getenv("OMP_NUM_THREADS"); i++)
        setenv(before_openmp[i], count, false);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        setenv(others[i], count, false);
}

void environment_set(const struct record *record, const struct account *user, char **variables,
                     char *const *overrides)
{
    struct attempt_id id = record->container.launch.id;
    environ = variables;
    setenv("PATH", DEFAULT_PATH, false);
    setenv("HOME", user->home, false);
    setenv("USER", user->name, false);
    setenv("LOGNAME", user->name, false);
    default_thread_counts(record->container.launch.request.cpu_milli);
    replace("TMPDIR", record->temp_directory);
    replace("SUBLET_JOB", xasprintf("%" PRIu64, id.job));
    replace("SUBLET_INDEX", xasprintf("%" PRIu32, id.index));
    replace("SUBLET_ATTEMPT", xasprintf("%" PRIu32, id.attempt));
    for (; *overrides; overrides++) {
        AUTO_FREE char *name = xstrdup(*overrides);
        char *value = name;
        strsep(&value, "=");
        replace(name, value);
    }
}
