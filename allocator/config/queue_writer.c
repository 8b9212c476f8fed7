/* Writes queues in the syntax of the configuration file. */
#include "allocator/config/queue_writer.h"

#include <inttypes.h>

#include "shared/units.h"

/* With no exponent, which the file's numbers cannot have. */
static struct amount_text decimal(double value)
{
    struct amount_text out;
    text_format(out.text, sizeof out.text, "%.6f", value);
    char *end = out.text + strlen(out.text);
    while (end[-1] == '0')
        end--;
    end[end[-1] == '.' ? -1 : 0] = '\0';
    return out;
}

static void write_number(FILE *out, const char *key, double value, double usual)
{
    if (value != usual)
        fprintf(out, "    %s = %s\n", key, decimal(value).text);
}

static void write_share(FILE *out, const char *key, const struct share *share)
{
    if (share->form == SHARE_FRACTION)
        fprintf(out, "    %s = \"%s%%\"\n", key, decimal(100 * share->fraction).text);
    if (share->form != SHARE_AMOUNT)
        return;
    const struct resource_spec *amount = &share->amount;
    char text[RESOURCE_KINDS_MAX * 2 * RESOURCE_NAME_SIZE] = "";
    if (amount->cpu_milli > 0)
        text_append(text, sizeof text, ",cpus=%s", cpus_text(amount->cpu_milli).text);
    if (amount->memory_bytes > 0)
        text_append(text, sizeof text, ",memory=%sM", decimal((double)amount->memory_bytes / MIB).text);
    for (size_t i = 0; i < amount->countable_count; i++)
        text_append(text, sizeof text, ",%s=%" PRId64, amount->countables[i].name,
                    amount->countables[i].count);
    fprintf(out, "    %s = \"%s\"\n", key, text[0] ? text + 1 : "0%");
}

static void write_item(FILE *out, const char *key, size_t position, const char *text)
{
    if (position == 0)
        fprintf(out, "    %s = {\"%s\"", key, text);
    else
        fprintf(out, ", \"%s\"", text);
}

static void write_access(FILE *out, const char *key, const struct access_list *list)
{
    ARRAY_FOREACH (entry, &list->entries) {
        if (strcmp(*entry, "*") == 0) {
            fprintf(out, "    %s = {\"*\"}\n", key);
            return;
        }
    }
    for (size_t i = 0; i < list->entries.count; i++)
        write_item(out, key, i, list->entries.items[i]);
    if (list->entries.count > 0)
        fputs("}\n", out);
    else if (list->given)
        fprintf(out, "    %s = {}\n", key);
}

static void write_users(FILE *out, const struct cluster_config *config, const struct queue_config *queue)
{
    size_t count = 0;
    ARRAY_FOREACH (weight, &queue->weights) {
        AUTO_FREE char *text = xasprintf("%s=%s", weight->user, decimal(weight->weight).text);
        write_item(out, "user_weights", count++, text);
    }
    fputs(count ? "}\n" : "", out);
    count = 0;
    ARRAY_FOREACH (mapping, &config->default_queues)
        if (strcmp(mapping->queue, queue->name) == 0)
            write_item(out, "default_for", count++, mapping->who);
    fputs(count ? "}\n" : "", out);
    write_access(out, "submit", &queue->submit);
    write_access(out, "administer", &queue->administer);
}

void queues_write(const struct cluster_config *config, FILE *out)
{
    const struct queue_config usual = queue_config_default("");
    ARRAY_FOREACH (queue, &config->queues) {
        fprintf(out, "\nqueue \"%s\" {\n", queue->name);
        write_share(out, "guarantee", &queue->guarantee);
        write_share(out, "maximum", &queue->maximum);
        fputs(queue->fair ? "    order = fair\n" : "", out);
        fputs(queue->stopped ? "    stopped = true\n" : "", out);
        fputs(queue->preemptable ? "" : "    preemptable = false\n", out);
        write_number(out, "min_user_percent", queue->min_user_percent, usual.min_user_percent);
        write_number(out, "user_limit_factor", queue->user_limit_factor, usual.user_limit_factor);
        write_number(out, "max_master_percent", queue->max_master_percent, usual.max_master_percent);
        write_number(out, "max_jobs", queue->limits.jobs, usual.limits.jobs);
        write_number(out, "max_jobs_per_user", queue->limits.jobs_per_user, usual.limits.jobs_per_user);
        write_number(out, "max_running_jobs", queue->limits.running, usual.limits.running);
        write_number(out, "max_running_jobs_per_user", queue->limits.running_per_user,
                     usual.limits.running_per_user);
        fputs(queue->reservable ? "    reservable = true\n" : "", out);
        write_number(out, "reservation_max_percent", queue->quota.max_percent, usual.quota.max_percent);
        write_number(out, "reservation_average_percent", queue->quota.average_percent,
                     usual.quota.average_percent);
        if (queue->quota.window_s != usual.quota.window_s)
            fprintf(out, "    reservation_window = \"%" PRId64 "s\"\n", queue->quota.window_s);
        write_users(out, config, queue);
        fputs("}\n", out);
    }
}
