#include "allocator/core/access.h"

#include <errno.h>
#include <inttypes.h>

#include "allocator/core/queue.h"
#include "allocator/core/reservation.h"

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
    return queue_looks_like_leaf(queue) && !queue->removed;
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
    if (*out && queue_looks_like_leaf(*out))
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

int access_find_reservable(const struct cluster *cluster, const struct principal *who, const char *name,
                           struct queue **out, struct err *err)
{
    *out = name ? queue_named(cluster, name) : default_leaf(cluster, who);
    if (*out && (*out)->plan)
        return 0;
    char choices[DETAIL_SIZE] = "";
    size_t count = 0;
    ARRAY_FOREACH (queue, &cluster->queues) {
        if ((*queue)->plan) {
            text_append(choices, sizeof choices, "%s%s", count++ ? ", " : "", (*queue)->name);
            *out = *queue;
        }
    }
    if (count == 0)
        return err_set(err, -ENOENT,
                       "no queue is reservable: set reservable = true for one in the configuration");
    if (name)
        return err_set(err, -ENOENT, "there is no reservable queue '%s': name one of %s", name, choices);
    return count == 1 ? 0 : err_set(err, -ENOENT, "several queues are reservable: name one of %s", choices);
}

int access_find_reservation(const struct cluster *cluster, uint64_t id, struct reservation **out,
                            struct err *err)
{
    *out = reservation_find(cluster, id);
    if (*out)
        return 0;
    if (id > 0 && id <= cluster->totals.last_reservation_id)
        return err_set(err, -ENOENT, "reservation %" PRIu64 " has ended or was deleted", id);
    return err_set(err, -ENOENT, "there is no reservation %" PRIu64, id);
}

int access_find_followed(const struct cluster *cluster, uint64_t id, const char *queue,
                         struct reservation **out, struct err *err)
{
    int rc = access_find_reservation(cluster, id, out, err);
    if (rc < 0)
        return rc;
    const char *its = (*out)->head.queue;
    if (queue && strcmp(queue, its) != 0)
        return err_set(err, -EINVAL, "reservation %" PRIu64 " is in queue '%s', not '%s'", id, its, queue);
    if (!(*out)->plan->queue)
        return err_set(err, -ESHUTDOWN,
                       "reservation %" PRIu64 " is in queue '%s', which is no longer reservable", id, its);
    return 0;
}

int access_check_reservation(const struct reservation *reservation, const struct principal *who,
                             bool by_admin, struct err *err)
{
    if (by_admin || strcmp(who->user, reservation->head.user) == 0 ||
        administers(reservation->plan->queue, who))
        return 0;
    return err_set(err, -EACCES,
                   "reservation %" PRIu64 " belongs to %s, and user %s does not administer queue '%s'",
                   reservation->head.id, reservation->head.user, who->user, reservation->head.queue);
}
