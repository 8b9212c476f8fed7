/* The body of POST /v1/jobs, from the flags, the caller's directory and the caller's environment. */
#include "allocator/cli/submission.h"

#include <errno.h>
#include <sodium.h>
#include <sys/random.h>
#include <unistd.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/http.h"
#include "allocator/cli/terminal.h"
#include "shared/text.h"
#include "shared/units.h"

#define TOKEN_VARIABLE "SUBLET_TOKEN"

const struct flag submission_flags[] = {
    {"cpus", 'c', "N", "CPUs for each container, such as 2 or 0.5"},
    {"memory", 'm', "SIZE", "Memory for each container, such as 512M or 1.5G"},
    {"resource", 0, "NAME=N", "A countable resource, such as gpu=1; may be repeated"},
    {"class", 0, "CLASS", "flexible (the default), guaranteed or opportunistic"},
    {"queue", 'q', "QUEUE", "The queue to run in (default: yours)"},
    {"reservation", 'r', "ID", "Run in this reservation (see 'sublet reserve')"},
    {"require", 0, "LABEL", "Run only on nodes with this label; may be repeated"},
    {"master", 0, NULL, "Make it a master, which can add and release workers"},
    {"priority", 0, "N", "Larger goes first, among your own jobs"},
    {"count", 'n', "N", "Run N containers, each with its own SUBLET_INDEX"},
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

static int add_settings(const struct invocation *call, cJSON *body, struct err *err)
{
    static const char *const texts[] = {"class", "queue", "reservation", "name", "user"};
    static const struct {
        const char *name;
        int64_t least;
    } numbers[] = {{"priority", INT32_MIN}, {"count", 1}};

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *value = flag_value(call, texts[i]);
        if (value && check_utf8(value, texts[i], err) < 0)
            return -EINVAL;
        if (value)
            cJSON_AddStringToObject(body, texts[i], value);
    }
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        int64_t value = 0;
        if (flag_integer(call, numbers[i].name, numbers[i].least, INT32_MAX, &value, err) < 0)
            return -EINVAL;
        if (flag_given(call, numbers[i].name))
            cJSON_AddNumberToObject(body, numbers[i].name, (double)value);
    }
    if (flag_given(call, "no-requeue"))
        cJSON_AddFalseToObject(body, "requeue");
    if (flag_given(call, "master"))
        cJSON_AddTrueToObject(body, "master");
    if (flag_given(call, "wait-for-node"))
        cJSON_AddTrueToObject(body, "wait_for_node");
    return 0;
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

static int inherit_environment(const struct invocation *call, cJSON *body, struct err *err)
{
    (void)call, (void)err;
    cJSON *env = cJSON_AddObjectToObject(body, "env");
    for (char **variable = environ; *variable; variable++) {
        AUTO_FREE char *name = variable_name(*variable);
        if (!name || strcmp(name, TOKEN_VARIABLE) == 0)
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

int submission_prepare(const struct invocation *call, struct submission *submission, struct err *err)
{
    static body_part *const parts[] = {
        add_command,   submission_add_resources, submission_add_labels, add_settings,
        add_directory, inherit_environment,      add_variables,         NULL};
    return prepare(call, parts, submission, err);
}

static int add_given_directory(const struct invocation *call, cJSON *body, struct err *err)
{
    return flag_given(call, "cwd") ? add_directory(call, body, err) : 0;
}

int submission_prepare_workers(const struct invocation *call, struct submission *submission, struct err *err)
{
    static body_part *const parts[] = {
        add_command, submission_add_resources, add_settings, add_given_directory, add_variables, NULL};
    return prepare(call, parts, submission, err);
}

int submission_send(struct client *client, const struct submission *submission, cJSON **job, struct err *err)
{
    struct api_call post = {
        .method = "POST", .path = "/v1/jobs", .body = submission->body, .idempotency_key = submission->key};
    int rc = client_call(client, &post, job, err);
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
