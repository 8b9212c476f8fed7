/* What goes in through the real core comes out again, also after a restart. */
#include <errno.h>

#include "allocator/core/view.h"
#include "shared/units.h"
#include "tests/unit/allocator_store/fixture.h"

static const uint8_t node_key[NODE_KEY_SIZE] = {9, 8, 7};
static const struct page everything = {.limit = 1000};
static const struct node_description node = {
    .name = "n1",
    .version = "1.2",
    .epoch = "first boot",
    .capacity = {.cpu_milli = 2000,
                 .memory_bytes = 8 * GIB,
                 .countable_count = 1,
                 .countables = {{"gpu", 3}}},
    .labels = {.count = 2, .names = {"fast", "rack-2"}},
    .isolation = ISOLATION_CGROUP2,
    .lend = LEND_WATCH,
    .max_ratio_percent = 150,
};

static void receive(struct fixture *fixture, struct message message)
{
    if (cluster_receive(fixture->cluster, 1, node_key, &message, &fixture->err) < 0)
        fail_msg("%s", fixture->err.message);
    fixture_settle(fixture);
}

static void join(struct fixture *fixture, const struct known_attempt *attempts, size_t count)
{
    receive(fixture, (struct message){.kind = MESSAGE_HELLO, .hello = {&node, count, attempts}});
    receive(fixture, (struct message){.kind = MESSAGE_REPORT});
}

static void start(struct fixture *fixture, struct attempt_id id, int32_t pid)
{
    receive(fixture, (struct message){.kind = MESSAGE_STARTED, .started = {id, pid}});
}

static void end(struct fixture *fixture, struct attempt_id id, int32_t exit_code)
{
    struct attempt_end how = {END_EXITED, exit_code, 1234, 5 * GIB, "by itself"};
    receive(fixture, (struct message){.kind = MESSAGE_ENDED, .ended = {id, how}});
}

static void a_node_comes_back_with_its_description_and_key(void **state)
{
    struct fixture *fixture = *state;
    join(fixture, NULL, 0);
    fixture_restart(fixture);

    struct node_view view;
    assert_true(view_node_named(fixture->cluster, "n1", &view));
    assert_string_equal(view.description->epoch, node.epoch);
    assert_string_equal(view.description->version, node.version);
    assert_memory_equal(&view.description->capacity, &node.capacity, sizeof node.capacity);
    assert_memory_equal(&view.description->labels, &node.labels, sizeof node.labels);
    assert_int_equal(view.description->isolation, ISOLATION_CGROUP2);
    assert_int_equal(view.description->lend, LEND_WATCH);
    assert_int_equal(view.description->max_ratio_percent, 150);

    struct message hello = {.kind = MESSAGE_HELLO, .hello.node = &node};
    const uint8_t other_key[NODE_KEY_SIZE] = {1};
    assert_true(cluster_receive(fixture->cluster, 2, other_key, &hello, &fixture->err) < 0);
    join(fixture, NULL, 0);
}

static void a_job_carries_on_where_it_was(void **state)
{
    struct fixture *fixture = *state;
    join(fixture, NULL, 0);
    uint64_t job = fixture_submit(fixture, "ada", 5, NULL);
    fixture_settle(fixture);
    assert_int_equal(fixture->launches.count, 2);
    start(fixture, (struct attempt_id){job, 0, 1}, 100);
    start(fixture, (struct attempt_id){job, 1, 1}, 101);
    end(fixture, (struct attempt_id){job, 0, 1}, 0);
    start(fixture, (struct attempt_id){job, 2, 1}, 102);
    fixture_restart(fixture);

    const struct job_record *restored = view_job(fixture->cluster, job);
    assert_non_null(restored);
    struct job_counts counts = {.pending = 2, .guaranteed = 2, .succeeded = 1};
    assert_memory_equal(&restored->counts, &counts, sizeof counts);
    assert_string_equal(restored->user, "ada");
    assert_int_equal(restored->priority, -7);

    struct known_attempt running[] = {{.id = {job, 1, 1}, .pid = 101}, {.id = {job, 2, 1}, .pid = 102}};
    join(fixture, running, COUNT_OF(running));
    assert_int_equal(fixture->launches.count, 3);
    end(fixture, running[0].id, 0);
    assert_int_equal(fixture->launches.count, 4);
    assert_true(attempt_id_equal(fixture->launches.items[3].id, (struct attempt_id){job, 3, 1}));
}

static void a_finished_job_stays_readable_and_its_id_is_not_reused(void **state)
{
    struct fixture *fixture = *state;
    join(fixture, NULL, 0);
    struct attempt_id id = {fixture_submit(fixture, "ada", 1, NULL), 0, 1};
    fixture_settle(fixture);
    start(fixture, id, 100);
    end(fixture, id, 3);
    fixture_restart(fixture);
    assert_null(view_job(fixture->cluster, id.job));

    struct stored_job job;
    assert_int_equal(store_read_job(fixture->store, id.job, &job, &fixture->err), 0);
    assert_int_equal(job.record.state, STATE_FAILED);
    assert_int_equal(job.record.submitted_ms, 1700000000000);
    assert_string_equal(job.name, "it's \"named\"");
    assert_int_equal(job.request.memory_bytes, GIB);

    struct container_record attempt;
    assert_int_equal(store_read_attempt(fixture->store, id, &attempt, &fixture->err), 0);
    assert_string_equal(attempt.node, "n1");
    assert_int_equal(attempt.pid, 100);
    assert_int_equal(attempt.end.exit_code, 3);
    assert_int_equal(attempt.end.cpu_us, 1234);
    assert_int_equal(attempt.end.peak_memory_bytes, 5 * GIB);

    stored_event_list events = {0};
    assert_int_equal(store_list_events(fixture->store, id.job, everything, &events, &fixture->err), 0);
    assert_true(events.count >= 3);
    assert_int_equal(events.items[0].record.kind, EVENT_SUBMITTED);
    assert_int_equal(events.items[events.count - 1].record.kind, EVENT_FINISHED);
    ARRAY_FREE(&events);

    assert_int_equal(fixture_submit(fixture, "ada", 1, NULL), id.job + 1);
}

static void a_job_keeps_its_master_labels_and_countables(void **state)
{
    struct fixture *fixture = *state;
    join(fixture, NULL, 0);
    struct job_spec spec = {
        .user = "ada",
        .count = 2,
        .master = true,
        .labels = {.count = 2, .names = {"fast", "rack-2"}},
        .request = {.countable_count = 1, .countables = {{"gpu", 2}}},
    };
    uint64_t id;
    assert_int_equal(cluster_submit(fixture->cluster, &spec, &id, &fixture->err), 0);
    fixture_settle(fixture);
    start(fixture, (struct attempt_id){id, 0, 1}, 100);
    fixture_restart(fixture);

    const struct job_record *job = view_job(fixture->cluster, id);
    assert_true(job->master);
    assert_int_equal(job->master_result, STATE_PENDING);
    assert_memory_equal(&job->labels, &spec.labels, sizeof spec.labels);
    struct status_view status;
    view_status(fixture->cluster, &status);
    assert_int_equal(status.load.guaranteed.allocated.of[RESOURCE_FIRST_COUNTABLE], 2);

    stored_container_list both_batches = {0};
    assert_int_equal(store_list_containers(fixture->store, id, 0, 9, &both_batches, &fixture->err), 0);
    assert_int_equal(both_batches.count, 2);
    assert_int_equal(both_batches.items[1].id.index, 1);
    ARRAY_FREE(&both_batches);
}

static void a_change_to_a_container_alone_is_a_new_revision(void **state)
{
    struct fixture *fixture = *state;
    join(fixture, NULL, 0);
    uint64_t job = fixture_submit(fixture, "ada", 1, NULL);
    fixture_settle(fixture);
    struct stored_job before, after;
    assert_int_equal(store_read_job(fixture->store, job, &before, &fixture->err), 0);
    start(fixture, (struct attempt_id){job, 0, 1}, 100);
    assert_int_equal(store_read_job(fixture->store, job, &after, &fixture->err), 0);
    assert_true(after.revision > before.revision);
}

static void a_program_keeps_every_byte(void **state)
{
    struct fixture *fixture = *state;
    uint64_t job = fixture_submit(fixture, "ada", 3, NULL);
    fixture_settle(fixture);
    fixture_restart(fixture);
    struct stored_program stored;
    assert_int_equal(store_read_program(fixture->store, job, 2, &stored, &fixture->err), 0);
    assert_int_equal(stored.program.argument_count, 3);
    assert_string_equal(stored.program.arguments[1], "");
    assert_string_equal(stored.program.arguments[2], "two words");
    assert_int_equal(stored.program.variable_count, 1);
    assert_string_equal(stored.program.variables[0], "LINES=a\nb");
    assert_string_equal(stored.program.directory, "/srv");
    store_program_free(&stored);
    assert_int_equal(store_read_program(fixture->store, job + 1, 0, &stored, &fixture->err), -ENOENT);
}

static void containers_without_a_row_are_made_up(void **state)
{
    struct fixture *fixture = *state;
    join(fixture, NULL, 0);
    uint64_t job = fixture_submit(fixture, "ada", 1000000, NULL);
    fixture_settle(fixture);
    start(fixture, (struct attempt_id){job, 1, 1}, 100);
    stored_container_list list = {0};
    assert_int_equal(store_list_containers(fixture->store, job, 1, 5, &list, &fixture->err), 0);
    assert_int_equal(list.count, 5);
    for (uint32_t i = 0; i < list.count; i++) {
        assert_int_equal(list.items[i].id.index, i + 1);
        assert_int_equal(list.items[i].state, i == 0 ? STATE_RUNNING : STATE_PENDING);
    }
    ARRAY_FREE(&list);

    assert_int_equal(cluster_cancel(fixture->cluster, job), 0);
    fixture_settle(fixture);
    fixture_restart(fixture);
    struct container_record last;
    assert_int_equal(store_read_container(fixture->store, job, 999999, &last, &fixture->err), 0);
    assert_int_equal(last.state, STATE_CANCELLED);
    assert_int_equal(store_read_container(fixture->store, job, 1000000, &last, &fixture->err), -ENOENT);
    assert_int_equal(store_read_container(fixture->store, job, UINT32_MAX, &last, &fixture->err), -ENOENT);
}

static void a_token_works_until_revoked_and_its_id_is_not_reused(void **state)
{
    struct fixture *fixture = *state;
    struct stored_token made = {.user = "ada", .admin = true, .created_ms = 5}, found;
    char secret[TOKEN_SECRET_SIZE];
    store_create_token(fixture->store, &made, secret);
    fixture_settle(fixture);
    fixture_restart(fixture);
    assert_int_equal(store_find_token(fixture->store, secret, &found, &fixture->err), 0);
    assert_int_equal(found.id, made.id);
    assert_string_equal(found.user, "ada");
    assert_true(found.admin);
    assert_int_equal(store_find_token(fixture->store, "another", &found, &fixture->err), -ENOENT);

    stored_token_list list = {0};
    assert_int_equal(store_list_tokens(fixture->store, "bob", everything, &list, &fixture->err), 0);
    assert_int_equal(list.count, 0);
    assert_int_equal(store_list_tokens(fixture->store, NULL, everything, &list, &fixture->err), 0);
    assert_int_equal(list.count, 1);
    ARRAY_FREE(&list);

    store_revoke_token(fixture->store, made.id);
    fixture_settle(fixture);
    fixture_restart(fixture);
    assert_int_equal(store_find_token(fixture->store, secret, &found, &fixture->err), -ENOENT);
    store_create_token(fixture->store, &found, secret);
    assert_int_equal(found.id, made.id + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_node_comes_back_with_its_description_and_key),
        FIXTURE_TEST(a_job_carries_on_where_it_was),
        FIXTURE_TEST(a_finished_job_stays_readable_and_its_id_is_not_reused),
        FIXTURE_TEST(a_job_keeps_its_master_labels_and_countables),
        FIXTURE_TEST(a_change_to_a_container_alone_is_a_new_revision),
        FIXTURE_TEST(a_program_keeps_every_byte),
        FIXTURE_TEST(containers_without_a_row_are_made_up),
        FIXTURE_TEST(a_token_works_until_revoked_and_its_id_is_not_reused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
