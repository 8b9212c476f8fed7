#include "tests/unit/allocator_core/world.h"

#include "allocator/core/container.h"
#include "allocator/core/node.h"

static const uint8_t KEY[NODE_KEY_SIZE] = {1};

int world_setup(void **state)
{
    struct world *world = *state = xcalloc(1, sizeof *world);
    world->now = (struct cluster_time){1000, INT64_C(1800000000000)};
    world->cluster = cluster_create(world->now);
    return 0;
}

int world_teardown(void **state)
{
    struct world *world = *state;
    cluster_destroy(world->cluster);
    ARRAY_FREE(&world->commands);
    ARRAY_FREE(&world->finished);
    ARRAY_FREE(&world->events);
    ARRAY_FREE(&world->unsuccessful);
    ARRAY_FREE(&world->batches);
    ranges_free(&world->array);
    free(world);
    return 0;
}

static void expect_success(int rc, const struct err *err)
{
    if (rc < 0)
        fail_msg("%s", err->message);
}

static void obey(struct world *world, const struct command *command)
{
    struct message answer;
    if (command->message.kind == MESSAGE_LAUNCH)
        answer = (struct message){.kind = MESSAGE_STARTED, .started = {command->message.launch.id, 4242}};
    else if (command->message.kind == MESSAGE_STOP)
        answer =
            (struct message){.kind = MESSAGE_ENDED,
                             .ended = {command->message.stop.id, {.reason = command->message.stop.reason}}};
    else
        return;
    struct err err;
    if (command->session && !world->deaf)
        expect_success(cluster_receive(world->cluster, command->session, KEY, &answer, &err), &err);
}

void world_settle(struct world *world)
{
    struct err err;
    while (cluster_wants_pass(world->cluster) || cluster_has_effects(world->cluster)) {
        cluster_schedule(world->cluster, PLACEMENTS_PER_PASS);
        if (!world->unchecked)
            expect_success(check_books(world->cluster, &err), &err);
        struct effects effects = cluster_take_effects(world->cluster);
        ARRAY_FOREACH (job, &effects.jobs)
            if (job->state > STATE_RUNNING)
                ARRAY_PUSH(&world->finished, *job);
        ARRAY_FOREACH (batch, &effects.batches)
            ARRAY_PUSH(&world->batches, *batch);
        ARRAY_FOREACH (container, &effects.containers)
            if (container->state > STATE_SUCCEEDED)
                ARRAY_PUSH(&world->unsuccessful, *container);
        ARRAY_FOREACH (event, &effects.events)
            ARRAY_PUSH(&world->events, *event);
        ARRAY_FOREACH (command, &effects.commands) {
            ARRAY_PUSH(&world->commands, *command);
            obey(world, command);
        }
        effects_free(&effects);
    }
    if (world->unchecked)
        return;
    expect_success(check_line_is_still(world->cluster, &err), &err);
    expect_success(check_plans(world->cluster, &err), &err);
    expect_success(check_reservations_served(world->cluster, &err), &err);
}

static void report(struct world *world, const struct node *node, struct usage lendable)
{
    struct message message = {.kind = MESSAGE_REPORT};
    message.report.launches_seen = node->report.launches_seen + node->unreflected.count;
    message.report.lendable = lendable;
    tell(world, node_name(node), &message);
}

void world_wait(struct world *world, int64_t ms)
{
    for (; ms > 0; ms -= TICK_INTERVAL_MS) {
        world->now.monotonic_ms += TICK_INTERVAL_MS;
        world->now.wall_ms += TICK_INTERVAL_MS;
        cluster_set_time(world->cluster, world->now);
        ARRAY_FOREACH (node, &world->cluster->nodes) {
            const struct resources *left = &(*node)->counted_load.lendable;
            if ((*node)->session)
                report(world, *node, (struct usage){left->of[RESOURCE_CPU], left->of[RESOURCE_MEMORY]});
        }
        cluster_tick(world->cluster);
        world_settle(world);
    }
}

struct resource_spec spec_of(const char *text)
{
    struct resource_spec spec = {0};
    struct err err;
    if (text && text[0])
        expect_success(resource_spec_parse(text, &spec, &err), &err);
    return spec;
}

struct resources amounts_of(const struct world *world, const char *text)
{
    struct resource_spec spec = spec_of(text);
    struct resources amounts;
    struct err err;
    expect_success(resources_from_spec(&world->cluster->names, &spec, &amounts, &err), &err);
    return amounts;
}

void assert_amounts(const struct world *world, const struct resources *actual, const char *expected)
{
    struct resources wanted = amounts_of(world, expected);
    if (memcmp(actual, &wanted, sizeof wanted) != 0)
        fail_msg("%s, not %s", resources_text(&world->cluster->names, actual).text, expected);
}

struct node_description node_of(const char *name, const char *capacity)
{
    struct node_description node = {
        .epoch = "1", .capacity = spec_of(capacity), .lend = LEND_ON, .max_ratio_percent = 400};
    text_copy(node.name, sizeof node.name, name);
    return node;
}

int try_hello(struct world *world, const struct node_description *node, const struct known_attempt *attempts,
              size_t attempt_count, uint8_t key_byte)
{
    struct err err;
    struct message hello = {.kind = MESSAGE_HELLO, .hello = {node, attempt_count, attempts}};
    int rc =
        cluster_receive(world->cluster, ++world->sessions, (uint8_t[NODE_KEY_SIZE]){key_byte}, &hello, &err);
    world_settle(world);
    return rc;
}

void add_labelled_node(struct world *world, const char *name, const char *capacity, const char *label)
{
    struct node_description node = node_of(name, capacity);
    if (label)
        text_copy(node.labels.names[node.labels.count++], NAME_SIZE, label);
    assert_int_equal(try_hello(world, &node, NULL, 0, KEY[0]), 0);
}

void add_node(struct world *world, const char *name, const char *capacity)
{
    add_labelled_node(world, name, capacity, NULL);
}

void disconnect_node(struct world *world, const char *name)
{
    cluster_disconnect(world->cluster, node_named(world->cluster, name)->session);
    world_settle(world);
}

void tell(struct world *world, const char *node, const struct message *message)
{
    struct err err;
    expect_success(
        cluster_receive(world->cluster, node_named(world->cluster, node)->session, KEY, message, &err), &err);
    world_settle(world);
}

void lend(struct world *world, const char *node, const char *amounts)
{
    struct resource_spec spec = spec_of(amounts);
    report(world, node_named(world->cluster, node), (struct usage){spec.cpu_milli, spec.memory_bytes});
}

struct job_terms terms_of(struct world *world, const struct ask *ask)
{
    struct job_terms terms = {.dependencies = world->dependencies,
                              .nodes = {ask->node != NULL, &ask->node},
                              .exclude = {ask->exclude != NULL, &ask->exclude}};
    const uint64_t awaited[DEPENDENCY_KIND_COUNT] = {ask->after, ask->after_any, ask->after_failure};
    for (enum dependency_kind kind = 0; kind < DEPENDENCY_KIND_COUNT; kind++) {
        const struct job_record *job = awaited[kind] ? job_of(world, awaited[kind]) : NULL;
        if (awaited[kind])
            world->dependencies[terms.dependency_count++] =
                (struct dependency){awaited[kind], kind, job ? job->state : STATE_PENDING};
    }
    struct err err;
    ranges_free(&world->array);
    if (ask->array)
        expect_success(ranges_parse(ask->array, &world->array, &(uint32_t){0}, &err), &err);
    terms.array = world->array;
    return terms;
}

int try_submit(struct world *world, struct ask ask, uint64_t *id, struct err *err)
{
    struct job_spec spec = {.user = ask.user ? ask.user : "u",
                            .group_count = ask.group != NULL,
                            .groups = &ask.group,
                            .by_admin = ask.by_admin,
                            .queue = ask.queue,
                            .reservation = ask.reservation,
                            .class = ask.class,
                            .priority = ask.priority,
                            .count = ask.count ? ask.count : 1,
                            .requeue = !ask.no_requeue,
                            .master = ask.master,
                            .wait_for_node = ask.wait_for_node,
                            .request = spec_of(ask.size),
                            .policy = ask.policy,
                            .terms = terms_of(world, &ask),
                            .held = ask.held};
    if (ask.label)
        text_copy(spec.labels.names[spec.labels.count++], NAME_SIZE, ask.label);
    int rc = cluster_submit(world->cluster, &spec, id, err);
    if (!ask.with_next)
        world_settle(world);
    return rc;
}

uint64_t submit_ask(struct world *world, struct ask ask)
{
    uint64_t id;
    struct err err;
    expect_success(try_submit(world, ask, &id, &err), &err);
    return id;
}

void end_container(struct world *world, uint64_t job, uint32_t index, enum end_reason reason,
                   int32_t exit_code)
{
    const struct container *container = container_find(world->cluster, job, index);
    assert_true(container && container->node);
    struct attempt_end end = {.reason = reason, .exit_code = exit_code, .cpu_us = 1000};
    tell(world, node_name(container->node),
         &(struct message){.kind = MESSAGE_ENDED, .ended = {container->record.id, end}});
}

void finish(struct world *world, uint64_t job)
{
    end_container(world, job, 0, END_EXITED, 0);
}

void cancel(struct world *world, uint64_t job)
{
    assert_int_equal(cluster_cancel(world->cluster, job), 0);
    world_settle(world);
}

const struct job_record *job_of(const struct world *world, uint64_t job)
{
    const struct job_record *record = view_job(world->cluster, job);
    for (size_t i = world->finished.count; !record && i-- > 0;)
        if (world->finished.items[i].id == job)
            record = &world->finished.items[i];
    return record;
}

const char *place_of(const struct world *world, uint64_t job, uint32_t index)
{
    static char place[3 * NAME_SIZE];
    const struct container *container = container_find(world->cluster, job, index);
    if (!view_job(world->cluster, job))
        return run_state_names[job_of(world, job)->state];
    if (!container || !container->node)
        return "waits";
    text_format(place, sizeof place, "%s on %s", container->record.borrower ? "borrows" : "owns",
                node_name(container->node));
    if (container->hold)
        text_append(place, sizeof place, ", held on %s", node_name(container->hold));
    return place;
}

const char *wait_code(const struct world *world, uint64_t job)
{
    struct wait_view wait;
    return view_wait(world->cluster, job, &wait) ? wait.code : "none";
}

size_t commands_sent(const struct world *world, enum message_kind kind)
{
    size_t count = 0;
    ARRAY_FOREACH (command, &world->commands)
        count += command->message.kind == kind;
    return count;
}

const char *reason_text(const struct world *world, uint64_t job, const char *code)
{
    static struct why_view why;
    view_why(world->cluster, job, &why);
    for (size_t i = 0; i < why.count; i++)
        if (strcmp(why.reasons[i].code, code) == 0)
            return why.reasons[i].message;
    return "none";
}

void update_job(struct world *world, uint64_t job, struct job_update update)
{
    struct err err;
    update.who.user = job_of(world, job)->user;
    expect_success(cluster_update(world->cluster, job, &update, &err), &err);
    world_settle(world);
}

void hold_job(struct world *world, uint64_t job, bool held)
{
    struct err err;
    expect_success(cluster_hold(world->cluster, job, held, &err), &err);
    world_settle(world);
}

int try_retry(struct world *world, uint64_t job, struct ask ask, uint32_t *retried, struct err *err)
{
    struct resource_spec request = spec_of(ask.size);
    struct batch_record batch = {0};
    struct retry_spec spec = {.who.user = job_of(world, job)->user,
                              .job = job_of(world, job),
                              .terms = terms_of(world, &ask),
                              .batch = &batch,
                              .request = &request};
    ARRAY(struct container_record) own = {0};
    ARRAY_FOREACH (container, &world->unsuccessful)
        if (container->id.job == job)
            ARRAY_PUSH(&own, *container);
    ARRAY_FOREACH (saved, &world->batches)
        if (saved->job == job)
            batch = *saved;
    spec.container_count = own.count;
    spec.containers = own.items;
    int rc = cluster_retry(world->cluster, &spec, retried, err);
    ARRAY_FREE(&own);
    world_settle(world);
    return rc;
}
