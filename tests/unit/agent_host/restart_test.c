/* The state folder, and containers outliving their agent. */
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/host/kernel_file.h"
#include "agent/host/pool.h"
#include "tests/unit/agent_host/rig.h"

static void containers_are_adopted_with_their_ends(void **state)
{
    struct rig *rig = rig_open(state);
    struct host_facts facts = *host_facts(rig->host);
    struct attempt_id stays = rig_start(rig, (struct job){.script = "trap '' TERM; echo ready; sleep 600"});
    struct attempt_id exits =
        rig_start(rig, (struct job){.script = "echo ready; until [ -e go ]; do sleep 0.01; done; exit 5"});
    struct err err;
    assert_int_equal(host_reclass(rig->host, stays, true, &err), 0);
    host_warn(rig->host, stays, END_EVICTED, "two\nlines");
    struct host_container before = *host_find(rig->host, stays);
    pid_t shim = rig_shim(rig, exits);
    struct attempt_id starts = rig_launch(rig, (struct job){.script = "sleep 600"});
    rig_close(rig);
    write_file(rig->folder, "go", "");
    AWAIT(NULL, !process_is_running(shim));

    rig->options.cgroup = facts.backend == HOST_NO_CGROUPS ? "auto" : "off";
    rig_reopen(rig);
    assert_string_equal(host_facts(rig->host)->epoch, facts.epoch);
    assert_string_equal(host_facts(rig->host)->pool, facts.pool);
    const struct host_container *after = host_find(rig->host, stays);
    assert_true(after->pid == before.pid && process_is_running(after->pid) && after->launch.borrower);
    assert_true(after->launched_ms == before.launched_ms && after->stopped_ms == before.stopped_ms);
    assert_int_equal(after->stop_reason, END_EVICTED);
    assert_int_equal(host_find(rig->host, exits)->end.exit_code, 5);
    AWAIT(rig, host_find(rig->host, starts)->pid);
    assert_true(rig_sample(rig, stays).measured);
    kill(after->pid, SIGKILL);
    assert_string_equal(rig_await_end(rig, stays).detail, "two lines");
}

static void a_launch_is_remembered_whole(void **state)
{
    struct rig *rig = rig_open(state);
    struct host_launch launch = {.id = {UINT64_MAX, 0, 1},
                                 .master = true,
                                 .priority = -4,
                                 .user = "no such",
                                 .request = {.cpu_milli = 1500, .memory_bytes = GIB}};
    struct err err;
    resource_spec_set(&launch.request, "gpu", 2, &err);
    assert_int_equal(host_launch(rig->host, &launch, &(struct host_program){0}, &err), 0);
    rig_reopen(rig);
    assert_int_equal(host_launch(rig->host, &launch, &(struct host_program){0}, &err), -EEXIST);
    const struct host_launch *read = &host_find(rig->host, launch.id)->launch;
    assert_true(read->master && read->priority == -4 && !read->borrower);
    assert_string_equal(read->user, "no such");
    assert_memory_equal(&read->request, &launch.request, sizeof launch.request);
    assert_int_equal(rig_await_end(rig, launch.id).reason, END_LAUNCH_FAILED);
    host_forget(rig->host, launch.id);
    rig_reopen(rig);
    assert_null(host_containers(rig->host, NULL));
}

static void a_container_whose_shim_is_killed_is_cleared_and_lost(void **state)
{
    struct rig *rig = rig_open(state);
    for (int agent_away = 0; agent_away < 2; agent_away++) {
        struct attempt_id id =
            rig_start(rig, (struct job){.script = "sleep 600 & echo $! ready $TMPDIR; wait"});
        pid_t child = (pid_t)strtol(rig_output(rig, id, 0), NULL, 10);
        AUTO_FREE char *temp = xstrdup(strchr(rig->output, '/'));
        *strchr(temp, '\n') = '\0';
        pid_t shim = rig_shim(rig, id);
        if (agent_away)
            rig_close(rig);
        kill(shim, SIGKILL);
        AWAIT(NULL, !process_is_running(shim));
        if (agent_away)
            rig_reopen(rig);
        assert_int_equal(rig_await_end(rig, id).reason, END_NODE_LOST);
        AWAIT(rig, !process_is_running(child));
        assert_false(rig_has_cgroup(rig, id) || access(temp, F_OK) == 0);
    }
}

static void a_reused_pid_gets_no_signal(void **state)
{
    struct rig *rig = rig_open(state);
    pid_t pid;
    assert_int_equal(posix_spawnp(&pid, "sleep", NULL, NULL, (char *[]){"sleep", "600", NULL}, environ), 0);
    struct process process;
    assert_true(process_read("/proc", pid, &process));
    AUTO_FREE char *boot_id = kernel_file_read("/proc/sys/kernel/random", "boot_id");
    for (uint64_t job = 1; job <= 2; job++) {
        long long ticks = process.start_ticks - (job == 1);
        AUTO_FREE char *name = xasprintf("records/%d.0.1", (int)job);
        AUTO_FREE char *text = xasprintf("version 1\nboot_id %sshim_start_ticks %lld\nshim_pid %d\n"
                                         "command_start_ticks %lld\ncommand_pid %d\nstarted_pid %d\n",
                                         job == 1 ? boot_id : "another\n", ticks, pid, ticks, pid, pid);
        write_file(rig->state_path, name, text);
    }
    write_file(rig->state_path, "records/3.0.1", ""); /* As a power cut leaves it. */
    rig_reopen(rig);
    for (uint64_t job = 1; job <= 3; job++)
        assert_int_equal(rig_await_end(rig, (struct attempt_id){job, 0, 1}).reason, END_NODE_LOST);
    assert_int_equal(waitpid(pid, NULL, WNOHANG | WUNTRACED), 0);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

static void a_state_folder_in_use_or_newer_is_refused(void **state)
{
    struct rig *rig = rig_open(state);
    struct host *second;
    struct err err;
    assert_int_equal(host_open(&rig->options, &second, &err), -EBUSY);
    assert_contains(err.message, "another agent");
    rig_close(rig);
    const char *names[] = {"records/1.0.1", "agent.state"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        write_file(rig->state_path, names[i], "version 2\n");
        assert_int_equal(host_open(&rig->options, &second, &err), -EPROTO);
        assert_contains(err.message, "newer Sublet");
        AUTO_FREE char *text = kernel_file_read(rig->state_path, names[i]);
        assert_string_equal(text, "version 2\n");
    }
}

static void agents_share_a_parent_and_clear_only_their_own_leftovers(void **state)
{
    struct rig *rig = rig_open(state);
    struct attempt_id id = rig_start(rig, (struct job){.script = "echo ready; sleep 600"});
    void *other_state = "auto";
    rig_set_up(&other_state);
    struct rig *other = rig_open(&other_state);
    assert_string_not_equal(host_facts(other->host)->pool, host_facts(rig->host)->pool);
    assert_string_not_equal(host_facts(other->host)->epoch, host_facts(rig->host)->epoch);
    rig_start(other, (struct job){.script = "echo ready; sleep 600"});
    rig_tear_down(&other_state);

    AUTO_FREE char *leftover = xasprintf("%s/9.9.9", host_facts(rig->host)->pool);
    assert_int_equal(mkdir(leftover, 0755), 0);
    rig_reopen(rig);
    assert_int_not_equal(access(leftover, F_OK), 0);
    assert_true(process_is_running(host_find(rig->host, id)->pid));
    assert_int_equal(rig_await_end(rig, rig_launch(rig, (struct job){.script = "exit 4"})).exit_code, 4);
}

static void the_pool_goes_beneath_a_named_cgroup(void **state)
{
    struct rig *rig = rig_open(state);
    struct cgroup parent;
    struct err err;
    assert_int_equal(pool_find_parent(getpid(), NULL, &parent, &err), 0);
    AUTO_FREE char *named = xasprintf("%s/%s", parent.directory[CONTROLLER_MEMORY], basename(rig->folder));
    cgroup_free(&parent);
    void *other_state = named;
    rig_set_up(&other_state);
    struct rig *other = other_state;
    assert_int_equal(host_open(&other->options, &other->host, &err), -ENOENT);
    assert_contains(err.message, named);

    assert_int_equal(mkdir(named, 0755), 0);
    rig_reopen(other);
    assert_contains(host_facts(other->host)->pool, named);
    struct attempt_id id = rig_launch(other, (struct job){.script = "cat /proc/self/cgroup"});
    rig_await_end(other, id);
    assert_contains(rig_output(other, id, 0), basename(named));
    rig_tear_down(&other_state);
    assert_int_equal(rmdir(named), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BOTH_WAYS(containers_are_adopted_with_their_ends),
        WITHOUT_CGROUPS(a_launch_is_remembered_whole),
        BOTH_WAYS(a_container_whose_shim_is_killed_is_cleared_and_lost),
        WITHOUT_CGROUPS(a_reused_pid_gets_no_signal),
        WITHOUT_CGROUPS(a_state_folder_in_use_or_newer_is_refused),
        WITH_CGROUPS(agents_share_a_parent_and_clear_only_their_own_leftovers),
        WITH_CGROUPS(the_pool_goes_beneath_a_named_cgroup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
