#include <signal.h>

#include "allocator/core/gather.h"
#include "allocator/core/job.h"
#include "allocator/core/node.h"
#include "tests/unit/allocator_core/queues.h"

static const struct message *last_sent(const struct world *world, enum message_kind kind)
{
    size_t i = world->commands.count;
    while (i > 0 && world->commands.items[i - 1].message.kind != kind)
        i--;
    assert_true(i > 0);
    return &world->commands.items[i - 1].message;
}

static void a_held_job_starts_nothing_and_keeps_its_place(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(1));
    uint64_t job = SUBMIT(world, UNITS(1), .count = 3), later = SUBMIT(world, UNITS(1), .count = 2);
    hold_job(world, job, true);
    assert_place(world, job, "owns on n1");
    finish(world, job);
    assert_place(world, later, "owns on n1");
    assert_string_equal(reason_text(world, job, "held"),
                        "it is held, so its 2 waiting containers do not start");
    hold_job(world, job, false);
    finish(world, later);
    assert_string_equal(place_of(world, job, 1), "owns on n1");
}

static void a_held_borrower_does_not_restart_on_its_hold(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(1));
    SUBMIT(world, UNITS(1));
    lend(world, "n1", UNITS(1));
    uint64_t job = SUBMIT(world, UNITS(1));
    hold_job(world, job, true);
    add_node(world, "n2", UNITS(1));
    assert_place(world, job, "borrows on n1, held on n2");
    end_container(world, job, 0, END_EVICTED, 137);
    assert_place(world, job, "waits");
}

static void a_new_priority_reorders_the_line_and_the_victims(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(2));
    uint64_t older = SUBMIT(world, UNITS(1)), newer = SUBMIT(world, UNITS(1)), job = SUBMIT(world, UNITS(1));
    UPDATE(world, newer, .sets_priority = true, .priority = 9);
    UPDATE(world, job, .sets_priority = true, .priority = 5);
    assert_place(world, job, "owns on n1");
    assert_place(world, older, "borrows on n1");
}

static void a_move_meets_the_new_queues_limits(void **state)
{
    struct world *world = *state;
    struct err err;
    add_node(world, "n1", UNITS(10));
    configure(world, "a 20% max:20%; b 10% max:10% running:1");
    uint64_t large = SUBMIT(world, UNITS(2), .queue = "a"), small = SUBMIT(world, UNITS(1), .queue = "a");
    uint64_t third = SUBMIT(world, UNITS(1), .queue = "a");
    struct job_update update = {.sets_priority = true, .priority = 3, .queue = "b", .who.user = "u"};
    assert_int_equal(cluster_update(world->cluster, large, &update, &err), -EDQUOT);
    assert_mentions(err.message, "past its maximum");
    assert_int_equal(job_of(world, large)->priority, 0);
    update.queue = "c";
    assert_int_equal(cluster_update(world->cluster, large, &update, &err), -ENXIO);
    UPDATE(world, small, .queue = "b");
    assert_place(world, small, "owns on n1");
    UPDATE(world, third, .queue = "b");
    assert_string_equal(job_of(world, third)->queue, "b");
    assert_string_equal(wait_code(world, third), "queue_job_limit");
}

static void a_node_hears_of_a_new_time_limit_even_if_it_was_away(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(2));
    uint64_t job =
        SUBMIT(world, "cpus=1.5,memory=1G", .policy = {.stop.time_limit_ms = 5000, .exclusive_cores = true});
    const struct launch *launch = &last_sent(world, MESSAGE_LAUNCH)->launch;
    assert_true(launch->terms.time_limit_ms == 5000 && launch->exclusive_cores &&
                launch->request.cpu_milli == 2000);
    disconnect_node(world, "n1");
    UPDATE(world, job, .sets_time_limit = true, .time_limit_ms = 9000);
    world->commands.count = 0;
    struct node_description node = node_of("n1", UNITS(2));
    try_hello(world, &node, &(struct known_attempt){.id = {job, 0, 1}, .pid = 7, .time_limit_ms = 5000}, 1,
              1);
    assert_int_equal(last_sent(world, MESSAGE_LIMIT)->limit.time_limit_ms, 9000);
}

static void a_signal_goes_to_those_that_run(void **state)
{
    struct world *world = *state;
    struct err err;
    uint32_t signalled;
    add_node(world, "n1", UNITS(2));
    uint64_t job = SUBMIT(world, UNITS(1), .count = 3);
    assert_int_equal(cluster_signal(world->cluster, job, NULL, SIGUSR1, &signalled, &err), 0);
    assert_int_equal(signalled, 2);
    assert_int_equal(cluster_signal(world->cluster, job, &(uint32_t){0}, SIGHUP, &signalled, &err), 0);
    world_settle(world);
    assert_int_equal(commands_sent(world, MESSAGE_SIGNAL), 3);
    assert_int_equal(last_sent(world, MESSAGE_SIGNAL)->signal.id.index, 0);
    assert_int_equal(last_sent(world, MESSAGE_SIGNAL)->signal.number, SIGHUP);
}

static void a_job_that_was_passed_input_never_runs_again(void **state)
{
    struct world *world = *state;
    struct input_target target;
    struct err err;
    uint64_t job = SUBMIT(world, UNITS(1), .policy.retries = 3);
    assert_int_equal(cluster_take_input(world->cluster, job, true, &target, &err), -EAGAIN);
    add_node(world, "n1", UNITS(1));
    assert_int_equal(cluster_take_input(world->cluster, job, false, &target, &err), 0);
    end_container(world, job, 0, END_EXITED, 1);
    assert_int_equal(cluster_take_input(world->cluster, job, true, &target, &err), 0);
    assert_int_equal(target.id.attempt, 2);
    end_container(world, job, 0, END_EXITED, 1);
    assert_place(world, job, "failed");
    assert_int_equal(try_retry(world, job, (struct ask){UNITS(1)}, &(uint32_t){0}, &err), -EINVAL);
    assert_mentions(err.message, "standard input");
}

static void a_job_runs_only_on_nodes_that_it_allows(void **state)
{
    struct world *world = *state;
    add_node(world, "n1", UNITS(1));
    add_node(world, "n2", UNITS(2));
    assert_refused(world, (struct ask){.exclude = "n3"}, -ENOSPC, "there is no node 'n3'");
    assert_refused(world, (struct ask){UNITS(2), .node = "n1"}, -ENOSPC, "no node that it asks for can fit");
    uint64_t named = SUBMIT(world, UNITS(1), .node = "n2"), other = SUBMIT(world, UNITS(1), .exclude = "n1");
    assert_place(world, named, "owns on n2");
    assert_place(world, other, "owns on n2");
    lend(world, "n1", UNITS(1));
    uint64_t waits = SUBMIT(world, UNITS(1), .exclude = "n1");
    assert_mentions(reason_text(world, waits, "no_room"), "no node that it does not exclude has");
    assert_ptr_equal(job_find(world->cluster, waits)->batches->lane,
                     job_find(world->cluster, other)->batches->lane);

    job_find(world->cluster, named)->filter->only = false;
    assert_caught(world, check_terms, "may not use");
}

static void more_heads_than_may_gather_come_to_rest(void **state)
{
    struct world *world = *state;
    char name[NAME_SIZE];
    for (size_t i = 0; i < GATHERERS_MAX + 8; i++) {
        text_format(name, sizeof name, "n%zu", i);
        add_node(world, name, UNITS(2));
        SUBMIT(world, UNITS(1), .node = name);
        SUBMIT(world, UNITS(2), .node = name, .with_next = true);
    }
    node_gained_room(world->cluster, node_named(world->cluster, "n1"));
    cluster_schedule(world->cluster, PLACEMENTS_PER_PASS);
    assert_false(cluster_wants_pass(world->cluster));
    assert_int_equal(world->cluster->gatherer_count, GATHERERS_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_held_job_starts_nothing_and_keeps_its_place),
        WORLD_TEST(a_held_borrower_does_not_restart_on_its_hold),
        WORLD_TEST(a_new_priority_reorders_the_line_and_the_victims),
        WORLD_TEST(a_move_meets_the_new_queues_limits),
        WORLD_TEST(a_node_hears_of_a_new_time_limit_even_if_it_was_away),
        WORLD_TEST(a_signal_goes_to_those_that_run),
        WORLD_TEST(a_job_that_was_passed_input_never_runs_again),
        WORLD_TEST(a_job_runs_only_on_nodes_that_it_allows),
        WORLD_TEST(more_heads_than_may_gather_come_to_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
