#include "allocator/core/config.h"

#include "shared/units.h"

struct cluster_config cluster_config_default(void)
{
    return (struct cluster_config){
        .node_timeout_ms = 5 * 60 * 1000,
        .default_request = {MILLI_PER_CPU, GIB},
        .min_allocation = {MILLI_PER_CPU / 100, MIB},
    };
}

struct queue_config queue_config_default(const char *name)
{
    struct queue_config queue = {.limits.jobs_per_user = 100 * 1000,
                                 .max_master_percent = 10,
                                 .preemptable = true,
                                 .quota = {100, 100, 24 * 3600}};
    text_copy(queue.name, sizeof queue.name, name);
    return queue;
}

static struct access_list access_list_copy(const struct access_list *list)
{
    struct access_list copy = {.given = list->given};
    ARRAY_FOREACH (entry, &list->entries)
        ARRAY_PUSH(&copy.entries, xstrdup(*entry));
    return copy;
}

static void access_list_free(struct access_list *list)
{
    ARRAY_FOREACH (entry, &list->entries)
        free(*entry);
    ARRAY_FREE(&list->entries);
}

void cluster_config_copy(struct cluster_config *copy, const struct cluster_config *config)
{
    *copy = (struct cluster_config){.node_timeout_ms = config->node_timeout_ms,
                                    .default_request = config->default_request,
                                    .min_allocation = config->min_allocation};
    ARRAY_FOREACH (queue, &config->queues) {
        struct queue_config twin = *queue;
        memset(&twin.weights, 0, sizeof twin.weights);
        ARRAY_FOREACH (weight, &queue->weights)
            ARRAY_PUSH(&twin.weights, *weight);
        twin.submit = access_list_copy(&queue->submit);
        twin.administer = access_list_copy(&queue->administer);
        ARRAY_PUSH(&copy->queues, twin);
    }
    ARRAY_FOREACH (mapping, &config->default_queues)
        ARRAY_PUSH(&copy->default_queues, *mapping);
}

void cluster_config_free(struct cluster_config *config)
{
    ARRAY_FOREACH (queue, &config->queues) {
        ARRAY_FREE(&queue->weights);
        access_list_free(&queue->submit);
        access_list_free(&queue->administer);
    }
    ARRAY_FREE(&config->queues);
    ARRAY_FREE(&config->default_queues);
}

bool principal_matches(const struct principal *principal, const char *entry)
{
    if (entry[0] != '@')
        return strcmp(entry, "*") == 0 || strcmp(entry, principal->user) == 0;
    for (size_t i = 0; i < principal->group_count; i++)
        if (strcmp(entry + 1, principal->groups[i]) == 0)
            return true;
    return false;
}

void queue_name_to_parent(char *name)
{
    char *dot = strrchr(name, '.');
    *(dot ? dot : name) = '\0';
}
