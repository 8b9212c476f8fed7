/* The body of POST /v1/jobs, from the flags, the script, and the caller's directory and environment. */
#include "allocator/cli/submission.h"

#include <errno.h>
#include <fnmatch.h>
#include <sodium.h>
#include <sys/random.h>
#include <unistd.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/directives.h"
#include "allocator/cli/http.h"
#include "allocator/cli/items.h"
#include "allocator/cli/job_options.h"
#include "allocator/cli/script.h"
#include "allocator/cli/terminal.h"
#include "shared/output_pattern.h"
#include "shared/text.h"
#include "shared/units.h"

#define TOKEN_VARIABLE "SUBLET_TOKEN"

const struct flag submission_flags[] = {
    {"cpus", 'c', "N", "CPUs for each container, such as 2 or 0.5"},
    {"memory", 'm', "SIZE", "Memory for each container, such as 512M or 1.5G"},
    {"gpus", 0, "N", "GPUs for each container"},
    {"resource", 0, "NAME=N", "A countable resource, such as licence=1; may be repeated"},
    {"exclusive-cores", 0, NULL, "Pin each container to whole cores of its own"},
    {"time", 't', "LIMIT", "Stop an attempt that has run this long, such as 90m or 1-12:00:00"},
    {"class", 0, "CLASS", "flexible (the default), guaranteed or opportunistic"},
    {"queue", 'q', "QUEUE", "The queue to run in (default: yours)"},
    {"reservation", 'r', "ID", "Run in this reservation (see 'sublet reserve')"},
    {"require", 0, "LABEL", "Run only on nodes with this label; may be repeated"},
    {"node", 0, "NAMES", "Run only on these nodes; may be repeated"},
    {"exclude", 0, "NAMES", "Never run on these nodes; may be repeated"},
    {"master", 0, NULL, "Make it a master, which can add and release workers"},
    {"priority", 0, "N", "Larger goes first, among your own jobs"},
    {"count", 'n', "N", "Run N containers, each with its own SUBLET_INDEX"},
    {"array", 'a', "INDEXES", "Run one container for each index, such as 1-1000:2%50"},
    {"each-line", 0, "FILE", "Run one container for each line, which it gets in SUBLET_ITEM"},
    {"max-parallel", 0, "N", "Run at most N containers at once"},
    {"after", 0, "JOBS", "Start once these jobs have succeeded; may be repeated"},
    {"after-any", 0, "JOBS", "Start once these jobs have finished, in whatever way"},
    {"after-failure", 0, "JOBS", "Start once these jobs have failed or been cancelled"},
    {"hold", 0, NULL, "Start nothing until 'sublet release'"},
    {"retries", 0, "N", "Start a container that fails again, up to N times"},
    {"retry-delay", 0, "TIME", "The wait before the first retry, which then doubles (default: 2s)"},
    {"warn-signal", 0, "SIGNAL", "What warns of a time limit or an eviction (default: TERM)"},
    {"grace", 0, "TIME", "From the warning to the kill (default: the node's)"},
    {"output", 'o', "FILE", "Write the output to FILE; %j is the job and %a the index"},
    {"error", 0, "FILE", "Write standard error to FILE (default: with the output)"},
    {"no-stdin", 0, NULL, "With run: do not pass on standard input"},
    {"name", 0, "NAME", "A label that everybody can see"},
    {"no-requeue", 0, NULL, "Never start it twice: fail if it is evicted"},
    {"user", 0, "USER", "Run as this user (admins only)"},
    {"cwd", 0, "DIR", "Start in DIR instead of the current directory"},
    {"env", 'e', "NAME=VALUE", "Set a variable on top of your environment; may be repeated"},
    {"wait-for-node", 0, NULL, "Queue it even if no present node could ever fit it"},
    {"idempotency-key", 0, "KEY", "Repeating the same submission with this key makes no second job"},
    {0},
};

/* JSON can carry nothing else. */
static int check_utf8(const char *text, const char *what, struct err *err)
{
    return text_is_utf8(text) ? 0 : err_set(err, -EINVAL, "%s '%s' is not valid UTF-8", what, text);
}

static int add_command(const struct invocation *call, cJSON *body, struct err *err)
{
    cJSON *command = call->operand_count > 0 ? cJSON_AddArrayToObject(body, "command") : NULL;
    for (int i = 0; i < call->operand_count; i++) {
        if (check_utf8(call->operands[i], "the argument", err) < 0)
            return -EINVAL;
        cJSON_AddItemToArray(command, cJSON_CreateString(call->operands[i]));
    }
    return 0;
}

static int set_gpus(const char *text, struct resource_spec *spec, struct err *err)
{
    int64_t count;
    int rc = integer_parse(text, 0, COUNT_MAX, &count, err);
    return rc < 0 ? rc : resource_spec_set(spec, "gpu", count, err);
}

/* What is not named is left to the allocator's default. */
int submission_add_resources(const struct invocation *call, cJSON *body, struct err *err)
{
    struct resource_spec spec = {.cpu_milli = -1, .memory_bytes = -1};
    ARRAY_FOREACH (given, &call->flags) {
        const char *name = given->flag->name;
        int rc = 0;
        if (strcmp(name, "cpus") == 0)
            rc = cpus_parse(given->value, &spec.cpu_milli, err);
        else if (strcmp(name, "memory") == 0)
            rc = size_parse(given->value, &spec.memory_bytes, err);
        else if (strcmp(name, "gpus") == 0)
            rc = set_gpus(given->value, &spec, err);
        else if (strcmp(name, "resource") == 0)
            rc = resource_spec_parse(given->value, &spec, err);
        if (rc < 0)
            return err_wrap(err, -EINVAL, "--%s", name);
    }
    if (spec.cpu_milli < 0 && spec.memory_bytes < 0 && spec.countable_count == 0)
        return 0;
    cJSON *resources = cJSON_AddObjectToObject(body, "resources");
    if (spec.cpu_milli >= 0)
        cJSON_AddNumberToObject(resources, "cpus", (double)spec.cpu_milli / (double)MILLI_PER_CPU);
    if (spec.memory_bytes >= 0)
        cJSON_AddNumberToObject(resources, "memory_mib", (double)spec.memory_bytes / (double)MIB);
    for (size_t i = 0; i < spec.countable_count; i++)
        cJSON_AddNumberToObject(resources, spec.countables[i].name, (double)spec.countables[i].count);
    return 0;
}

int submission_add_labels(const struct invocation *call, cJSON *body, struct err *err)
{
    cJSON *labels = flag_given(call, "require") ? cJSON_AddArrayToObject(body, "require") : NULL;
    ARRAY_FOREACH (given, &call->flags) {
        if (strcmp(given->flag->name, "require") != 0)
            continue;
        AUTO_FREE char *copy = xstrdup(given->value);
        for (char *rest = copy; rest;) {
            const char *label = strsep(&rest, ",");
            if (!text_is_name(label, NAME_SIZE))
                return err_set(
                    err, -EINVAL,
                    "--require: '%s' is not a label: use up to %d letters, digits, '.', '_' and '-'", label,
                    NAME_SIZE - 1);
            cJSON_AddItemToArray(labels, cJSON_CreateString(label));
        }
    }
    return 0;
}

static int add_items(const struct invocation *call, cJSON *body, struct err *err)
{
    const char *path = flag_value(call, "each-line");
    return path ? items_read(path, cJSON_AddArrayToObject(body, "items"), err) : 0;
}

static int add_directory(const struct invocation *call, cJSON *body, struct err *err)
{
    const char *given = flag_value(call, "cwd");
    AUTO_FREE char *directory = NULL;
    if (given && *given == '/') {
        directory = xstrdup(given);
    } else {
        /* Keeps the symbolic links in $PWD, which are likelier than their targets to exist on a node. */
        AUTO_FREE char *here = get_current_dir_name();
        if (!here)
            return err_errno(err, "find the current directory (name another with --cwd)");
        directory = given ? xasprintf("%s/%s", here, given) : xstrdup(here);
    }
    cJSON_AddStringToObject(body, "cwd", directory);
    return check_utf8(directory, "the directory", err);
}

static void set_variable(cJSON *env, const char *name, const char *value)
{
    cJSON_DeleteItemFromObjectCaseSensitive(env, name);
    cJSON_AddStringToObject(env, name, value);
}

/* NULL unless the text is NAME=VALUE. */
static char *variable_name(const char *text)
{
    const char *equals = strchr(text, '=');
    return equals && equals > text ? xasprintf("%.*s", (int)(equals - text), text) : NULL;
}

/* Inherited from a job of one CPU, OMP_NUM_THREADS would hold the jobs that it submits to one thread. */
static bool describes_a_job(const char *name)
{
    static const char *const patterns[] = {"SUBLET_ITEM", "SLURM_*", "*_NUM_THREADS", "GOMAXPROCS"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

static int inherit_environment(const struct invocation *call, cJSON *body, struct err *err)
{
    (void)call, (void)err;
    bool inside_job = getenv("SUBLET_JOB") != NULL;
    cJSON *env = cJSON_AddObjectToObject(body, "env");
    for (char **variable = environ; *variable; variable++) {
        AUTO_FREE char *name = variable_name(*variable);
        if (!name || strcmp(name, TOKEN_VARIABLE) == 0 || (inside_job && describes_a_job(name)))
            continue;
        if (text_is_utf8(*variable))
            set_variable(env, name, *variable + strlen(name) + 1);
        else
            note("the variable %s is not valid UTF-8, so the job will not have it", name);
    }
    return 0;
}

static int add_variables(const struct invocation *call, cJSON *body, struct err *err)
{
    cJSON *env = cJSON_GetObjectItemCaseSensitive(body, "env");
    env = env ? env : cJSON_AddObjectToObject(body, "env");
    if (field_is_set(body, "cwd"))
        set_variable(env, "PWD", field_text(body, "cwd"));
    ARRAY_FOREACH (given, &call->flags) {
        if (strcmp(given->flag->name, "env") != 0)
            continue;
        AUTO_FREE char *name = variable_name(given->value);
        if (!name)
            return err_set(err, -EINVAL, "--env: '%s' is not NAME=VALUE", given->value);
        if (strcmp(name, TOKEN_VARIABLE) == 0)
            return err_set(err, -EINVAL, "--env: " TOKEN_VARIABLE " is never passed to a job");
        if (check_utf8(given->value, "the variable", err) < 0)
            return -EINVAL;
        set_variable(env, name, given->value + strlen(name) + 1);
    }
    return 0;
}

static int choose_key(const char *given, struct submission *submission, struct err *err)
{
    if (given && (!http_is_word(given) || strlen(given) >= sizeof submission->key))
        return err_set(err, -EINVAL, "--idempotency-key: use 1 to %zu ASCII characters with no blank",
                       sizeof submission->key - 1);
    if (given) {
        text_copy(submission->key, sizeof submission->key, given);
        return 0;
    }
    unsigned char random[16];
    if (getrandom(random, sizeof random, 0) < 0)
        return err_errno(err, "get random bytes");
    sodium_bin2hex(submission->key, sizeof submission->key, random, sizeof random);
    return 0;
}

typedef int body_part(const struct invocation *call, cJSON *body, struct err *err);

/* `parts` ends with NULL. */
static int prepare(const struct invocation *call, body_part *const *parts, struct submission *submission,
                   struct err *err)
{
    submission->body = cJSON_CreateObject();
    int rc = choose_key(flag_value(call, "idempotency-key"), submission, err);
    for (size_t i = 0; rc == 0 && parts[i]; i++)
        rc = parts[i](call, submission->body, err);
    return rc;
}

int submission_check_flags(const struct invocation *call, struct err *err)
{
    static body_part *const parts[] = {submission_add_resources, submission_add_labels, job_options_add,
                                       add_variables};
    AUTO_JSON cJSON *body = cJSON_CreateObject();
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < COUNT_OF(parts); i++)
        rc = parts[i](call, body, err);
    return rc;
}

static void warn_of_shared_files(const struct invocation *call)
{
    static const char *const names[] = {"output", "error"};
    for (size_t i = 0; job_options_make_several(call) && i < COUNT_OF(names); i++) {
        const char *pattern = flag_value(call, names[i]);
        if (pattern && !output_pattern_separates(pattern) && strcmp(pattern, "/dev/null") != 0)
            note("every container will write to %s: put %%a in the name to give each a file", pattern);
    }
}

static int prepare_job(const struct invocation *call, struct submission *submission, struct err *err)
{
    static body_part *const parts[] = {add_command,
                                       submission_add_resources,
                                       submission_add_labels,
                                       job_options_add,
                                       add_items,
                                       add_directory,
                                       inherit_environment,
                                       add_variables,
                                       NULL};
    int rc = prepare(call, parts, submission, err);
    submission->takes_input = !flag_given(call, "no-stdin") && !job_options_make_several(call);
    if (rc == 0)
        warn_of_shared_files(call);
    return rc;
}

static int prepare_script(const struct invocation *call, const char *text, struct submission *submission,
                          struct err *err)
{
    const char *path = call->operands[0], *file_name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    __attribute__((cleanup(directives_free))) struct directives directives = {0};
    int rc = directives_read(text, call, &directives, err);
    if (rc < 0)
        return err_wrap(err, rc, "%s", path);
    ARRAY_FOREACH (warning, &directives.warnings)
        note("%s: %s", path, *warning);
    directives.call.operands = call->operands + 1;
    directives.call.operand_count = call->operand_count - 1;
    rc = prepare_job(&directives.call, submission, err);
    cJSON_AddStringToObject(submission->body, "script", text);
    if (directives.for_slurm)
        cJSON_AddTrueToObject(submission->body, "slurm_variables");
    if (!field_is_set(submission->body, "name") && strcmp(path, "-") != 0 && text_is_utf8(file_name))
        cJSON_AddStringToObject(submission->body, "name", file_name);
    return rc;
}

int submission_prepare(const struct invocation *call, struct submission *submission, struct err *err)
{
    __attribute__((cleanup(text_file_free))) struct text_file script = {0};
    int rc = script_load(call, &script, err);
    if (rc < 0)
        return rc;
    return script.text ? prepare_script(call, script.text, submission, err)
                       : prepare_job(call, submission, err);
}

static int add_given_directory(const struct invocation *call, cJSON *body, struct err *err)
{
    return flag_given(call, "cwd") ? add_directory(call, body, err) : 0;
}

int submission_prepare_workers(const struct invocation *call, struct submission *submission, struct err *err)
{
    static body_part *const parts[] = {
        add_command, submission_add_resources, job_options_add, add_given_directory, add_variables, NULL};
    return prepare(call, parts, submission, err);
}

int submission_send(struct client *client, const struct submission *submission, cJSON **job, struct err *err)
{
    AUTO_JSON cJSON *refusal = NULL;
    struct api_call post = {.method = "POST",
                            .path = "/v1/jobs",
                            .body = submission->body,
                            .idempotency_key = submission->key,
                            .refusal = &refusal};
    int rc = client_call(client, &post, job, err);
    if (field_is(refusal, "error.code", "unknown_queue") && field_is_set(submission->body, "script"))
        text_append(err->message, sizeof err->message, " (--queue overrules the script)");
    if (field_is(refusal, "error.code", "too_large") && field_is_set(submission->body, "items"))
        text_append(err->message, sizeof err->message, " (the lines of --each-line are part of it)");
    if (rc == -ENOSPC)
        text_append(err->message, sizeof err->message, " (--wait-for-node queues it anyway)");
    if (rc == -ENOTCONN && client->ever_connected)
        text_append(err->message, sizeof err->message,
                    "; the job may have been taken, so retry with --idempotency-key %s", submission->key);
    return rc;
}

void submission_free(struct submission *submission)
{
    cJSON_Delete(submission->body);
}
