#include "allocator/cli/job_options.h"

#include <errno.h>
#include <strings.h>

#include "allocator/cli/arguments.h"
#include "shared/ranges.h"
#include "shared/signals.h"
#include "shared/text.h"
#include "shared/units.h"

enum option_kind {
    TEXT,
    CLASS,
    NUMBER,
    POSITIVE,
    NOT_NEGATIVE,
    SECONDS,
    LIMIT,
    SIGNAL,
    ON,
    OFF,
    INDEXES,
    JOB_IDS,
    NODE_NAMES
};

static const struct job_option {
    const char *flag, *field;
    enum option_kind kind;
} job_options[] = {
    {"class", "class", CLASS},
    {"queue", "queue", TEXT},
    {"reservation", "reservation", TEXT},
    {"name", "name", TEXT},
    {"user", "user", TEXT},
    {"priority", "priority", NUMBER},
    {"count", "count", POSITIVE},
    {"array", "array", INDEXES},
    {"max-parallel", "max_parallel", POSITIVE},
    {"after", "after", JOB_IDS},
    {"after-any", "after_any", JOB_IDS},
    {"after-failure", "after_failure", JOB_IDS},
    {"hold", "held", ON},
    {"retries", "retries", NOT_NEGATIVE},
    {"retry-delay", "retry_delay_s", SECONDS},
    {"time", "time_limit_s", LIMIT},
    {"warn-signal", "warn_signal", SIGNAL},
    {"grace", "grace_s", SECONDS},
    {"output", "output", TEXT},
    {"error", "error", TEXT},
    {"node", "nodes", NODE_NAMES},
    {"exclude", "exclude", NODE_NAMES},
    {"exclusive-cores", "exclusive_cores", ON},
    {"no-requeue", "requeue", OFF},
    {"master", "master", ON},
    {"wait-for-node", "wait_for_node", ON},
};

static void set_field(cJSON *body, const char *name, cJSON *value)
{
    cJSON_DeleteItemFromObjectCaseSensitive(body, name);
    cJSON_AddItemToObject(body, name, value);
}

static int set_number(cJSON *body, const char *name, const char *text, int64_t least, struct err *err)
{
    int64_t value;
    int rc = integer_parse(text, least, INT32_MAX, &value, err);
    if (rc == 0)
        set_field(body, name, cJSON_CreateNumber((double)value));
    return rc;
}

static int set_seconds(cJSON *body, const char *name, const char *text, struct err *err)
{
    int64_t ms;
    int rc = duration_parse(text, &ms, err);
    if (rc == 0)
        set_field(body, name, cJSON_CreateNumber((double)ms / 1000));
    return rc;
}

static int set_class(cJSON *body, const char *name, const char *text, struct err *err)
{
    static const char *const classes[] = {"flexible", "guaranteed", "opportunistic", NULL};
    int chosen = word_choose(text, classes, err);
    if (chosen < 0)
        return chosen;
    set_field(body, name, cJSON_CreateString(classes[chosen]));
    return 0;
}

static int set_signal(cJSON *body, const char *name, const char *text, struct err *err)
{
    int number;
    int rc = signal_parse_warning(text, &number, err);
    if (rc == 0)
        set_field(body, name, cJSON_CreateString(signal_name(number)));
    return rc;
}

static int set_indexes(cJSON *body, const char *name, const char *text, struct err *err)
{
    struct ranges ranges;
    uint32_t max_parallel;
    int rc = ranges_parse(text, &ranges, &max_parallel, err);
    if (rc < 0)
        return rc;
    AUTO_FREE char *indexes = ranges_text(&ranges);
    ranges_free(&ranges);
    set_field(body, name, cJSON_CreateString(indexes));
    if (max_parallel > 0)
        set_field(body, "max_parallel", cJSON_CreateNumber(max_parallel));
    return 0;
}

/* An empty list is refused: it is what --after "$id" becomes when an earlier submission has failed. */
static int add_names(cJSON *body, const char *name, const char *text, bool of_jobs, struct err *err)
{
    const char *what = of_jobs ? "a job's id" : "a node's name";
    static const char separators[] = ",: \t\r\n";
    cJSON *list = cJSON_GetObjectItemCaseSensitive(body, name);
    list = list ? list : cJSON_AddArrayToObject(body, name);
    AUTO_FREE char *copy = xstrdup(text);
    char *rest;
    const char *word = strtok_r(copy, separators, &rest);
    if (!word)
        return err_set(err, -EINVAL, "it is empty, and needs %s", what);
    for (; word; word = strtok_r(NULL, separators, &rest)) {
        if (of_jobs && id_check(word, "job", err) < 0)
            return -EINVAL;
        if (of_jobs ? integer_parse(word, 1, INT64_MAX, &(int64_t){0}, err) < 0
                    : !text_is_name(word, NAME_SIZE))
            return err_set(err, -EINVAL, "'%s' is not %s", word, what);
        cJSON_AddItemToArray(list, cJSON_CreateString(word));
    }
    return 0;
}

static int apply(const struct job_option *option, const char *value, cJSON *body, struct err *err)
{
    switch (option->kind) {
    case TEXT:
        if (!text_is_utf8(value))
            return err_set(err, -EINVAL, "'%s' is not valid UTF-8", value);
        set_field(body, option->field, cJSON_CreateString(value));
        break;
    case ON:
    case OFF:
        set_field(body, option->field, cJSON_CreateBool(option->kind == ON));
        break;
    case NUMBER:
        return set_number(body, option->field, value, INT32_MIN, err);
    case POSITIVE:
        return set_number(body, option->field, value, 1, err);
    case NOT_NEGATIVE:
        return set_number(body, option->field, value, 0, err);
    case SECONDS:
        return set_seconds(body, option->field, value, err);
    case LIMIT:
        return set_seconds(body, option->field, strcasecmp(value, "none") == 0 ? "0s" : value, err);
    case CLASS:
        return set_class(body, option->field, value, err);
    case SIGNAL:
        return set_signal(body, option->field, value, err);
    case INDEXES:
        return set_indexes(body, option->field, value, err);
    case JOB_IDS:
        return add_names(body, option->field, value, true, err);
    case NODE_NAMES:
        return add_names(body, option->field, value, false, err);
    }
    return 0;
}

static int sizes_given(const struct invocation *call)
{
    return flag_given(call, "count") + flag_given(call, "array") + flag_given(call, "each-line");
}

int job_options_add(const struct invocation *call, cJSON *body, struct err *err)
{
    if (sizes_given(call) > 1)
        return err_set(err, -EINVAL, "give only one of --count, --array and --each-line");
    ARRAY_FOREACH (given, &call->flags)
        for (const struct job_option *option = job_options; option < job_options + COUNT_OF(job_options);
             option++)
            if (strcmp(option->flag, given->flag->name) == 0 && apply(option, given->value, body, err) < 0)
                return err_wrap(err, -EINVAL, "--%s", option->flag);
    return 0;
}

static bool is_overruled(const char *name, const struct invocation *upper)
{
    if (strcmp(name, "count") == 0 || strcmp(name, "array") == 0 || strcmp(name, "each-line") == 0)
        return sizes_given(upper) > 0;
    /* Each of these sets only the variable or resource that it names. */
    return strcmp(name, "env") != 0 && strcmp(name, "resource") != 0 && flag_given(upper, name);
}

void job_options_overlay(struct invocation *lower, const struct invocation *upper)
{
    size_t kept = 0;
    ARRAY_FOREACH (given, &lower->flags)
        if (!is_overruled(given->flag->name, upper))
            lower->flags.items[kept++] = *given;
    lower->flags.count = kept;
    ARRAY_FOREACH (given, &upper->flags)
        ARRAY_PUSH(&lower->flags, *given);
}

bool job_options_make_several(const struct invocation *call)
{
    int64_t count = 1;
    struct err err;
    flag_integer(call, "count", 1, INT32_MAX, &count, &err);
    return count > 1 || flag_given(call, "array") || flag_given(call, "each-line") ||
           flag_given(call, "master");
}
