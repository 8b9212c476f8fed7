/* The agent's side of the protocol. */
#include "world.h"

static void a_repeated_launch_starts_nothing_and_is_answered_again(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    world_launch(world, owner(1, 1000, GIB), 0, 0);
    world_launch(world, owner(1, 1000, GIB), 0, 0);
    assert_int_equal(world->started_messages, 2);
    world_exit(world, 1);
    struct process *job = world_launch(world, owner(1, 1000, GIB), 0, 0);
    assert_int_equal(job->launches, 1);
    assert_int_equal(job->ended_messages, 2);
    assert_int_equal(world->report.launches_seen, 3);
    world_destroy(world);
}

static void a_launch_keeps_its_own_copy_of_the_program(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    char text[] = "echo", variable[] = "A=b", directory[] = "/srv";
    struct message message = {.kind = MESSAGE_LAUNCH, .launch = owner(1, 1000, GIB)};
    message.launch.program = (struct program){
        2, (char *[]){text, ""}, 1, (char *[]){variable}, directory, .script = text, .error_path = directory};
    assert_int_equal(agent_receive(world->agent, &message, &(struct err){0}), 0);
    text[0] = variable[0] = directory[0] = '?';
    struct agent_effects effects = agent_decide(world->agent);
    assert_int_equal(effects.list.items[0].kind, AGENT_LAUNCH);
    const struct program *program = &effects.list.items[0].message.launch.program;
    assert_string_equal(program->arguments[0], "echo");
    assert_string_equal(program->arguments[1], "");
    assert_string_equal(program->variables[0], "A=b");
    assert_string_equal(program->directory, "/srv");
    assert_string_equal(program->script, "echo");
    assert_null(program->output_path);
    assert_string_equal(program->error_path, "/srv");
    agent_effects_free(&effects);
    world_destroy(world);
}

static void hello_lists_everything_not_forgotten(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    for (int job = 1; job <= 3; job++)
        world_launch(world, borrower(job, 1000, GIB), 0, MIB);
    world_exit(world, 1);
    for (int job = 1; job <= 2; job++)
        world_tell(world, (struct message){.kind = MESSAGE_FORGET, .forget = job_id(job)});
    assert_true(world->jobs[1].forgotten);
    assert_false(world->jobs[2].forgotten);
    agent_session_down(world->agent);
    world->reports = 0;
    world_exit(world, 3);
    world_run(world, 3 * SECOND);
    assert_int_equal(world->reports + world->jobs[3].ended_messages, 0);

    world_connect(world);
    assert_int_equal(world->hello_count, 2);
    assert_int_equal(world->hello[0].pid, 1002);
    assert_true(world->hello[0].borrower);
    assert_int_equal(world->hello[0].end.reason, END_NONE);
    assert_int_equal(world->hello[1].end.reason, END_EXITED);
    assert_int_equal(world->reports, 1);
    assert_int_equal(world->report.launches_seen, 0);
    assert_int_equal(world->report.usage_count, 1);
    world_destroy(world);
}

static void a_quiet_node_reports_once_a_second_without_its_containers(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    world_launch(world, owner(1, 1000, GIB), 500, 100 * MIB);
    world_run(world, 5 * SECOND);
    world->reports = 0;
    world_run(world, 10 * SECOND);
    assert_int_equal(world->reports, 10);
    assert_int_equal(world->report.usage_count, 0);
    assert_int_equal(world->report.owners_used.cpu_milli, 500);
    world_destroy(world);
}

static void cancelling_warns_first_and_superseding_does_not(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    struct process *cancelled = world_launch(world, owner(1, 1000, GIB), 0, 0);
    struct process *superseded = world_launch(world, owner(2, 1000, GIB), 0, 0);
    cancelled->ignores_warning = true;
    world_stop(world, 1, END_CANCELLED);
    world_stop(world, 2, END_SUPERSEDED);
    world_run(world, 3333);
    world_stop(world, 1, END_CANCELLED);
    assert_int_equal(superseded->end.reason, END_SUPERSEDED);
    assert_int_equal(superseded->warnings, 0);
    world_run(world, 10 * SECOND);
    assert_int_equal(cancelled->warnings, 1);
    assert_int_equal(cancelled->killed_ms - cancelled->warned_ms, 10 * SECOND);
    assert_int_equal(cancelled->end.reason, END_CANCELLED);
    world_destroy(world);
}

static void stopping_keeps_a_result_and_answers_for_the_unknown(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    world_launch(world, owner(1, 1000, GIB), 0, 0);
    world_stop(world, 1, END_EVICTED);
    world_exit(world, 1); /* Before the signal reached it. */
    assert_int_equal(world->jobs[1].end.reason, END_EXITED);
    world_stop(world, 2, END_CANCELLED);
    assert_int_equal(world->jobs[2].end.reason, END_CANCELLED);
    assert_int_equal(world_launch(world, owner(2, 1000, GIB), 0, 0)->launches, 0);
    world_destroy(world);
}

static void a_restored_attempt_keeps_its_age_and_its_deadline(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    agent_session_down(world->agent);
    for (int job = 1; job <= 2; job++) {
        struct launch launch = job == 1 ? owner(job, 4000, 4 * GIB) : borrower(job, 1000, GIB);
        world->jobs[job] = (struct process){.alive = true, .borrower = launch.borrower, .cpu_us = 50000000};
        agent_restore(world->agent, &(struct restored_attempt){&launch, 1000 + job, 60 * SECOND,
                                                               job == 2 ? END_CANCELLED : END_NONE,
                                                               .stopping_for_ms = 7 * SECOND});
    }
    int64_t restored_ms = world->now_ms;
    world_connect(world);
    assert_int_equal(world->hello_count, 2);
    world_run(world, 1100);
    assert_int_equal(world->report.lendable.cpu_milli, 3400);
    assert_int_equal(world->harvested_us, 0);
    world_run(world, 3 * SECOND);
    assert_int_equal(world->jobs[2].killed_ms - restored_ms, 3 * SECOND);
    assert_int_equal(world->jobs[2].end.reason, END_CANCELLED);
    world_destroy(world);
}

static void a_refusal_or_a_misdirected_message_ends_the_session(void **state)
{
    (void)state;
    struct world *world = world_start(world_create(4, 4 * GIB));
    struct err err;
    assert_true(agent_receive(world->agent, &(struct message){.kind = MESSAGE_REPORT}, &err) < 0);
    assert_true(agent_receive(world->agent,
                              &(struct message){.kind = MESSAGE_REFUSED, .refused = {"name taken"}},
                              &err) < 0);
    assert_string_equal(err.message, "the allocator refused this node: name taken");
    world_destroy(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repeated_launch_starts_nothing_and_is_answered_again),
        cmocka_unit_test(a_launch_keeps_its_own_copy_of_the_program),
        cmocka_unit_test(hello_lists_everything_not_forgotten),
        cmocka_unit_test(a_quiet_node_reports_once_a_second_without_its_containers),
        cmocka_unit_test(cancelling_warns_first_and_superseding_does_not),
        cmocka_unit_test(stopping_keeps_a_result_and_answers_for_the_unknown),
        cmocka_unit_test(a_restored_attempt_keeps_its_age_and_its_deadline),
        cmocka_unit_test(a_refusal_or_a_misdirected_message_ends_the_session),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
