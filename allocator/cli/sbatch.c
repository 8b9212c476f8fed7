#include "allocator/cli/sbatch.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <strings.h>
#include <sys/param.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/slurm_advice.h"
#include "allocator/cli/slurm_values.h"
#include "allocator/cli/submission.h"
#include "allocator/cli/suggest.h"
#include "shared/text.h"
#include "shared/units.h"

enum { AMOUNT_MAX = 1000000, SIGNAL_LEAD_DEFAULT_S = 60, SIGNAL_LEAD_MAX_S = 65535 };

/* Takes `value`, which is NULL for a switch. */
static void add_flag(struct sbatch *sbatch, const char *name, char *value)
{
    const struct flag *flag = submission_flags;
    while (flag->name && strcmp(flag->name, name) != 0)
        flag++;
    INVARIANT(flag->name);
    ARRAY_PUSH(&sbatch->out->texts, value);
    ARRAY_PUSH(&sbatch->out->call.flags, ((struct given_flag){flag, value}));
}

static void warn(struct sbatch *sbatch, const char *text)
{
    ARRAY_PUSH(&sbatch->out->warnings,
               xasprintf("line %d: #SBATCH --%s: %s", sbatch->line, sbatch->option, text));
}

static int read_cpus(struct sbatch *sbatch, const char *value, struct err *err)
{
    return integer_parse(value, 1, AMOUNT_MAX, &sbatch->cpus_per_task, err);
}

static int read_tasks(struct sbatch *sbatch, const char *value, struct err *err)
{
    int64_t *tasks = strcmp(sbatch->option, "ntasks") == 0 ? &sbatch->tasks : &sbatch->tasks_per_node;
    int rc = integer_parse(value, 1, AMOUNT_MAX, tasks, err);
    if (rc == 0 && *tasks > 1)
        warn(sbatch, "Sublet starts no MPI tasks, so the script runs once, with the CPUs of them all");
    return rc;
}

static int read_nodes(struct sbatch *sbatch, const char *value, struct err *err)
{
    AUTO_FREE char *least = xasprintf("%.*s", (int)strcspn(value, "-"), value);
    int64_t nodes;
    int rc = integer_parse(least, 1, AMOUNT_MAX, &nodes, err);
    if (rc == 0 && nodes > 1)
        warn(sbatch, "ignored, since a script runs on one node");
    return rc;
}

static int read_memory(struct sbatch *sbatch, const char *value, struct err *err)
{
    sbatch->memory_bytes = sbatch->memory_bytes_per_cpu = sbatch->memory_bytes_per_gpu = 0;
    int64_t *bytes = strcmp(sbatch->option, "mem-per-cpu") == 0   ? &sbatch->memory_bytes_per_cpu
                     : strcmp(sbatch->option, "mem-per-gpu") == 0 ? &sbatch->memory_bytes_per_gpu
                                                                  : &sbatch->memory_bytes;
    int rc = slurm_size_parse(value, bytes, err);
    if (rc == 0 && *bytes == 0)
        warn(sbatch, "ignored, since 0 does not mean a node's whole memory here: name a size");
    return rc;
}

static int read_time(struct sbatch *sbatch, const char *value, struct err *err)
{
    return slurm_time_parse(value, &sbatch->time_s, err);
}

/* [R:][B:]SIGNAL[@SECONDS] */
static int read_signal(struct sbatch *sbatch, const char *value, struct err *err)
{
    const char *colon = strrchr(value, ':'), *name = colon ? colon + 1 : value, *at = strchrnul(name, '@');
    add_flag(sbatch, "warn-signal", xasprintf("%.*s", (int)(at - name), name));
    sbatch->signal_lead_s = SIGNAL_LEAD_DEFAULT_S;
    return *at ? integer_parse(at + 1, 0, SIGNAL_LEAD_MAX_S, &sbatch->signal_lead_s, err) : 0;
}

static int read_file_pattern(struct sbatch *sbatch, const char *value, struct err *err)
{
    (void)err;
    add_flag(sbatch, sbatch->option, slurm_pattern_convert(value));
    return 0;
}

static int read_partition(struct sbatch *sbatch, const char *value, struct err *err)
{
    (void)err;
    if (strchr(value, ','))
        warn(sbatch, "a job has one queue, so the first is taken");
    add_flag(sbatch, "queue", xasprintf("%.*s", (int)strcspn(value, ","), value));
    return 0;
}

/* [TYPE:]COUNT */
static int read_typed_count(struct sbatch *sbatch, const char *value, int64_t *count, struct err *err)
{
    const char *colon = strrchr(value, ':'), *last = colon ? colon + 1 : value;
    bool counted = *last >= '0' && *last <= '9' && !last[strspn(last, "0123456789")];
    if (colon || !counted)
        warn(sbatch, "the type is ignored; to choose nodes by a label, use --require");
    *count = 1;
    return counted || colon ? integer_parse(last, 0, AMOUNT_MAX, count, err) : 0;
}

static int read_gpus(struct sbatch *sbatch, const char *value, struct err *err)
{
    bool each = strcmp(sbatch->option, "gpus-per-task") == 0;
    return read_typed_count(sbatch, value, each ? &sbatch->gpus_per_task : &sbatch->gpus, err);
}

/* NAME[:TYPE][:COUNT],... */
static int read_gres(struct sbatch *sbatch, const char *value, struct err *err)
{
    AUTO_FREE char *copy = xstrdup(value);
    for (char *rest = strcasecmp(value, "none") == 0 ? NULL : copy; rest;) {
        char *entry = strsep(&rest, ",");
        const char *name = strsep(&entry, ":");
        if (strcasecmp(name, "gpu") != 0)
            warn(sbatch, "only gpu is read; for another countable resource, use --resource");
        else if (read_typed_count(sbatch, entry ? entry : "1", &sbatch->gpus, err) < 0)
            return -EINVAL;
    }
    return 0;
}

/* KIND:JOB[:JOB...],... */
static int read_dependency(struct sbatch *sbatch, const char *value, struct err *err)
{
    static const struct {
        const char *kind, *flag, *warning;
    } kinds[] = {
        {"afterok", "after", NULL},
        {"afterany", "after-any", NULL},
        {"afternotok", "after-failure", NULL},
        {"aftercorr", "after", "aftercorr is read as afterok, which waits for the whole array"},
        {"after", "after-any", "after is read as afterany, which waits for the job's end"},
    };
    if (strchr(value, '?'))
        return err_set(err, -EINVAL, "Sublet has no 'or' of dependencies: all of them must hold");
    AUTO_FREE char *copy = xstrdup(value);
    for (char *rest = copy; rest;) {
        char *jobs = strsep(&rest, ",");
        const char *kind = *jobs >= '0' && *jobs <= '9' ? "afterany" : strsep(&jobs, ":");
        if (strcasecmp(kind, "singleton") == 0) {
            warn(sbatch, "singleton is ignored");
            continue;
        }
        size_t i = 0;
        while (i < COUNT_OF(kinds) && strcasecmp(kinds[i].kind, kind) != 0)
            i++;
        if (i == COUNT_OF(kinds) || !jobs)
            return err_set(err, -EINVAL, "'%s' is not like afterok:17, afterany:17 or afternotok:17", value);
        if (kinds[i].warning)
            warn(sbatch, kinds[i].warning);
        add_flag(sbatch, kinds[i].flag, xstrdup(jobs));
    }
    return 0;
}

static int read_hosts(struct sbatch *sbatch, const char *value, struct err *err)
{
    AUTO_FREE char *names = NULL;
    int rc = slurm_hosts_expand(value, &names, err);
    if (rc == 0)
        add_flag(sbatch, strcmp(sbatch->option, "nodelist") == 0 ? "node" : "exclude", xstrdup(names));
    return rc;
}

static int read_export(struct sbatch *sbatch, const char *value, struct err *err)
{
    (void)err;
    AUTO_FREE char *copy = xstrdup(value);
    bool all = false;
    for (char *rest = copy; rest;) {
        const char *entry = strsep(&rest, ",");
        all |= strcasecmp(entry, "all") == 0;
        if (strchr(entry, '='))
            add_flag(sbatch, "env", xstrdup(entry));
    }
    if (!all)
        warn(sbatch, "the job gets your whole environment all the same");
    return 0;
}

/* With neither `flag` nor `read`, it asks for what Sublet does anyway. */
static const struct sbatch_option {
    const char *name;
    char letter;
    bool is_switch;
    const char *flag; /* Takes the value unchanged. */
    int (*read)(struct sbatch *sbatch, const char *value, struct err *err);
} options[] = {
    {"array", 'a', .flag = "array"},
    {"chdir", 'D', .flag = "cwd"},
    {"cpus-per-task", 'c', .read = read_cpus},
    {"dependency", 'd', .read = read_dependency},
    {"error", 'e', .read = read_file_pattern},
    {"exclude", 'x', .read = read_hosts},
    {"export", .read = read_export},
    {"gpus", 'G', .read = read_gpus},
    {"gpus-per-node", .read = read_gpus},
    {"gpus-per-task", .read = read_gpus},
    {"gres", .read = read_gres},
    {"hold", 'H', .is_switch = true, .flag = "hold"},
    {"job-name", 'J', .flag = "name"},
    {"mem", .read = read_memory},
    {"mem-per-cpu", .read = read_memory},
    {"mem-per-gpu", .read = read_memory},
    {"no-requeue", .is_switch = true, .flag = "no-requeue"},
    {"nodelist", 'w', .read = read_hosts},
    {"nodes", 'N', .read = read_nodes},
    {"ntasks", 'n', .read = read_tasks},
    {"ntasks-per-node", .read = read_tasks},
    {"output", 'o', .read = read_file_pattern},
    {"parsable", .is_switch = true},
    {"partition", 'p', .read = read_partition},
    {"requeue", .is_switch = true},
    {"signal", .read = read_signal},
    {"time", 't', .read = read_time},
};

/* As in sbatch, a long name may be cut short while it stays unambiguous. */
static const struct sbatch_option *find_option(const char *word, size_t length)
{
    const struct sbatch_option *found = NULL;
    int matches = 0;
    for (const struct sbatch_option *option = options; word[0] == '-' && option < options + COUNT_OF(options);
         option++) {
        bool begins = length > 2 && strncmp(option->name, word + 2, length - 2) == 0;
        if ((begins && !option->name[length - 2]) || (option->letter && option->letter == word[1]))
            return option;
        if (begins) {
            found = option;
            matches++;
        }
    }
    return matches == 1 ? found : NULL;
}

static int apply(struct sbatch *sbatch, const struct sbatch_option *option, const char *value,
                 struct err *err)
{
    if (option->is_switch ? value != NULL : !value || !*value)
        return err_set(err, -EINVAL, option->is_switch ? "it takes no value" : "it needs a value");
    const struct invocation *call = &sbatch->out->call;
    size_t before = call->flags.count;
    sbatch->option = option->name;
    if (option->flag)
        add_flag(sbatch, option->flag, value ? xstrdup(value) : NULL);
    int rc = option->read ? option->read(sbatch, value, err) : 0;
    if (rc < 0 || call->flags.count == before)
        return rc;
    struct invocation added = {
        .flags = {.items = call->flags.items + before, .count = call->flags.count - before}};
    return submission_check_flags(&added, err);
}

static void warn_of_unknown(struct sbatch *sbatch, const char *word, size_t length)
{
    const struct slurm_advice *advice = slurm_advice_for(word, length);
    AUTO_FREE char *typed = xasprintf("%.*s", (int)length, word);
    struct suggestion suggestion = {.typed = typed + strspn(typed, "-")};
    for (size_t i = 0; !advice && length > 2 && i < COUNT_OF(options); i++)
        suggestion_consider(&suggestion, options[i].name);
    AUTO_FREE char *remedy = suggestion.best ? xasprintf("did you mean --%s?", suggestion.best)
                                             : xstrdup(advice ? advice->text : "Sublet has no such option");
    ARRAY_PUSH(&sbatch->out->warnings,
               xasprintf("line %d: #SBATCH %s is ignored: %s", sbatch->line, typed, remedy));
}

int sbatch_read_line(struct sbatch *sbatch, int line, const word_list *words, struct err *err)
{
    sbatch->line = line;
    for (size_t next = 0; next < words->count;) {
        const char *word = words->items[next++];
        bool is_long = strncmp(word, "--", 2) == 0;
        size_t length = is_long || word[0] != '-' ? strcspn(word, "=") : strnlen(word, 2);
        const struct sbatch_option *option = find_option(word, length);
        if (!option) {
            warn_of_unknown(sbatch, word, length);
            while (next < words->count && words->items[next][0] != '-')
                next++;
            continue;
        }
        const char *value = word[length] ? word + length + is_long : NULL;
        if (!value && !option->is_switch && next < words->count)
            value = words->items[next++];
        if (apply(sbatch, option, value, err) < 0)
            return err_wrap(err, -EINVAL, "#SBATCH --%s", option->name);
    }
    return 0;
}

static void finish_resources(struct sbatch *sbatch, const struct invocation *upper)
{
    int64_t tasks = sbatch->tasks ? sbatch->tasks : MAX(sbatch->tasks_per_node, 1);
    int64_t cpus = tasks * MAX(sbatch->cpus_per_task, 1),
            gpus = MAX(sbatch->gpus, tasks * sbatch->gpus_per_task);
    if (sbatch->cpus_per_task || sbatch->tasks || sbatch->tasks_per_node || sbatch->memory_bytes_per_cpu)
        add_flag(sbatch, "cpus", xasprintf("%" PRId64, cpus));
    if (gpus > 0)
        add_flag(sbatch, "gpus", xasprintf("%" PRId64, gpus));
    if (tasks > 1 && !flag_given(upper, "cpus")) {
        add_flag(sbatch, "env", xasprintf("SLURM_NTASKS=%" PRId64, tasks));
        add_flag(sbatch, "env", xasprintf("SLURM_CPUS_PER_TASK=%" PRId64, cpus / tasks));
    }
    /* Bad values among these are reported when the job is put together. */
    struct err err;
    int64_t cpu_milli = cpus * MILLI_PER_CPU;
    if (flag_given(upper, "cpus"))
        cpus_parse(flag_value(upper, "cpus"), &cpu_milli, &err);
    flag_integer(upper, "gpus", 0, AMOUNT_MAX, &gpus, &err);
    double bytes = (double)sbatch->memory_bytes + (double)sbatch->memory_bytes_per_gpu * (double)gpus +
                   (double)sbatch->memory_bytes_per_cpu * (double)cpu_milli / MILLI_PER_CPU;
    if (bytes > 0)
        add_flag(sbatch, "memory", xasprintf("%.0fK", ceil(bytes / 1024)));
}

/* Slurm signals ahead of the limit and kills at it. Sublet signals at the limit and kills after the grace. */
static void finish_time(struct sbatch *sbatch)
{
    int64_t lead_s =
        sbatch->time_s > 0 ? MIN(sbatch->signal_lead_s, sbatch->time_s - 1) : sbatch->signal_lead_s;
    if (lead_s > 0)
        add_flag(sbatch, "grace", xasprintf("%" PRId64 "s", lead_s));
    if (sbatch->time_s > 0)
        add_flag(sbatch, "time", xasprintf("%" PRId64 "s", sbatch->time_s - lead_s));
}

void sbatch_finish(struct sbatch *sbatch, const struct invocation *upper)
{
    finish_resources(sbatch, upper);
    finish_time(sbatch);
}
