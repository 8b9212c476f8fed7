/* What a command finds when it starts, and what is left when it ends. */
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/host/internal.h"
#include "agent/host/kernel_file.h"
#include "agent/host/shim/relay.h"
#include "shared/array.h"
#include "tests/unit/agent_host/rig.h"

static const char *run(struct rig *rig, struct job job)
{
    struct attempt_id id = rig_launch(rig, job);
    struct attempt_end end = rig_await_end(rig, id);
    assert_string_equal(end.detail, "");
    assert_string_equal(rig_output(rig, id, 1), "");
    assert_int_equal(end.exit_code, 0);
    return rig_output(rig, id, 0);
}

static void a_command_gives_its_pid_output_and_status(void **state)
{
    struct rig *rig = rig_open(state);
    struct attempt_id id = rig_launch(rig, (struct job){.script = "echo $$; echo oops >/dev/stderr; exit 7"});
    struct attempt_end end = rig_await_end(rig, id);
    assert_int_equal(end.reason, END_EXITED);
    assert_int_equal(end.exit_code, 7);
    assert_true(end.peak_memory_bytes > 0);
    assert_int_equal(strtol(rig_output(rig, id, 0), NULL, 10), host_find(rig->host, id)->pid);
    assert_false(rig_has_cgroup(rig, id));

    host_forget(rig->host, id);
    assert_null(host_find(rig->host, id));
    char tail[8] = "";
    struct err err;
    assert_int_equal(host_read_output(rig->host, id, 1, 2, tail, sizeof tail, &err), 3);
    assert_string_equal(tail, "ps\n");
    rig->last_job--;
    assert_string_equal(run(rig, (struct job){.script = "echo again"}), "again\n");
    assert_int_equal(rig_await_end(rig, rig_launch(rig, (struct job){.script = "kill 0"})).exit_code,
                     128 + SIGTERM);
}

static void a_command_inherits_nothing(void **state)
{
    struct rig *rig = rig_open(state);
    AUTO_CLOSE int leaked = fcntl(STDERR_FILENO, F_DUPFD, 50);
    assert_true(leaked >= 0);
    signal(SIGPIPE, SIG_IGN);
    setenv("AGENT_SECRET", "1", true);
    char *grep[] = {"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"};
    assert_string_equal(
        run(rig, (struct job){.program = {.arguments = grep, .argument_count = COUNT_OF(grep)}}),
        "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
    char *variables[] = {"SUBLET_JOB=9", "HOME=/mine", "SUBLET_JOB=8", "X=a\nb"};
    struct job job = {
        .script = "ls /proc/$$/fd; ulimit -n; echo $SUBLET_JOB $SUBLET_INDEX $SUBLET_ATTEMPT $HOME $X "
                  "$AGENT_SECRET",
        .program = {.variables = variables, .variable_count = COUNT_OF(variables)},
    };
    assert_string_equal(run(rig, job), "0\n1\n2\n1024\n2 2 3 /mine a b\n");
}

static void expect_refusal(struct rig *rig, struct job job, int exit_code, const char *cause)
{
    struct attempt_id id = rig_launch(rig, job);
    struct attempt_end end = rig_await_end(rig, id);
    assert_contains(end.detail, cause);
    assert_int_equal(end.reason, END_LAUNCH_FAILED);
    assert_int_equal(end.exit_code, exit_code);
    assert_int_equal(host_find(rig->host, id)->pid, 0);
    assert_false(rig_has_cgroup(rig, id));
}

static struct job command(char *const *name)
{
    return (struct job){.program = {.arguments = name, .argument_count = 1}};
}

static void a_failed_launch_names_its_cause(void **state)
{
    struct rig *rig = rig_open(state);
    expect_refusal(rig, command((char *[]){"no-such\033"}), 127, "no such command: no-such\\x1b");
    write_file(rig->folder, "script", "#!/bin/sh\r\n");
    expect_refusal(rig, command((char *[]){"./script"}), 126, "Permission denied");
    AUTO_FREE char *script = xasprintf("%s/script", rig->folder);
    chmod(script, 0755);
    expect_refusal(rig, command((char *[]){"./script"}), 126, "interpreter is missing");
    expect_refusal(rig, (struct job){.script = "", .program.directory = "/no/where"}, -1,
                   "no such directory: /no/where");
    expect_refusal(rig, (struct job){.script = "", .user = "no-such-user"}, -1, "no such user");
    if (geteuid() != 0)
        expect_refusal(rig, (struct job){.script = "", .user = "root"}, -1, "only its own user's jobs");
    rig->options.allow_root = false;
    rig_reopen(rig);
    expect_refusal(rig, (struct job){.script = "", .user = "root"}, -1, "--allow-root");
}

static void a_fault_of_the_node_is_not_the_jobs(void **state)
{
    struct rig *rig = *state;
    AUTO_FREE char *temp = xasprintf("%s/temp", rig->folder);
    mkdir(temp, 0755);
    rig->options.temp_path = temp;
    rig_open(state);
    rig->options.temp_path = NULL;
    rmdir(temp);
    struct attempt_end end = rig_await_end(rig, rig_launch(rig, (struct job){.script = ""}));
    assert_int_equal(end.reason, END_NODE_FAULT);
    assert_contains(end.detail, temp);
}

static void a_job_runs_as_its_user(void **state)
{
    struct rig *rig = rig_open(state);
    skip_unless(geteuid() == 0 && getpwnam("nobody"), "root, and the user nobody");
    struct passwd *nobody = getpwnam("nobody");
    AUTO_FREE char *expected =
        xasprintf("%d\n%d\nnobody\nCapEff:\t0000000000000000\n", nobody->pw_uid, nobody->pw_gid);
    struct job job = {
        .user = "nobody",
        .script =
            "id -u; id -G; echo $USER >$TMPDIR/f; cat $TMPDIR/f >/dev/stdout; grep CapEff /proc/$$/status"};
    assert_string_equal(run(rig, job), expected);
    job.program.directory = rig->folder;
    expect_refusal(rig, job, -1, "nobody cannot enter");

    AUTO_FREE char *closed = xasprintf("PATH=%s:/bin", rig->folder);
    job = command((char *[]){"no-such"});
    job.user = "nobody";
    job.program.variables = &closed;
    job.program.variable_count = 1;
    expect_refusal(rig, job, 127, "no such command");
}

static void temporary_files_go_and_links_are_not_followed(void **state)
{
    struct rig *rig = rig_open(state);
    write_file(rig->folder, "precious", "");
    const char *temp = run(rig, (struct job){.script = "mkdir -p $TMPDIR/a/b; ln -s $PWD $TMPDIR/a/link; "
                                                       "chmod 0 $TMPDIR/a/b $TMPDIR/a; printf %s $TMPDIR"});
    assert_contains(temp, "/sublet-1.2.3-");
    assert_int_not_equal(access(temp, F_OK), 0);
    assert_true(kernel_file_exists(rig->folder, "precious"));
}

static void shared_memory_is_the_containers_own(void **state)
{
    struct rig *rig = rig_open(state);
    skip_unless(*run(rig, (struct job){.script = "unshare -m echo yes 2>/dev/null; true"}),
                "the right to mount");
    rig_start(rig, (struct job){.script = "touch /dev/shm/sublet-host-test && echo ready; sleep 600"});
    assert_false(kernel_file_exists("/dev/shm", "sublet-host-test"));
}

static void nothing_outlives_the_command_or_a_kill(void **state)
{
    struct rig *rig = rig_open(state);
    struct job job = {.script = "(setsid sleep 600 & echo $!)"};
    assert_false(process_is_running((pid_t)strtol(run(rig, job), NULL, 10)));

    job.script = "(setsid sleep 600 & echo $!); echo ready; sleep 600";
    struct attempt_id id = rig_start(rig, job);
    pid_t escaped = (pid_t)strtol(rig_output(rig, id, 0), NULL, 10);
    assert_true(process_is_running(escaped));
    host_kill(rig->host, id, END_CANCELLED, "by its user");
    struct attempt_end end = rig_await_end(rig, id);
    assert_int_equal(end.reason, END_CANCELLED);
    assert_string_equal(end.detail, "by its user");
    assert_false(process_is_running(escaped) || rig_has_cgroup(rig, id));

    id = rig_launch(rig, job);
    host_kill(rig->host, id, END_SUPERSEDED, "before it could start");
    assert_int_equal(rig_await_end(rig, id).reason, END_SUPERSEDED);
    assert_false(rig_has_cgroup(rig, id));
}

static void a_warning_can_be_caught(void **state)
{
    struct rig *rig = rig_open(state);
    struct job job = {.borrower = true,
                      .script = "trap 'echo saved; exit 0' TERM; echo ready; while :; do sleep 0.1; done"};
    struct attempt_id id = rig_start(rig, job);
    host_warn(rig->host, id, END_EVICTED, "an owner grew");
    struct attempt_end end = rig_await_end(rig, id);
    assert_int_equal(end.reason, END_EVICTED);
    assert_int_equal(end.exit_code, 0);
    assert_contains(rig_output(rig, id, 0), "saved");
}

static void runaway_forks_are_limited_and_killed(void **state)
{
    ((struct rig *)*state)->options.tasks_max = 40;
    struct rig *rig = rig_open(state);
    struct job job = {.borrower = true,
                      .script = "f() { while :; do (f &); done; }; (f &) 2>&1; echo ready; exec sleep 600"};
    struct attempt_id id = rig_start(rig, job);
    AWAIT(rig, strcasestr(rig_output(rig, id, 0), "fork"));
    host_kill(rig->host, id, END_CANCELLED, "");
    assert_int_equal(rig_await_end(rig, id).reason, END_CANCELLED);
    assert_false(rig_has_cgroup(rig, id));
}

static void output_is_capped_and_pruned(void **state)
{
    ((struct rig *)*state)->options.output_bytes_max = 4;
    struct rig *rig = rig_open(state);
    assert_contains(run(rig, (struct job){.script = "seq 300000"}),
                    "1\n2\n\n[sublet: output reached the limit");
    struct attempt_id id = host_containers(rig->host, NULL)->launch.id;
    struct stat status;
    AUTO_FREE char *path = xasprintf("%s/output/1.2.3.out", rig->state_path);
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);

    struct err err;
    host_prune_output(rig->host, 0, 0, &err);
    host_forget(rig->host, id);
    host_prune_output(rig->host, DURATION_MS_MAX, GIB, &err);
    assert_int_equal(access(path, F_OK), 0);
    host_prune_output(rig->host, DURATION_MS_MAX, 1, &err);
    assert_int_equal(host_read_output(rig->host, id, 0, 0, rig->output, 1, &err), -ENOENT);

    write_file(rig->state_path, "output/1.2.3.out", "old");
    utimensat(AT_FDCWD, path, (struct timespec[]){{1, 0}, {1, 0}}, 0);
    host_prune_output(rig->host, DURATION_MS_MAX, GIB, &err);
    assert_int_not_equal(access(path, F_OK), 0);
}

static void silence_is_output_too_until_it_is_pruned(void **state)
{
    struct rig *rig = rig_open(state);
    const char *scripts[] = {"true", "printf e >&2"};
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        struct attempt_id id = rig_launch(rig, (struct job){.script = scripts[i]});
        rig_await_end(rig, id);
        host_forget(rig->host, id);
        assert_string_equal(rig_output(rig, id, 0), "");
        assert_string_equal(rig_output(rig, id, 1), i ? "e" : "");
        struct err err;
        host_prune_output(rig->host, DURATION_MS_MAX, 1, &err);
        for (int stream = 0; stream < 2; stream++)
            assert_int_equal(host_read_output(rig->host, id, stream, 0, rig->output, 1, &err), -ENOENT);
    }
}

static void a_full_disk_loses_output_and_says_so(void **state)
{
    struct rig *rig = *state;
    int ends[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    AUTO_CLOSE int full = open("/dev/full", O_WRONLY);
    AUTO_CLOSE int file = kernel_file_open(rig->folder, "out", O_RDWR | O_CREAT);
    struct relay relay = {.bytes_max = GIB, .streams = {{.pipe = ends[0], .file = full}}};
    assert_int_equal(write(ends[1], "lost", 4), 4);
    assert_true(relay_copy(&relay, &relay.streams[0]));
    relay.streams[0].file = file;
    assert_int_equal(write(ends[1], "kept", 4), 4);
    assert_true(relay_copy(&relay, &relay.streams[0]));
    AUTO_FREE char *text = kernel_file_read_fd(file);
    assert_string_equal(text, "\n[sublet: 4 bytes of output were lost: No space left on device]\nkept");
    close(ends[0]);
    close(ends[1]);
}

static void a_shim_is_followed_though_the_forker_dies_at_its_birth(void **state)
{
    struct rig *rig = rig_open(state);
    run(rig, (struct job){.script = ""});
    AUTO_FREE char *number = xasprintf("%d", rig->host->forker.pidfd);
    AUTO_FREE char *info = kernel_file_read("/proc/self/fdinfo", number);
    pid_t forker = (pid_t)field_or_zero(info, "Pid");
    assert_true(forker > 0);
    skip_unless(ptrace(PTRACE_SEIZE, forker, 0L, (long)PTRACE_O_TRACEFORK) == 0, "ptrace");
    struct attempt_id id = rig_launch(rig, (struct job){.script = "exit 4"});
    unsigned long shim;
    assert_int_equal(waitpid(forker, NULL, 0), forker);
    assert_int_equal(ptrace(PTRACE_GETEVENTMSG, forker, 0L, &shim), 0);
    assert_int_equal(waitpid((pid_t)shim, NULL, 0), shim);
    kill(forker, SIGKILL);
    AWAIT(NULL, !process_is_running(forker));
    assert_int_equal(ptrace(PTRACE_DETACH, (pid_t)shim, 0L, 0L), 0);
    assert_int_equal(rig_await_end(rig, id).exit_code, 4);
    run(rig, (struct job){.script = ""});
}

static void a_low_soft_limit_on_open_files_holds_no_container_back(void **state)
{
    struct rlimit files;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, files.rlim_max}), 0);
    struct rig *rig = rig_open(state);
    for (int i = 0; i < 25; i++) {
        struct attempt_id id = rig_start(rig, (struct job){.script = "echo ready; exec sleep 600"});
        assert_true(rig_sample(rig, id).measured);
    }
}

static void an_account_is_remembered_briefly_and_for_its_user_alone(void **state)
{
    struct rig *rig = rig_open(state);
    struct job job = {.script = "echo $HOME"};
    AUTO_FREE char *real = xstrdup(run(rig, job));
    assert_int_equal(rig->host->accounts.count, 1);
    struct known_account *known = rig->host->accounts.items;
    assert_int_equal(known->until_ms - host_containers(rig->host, NULL)->launched_ms, 5000);
    strrchr(known->account, ':')[1] = '\0';
    known->until_ms = INT64_MAX;
    assert_string_equal(run(rig, job), "\n");
    expect_refusal(rig, (struct job){.script = "", .user = "no-such-user"}, -1, "no such user");
    known->until_ms = monotonic_us() / 1000;
    assert_string_equal(run(rig, job), real);
}

int main(int argc, char **argv)
{
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    const struct CMUnitTest tests[] = {
        BOTH_WAYS(a_command_gives_its_pid_output_and_status),
        BOTH_WAYS(a_command_inherits_nothing),
        BOTH_WAYS(a_failed_launch_names_its_cause),
        WITHOUT_CGROUPS(a_fault_of_the_node_is_not_the_jobs),
        BOTH_WAYS(a_job_runs_as_its_user),
        WITHOUT_CGROUPS(temporary_files_go_and_links_are_not_followed),
        WITHOUT_CGROUPS(shared_memory_is_the_containers_own),
        BOTH_WAYS(nothing_outlives_the_command_or_a_kill),
        BOTH_WAYS(a_warning_can_be_caught),
        WITH_CGROUPS(runaway_forks_are_limited_and_killed),
        WITHOUT_CGROUPS(output_is_capped_and_pruned),
        WITHOUT_CGROUPS(silence_is_output_too_until_it_is_pruned),
        WITHOUT_CGROUPS(a_full_disk_loses_output_and_says_so),
        WITHOUT_CGROUPS(a_shim_is_followed_though_the_forker_dies_at_its_birth),
        WITH_CGROUPS(a_low_soft_limit_on_open_files_holds_no_container_back),
        WITHOUT_CGROUPS(an_account_is_remembered_briefly_and_for_its_user_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
