#include "allocator/core/access.h"

#include <errno.h>

#include "allocator/core/queue.h"

static bool lists(const struct access_list *list, const struct principal *who)
{
    ARRAY_FOREACH (entry, &list->entries)
        if (principal_matches(who, *entry))
            return true;
    return false;
}

/* Whoever administers a queue administers those below it. */
static bool administers(const struct queue *queue, const struct principal *who)
{
    for (; queue; queue = queue->parent)
        if (lists(&queue->config->administer, who))
            return true;
    return false;
}

/* The nearest list decides, so that a queue can be narrower or wider than its parent. */
bool access_may_submit(const struct queue *queue, const struct principal *who)
{
    const struct queue *deciding = queue;
    while (deciding && !deciding->config->submit.given)
        deciding = deciding->parent;
    return !deciding || lists(&deciding->config->submit, who) || administers(queue, who);
}

bool view_may_administer(const struct cluster *cluster, const char *queue, const struct principal *who)
{
    return administers(queue_named(cluster, queue), who);
}

static bool takes_jobs(const struct queue *queue)
{
    return !queue->children && !queue->removed;
}

static struct queue *default_leaf(const struct cluster *cluster, const struct principal *who)
{
    ARRAY_FOREACH (mapping, &cluster->config.default_queues)
        if (principal_matches(who, mapping->who))
            return queue_named(cluster, mapping->queue);
    struct queue *only = queue_named(cluster, "default");
    if (only && takes_jobs(only))
        return only;
    only = NULL;
    ARRAY_FOREACH (queue, &cluster->queues) {
        if (takes_jobs(*queue) && only)
            return NULL;
        if (takes_jobs(*queue))
            only = *queue;
    }
    return only;
}

int access_find_leaf(const struct cluster *cluster, const struct principal *who, const char *name,
                     struct queue **out, struct err *err)
{
    *out = name ? queue_named(cluster, name) : default_leaf(cluster, who);
    if (*out && !(*out)->children)
        return 0;
    char choices[DETAIL_SIZE] = "";
    ARRAY_FOREACH (queue, &cluster->queues)
        if (takes_jobs(*queue))
            text_append(choices, sizeof choices, "%s%s", choices[0] ? ", " : "", (*queue)->name);
    if (!name)
        return err_set(err, -ENOENT, "user %s has no default queue: name one of %s", who->user, choices);
    if (*out)
        return err_set(err, -ENOENT, "queue '%s' has queues below it and takes no jobs: name one of %s", name,
                       choices);
    return err_set(err, -ENOENT, "there is no queue '%s': name one of %s", name, choices);
}
