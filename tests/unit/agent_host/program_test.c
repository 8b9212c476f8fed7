/* Scripts, output files, standard input, signals and variables, with real processes. */
#include <sched.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/host/input_ring.h"
#include "agent/host/internal.h"
#include "agent/host/kernel_file.h"
#include "shared/array.h"
#include "tests/unit/agent_host/rig.h"

#define IDLE "echo ready; while :; do sleep 1 & wait $!; done"

static const char *run(struct rig *rig, struct job job)
{
    struct attempt_id id = rig_launch(rig, job);
    struct attempt_end end = rig_await_end(rig, id);
    assert_string_equal(end.detail, "");
    assert_int_equal(end.exit_code, 0);
    return rig_output(rig, id, 0);
}

static void expect_refusal(struct rig *rig, struct job job, const char *cause)
{
    struct attempt_end end = rig_await_end(rig, rig_launch(rig, job));
    assert_contains(end.detail, cause);
    assert_int_equal(end.reason, END_LAUNCH_FAILED);
}

static void expect_file(const struct rig *rig, const char *name, const char *text)
{
    AUTO_FREE char *found = kernel_file_read(rig->folder, name);
    assert_non_null(found);
    assert_string_equal(found, text);
}

static void a_script_runs_from_a_private_copy(void **state)
{
    struct rig *rig = rig_open(state);
    char *arguments[] = {"a b", "$(c)"};
    struct job job = {.program = {COUNT_OF(arguments), arguments,
                                  .script = "#! /usr/bin/env  sh \nstat -c %a $0; echo \"$1|$2\""}};
    assert_string_equal(run(rig, job), "700\na b|$(c)\n");
    assert_string_equal(run(rig, (struct job){.program.script = "echo $#"}), "0\n");
    assert_string_equal(run(rig, (struct job){.program.script = "\xef\xbb\xbf#!/bin/cat\nx"}),
                        "#!/bin/cat\nx");
    expect_refusal(rig, (struct job){.program.script = "#!/bin/sh\r\ntrue\r\n"}, "CRLF");
    expect_refusal(rig, (struct job){.program.script = "#!/no/perl -w\n"},
                   "no such interpreter for the script: /no/perl");
}

static void output_goes_to_the_files_that_the_job_names(void **state)
{
    struct rig *rig = rig_open(state);
    struct job job = {.script = "echo 1; echo 2 >&2; echo 3",
                      .program = {.output_path = "new/log", .error_path = "new/log"}};
    assert_string_equal(run(rig, job), "");
    job.program.append_output = job.program.append_error = true;
    run(rig, job);
    expect_file(rig, "new/log", "1\n2\n3\n1\n2\n3\n");
    job.program = (struct host_program){.error_path = "new/log"};
    assert_string_equal(run(rig, job), "1\n3\n");
    expect_file(rig, "new/log", "2\n");
    job.program = (struct host_program){.output_path = "new"};
    expect_refusal(rig, job, "cannot write the output file (Is a directory): new");
}

static void output_files_are_opened_with_the_users_rights(void **state)
{
    skip_unless(geteuid() == 0, "root, to be another user");
    struct rig *rig = rig_open(state);
    write_file(rig->folder, "roots", "kept");
    assert_int_equal(chmod(rig->folder, 0755), 0);
    struct job job = {
        .script = "true", .user = "nobody", .program = {.directory = rig->folder, .output_path = "roots"}};
    expect_refusal(rig, job, "nobody cannot write the output file (Permission denied): roots");
    job.program.output_path = "new/log";
    expect_refusal(rig, job, "(Permission denied): new/log");
    expect_file(rig, "roots", "kept");
}

static struct host_input_state offer(struct rig *rig, struct attempt_id id, const char *stream,
                                     int64_t offset)
{
    size_t left = strlen(stream + offset), length = MIN(left, 100000);
    struct host_input input = {offset, length, (const uint8_t *)stream + offset, length == left};
    struct host_input_state taken;
    assert_int_equal(host_write_input(rig->host, id, &input, &taken, &(struct err){0}), 0);
    return taken;
}

static void input_waits_for_the_reader_and_outlasts_the_agent(void **state)
{
    enum { LENGTH = 5 * INPUT_RING_BYTES };
    struct rig *rig = rig_open(state);
    AUTO_FREE char *stream = xcalloc(LENGTH + 1, 1);
    for (size_t i = 0; i < LENGTH; i++)
        stream[i] = (char)(1 + i % 251);
    struct attempt_id id = rig_start(
        rig, (struct job){.script = "echo ready; until [ -e go ]; do sleep 0.01; done; cat /dev/stdin >copy",
                          .program.input = true});
    struct host_input_state taken = {0};
    for (int i = 0; i < 20; i++)
        taken = offer(rig, id, stream, taken.offset);
    assert_in_range(taken.offset, INPUT_RING_BYTES, LENGTH - 1);

    rig_reopen(rig);
    assert_int_equal(offer(rig, id, stream, 0).offset, taken.offset);
    assert_int_equal(offer(rig, id, stream, taken.offset + 1).offset, taken.offset);
    write_file(rig->folder, "go", "");
    AWAIT(rig, (taken = offer(rig, id, stream, taken.offset - 7)).closed);
    assert_int_equal(taken.offset, LENGTH);
    assert_int_equal(rig_await_end(rig, id).exit_code, 0);
    expect_file(rig, "copy", stream);
    assert_false(kernel_file_exists(rig->state_path, "output/1.2.3.in"));

    id = rig_start(rig, (struct job){.script = "exec <&-; " IDLE, .program.input = true});
    AWAIT(rig, offer(rig, id, stream, 0).closed);
    assert_true(offer(rig, rig_start(rig, (struct job){.script = "cat; " IDLE}), stream, 0).closed);
}

static void signals_and_the_jobs_own_warning_reach_it_from_a_later_agent(void **state)
{
    struct rig *rig = rig_open(state);
    struct attempt_id id =
        rig_start(rig, (struct job){.script = "trap 'echo hup' HUP; trap 'exit 5' USR2; " IDLE,
                                    .terms = {1000, SIGUSR2, true, 77}});
    assert_int_equal(host_set_time_limit(rig->host, id, 9000, &(struct err){0}), 0);
    rig_reopen(rig);
    const struct stop_terms *terms = &host_find(rig->host, id)->launch.terms;
    assert_true(terms->time_limit_ms == 9000 && terms->has_grace && terms->grace_ms == 77);
    host_signal(rig->host, id, SIGHUP);
    AWAIT(rig, strstr(rig_output(rig, id, 0), "hup"));
    host_warn(rig->host, id, END_TIME_LIMIT, "");
    struct attempt_end end = rig_await_end(rig, id);
    assert_int_equal(end.reason, END_TIME_LIMIT);
    assert_int_equal(end.exit_code, 5);
}

static void a_remembered_account_gives_the_same_identity(void **state)
{
    skip_unless(geteuid() == 0, "root, to be another user");
    struct rig *rig = rig_open(state);
    struct job job = {.script = "id; echo $USER $HOME", .user = "nobody"};
    AUTO_FREE char *looked_up = xstrdup(run(rig, job));
    assert_contains(looked_up, "(nobody)");
    assert_contains(run(rig, (struct job){.script = "id"}), "uid=0(");
    assert_string_equal(run(rig, job), looked_up);
    assert_int_equal(rig->host->accounts.count, 2);
}

static void thread_counts_default_to_the_request(void **state)
{
    struct rig *rig = rig_open(state);
    struct job job = {.script = "echo $OMP_NUM_THREADS,$MKL_NUM_THREADS,$GOMAXPROCS"};
    assert_string_equal(run(rig, job), "1,1,1\n");
    job.program = (struct host_program){.variable_count = 1, .variables = (char *[]){"OMP_NUM_THREADS=7"}};
    assert_string_equal(run(rig, job), "7,,1\n");
}

static void gpus_are_remembered_by_name(void **state)
{
    struct rig *rig = *state;
    rig->options.has_gpu_count = true;
    rig->options.gpu_count = 2;
    setenv("CUDA_VISIBLE_DEVICES", "GPU-a,GPU-b", true);
    rig_open(state);
    struct job job = {.script = "echo \"[$CUDA_VISIBLE_DEVICES]\"; " IDLE,
                      .program = {.variable_count = 1, .variables = (char *[]){"CUDA_VISIBLE_DEVICES=0,1"}}};
    assert_string_equal(rig_output(rig, rig_start(rig, job), 0), "[]\nready\n");
    job.gpus = "1";
    struct attempt_id id = rig_start(rig, job);
    assert_string_equal(rig_output(rig, id, 0), "[GPU-b]\nready\n");
    setenv("CUDA_VISIBLE_DEVICES", "GPU-b,GPU-c", true);
    rig_reopen(rig);
    unsetenv("CUDA_VISIBLE_DEVICES");
    assert_int_equal(host_find(rig->host, id)->launch.gpus.words[0], 1);
}

static bool runs_on(pid_t pid, int cpu, int count)
{
    cpu_set_t cpus;
    return sched_getaffinity(pid, sizeof cpus, &cpus) == 0 && CPU_ISSET(cpu, &cpus) &&
           CPU_COUNT(&cpus) == count;
}

static void a_container_is_moved_between_cpus(void **state)
{
    cpu_set_t own;
    sched_getaffinity(0, sizeof own, &own);
    skip_unless(CPU_ISSET(0, &own) && CPU_ISSET(1, &own), "the CPUs 0 and 1");
    struct rig *rig = rig_open(state);
    struct attempt_id id =
        rig_start(rig, (struct job){.script = "sleep 600 & echo $! ready; wait", .cpus = "1"});
    pid_t child = (pid_t)strtol(rig_output(rig, id, 0), NULL, 10);
    assert_true(runs_on(child, 1, 1));
    assert_int_equal(
        host_pin(rig->host, id, &(struct cpu_placement){unit_set_parse("0"), true}, &(struct err){0}), 0);
    assert_true(runs_on(child, 0, 1));
    rig_reopen(rig);
    assert_true(host_find(rig->host, id)->launch.placement.exclusive);
    assert_int_equal(host_pin(rig->host, id, &(struct cpu_placement){0}, &(struct err){0}), 0);
    assert_true(runs_on(child, 0, CPU_COUNT(&own)));

    id = rig_launch(rig, (struct job){.script = IDLE, .cpus = "1"}); /* Moved while it starts. */
    assert_int_equal(
        host_pin(rig->host, id, &(struct cpu_placement){unit_set_parse("0"), false}, &(struct err){0}), 0);
    AWAIT(rig, host_find(rig->host, id)->pid);
    assert_true(runs_on(host_find(rig->host, id)->pid, 0, 1));
}

static void the_peak_is_what_was_used_and_not_page_cache(void **state)
{
    struct rig *rig = rig_open(state);
    struct job job = {
        .script =
            "dd if=/dev/zero of=big bs=12M count=1 && dd if=/dev/zero of=big bs=1M count=40 conv=fsync"};
    struct attempt_end end = rig_await_end(rig, rig_launch(rig, job));
    assert_int_equal(end.exit_code, 0);
    assert_in_range(end.peak_memory_bytes, 12 * MIB, 30 * MIB);
    assert_true(end.cpu_us > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITHOUT_CGROUPS(a_script_runs_from_a_private_copy),
        WITHOUT_CGROUPS(output_goes_to_the_files_that_the_job_names),
        WITHOUT_CGROUPS(output_files_are_opened_with_the_users_rights),
        WITHOUT_CGROUPS(input_waits_for_the_reader_and_outlasts_the_agent),
        BOTH_WAYS(signals_and_the_jobs_own_warning_reach_it_from_a_later_agent),
        WITHOUT_CGROUPS(a_remembered_account_gives_the_same_identity),
        WITHOUT_CGROUPS(thread_counts_default_to_the_request),
        WITHOUT_CGROUPS(gpus_are_remembered_by_name),
        BOTH_WAYS(a_container_is_moved_between_cpus),
        BOTH_WAYS(the_peak_is_what_was_used_and_not_page_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
