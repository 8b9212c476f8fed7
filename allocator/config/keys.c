/* Each value is checked as it is read, while its line is still known. */
#include "allocator/config/keys.h"

#include <confuse.h>
#include <ctype.h>
#include <errno.h>
#include <strings.h>

#include "proto/address.h"
#include "shared/units.h"

static int set_usage(const struct setting *setting, struct err *err)
{
    struct usage *usage = setting->field;
    struct resource_spec spec = {.cpu_milli = usage->cpu_milli, .memory_bytes = usage->memory_bytes};
    int rc = resource_spec_parse(setting->text, &spec, err);
    if (rc < 0)
        return rc;
    if (spec.countable_count > 0)
        return err_set(err, -EINVAL, "only cpus and memory can be set here, not '%s'",
                       spec.countables[0].name);
    if (spec.cpu_milli <= 0 || spec.memory_bytes <= 0)
        return err_set(err, -ERANGE, "cpus and memory must be above zero");
    *usage = (struct usage){.cpu_milli = spec.cpu_milli, .memory_bytes = spec.memory_bytes};
    return 0;
}

static int set_node_timeout(const struct setting *setting, struct err *err)
{
    int64_t *timeout_ms = setting->field;
    int rc = duration_parse(setting->text, timeout_ms, err);
    if (rc == 0 && *timeout_ms < REPORT_INTERVAL_MS)
        return err_set(err, -ERANGE, "it must be at least %s, the time between a node's reports",
                       duration_text(REPORT_INTERVAL_MS).text);
    return rc;
}

static int set_url(const struct setting *setting, struct err *err)
{
    const char *text = setting->text;
    const char *rest = NULL;
    static const char *const schemes[] = {"http://", "https://"};
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (strncasecmp(text, schemes[i], strlen(schemes[i])) == 0)
            rest = text + strlen(schemes[i]);
    size_t length = 0;
    while (isgraph((unsigned char)text[length]))
        length++;
    if (!rest || !*rest || *rest == '/' || text[length] || length >= URL_SIZE)
        return err_set(err, -EINVAL, "'%.200s' is not a URL like \"http://head.example:7421\"", text);
    while (text[length - 1] == '/') /* A master appends "/v1/...". */
        length--;
    text_format(setting->field, URL_SIZE, "%.*s", (int)length, text);
    return 0;
}

static int set_path(const struct setting *setting, struct err *err)
{
    if (setting->text[0] != '/' || strlen(setting->text) >= PATH_MAX)
        return err_set(err, -EINVAL, "'%.200s' is not an absolute path", setting->text);
    text_copy(setting->field, PATH_MAX, setting->text);
    return 0;
}

static int set_share(const struct setting *setting, struct err *err)
{
    struct share *share = setting->field;
    if (strchr(setting->text, '=')) {
        share->form = SHARE_AMOUNT;
        return resource_spec_parse(setting->text, &share->amount, err);
    }
    share->form = SHARE_FRACTION;
    int rc = percent_parse(setting->text, &share->fraction, err);
    if (rc == -EINVAL)
        return err_set(
            err, rc, "'%s' is neither a percentage, like \"25%%\", nor an amount, like \"cpus=4,memory=16G\"",
            setting->text);
    return rc;
}

/* The core reads a zero amount as "not named", which is the opposite of what its writer means. */
static int set_maximum(const struct setting *setting, struct err *err)
{
    struct resource_spec named = {.cpu_milli = -1, .memory_bytes = -1};
    if (resource_spec_parse(setting->text, &named, err) == 0 &&
        (named.cpu_milli == 0 || named.memory_bytes == 0))
        return err_set(err, -ERANGE,
                       "cpus and memory must be above zero; for no owners at all, write \"0%%\"");
    return set_share(setting, err);
}

/* Plain decimals only: strtod alone would also take "nan" and "0x10". */
static int parse_number(const char *text, const char *unit, double least, double most, double *out,
                        struct err *err)
{
    const char *start = text + strspn(text, " \t");
    char *end;
    *out = strtod(start, &end);
    bool plain = end > start && end == start + strspn(start, "0123456789.");
    end += strspn(end, " \t");
    if (!plain || (*end && strcmp(end, unit) != 0) || *out < least || *out > most)
        return err_set(err, -EINVAL, "'%s' is not a number from %.15g to %.15g", text, least, most);
    return 0;
}

static int set_percent(const struct setting *setting, struct err *err)
{
    return parse_number(setting->text, "%", 0, 100, setting->field, err);
}

static int set_factor(const struct setting *setting, struct err *err)
{
    return parse_number(setting->text, "", 0, 1e6, setting->field, err);
}

static int set_count(const struct setting *setting, struct err *err)
{
    int64_t count = 0;
    int rc = integer_parse(setting->text, 0, COUNT_MAX, &count, err);
    *(uint32_t *)setting->field = (uint32_t)count;
    return rc;
}

static int set_flag(const struct setting *setting, struct err *err)
{
    int value = cfg_parse_boolean(setting->text);
    *(bool *)setting->field = value == cfg_true;
    return value < 0 ? err_set(err, -EINVAL, "'%s' is neither true nor false", setting->text) : 0;
}

static int set_quota_window(const struct setting *setting, struct err *err)
{
    int64_t ms = 0;
    int rc = duration_parse(setting->text, &ms, err);
    if (rc == 0 && (ms == 0 || ms % 1000 != 0 || ms / 1000 > QUOTA_WINDOW_S_MAX))
        return err_set(err, -ERANGE, "it must be whole seconds, from 1s to %s",
                       duration_text(QUOTA_WINDOW_S_MAX * INT64_C(1000)).text);
    *(int64_t *)setting->field = ms / 1000;
    return rc;
}

/* Elsewhere 0 means no limit, so here it must not quietly mean "keep nothing". */
static int set_kept_count(const struct setting *setting, struct err *err)
{
    int64_t count = 0;
    int rc = integer_parse(setting->text, 1, COUNT_MAX, &count, err);
    *(uint32_t *)setting->field = (uint32_t)count;
    return rc;
}

static int set_kept_age(const struct setting *setting, struct err *err)
{
    int rc = duration_parse(setting->text, setting->field, err);
    return rc == 0 && *(int64_t *)setting->field == 0 ? err_set(err, -ERANGE, "it must be more than 0") : rc;
}

static int set_order(const struct setting *setting, struct err *err)
{
    setting->queue->fair = strcasecmp(setting->text, "fair") == 0;
    if (!setting->queue->fair && strcasecmp(setting->text, "fifo") != 0)
        return err_set(err, -EINVAL, "'%s' is neither fifo nor fair", setting->text);
    return 0;
}

/* Accounts from a directory service can hold more than text_is_name allows, and a group's name a space. */
bool is_account_name(const char *name, bool group)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < length; i++)
        if (iscntrl((unsigned char)name[i]) || strchr(group ? ",*" : ",* ", name[i]))
            return false;
    return length > 0 && length < NAME_SIZE && text_is_utf8(name) && !strchr("@ ", name[0]) &&
           name[length - 1] != ' ';
}

static int check_entry(const char *text, struct err *err)
{
    bool group = text[0] == '@';
    if (strcmp(text, "*") == 0 || is_account_name(text + group, group))
        return 0;
    return err_set(err, -EINVAL,
                   "'%.100s' is not one user, @group or *: write a list like {\"alice\", \"@staff\"}", text);
}

static int add_access(const struct setting *setting, struct err *err)
{
    struct access_list *list = setting->field;
    ARRAY_PUSH(&list->entries, xstrdup(setting->text));
    return check_entry(setting->text, err);
}

static int add_default_for(const struct setting *setting, struct err *err)
{
    struct queue_mapping *mapping = ARRAY_ADD(&setting->config->cluster.default_queues);
    text_copy(mapping->who, sizeof mapping->who, setting->text);
    text_copy(mapping->queue, sizeof mapping->queue, setting->queue->name);
    mapping->line = setting->line;
    return check_entry(setting->text, err);
}

static int add_weight(const struct setting *setting, struct err *err)
{
    AUTO_FREE char *copy = xstrdup(setting->text);
    char *number = copy, *rest;
    const char *user = strtok_r(strsep(&number, "="), " \t", &rest);
    if (!number || !user || strtok_r(NULL, " \t", &rest) || !is_account_name(user, false))
        return err_set(err, -EINVAL, "'%.100s' is not USER=WEIGHT, like \"alice=2\"", setting->text);
    ARRAY_FOREACH (earlier, &setting->queue->weights)
        if (strcmp(earlier->user, user) == 0)
            return err_set(err, -EINVAL, "%s has a weight already", user);
    struct user_weight *weight = ARRAY_ADD(&setting->queue->weights);
    text_copy(weight->user, sizeof weight->user, user);
    int rc = parse_number(number, "", 0.001, 1000, &weight->weight, err);
    return rc < 0 ? err_wrap(err, rc, "%s", user) : 0;
}

static int set_address(const struct setting *setting, struct err *err)
{
    text_copy(setting->field, URL_SIZE, setting->text);
    return address_parse(setting->text, &(struct address){0}, err);
}

#define TOP(field) offsetof(struct allocator_config, field)
#define QUEUE(field) offsetof(struct queue_config, field)

const struct key top_keys[] = {
    {"listen", set_address, TOP(addresses.listen), KEY_SINGLE},
    {"http", set_address, TOP(addresses.http), KEY_SINGLE},
    {"node_timeout", set_node_timeout, TOP(cluster.node_timeout_ms), KEY_SINGLE},
    {"default_resources", set_usage, TOP(cluster.default_request), KEY_SINGLE},
    {"min_allocation", set_usage, TOP(cluster.min_allocation), KEY_SINGLE},
    {"keep_jobs", set_kept_age, TOP(retention.jobs.age_ms), KEY_SINGLE},
    {"keep_jobs_count", set_kept_count, TOP(retention.jobs.count), KEY_SINGLE},
    {"keep_events", set_kept_age, TOP(retention.events.age_ms), KEY_SINGLE},
    {"keep_events_count", set_kept_count, TOP(retention.events.count), KEY_SINGLE},
    {"advertise_url", set_url, TOP(advertise_url), KEY_SINGLE},
    {"tls_certificate", set_path, TOP(tls_certificate), KEY_SINGLE},
    {"tls_key", set_path, TOP(tls_key), KEY_SINGLE},
    {"anonymous_read", set_flag, TOP(anonymous_read), KEY_SINGLE},
    {0},
};

const struct key queue_keys[] = {
    {"guarantee", set_share, QUEUE(guarantee), KEY_SINGLE},
    {"maximum", set_maximum, QUEUE(maximum), KEY_SINGLE},
    {"order", set_order, 0, KEY_SINGLE},
    {"min_user_percent", set_percent, QUEUE(min_user_percent), KEY_SINGLE},
    {"user_limit_factor", set_factor, QUEUE(user_limit_factor), KEY_SINGLE},
    {"user_weights", add_weight, 0, KEY_LIST},
    {"max_master_percent", set_percent, QUEUE(max_master_percent), KEY_SINGLE},
    {"preemptable", set_flag, QUEUE(preemptable), KEY_SINGLE},
    {"stopped", set_flag, QUEUE(stopped), KEY_SINGLE},
    {"max_jobs", set_count, QUEUE(limits.jobs), KEY_SINGLE},
    {"max_jobs_per_user", set_count, QUEUE(limits.jobs_per_user), KEY_SINGLE},
    {"max_running_jobs", set_count, QUEUE(limits.running), KEY_SINGLE},
    {"max_running_jobs_per_user", set_count, QUEUE(limits.running_per_user), KEY_SINGLE},
    {"submit", add_access, QUEUE(submit), KEY_ACCESS_LIST},
    {"administer", add_access, QUEUE(administer), KEY_ACCESS_LIST},
    {"default_for", add_default_for, 0, KEY_LIST},
    {"reservable", set_flag, QUEUE(reservable), KEY_SINGLE},
    {"reservation_max_percent", set_percent, QUEUE(quota.max_percent), KEY_SINGLE},
    {"reservation_average_percent", set_percent, QUEUE(quota.average_percent), KEY_SINGLE},
    {"reservation_window", set_quota_window, QUEUE(quota.window_s), KEY_SINGLE},
    {0},
};

_Static_assert(COUNT_OF(top_keys) < KEYS_MAX && COUNT_OF(queue_keys) < KEYS_MAX, "raise KEYS_MAX");
