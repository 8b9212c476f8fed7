/* One description in JSON, from which the text is printed too, so that the two cannot disagree. */
#include "allocator/config/describe.h"

#include <inttypes.h>

#include "shared/units.h"

static void add_amount(cJSON *object, const char *name, const struct resource_spec *amount)
{
    char text[COUNTABLES_MAX * (RESOURCE_NAME_SIZE + 16) + 80] = "";
    if (amount->cpu_milli > 0)
        text_append(text, sizeof text, ",cpus=%s", cpus_text(amount->cpu_milli).text);
    if (amount->memory_bytes > 0)
        text_append(text, sizeof text, ",memory=%s", size_text(amount->memory_bytes).text);
    for (size_t i = 0; i < amount->countable_count; i++)
        text_append(text, sizeof text, ",%s=%" PRId64, amount->countables[i].name,
                    amount->countables[i].count);
    cJSON_AddStringToObject(object, name, text[0] ? text + 1 : "0%");
}

static void add_optional(cJSON *object, const char *name, const char *text)
{
    cJSON_AddItemToObject(object, name, text[0] ? cJSON_CreateString(text) : cJSON_CreateNull());
}

static void add_usage(cJSON *object, const char *name, struct usage usage)
{
    add_amount(object, name,
               &(struct resource_spec){.cpu_milli = usage.cpu_milli, .memory_bytes = usage.memory_bytes});
}

static void add_share(cJSON *object, const char *name, const struct share *share, double if_unset)
{
    char text[32];
    text_format(text, sizeof text, "%g%%", 100 * (share->form == SHARE_UNSET ? if_unset : share->fraction));
    if (share->form == SHARE_AMOUNT)
        add_amount(object, name, &share->amount);
    else
        cJSON_AddStringToObject(object, name, text);
}

static void add_access_list(cJSON *object, const char *name, const struct access_list *list)
{
    cJSON *array = list->given ? cJSON_AddArrayToObject(object, name) : cJSON_AddNullToObject(object, name);
    ARRAY_FOREACH (entry, &list->entries)
        cJSON_AddItemToArray(array, cJSON_CreateString(*entry));
}

static cJSON *describe_queue(const struct queue_config *queue, const struct cluster_config *config)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "name", queue->name);
    add_share(object, "guarantee", &queue->guarantee, 0);
    add_share(object, "maximum", &queue->maximum, 1);
    cJSON_AddStringToObject(object, "order", queue->fair ? "fair" : "fifo");
    cJSON_AddNumberToObject(object, "min_user_percent", queue->min_user_percent);
    cJSON_AddNumberToObject(object, "user_limit_factor", queue->user_limit_factor);
    cJSON *weights = cJSON_AddObjectToObject(object, "user_weights");
    ARRAY_FOREACH (weight, &queue->weights)
        cJSON_AddNumberToObject(weights, weight->user, weight->weight);
    cJSON_AddNumberToObject(object, "max_master_percent", queue->max_master_percent);
    cJSON_AddBoolToObject(object, "preemptable", queue->preemptable);
    cJSON_AddBoolToObject(object, "stopped", queue->stopped);
    cJSON_AddNumberToObject(object, "max_jobs", queue->limits.jobs);
    cJSON_AddNumberToObject(object, "max_jobs_per_user", queue->limits.jobs_per_user);
    cJSON_AddNumberToObject(object, "max_running_jobs", queue->limits.running);
    cJSON_AddNumberToObject(object, "max_running_jobs_per_user", queue->limits.running_per_user);
    cJSON_AddBoolToObject(object, "reservable", queue->reservable);
    cJSON_AddNumberToObject(object, "reservation_max_percent", queue->quota.max_percent);
    cJSON_AddNumberToObject(object, "reservation_average_percent", queue->quota.average_percent);
    cJSON_AddStringToObject(object, "reservation_window", duration_text(queue->quota.window_s * 1000).text);
    add_access_list(object, "submit", &queue->submit);
    add_access_list(object, "administer", &queue->administer);
    cJSON *default_for = cJSON_AddArrayToObject(object, "default_for");
    ARRAY_FOREACH (mapping, &config->default_queues)
        if (strcmp(mapping->queue, queue->name) == 0)
            cJSON_AddItemToArray(default_for, cJSON_CreateString(mapping->who));
    return object;
}

/* A dot sorts first, so that "a.b" stays beneath "a" when there is also "a-b". */
static int compare_in_tree(const void *a, const void *b)
{
    const char *first = ((const struct queue_config *)a)->name,
               *second = ((const struct queue_config *)b)->name;
    for (; *first && *first == *second; first++)
        second++;
    return (*first == '.' ? 1 : *first) - (*second == '.' ? 1 : *second);
}

cJSON *config_describe(const struct allocator_config *config)
{
    struct cluster_config cluster;
    cluster_config_copy(&cluster, &config->cluster);
    if (cluster.queues.count == 0) {
        struct queue_config only = queue_config_default("default");
        only.guarantee = (struct share){.form = SHARE_FRACTION, .fraction = 1};
        ARRAY_PUSH(&cluster.queues, only);
    }
    qsort(cluster.queues.items, cluster.queues.count, sizeof *cluster.queues.items, compare_in_tree);

    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "node_timeout", duration_text(cluster.node_timeout_ms).text);
    if (config->addresses.listen[0])
        cJSON_AddStringToObject(object, "listen", config->addresses.listen);
    if (config->addresses.http[0])
        cJSON_AddStringToObject(object, "http", config->addresses.http);
    add_usage(object, "default_resources", cluster.default_request);
    add_usage(object, "min_allocation", cluster.min_allocation);
    add_optional(object, "advertise_url", config->advertise_url);
    add_optional(object, "tls_certificate", config->tls_certificate);
    add_optional(object, "tls_key", config->tls_key);
    cJSON_AddBoolToObject(object, "anonymous_read", config->anonymous_read);
    cJSON_AddStringToObject(object, "keep_jobs", duration_text(config->retention.jobs.age_ms).text);
    cJSON_AddNumberToObject(object, "keep_jobs_count", config->retention.jobs.count);
    cJSON_AddStringToObject(object, "keep_events", duration_text(config->retention.events.age_ms).text);
    cJSON_AddNumberToObject(object, "keep_events_count", config->retention.events.count);
    cJSON *queues = cJSON_AddArrayToObject(object, "queues");
    ARRAY_FOREACH (queue, &cluster.queues)
        cJSON_AddItemToArray(queues, describe_queue(queue, &cluster));
    cluster_config_free(&cluster);
    return object;
}

static void print_setting(const cJSON *setting, int indent, FILE *out)
{
    AUTO_FREE char *json = cJSON_PrintUnformatted(setting);
    AUTO_FREE char *text = text_printable(cJSON_IsString(setting) ? setting->valuestring : json);
    fprintf(out, "%*s%s: %s\n", indent, "", setting->string, text);
}

static void print_queue(const cJSON *queue, const cJSON *defaults, FILE *out)
{
    const cJSON *name = json_field(queue, "name"), *guarantee = json_field(queue, "guarantee");
    const cJSON *maximum = json_field(queue, "maximum"), *setting;
    int indent = 0;
    for (const char *at = name->valuestring; *at; at++)
        indent += *at == '.' ? 4 : 0;
    fprintf(out, "%*squeue %s: guarantee %s, maximum %s\n", indent, "", name->valuestring,
            guarantee->valuestring, maximum->valuestring);
    cJSON_ArrayForEach (setting, queue)
        if (setting != name && setting != guarantee && setting != maximum &&
            !cJSON_Compare(setting, cJSON_GetObjectItemCaseSensitive(defaults, setting->string), true))
            print_setting(setting, indent + 2, out);
}

void config_print(const cJSON *description, FILE *out)
{
    const cJSON *queues = json_field(description, "queues"), *item;
    cJSON_ArrayForEach (item, description)
        if (item != queues && !cJSON_IsNull(item))
            print_setting(item, 0, out);
    fputc('\n', out);
    struct queue_config plain = queue_config_default("");
    AUTO_JSON cJSON *defaults = describe_queue(&plain, &(struct cluster_config){0});
    cJSON_ArrayForEach (item, queues)
        print_queue(item, defaults, out);
}
