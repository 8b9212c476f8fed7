#include "tests/unit/allocator_core/queues.h"

#include "shared/units.h"

static struct share share_of(const char *text)
{
    if (strchr(text, '%'))
        return (struct share){.form = SHARE_FRACTION, .fraction = strtod(text, NULL) / 100};
    return (struct share){.form = SHARE_AMOUNT, .amount = spec_of(text)};
}

static void grant(struct access_list *list, const char *who)
{
    list->given = true;
    if (who[0])
        ARRAY_PUSH(&list->entries, xstrdup(who));
}

static bool set_flag_or_number(struct queue_config *queue, const char *key, double number)
{
    if (strcmp(key, "fair") == 0)
        queue->fair = true;
    else if (strcmp(key, "stopped") == 0)
        queue->stopped = true;
    else if (strcmp(key, "unpreemptable") == 0)
        queue->preemptable = false;
    else if (strcmp(key, "reservable") == 0)
        queue->reservable = true;
    else if (strcmp(key, "quota") == 0)
        queue->quota.max_percent = number;
    else if (strcmp(key, "average") == 0)
        queue->quota.average_percent = number;
    else if (strcmp(key, "window") == 0)
        queue->quota.window_s = (int64_t)number;
    else if (strcmp(key, "min_user") == 0)
        queue->min_user_percent = number;
    else if (strcmp(key, "factor") == 0)
        queue->user_limit_factor = number;
    else if (strcmp(key, "masters") == 0)
        queue->max_master_percent = number;
    else if (strcmp(key, "jobs") == 0)
        queue->limits.jobs = (uint32_t)number;
    else if (strcmp(key, "user_jobs") == 0)
        queue->limits.jobs_per_user = (uint32_t)number;
    else if (strcmp(key, "running") == 0)
        queue->limits.running = (uint32_t)number;
    else if (strcmp(key, "user_running") == 0)
        queue->limits.running_per_user = (uint32_t)number;
    else
        return false;
    return true;
}

static void set(struct cluster_config *config, struct queue_config *queue, char *word)
{
    const char *key = strsep(&word, ":");
    if (set_flag_or_number(queue, key, word ? strtod(word, NULL) : 0))
        return;
    if (!word) {
        queue->guarantee = share_of(key);
    } else if (strcmp(key, "max") == 0) {
        queue->maximum = share_of(word);
    } else if (strcmp(key, "submit") == 0) {
        grant(&queue->submit, word);
    } else if (strcmp(key, "administer") == 0) {
        grant(&queue->administer, word);
    } else if (strcmp(key, "weight") == 0) { /* weight:ann=2 */
        struct user_weight *weight = ARRAY_ADD(&queue->weights);
        text_copy(weight->user, sizeof weight->user, strsep(&word, "="));
        weight->weight = word ? strtod(word, NULL) : 1;
    } else {
        assert_string_equal(key, "default_for");
        struct queue_mapping mapping = {.line = queue->line};
        text_copy(mapping.who, sizeof mapping.who, word);
        text_copy(mapping.queue, sizeof mapping.queue, queue->name);
        ARRAY_PUSH(&config->default_queues, mapping);
    }
}

int try_configure(struct world *world, const char *tree, struct err *err)
{
    struct cluster_config config = cluster_config_default();
    config.min_allocation = (struct usage){MILLI_PER_CPU, GIB};
    char *text = xstrdup(tree), *lines, *words;
    for (char *line = strtok_r(text, ";", &lines); line; line = strtok_r(NULL, ";", &lines)) {
        struct queue_config queue = queue_config_default(strtok_r(line, " ", &words));
        queue.line = (int)config.queues.count + 1;
        for (char *word; (word = strtok_r(NULL, " ", &words));)
            set(&config, &queue, word);
        ARRAY_PUSH(&config.queues, queue);
    }
    free(text);
    int rc = cluster_configure(world->cluster, &config, err);
    cluster_config_free(&config);
    return rc;
}

void configure(struct world *world, const char *tree)
{
    struct err err;
    if (try_configure(world, tree, &err) < 0)
        fail_msg("%s", err.message);
    world_settle(world);
}

struct queue_view queue_of(const struct world *world, const char *name)
{
    struct queue_view queue = {0};
    for (size_t i = 0; i < view_queue_count(world->cluster); i++) {
        view_queue_at(world->cluster, i, &queue);
        if (strcmp(queue.name, name) == 0)
            return queue;
    }
    fail_msg("there is no queue %s", name);
    return queue;
}

struct headroom_view headroom_of(struct world *world, struct ask ask)
{
    struct headroom_query query = {.who.user = ask.user ? ask.user : "u",
                                   .queue = ask.queue,
                                   .reservation = ask.reservation,
                                   .sized = ask.size != NULL,
                                   .size = spec_of(ask.size)};
    if (ask.label)
        text_copy(query.labels.names[query.labels.count++], NAME_SIZE, ask.label);
    struct headroom_view view;
    struct err err;
    if (view_headroom(world->cluster, &query, &view, &err) < 0)
        fail_msg("%s", err.message);
    return view;
}

void assert_mentions(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" lacks \"%s\"", text, part);
}

void assert_refused(struct world *world, struct ask ask, int code, const char *cause)
{
    uint64_t id;
    struct err err;
    assert_int_equal(try_submit(world, ask, &id, &err), code);
    assert_mentions(err.message, cause);
}

static int row_setup(void **state)
{
    struct row_state *row = *state;
    void *world;
    int rc = world_setup(&world);
    row->world = world;
    return rc;
}

static int row_teardown(void **state)
{
    void *world = ((struct row_state *)*state)->world;
    return world_teardown(&world);
}

int run_table(const char *group, CMUnitTestFunction test, const void *rows, size_t count, size_t row_size)
{
    AUTO_FREE struct CMUnitTest *tests = xcalloc(count, sizeof *tests);
    AUTO_FREE struct row_state *states = xcalloc(count, sizeof *states);
    for (size_t i = 0; i < count; i++) {
        states[i].row = (const char *)rows + i * row_size;
        tests[i] = (struct CMUnitTest){*(const char *const *)states[i].row, test, row_setup, row_teardown,
                                       &states[i]};
    }
    return _cmocka_run_group_tests(group, tests, count, NULL, NULL);
}

void assert_caught(const struct world *world, int (*check)(const struct cluster *, struct err *),
                   const char *fault)
{
    struct err err;
    assert_int_equal(check(world->cluster, &err), -EINVAL);
    assert_mentions(err.message, fault);
}
