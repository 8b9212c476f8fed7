/* Classes, measurements, and what the kernel does about memory while the agent does nothing. */
#include <linux/ioprio.h>
#include <linux/magic.h>
#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "agent/host/cgroup.h"
#include "agent/host/internal.h"
#include "agent/host/kernel_file.h"
#include "tests/unit/agent_host/rig.h"

static int64_t oom_score_adj(pid_t pid)
{
    AUTO_FREE char *directory = xasprintf("/proc/%d", pid);
    int64_t value = -1;
    kernel_file_number(directory, "oom_score_adj", &value);
    return value;
}

static void assert_class(pid_t pid, bool borrower)
{
    assert_int_equal(oom_score_adj(pid), borrower ? 1000 : 0);
    long io_class = syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, pid) >> IOPRIO_CLASS_SHIFT;
    assert_int_equal(io_class == IOPRIO_CLASS_IDLE, borrower);
}

static void every_process_follows_its_class(void **state)
{
    struct rig *rig = rig_open(state);
    int64_t own = oom_score_adj(getpid());
    kernel_file_set("/proc/self", "oom_score_adj", 300, NULL);
    struct attempt_id id = rig_start(rig, (struct job){.script = "sleep 600 & echo $! ready; wait"});
    kernel_file_set("/proc/self", "oom_score_adj", own, NULL);
    pid_t child = (pid_t)strtol(rig_output(rig, id, 0), NULL, 10);
    assert_class(child, false);
    struct err err;
    assert_int_equal(host_reclass(rig->host, id, true, &err), 0);
    assert_class(child, true);

    for (int i = 0; i < 3; i++) {
        AUTO_FREE char *directory = xasprintf("/proc/%d", child);
        assert_int_equal(kernel_file_set(directory, "oom_score_adj", 0, NULL), 0);
        rig_sample(rig, id);
        assert_class(child, true);
    }
    assert_int_equal(host_reclass(rig->host, id, false, &err), 0);
    assert_class(child, false);

    id = rig_launch(rig, (struct job){.borrower = true, .script = "exec sleep 600"});
    assert_int_equal(host_reclass(rig->host, id, false, &err), 0);
    AWAIT(rig, host_find(rig->host, id)->pid);
    assert_class(host_find(rig->host, id)->pid, false);
}

static void promotion_rewrites_the_cgroup(void **state)
{
    struct rig *rig = rig_open(state);
    bool v2 = host_facts(rig->host)->backend == HOST_CGROUP2;
    const char *weight = v2 ? "cpu.weight" : "cpu.shares";
    const char *quota = v2 ? "cpu.max" : "cpu.cfs_quota_us";
    struct attempt_id id = rig_start(rig, (struct job){.borrower = true, .script = "echo ready; sleep 600"});
    struct err err;
    assert_int_equal(host_set_cpu_quota(rig->host, id, 250, &err), 0);
    assert_int_equal(rig_setting(rig, id, CONTROLLER_CPU, quota), 25000);
    assert_true(rig_setting(rig, id, CONTROLLER_CPU, weight) <= 3);

    assert_int_equal(host_reclass(rig->host, id, false, &err), 0);
    assert_int_equal(host_set_cpu_quota(rig->host, id, 250, &err), 0);
    assert_int_equal(rig_setting(rig, id, CONTROLLER_CPU, quota), v2 ? INT64_MAX : -1);
    assert_int_equal(rig_setting(rig, id, CONTROLLER_CPU, weight), v2 ? 1000 : 10240);
    if (v2)
        assert_int_equal(rig_setting(rig, id, CONTROLLER_MEMORY, "memory.low"), 64 * MIB);
}

static void shared_pages_count_once(void **state)
{
    struct rig *rig = rig_open(state);
    struct attempt_id id =
        rig_start(rig, (struct job){.script = "exec $0 hold 200 16", .memory_bytes = 250 * MIB});
    AWAIT(rig, rig_sample(rig, id).memory_bytes >= 195 * MIB); /* The kernel's counters lag. */
    assert_in_range(rig_sample(rig, id).memory_bytes, 195 * MIB, 220 * MIB);
    struct host_memory memory;
    struct err err;
    assert_int_equal(host_sample_memory(rig->host, &memory, &err), 0);
    assert_in_range(memory.pool_used_bytes, 195 * MIB, 220 * MIB);
}

static void clean_page_cache_is_not_use(void **state)
{
    struct rig *rig = rig_open(state);
    struct statfs disk;
    skip_unless(statfs(rig->folder, &disk) == 0 && disk.f_type != TMPFS_MAGIC &&
                    disk.f_type != OVERLAYFS_SUPER_MAGIC,
                "/var/tmp to be plainly on a disk");
    struct attempt_id borrower = rig_start(
        rig, (struct job){.borrower = true, .script = "exec $0 hold 60 0", .memory_bytes = 100 * MIB});
    struct job reader = {.memory_bytes = 256 * MIB,
                         .script = "truncate -s 205M big; cat big big big >/dev/null; echo ready; sleep 600"};
    assert_in_range(rig_sample(rig, rig_start(rig, reader)).memory_bytes, 0, 16 * MIB);
    assert_true(process_is_running(host_find(rig->host, borrower)->pid));
}

static void the_pool_keeps_the_cpu_time_of_the_ended(void **state)
{
    struct rig *rig = rig_open(state);
    struct attempt_id id = rig_launch(rig, (struct job){.script = "while :; do :; done"});
    AWAIT(rig, rig_sample(rig, id).cpu_us > 50000);
    host_kill(rig->host, id, END_CANCELLED, "");
    int64_t cpu_us = rig_await_end(rig, id).cpu_us;
    cpu_us += rig_await_end(rig, rig_launch(rig, (struct job){.script = "seq 500000 >/dev/null"})).cpu_us;
    struct host_sample sample;
    struct err err;
    assert_int_equal(host_sample(rig->host, &sample, &err), 0);
    assert_int_equal(sample.container_count, 0);
    assert_in_range(sample.pool_cpu_us, cpu_us, cpu_us + 20000);
}

static void a_starved_borrower_shows_its_wait(void **state)
{
    struct rig *rig = rig_open(state);
    struct attempt_id asleep = rig_start(rig, (struct job){.borrower = true, .script = "exec $0 hold 1 0"});
    struct attempt_id id =
        rig_start(rig, (struct job){.borrower = true, .script = "echo ready; while :; do :; done"});
    struct err err;
    assert_int_equal(host_set_cpu_quota(rig->host, id, 10, &err), 0);
    int64_t asleep_wait_us = rig_sample(rig, asleep).cpu_wait_us;
    int64_t cpu_us = rig_sample(rig, id).cpu_us;
    AWAIT(rig, rig_sample(rig, id).cpu_wait_us > 500000);
    assert_true(rig_sample(rig, id).cpu_us - cpu_us < 250000);
    assert_true(rig_sample(rig, asleep).cpu_wait_us - asleep_wait_us < 250000);
}

static void breaking_its_limit_ends_the_whole_container_and_no_other(void **state)
{
    struct rig *rig = rig_open(state);
    struct attempt_id bystander =
        rig_start(rig, (struct job){.borrower = true, .script = "exec $0 hold 8 0"});
    const struct job jobs[] = {
        {.script = "$0 grow 300; sleep 600"},
        {.script = "$0 grow 300; true", .borrower = true},
        {.script = "$0 grow 300", .memory_bytes = 256 * MIB},
    };
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        struct attempt_end end = rig_await_end(rig, rig_launch(rig, jobs[i]));
        assert_int_equal(end.reason, END_OUT_OF_MEMORY);
        if (!jobs[i].memory_bytes) {
            assert_contains(end.detail, "64 MiB");
            assert_true(process_is_running(host_find(rig->host, bystander)->pid));
        }
    }
}

static void outgrow(struct rig *rig, const char *borrower_script)
{
    struct attempt_id borrowers[3];
    for (size_t i = 0; i < COUNT_OF(borrowers); i++)
        borrowers[i] = rig_start(
            rig, (struct job){.borrower = true, .script = borrower_script, .memory_bytes = 100 * MIB});
    struct attempt_id owner =
        rig_launch(rig, (struct job){.script = "exec $0 grow 240", .memory_bytes = 256 * MIB});
    pid_t shim = rig_shim(rig, owner);
    rig_close(rig);
    AWAIT(NULL, !process_is_running(shim));
    rig_reopen(rig);
    struct attempt_end end = rig_await_end(rig, owner);
    assert_string_equal(end.detail, "");
    assert_int_equal(end.exit_code, 0);
    for (size_t i = 0; i < COUNT_OF(borrowers); i++)
        assert_int_equal(rig_await_end(rig, borrowers[i]).reason, END_EVICTED);
}

static void with_no_agent_an_owner_outgrows_large_borrowers(void **state)
{
    outgrow(rig_open(state), "$0 hold 70 0; sleep 600");
}

static void with_no_agent_an_owner_outgrows_many_small_processes(void **state)
{
    outgrow(rig_open(state),
            "(for i in $(seq 24); do $0 hold 2 0 & done) | head -n 24 | tail -n 1; sleep 600");
}

static void with_no_agent_an_owner_outgrows_borrowers_that_share_pages(void **state)
{
    outgrow(rig_open(state), "exec $0 hold 70 8");
}

static void with_no_agent_an_owner_outgrows_shared_memory_files(void **state)
{
    struct rig *rig = rig_open(state);
    skip_unless(rig_await_end(rig, rig_launch(rig, (struct job){.script = "unshare -m true"})).exit_code == 0,
                "the right to mount");
    outgrow(rig, "head -c 70M /dev/zero >/dev/shm/file; echo ready; exec sleep 600");
}

static int64_t pool_limit(const struct rig *rig)
{
    const struct cgroup *pool = &rig->host->pool;
    return cgroup_ops(pool)->memory_limit(pool->directory[CONTROLLER_MEMORY]);
}

/* The two share one CPU, so the owner fills memory faster than the victim frees it. A process that is exiting
 * is no longer in the kernel's sight, which leaves it only the owner to kill. */
static void an_owner_outgrows_a_victim_that_is_slow_to_die(void **state)
{
    struct rig *rig = rig_open(state);
    AUTO_FREE char *cpu = xasprintf("%d", sched_getcpu());
    struct attempt_id victim = rig_start(
        rig, (struct job){
                 .borrower = true, .script = "exec $0 hold 220 0", .memory_bytes = 240 * MIB, .cpus = cpu});
    struct attempt_id owner =
        rig_start(rig, (struct job){.script = "echo ready; until [ -e go ]; do :; done; exec $0 grow 240",
                                    .memory_bytes = 256 * MIB,
                                    .cpus = cpu});
    host_warn(rig->host, victim, END_EVICTED, "");
    int64_t bytes;
    while (process_resident_bytes("/proc", host_find(rig->host, victim)->pid, &bytes))
        usleep(200);
    write_file(rig->folder, "go", "");
    struct attempt_end end = rig_await_end(rig, owner);
    assert_string_equal(end.detail, "");
    assert_int_equal(end.exit_code, 0);
    rig_await_end(rig, victim);
    assert_int_equal(pool_limit(rig), 256 * MIB);
}

static void the_next_agent_lowers_a_raised_limit_and_kills_nobody_for_it(void **state)
{
    struct rig *rig = rig_open(state);
    struct job job = {
        .borrower = true, .script = "trap '' TERM; exec $0 hold 120 0", .memory_bytes = 128 * MIB};
    struct attempt_id victim = rig_start(rig, job);
    AWAIT(rig, rig_sample(rig, victim).memory_bytes > 100 * MIB);
    host_warn(rig->host, victim, END_EVICTED, "");
    rig_reopen(rig);
    assert_true(pool_limit(rig) > 356 * MIB);
    struct attempt_id owner =
        rig_start(rig, (struct job){.script = "exec $0 hold 200 0", .memory_bytes = 256 * MIB});
    rig_reopen(rig);
    rig_sample(rig, owner);
    assert_true(pool_limit(rig) > 356 * MIB && process_is_running(host_find(rig->host, victim)->pid));

    pid_t pid = host_find(rig->host, victim)->pid, shim = rig_shim(rig, victim);
    rig_close(rig);
    kill(pid, SIGKILL);
    AWAIT(NULL, !process_is_running(shim));
    rig_reopen(rig);
    AWAIT(rig, rig_sample(rig, owner).measured && pool_limit(rig) == 256 * MIB);
    assert_true(process_is_running(host_find(rig->host, owner)->pid));
}

static void a_running_pool_follows_a_new_capacity(void **state)
{
    struct rig *rig = rig_open(state);
    struct attempt_id id = rig_start(rig, (struct job){.script = "echo ready; sleep 600"});
    for (int64_t mib = 384; mib > 0; mib -= 256) {
        rig->options.capacity.memory_bytes = mib * MIB;
        rig_reopen(rig);
        rig_sample(rig, id);
        assert_int_equal(pool_limit(rig), mib * MIB);
    }
}

static void the_kernel_wakes_the_agent_as_the_pool_fills(void **state)
{
    struct rig *rig = rig_open(state);
    struct pollfd wakeup = {.fd = host_wakeup_fd(rig->host), .events = POLLIN};
    host_clear_wakeup(rig->host);
    rig_start(rig, (struct job){.borrower = true, .script = "exec $0 hold 100 0", .memory_bytes = 128 * MIB});
    struct attempt_id id =
        rig_launch(rig, (struct job){.script = "exec $0 grow 200", .memory_bytes = 256 * MIB});
    assert_int_equal(poll(&wakeup, 1, DEADLINE_US / 1000), 1);
    rig_await_end(rig, id);
    AWAIT(rig, (host_clear_wakeup(rig->host), poll(&wakeup, 1, 0) == 0));
}

int main(int argc, char **argv)
{
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    const struct CMUnitTest tests[] = {
        BOTH_WAYS(every_process_follows_its_class),
        WITH_CGROUPS(promotion_rewrites_the_cgroup),
        BOTH_WAYS(shared_pages_count_once),
        WITH_CGROUPS(clean_page_cache_is_not_use),
        BOTH_WAYS(the_pool_keeps_the_cpu_time_of_the_ended),
        WITH_CGROUPS(a_starved_borrower_shows_its_wait),
        WITH_CGROUPS(breaking_its_limit_ends_the_whole_container_and_no_other),
        WITH_CGROUPS(with_no_agent_an_owner_outgrows_large_borrowers),
        WITH_CGROUPS(with_no_agent_an_owner_outgrows_many_small_processes),
        WITH_CGROUPS(with_no_agent_an_owner_outgrows_borrowers_that_share_pages),
        WITH_CGROUPS(with_no_agent_an_owner_outgrows_shared_memory_files),
        WITH_CGROUPS(an_owner_outgrows_a_victim_that_is_slow_to_die),
        WITH_CGROUPS(the_next_agent_lowers_a_raised_limit_and_kills_nobody_for_it),
        WITH_CGROUPS(a_running_pool_follows_a_new_capacity),
        WITH_CGROUPS(the_kernel_wakes_the_agent_as_the_pool_fills),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
