/* Walks YARN's queue tree, converting shares and limits. A setting that is left out has YARN's default. */
#include "allocator/config/yarn_import.h"

#include <errno.h>
#include <math.h>
#include <strings.h>

#include "allocator/config/queue_writer.h"
#include "allocator/config/yarn_access.h"
#include "shared/units.h"

struct sibling {
    char name[QUEUE_NAME_SIZE];
    int line;
    struct share guarantee;
    double weight;
    double of_cluster; /* NAN at and beneath an absolute amount. */
};

typedef ARRAY(struct sibling) sibling_list;

/* A percentage, or an absolute amount. -1 is YARN's way to leave a maximum out. */
static struct share read_share(struct import *import, struct property *property)
{
    if (property && xml_trim(property->value)[0] == '[')
        return (struct share){.form = SHARE_AMOUNT, .amount = yarn_amount(import, property)};
    double percent = yarn_number(import, property, -1, 100, -1);
    return percent < 0 ? (struct share){0}
                       : (struct share){.form = SHARE_FRACTION, .fraction = percent / 100};
}

static void read_capacity(struct import *import, struct sibling *sibling)
{
    struct property *property = yarn_setting(import, sibling->name, "capacity");
    size_t length = property ? strlen(xml_trim(property->value)) : 0;
    sibling->line = property ? property->line : sibling->line;
    if (length > 0 && property->value[length - 1] == 'w') {
        property->value[length - 1] = '\0';
        sibling->weight = yarn_number(import, property, 0, 1e6, 0);
    } else {
        sibling->guarantee = read_share(import, property);
    }
}

/* Weights divide what the percentages leave. */
static void share_out(struct import *import, const struct property *list, sibling_list *siblings,
                      double parent_of_cluster)
{
    double weights = 0, fractions = 0;
    bool has_amount = false;
    ARRAY_FOREACH (sibling, siblings) {
        weights += sibling->weight;
        fractions += sibling->guarantee.fraction;
        has_amount |= sibling->guarantee.form == SHARE_AMOUNT;
    }
    if (has_amount && weights + fractions > 0)
        import_note(import, list,
                    "not carried over: percentages and weights were of what the absolute amounts leave. They "
                    "are now of the whole parent, and all shrink together to fit it");
    ARRAY_FOREACH (sibling, siblings) {
        if (sibling->weight > 0)
            sibling->guarantee = (struct share){
                .form = SHARE_FRACTION, .fraction = fmax(0, 1 - fractions) * sibling->weight / weights};
        sibling->of_cluster =
            sibling->guarantee.form == SHARE_AMOUNT ? NAN : parent_of_cluster * sibling->guarantee.fraction;
    }
}

/* Pushes them last first, so that they come off the stack in the file's order. False for a leaf. */
static bool push_children(struct import *import, const struct sibling *parent, sibling_list *stack)
{
    const struct property *list = yarn_setting(import, parent->name, "queues");
    AUTO_FREE char *copy = xstrdup(list ? list->value : "");
    sibling_list children = {0};
    for (char *rest = copy; list && rest && !import->failed;) {
        const char *name = xml_trim(strsep(&rest, ","));
        AUTO_FREE char *path = xasprintf("%s%s%s", parent->name, parent->name[0] ? "." : "", name);
        if (!name[0])
            continue;
        if (strchr(name, '.') || !text_is_name(path, QUEUE_NAME_SIZE))
            import_fail(import, list,
                        "'%.100s' cannot be a queue's name: use letters, digits, '_' and '-', "
                        "and at most %d in its path",
                        name, QUEUE_NAME_SIZE - 1);
        if (import->config.queues.count + stack->count + children.count >= QUEUES_MAX)
            import_fail(import, list, "there are more than the limit of %d queues", QUEUES_MAX);
        struct sibling *child = ARRAY_ADD(&children);
        text_copy(child->name, sizeof child->name, path);
        child->line = list->line;
        read_capacity(import, child);
    }
    share_out(import, list, &children, parent->of_cluster);
    bool any = children.count > 0;
    while (children.count > 0)
        ARRAY_PUSH(stack, children.items[--children.count]);
    ARRAY_FREE(&children);
    return any;
}

/* The queue's own, else the global one, else YARN's default. */
static double leaf_number(struct import *import, const char *queue, const char *key, double least,
                          double most, double otherwise)
{
    otherwise = yarn_number(import, yarn_setting(import, NULL, key), least, most, otherwise);
    return yarn_number(import, yarn_setting(import, queue, key), least, most, otherwise);
}

/* YARN rounds down, and its 0 is "none may" where ours is "no limit". */
static uint32_t job_limit(struct import *import, const char *queue, const char *key, double limit)
{
    limit += 1e-6; /* 10000 * 0.29 is a little under 2900. */
    if (limit < 1)
        import_note(import, NULL, "not carried over: queue '%s' allowed no application, and its %s is now 1",
                    queue, key);
    return (uint32_t)fmin(fmax(limit, 1), COUNT_MAX);
}

static void import_job_limits(struct import *import, struct queue_config *leaf, double of_cluster)
{
    double jobs =
        yarn_number(import, yarn_setting(import, leaf->name, "maximum-applications"), -1, INT32_MAX, -1);
    if (jobs < 0)
        jobs = yarn_number(import, yarn_setting(import, NULL, "global-queue-max-application"), -1, INT32_MAX,
                           -1);
    if (jobs < 0) {
        jobs = yarn_number(import, yarn_setting(import, NULL, "maximum-applications"), 0, INT32_MAX, 10000);
        if (isnan(of_cluster))
            import_note(
                import, NULL,
                "not carried over: the part of maximum-applications that is due to queue '%s' depends on "
                "the cluster's size. Its max_jobs is all of it",
                leaf->name);
        else
            jobs *= of_cluster;
    }
    leaf->limits.jobs = job_limit(import, leaf->name, "max_jobs", jobs);
    double part = leaf->user_limit_factor > 0 ? leaf->min_user_percent / 100 * leaf->user_limit_factor : 1;
    leaf->limits.jobs_per_user =
        job_limit(import, leaf->name, "max_jobs_per_user", leaf->limits.jobs * fmin(part, 1));
    double running = leaf_number(import, leaf->name, "max-parallel-apps", 0, INT32_MAX, INT32_MAX);
    if (running < INT32_MAX)
        leaf->limits.running = job_limit(import, leaf->name, "max_running_jobs", running);
}

static void import_reservations(struct import *import, struct queue_config *leaf)
{
    const char *name = leaf->name;
    struct property *reservable = yarn_setting(import, name, "reservable");
    leaf->reservable = yarn_choice(import, reservable, "true", "false", false);
    if (!leaf->reservable)
        return;
    if (!leaf->preemptable)
        import_note(import, reservable, "not carried over: disable_preemption, which reservations rule out");
    leaf->preemptable = true;
    struct booking_quota *quota = &leaf->quota;
    quota->max_percent =
        yarn_number(import, yarn_setting(import, name, "instantaneous-max-capacity"), 0, 100, 100);
    quota->average_percent = yarn_number(import, yarn_setting(import, name, "average-capacity"), 0, 100, 100);
    double window_ms = yarn_number(import, yarn_setting(import, name, "reservation-window"), 1000,
                                   QUOTA_WINDOW_S_MAX * 1000.0, 24 * 3600 * 1000);
    quota->window_s = llround(window_ms / 1000);
}

static void import_leaf(struct import *import, struct queue_config *leaf, double of_cluster)
{
    const char *name = leaf->name;
    leaf->min_user_percent = leaf_number(import, name, "minimum-user-limit-percent", 0, 100, 100);
    double factor = leaf_number(import, name, "user-limit-factor", -1, 1e6, 1);
    if (factor == 0)
        import_note(import, NULL,
                    "not carried over: the user-limit-factor of 0 in queue '%s', which now has none", name);
    leaf->user_limit_factor = fmax(factor, 0);
    leaf->max_master_percent = 100 * leaf_number(import, name, "maximum-am-resource-percent", 0, 1, 0.1);
    /* On leaves alone, since in YARN a child can undo what its parent set. */
    leaf->preemptable =
        yarn_choice(import, yarn_inherited(import, name, "disable_preemption"), "false", "true", true);
    struct property *order = yarn_setting(import, name, "ordering-policy");
    if (order) {
        leaf->fair = strcasecmp(xml_trim(order->value), "fair") == 0;
        order->used = leaf->fair || strcasecmp(order->value, "fifo") == 0;
    }
    import_user_weights(import, leaf);
    import_job_limits(import, leaf, of_cluster);
    import_reservations(import, leaf);
}

static bool is_stopped(struct import *import, const char *queue)
{
    return yarn_choice(import, yarn_setting(import, queue, "state"), "STOPPED", "RUNNING", false);
}

static void import_tree(struct import *import)
{
    sibling_list stack = {0};
    if (!push_children(import, &(struct sibling){.of_cluster = 1}, &stack))
        import_fail(import, NULL, "it does not set " YARN_PREFIX "root.queues, so it names no queue");
    while (stack.count > 0 && !import->failed) {
        struct sibling next = stack.items[--stack.count];
        struct queue_config *queue = ARRAY_ADD(&import->config.queues);
        *queue = queue_config_default(next.name);
        queue->line = next.line;
        queue->guarantee = next.guarantee;
        queue->maximum = read_share(import, yarn_setting(import, next.name, "maximum-capacity"));
        const struct resource_spec *most = &queue->maximum.amount;
        if (queue->maximum.form == SHARE_AMOUNT && !most->cpu_milli && !most->memory_bytes &&
            !most->countable_count)
            queue->maximum.form = SHARE_UNSET;
        queue->stopped = is_stopped(import, next.name) || (!strchr(next.name, '.') && is_stopped(import, ""));
        import_access(import, queue);
        if (!push_children(import, &next, &stack))
            import_leaf(import, queue, next.of_cluster);
    }
    ARRAY_FREE(&stack);
}

/* For a setting that we lack, but whose one value says what Sublet does anyway. */
static bool accept_value(struct import *import, const char *queue, const char *key, const char *value)
{
    struct property *property = yarn_setting(import, queue, key);
    if (property)
        property->used = strcasecmp(xml_trim(property->value), value) == 0;
    return property && property->used;
}

static void report(struct import *import)
{
    accept_value(import, "", "capacity", "100");
    accept_value(import, "", "maximum-capacity", "100");
    accept_value(import, NULL, "queue-mappings-override.enable", "false");
    bool counts_all = accept_value(import, NULL, "resource-calculator",
                                   "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator");
    ARRAY_FOREACH (property, &import->properties)
        if (!property->used)
            import_note(import, property, "not carried over: '%.100s'%s", xml_trim(property->value),
                        property->replaced ? ", as the name is set again" : "");
    if (!counts_all)
        import_note(import, NULL, "YARN counted only memory here. Sublet counts every resource");
    if (!yarn_setting(import, "", "acl_administer_queue"))
        import_note(
            import, NULL,
            "root has no acl_administer_queue, so as in YARN everybody may submit anywhere and cancel "
            "any job: narrow 'administer'");
    import_note(
        import, NULL,
        "access lists and preemption are on, though YARN has both off unless yarn-site.xml enables them");
}

static void check_tree(struct import *import)
{
    static const char prefix[] = "line ";
    struct err cause;
    if (import->failed || cluster_config_check(&import->config, &cause) == 0)
        return;
    bool has_line = strncmp(cause.message, prefix, strlen(prefix)) == 0;
    err_set(import->err, -EINVAL, "%s:%s%s", import->path, has_line ? "" : " ",
            cause.message + (has_line ? strlen(prefix) : 0));
    import->failed = true;
}

int yarn_import(const char *path, FILE *out, FILE *notes, struct err *err)
{
    struct import import = {.path = path, .config = cluster_config_default(), .notes = notes, .err = err};
    import.failed = properties_read(path, &import.properties, err) < 0;
    if (!import.failed)
        import_tree(&import);
    if (!import.failed)
        import_mappings(&import);
    check_tree(&import);
    if (!import.failed) {
        report(&import);
        fputs("# Imported from YARN's capacity-scheduler.xml.\n", out);
        queues_write(&import.config, out);
    }
    cluster_config_free(&import.config);
    properties_free(&import.properties);
    return import.failed ? -EINVAL : 0;
}
