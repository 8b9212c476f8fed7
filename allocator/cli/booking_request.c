/* The body of a booking from the options of `reserve`. A change starts from the reservation as it stands. */
#include <errno.h>
#include <sys/param.h>
#include <time.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/booking.h"
#include "shared/moment.h"
#include "shared/text.h"
#include "shared/units.h"

enum { START_LATENESS_S = 60 }; /* A start that was worked out a moment ago still means now. */

static const char *const stage_flags[] = {"for", "count", "gang", "cpus", "memory", "resource"};

/* Takes over `value`. */
static void put(cJSON *object, const char *name, cJSON *value)
{
    cJSON_DeleteItemFromObjectCaseSensitive(object, name);
    cJSON_AddItemToObject(object, name, value);
}

static void put_integer(cJSON *object, const char *name, int64_t value)
{
    put(object, name, cJSON_CreateNumber((double)value));
}

static int put_seconds(cJSON *object, const char *name, const char *text, struct err *err)
{
    int64_t ms = 0;
    if (duration_parse(text, &ms, err) < 0)
        return -EINVAL;
    if (ms % 1000 != 0)
        return err_set(err, -EINVAL, "'%s' is not a whole number of seconds", text);
    put_integer(object, name, ms / 1000);
    return 0;
}

static int put_resources(cJSON *stage, const char *text, struct err *err)
{
    struct resource_spec spec = {.cpu_milli = -1, .memory_bytes = -1};
    if (resource_spec_parse(text, &spec, err) < 0)
        return -EINVAL;
    cJSON *vector = cJSON_GetObjectItemCaseSensitive(stage, "resources");
    vector = vector ? vector : cJSON_AddObjectToObject(stage, "resources");
    if (spec.cpu_milli >= 0)
        put(vector, "cpus", cJSON_CreateNumber((double)spec.cpu_milli / (double)MILLI_PER_CPU));
    if (spec.memory_bytes >= 0)
        put(vector, "memory_mib", cJSON_CreateNumber((double)spec.memory_bytes / (double)MIB));
    for (size_t i = 0; i < spec.countable_count; i++)
        put_integer(vector, spec.countables[i].name, spec.countables[i].count);
    return 0;
}

/* An option and an item of --stage have the same names. */
static int set_in_stage(cJSON *stage, const char *name, const char *value, struct err *err)
{
    bool count = strcasecmp(name, "count") == 0;
    if (count || strcasecmp(name, "gang") == 0) {
        int64_t number = 0;
        int rc = integer_parse(value, 1, INT32_MAX, &number, err);
        put_integer(stage, count ? "count" : "gang", number);
        return rc;
    }
    if (strcasecmp(name, "for") == 0 || strcasecmp(name, "duration") == 0)
        return put_seconds(stage, "duration_s", value, err);
    AUTO_FREE char *item = strcmp(name, "resource") == 0 ? xstrdup(value) : xasprintf("%s=%s", name, value);
    return put_resources(stage, item, err);
}

static int parse_stage(const char *text, cJSON *stage, struct err *err)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy; rest;) {
        char *value = strsep(&rest, ","), *after;
        const char *name = strtok_r(strsep(&value, "="), " \t", &after);
        if (!name || !value || strtok_r(NULL, " \t", &after))
            return err_set(err, -EINVAL, "write it like count=10,cpus=2,memory=4G,for=1h");
        if (set_in_stage(stage, name, value, err) < 0)
            return -EINVAL;
    }
    return field_is_set(stage, "duration_s") ? 0
                                             : err_set(err, -EINVAL, "say how long it lasts, as in for=1h");
}

static const char *first_stage_flag(const struct invocation *call)
{
    for (size_t i = 0; i < COUNT_OF(stage_flags); i++)
        if (flag_given(call, stage_flags[i]))
            return stage_flags[i];
    return NULL;
}

static int add_listed_stages(const struct invocation *call, cJSON *body, struct err *err)
{
    if (first_stage_flag(call))
        return err_set(err, -EINVAL, "--%s cannot go with --stage: put it inside each stage",
                       first_stage_flag(call));
    cJSON *stages = cJSON_CreateArray();
    put(body, "stages", stages);
    ARRAY_FOREACH (given, &call->flags) {
        if (strcmp(given->flag->name, "stage") != 0)
            continue;
        cJSON *stage = cJSON_CreateObject();
        cJSON_AddItemToArray(stages, stage);
        if (parse_stage(given->value, stage, err) < 0)
            return err_wrap(err, -EINVAL, "--stage '%s'", given->value);
    }
    return 0;
}

static int add_only_stage(const struct invocation *call, cJSON *body, struct err *err)
{
    cJSON *stages = cJSON_GetObjectItemCaseSensitive(body, "stages");
    if (!stages || !stages->child) {
        put(body, "stages", stages = cJSON_CreateArray());
        cJSON_AddItemToArray(stages, cJSON_CreateObject());
    }
    cJSON *stage = stages->child;
    if (stage->next && first_stage_flag(call))
        return err_set(err, -EINVAL,
                       "it has several stages, so --%s is ambiguous: give them all again with --stage",
                       first_stage_flag(call));
    if (field_integer(stage, "gang") == field_integer(stage, "count")) /* One gang stays one, at any count. */
        cJSON_DeleteItemFromObjectCaseSensitive(stage, "gang");
    ARRAY_FOREACH (given, &call->flags)
        for (size_t i = 0; i < COUNT_OF(stage_flags); i++)
            if (strcmp(given->flag->name, stage_flags[i]) == 0 &&
                set_in_stage(stage, stage_flags[i], given->value, err) < 0)
                return err_wrap(err, -EINVAL, "--%s", stage_flags[i]);
    return field_is_set(stage, "duration_s") ? 0
                                             : err_set(err, -EINVAL, "say how long it lasts, as in --for 2h");
}

static int add_times(const struct invocation *call, cJSON *body, struct err *err)
{
    /* The coming second, so that a window that is exactly long enough still is when the request arrives. */
    int64_t now_s = time(NULL) + 1, deadline_s = 0;
    int64_t start_s = field_is_set(body, "arrival") ? field_integer(body, "arrival") : now_s;
    const char *start = flag_value(call, "start"), *deadline = flag_value(call, "deadline");
    const char *every = flag_value(call, "every");
    if (start && moment_parse(start, now_s, now_s - 1, &start_s, err) < 0)
        return err_wrap(err, -EINVAL, "--start");
    if (start && start_s < now_s - START_LATENESS_S)
        return err_set(err, -EINVAL, "--start: %s has passed", moment_text(start_s).text);
    if (field_is_set(body, "arrival") ? start != NULL : start_s > now_s || deadline)
        put_integer(body, "arrival", start_s > now_s ? start_s : now_s);
    if (deadline && moment_parse(deadline, now_s, start_s > now_s ? start_s : now_s, &deadline_s, err) < 0)
        return err_wrap(err, -EINVAL, "--deadline");
    if (deadline)
        put_integer(body, "deadline", deadline_s);
    if (field_is_set(body, "deadline") && field_integer(body, "deadline") <= start_s)
        return err_set(err, -EINVAL, "the deadline, %s, is not after the start, %s",
                       moment_text(field_integer(body, "deadline")).text, moment_text(start_s).text);
    return every && put_seconds(body, "period_s", every, err) < 0 ? err_wrap(err, -EINVAL, "--every") : 0;
}

static int add_texts(const struct invocation *call, cJSON *body, struct err *err)
{
    static const char *const names[] = {"queue", "user", "name", "order"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = flag_value(call, names[i]);
        if (value && !text_is_utf8(value))
            return err_set(err, -EINVAL, "--%s: '%s' is not valid UTF-8", names[i], value);
        if (value)
            put(body, names[i], cJSON_CreateString(value));
    }
    return 0;
}

/* A deadline that left no slack is not kept, and so follows the start and the stages. */
static void start_from(const cJSON *old, cJSON *body)
{
    static const char *const kept[] = {"name", "order", "period_s", "stages"};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (field_is_set(old, kept[i]))
            put(body, kept[i], cJSON_Duplicate(field(old, kept[i]), true));
    int64_t shift_s = booking_shift_s(old, time(NULL));
    int64_t arrival_s = field_integer(old, "arrival"), deadline_s = field_integer(old, "deadline");
    const cJSON *stages = field(old, "stages"), *stage;
    bool in_sequence = !field_is(old, "order", "all") && !field_is(old, "order", "any");
    int64_t needed_s = 0;
    cJSON_ArrayForEach (stage, stages) {
        int64_t duration_s = field_integer(stage, "duration_s");
        needed_s = in_sequence ? needed_s + duration_s : MAX(needed_s, duration_s);
    }
    put_integer(body, "arrival", arrival_s + shift_s);
    if (deadline_s - arrival_s != needed_s)
        put_integer(body, "deadline", deadline_s + shift_s);
}

int booking_request(const struct invocation *call, const cJSON *old, cJSON *body, struct err *err)
{
    if (old)
        start_from(old, body);
    int rc = add_times(call, body, err);
    if (rc == 0)
        rc = (flag_given(call, "stage") ? add_listed_stages : add_only_stage)(call, body, err);
    return rc < 0 ? rc : add_texts(call, body, err);
}
