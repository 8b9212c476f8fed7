/* Refuses a queue tree that contradicts itself. */
#include <errno.h>
#include <math.h>

#include "allocator/core/config.h"
#include "shared/units.h"

/* Thirds written as 33.34% should pass. */
static const double SHARE_TOLERANCE = 0.0005;

struct checked_queue {
    const struct queue_config *config;
    bool has_children, preemptable;
    double children_fraction;
    struct resources children_amount;
    double guarantee_of_cluster, maximum_of_cluster; /* NAN beneath an amount. */
};

struct check {
    struct checked_queue root;
    struct checked_queue *queues; /* By name, so that a parent comes before its children. */
    size_t count;
    struct resource_names names;
};

static int compare_checked(const void *a, const void *b)
{
    const struct checked_queue *first = a, *second = b;
    int order = strcmp(first->config->name, second->config->name);
    return order ? order : first->config->line - second->config->line;
}

static int compare_name(const void *name, const void *queue)
{
    return strcmp(name, ((const struct checked_queue *)queue)->config->name);
}

static struct checked_queue *find(struct check *check, const char *name)
{
    return name[0] ? bsearch(name, check->queues, check->count, sizeof *check->queues, compare_name)
                   : &check->root;
}

static int check_name(const char *name, struct err *err)
{
    int depth = 1;
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++)
        depth++;
    if (!text_is_name(name, QUEUE_NAME_SIZE) || strstr(name, "..") || name[strlen(name) - 1] == '.')
        return err_set(err, -EINVAL,
                       "use letters, digits, '_' and '-' in a name, and '.' between its levels");
    if (depth > QUEUE_DEPTH_MAX)
        return err_set(err, -E2BIG, "it is deeper than the limit of %d levels", QUEUE_DEPTH_MAX);
    return 0;
}

static int check_numbers(const struct queue_config *queue, struct err *err)
{
    if (!(queue->min_user_percent >= 0 && queue->min_user_percent <= 100))
        return err_set(err, -ERANGE, "min_user_percent must be from 0 to 100");
    if (!(queue->max_master_percent >= 0 && queue->max_master_percent <= 100))
        return err_set(err, -ERANGE, "max_master_percent must be from 0 to 100");
    if (!(queue->user_limit_factor >= 0 && queue->user_limit_factor <= 1e6))
        return err_set(err, -ERANGE, "user_limit_factor must be from 0 (none) to 1000000");
    const struct booking_quota *quota = &queue->quota;
    if (!(quota->max_percent >= 0 && quota->max_percent <= 100 && quota->average_percent >= 0 &&
          quota->average_percent <= 100))
        return err_set(err, -ERANGE, "a quota for reservations must be from 0 to 100 percent");
    if (quota->window_s < 1 || quota->window_s > QUOTA_WINDOW_S_MAX)
        return err_set(err, -ERANGE, "the window of the average quota must be from 1 s to %d days",
                       QUOTA_WINDOW_S_MAX / (24 * 3600));
    ARRAY_FOREACH (weight, &queue->weights)
        if (!(weight->weight >= 0.001 && weight->weight <= 1000))
            return err_set(err, -ERANGE, "the weight of %s must be from 0.001 to 1000", weight->user);
    const struct resource_spec *amount = &queue->guarantee.amount;
    if (queue->guarantee.form == SHARE_AMOUNT && (amount->cpu_milli > 0) != (amount->memory_bytes > 0))
        return err_set(err, -EINVAL, "a guarantee needs both cpus and memory, because every job uses both");
    return 0;
}

static int read_amount(struct check *check, const struct share *share, struct resources *amount,
                       struct err *err)
{
    *amount = (struct resources){0};
    if (share->form != SHARE_AMOUNT)
        return 0;
    int rc = resource_names_learn(&check->names, &share->amount, err);
    return rc < 0 ? rc : resources_from_spec(&check->names, &share->amount, amount, err);
}

static double fraction_of(const struct share *share, double parent, double if_unset)
{
    if (share->form == SHARE_AMOUNT)
        return NAN;
    return parent * (share->form == SHARE_FRACTION ? share->fraction : if_unset);
}

static int check_shares(struct check *check, struct checked_queue *queue, struct checked_queue *parent,
                        struct err *err)
{
    struct resources guarantee, maximum, parents;
    int rc;
    if ((rc = read_amount(check, &queue->config->guarantee, &guarantee, err)) < 0 ||
        (rc = read_amount(check, &queue->config->maximum, &maximum, err)) < 0 ||
        (rc = read_amount(check, &parent->config->guarantee, &parents, err)) < 0)
        return rc;

    queue->guarantee_of_cluster = fraction_of(&queue->config->guarantee, parent->guarantee_of_cluster, 0);
    queue->maximum_of_cluster = fraction_of(&queue->config->maximum, parent->maximum_of_cluster, 1);
    if (queue->guarantee_of_cluster > queue->maximum_of_cluster + SHARE_TOLERANCE)
        return err_set(err, -EINVAL, "its guarantee, %g%% of the cluster, is above its maximum, %g%%",
                       100 * queue->guarantee_of_cluster, 100 * queue->maximum_of_cluster);
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        if (maximum.of[kind] > 0 && guarantee.of[kind] > maximum.of[kind])
            return err_set(err, -EINVAL, "its guarantee is above its maximum in %s",
                           resource_name(&check->names, kind));

    parent->children_fraction +=
        queue->config->guarantee.form == SHARE_FRACTION ? queue->config->guarantee.fraction : 0;
    resources_add(&parent->children_amount, &guarantee);
    if (parent->children_fraction > 1 + SHARE_TOLERANCE)
        return err_set(err, -EINVAL, "with its siblings, the guarantees add up to %g%%, more than 100%%",
                       100 * parent->children_fraction);
    if (parent->config->guarantee.form == SHARE_AMOUNT && !resources_fit(&parent->children_amount, &parents))
        return err_set(err, -EINVAL,
                       "with its siblings, the guarantees add up to %s, but the parent has only %s",
                       resources_text(&check->names, &parent->children_amount).text,
                       resources_text(&check->names, &parents).text);
    return 0;
}

static int check_queue(struct check *check, struct checked_queue *queue, struct err *err)
{
    int rc;
    if ((rc = check_name(queue->config->name, err)) < 0 || (rc = check_numbers(queue->config, err)) < 0)
        return rc;
    if (queue > check->queues && compare_name(queue->config->name, queue - 1) == 0)
        return err_set(err, -EINVAL, "it is already defined on line %d", queue[-1].config->line);
    char parent_name[QUEUE_NAME_SIZE];
    text_copy(parent_name, sizeof parent_name, queue->config->name);
    queue_name_to_parent(parent_name);
    struct checked_queue *parent = find(check, parent_name);
    if (!parent)
        return err_set(err, -EINVAL, "its parent, queue '%s', is not defined", parent_name);
    if (parent->config->reservable)
        return err_set(err, -EINVAL, "its parent, queue '%s', is reservable, which only a leaf can be",
                       parent_name);
    queue->preemptable = parent->preemptable && queue->config->preemptable;
    if (queue->config->reservable && !queue->preemptable)
        return err_set(err, -EINVAL,
                       "a reservable queue and those above it must be preemptable, because reservations get "
                       "their room by demotion");
    parent->has_children = true;
    return check_shares(check, queue, parent, err);
}

static int check_mapping(struct check *check, const struct queue_mapping *mapping, struct err *err)
{
    if (check->count == 0 && strcmp(mapping->queue, "default") == 0)
        return 0;
    const struct checked_queue *queue = find(check, mapping->queue);
    if (!queue || queue == &check->root || queue->has_children)
        return err_set(err, -EINVAL, "line %d: the default queue of %s, '%s', %s", mapping->line,
                       mapping->who, mapping->queue,
                       queue ? "has queues below it and takes no jobs" : "is not defined");
    return 0;
}

int cluster_config_check(const struct cluster_config *config, struct err *err)
{
    if (config->node_timeout_ms < REPORT_INTERVAL_MS)
        return err_set(err, -ERANGE, "node_timeout must be at least %s",
                       duration_text(REPORT_INTERVAL_MS).text);
    if (config->default_request.cpu_milli <= 0 || config->default_request.memory_bytes <= 0)
        return err_set(err, -ERANGE, "default_resources needs some CPU and some memory");
    if (config->min_allocation.cpu_milli <= 0 || config->min_allocation.memory_bytes <= 0)
        return err_set(err, -ERANGE, "min_allocation needs some CPU and some memory");
    if (config->queues.count > QUEUES_MAX)
        return err_set(err, -E2BIG, "%zu queues are more than the limit of %d", config->queues.count,
                       QUEUES_MAX);

    struct queue_config root = queue_config_default("");
    AUTO_FREE struct checked_queue *queues = xcalloc(config->queues.count, sizeof *queues);
    struct check check = {
        .root = {.config = &root, .preemptable = true, .guarantee_of_cluster = 1, .maximum_of_cluster = 1},
        .queues = queues};
    ARRAY_FOREACH (queue, &config->queues)
        queues[check.count++].config = queue;
    qsort(queues, check.count, sizeof *queues, compare_checked);

    for (struct checked_queue *queue = queues; queue < queues + check.count; queue++) {
        int rc = check_queue(&check, queue, err);
        if (rc < 0)
            return err_wrap(err, rc, "line %d: queue '%s'", queue->config->line, queue->config->name);
    }
    ARRAY_FOREACH (mapping, &config->default_queues) {
        int rc = check_mapping(&check, mapping, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}
