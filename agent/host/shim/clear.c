#include "agent/host/shim/clear.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/host/kernel_file.h"
#include "agent/host/shim_contract.h"

enum { RETRY_MS = 5, REMOVE_RETRIES_MAX = 2000, ORPHAN_ROUNDS_MAX = 2000, NEGLIGIBLE_BYTES = 4 << 20 };

void clear_lift_descendants(const struct record *record)
{
    if (!record->schedule)
        return;
    process_list all = {0};
    process_list descendants = {0};
    process_list_read("/proc", &all);
    process_list_descendants(&all, getpid(), &descendants);
    ARRAY_FOREACH (process, &descendants)
        process_lift(process->pid);
    ARRAY_FREE(&all);
    ARRAY_FREE(&descendants);
}

void clear_strike(const struct record *record, bool descendants)
{
    cgroup_lift(&record->cgroup, SHARES_MAX);
    cgroup_kill(&record->cgroup);
    if (descendants)
        process_signal_descendants(getpid(), SIGKILL);
    clear_lift_descendants(record);
}

void clear_take_totals(const struct record *record, struct attempt_end *end)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    end->cpu_us = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec +
                  usage.ru_stime.tv_usec;
    end->peak_memory_bytes = usage.ru_maxrss * 1024;
    const struct cgroup *cgroup = &record->cgroup;
    if (cgroup->version) {
        cgroup_cpu_used(cgroup, NULL, &end->cpu_us);
        kernel_file_number(cgroup->directory[CONTROLLER_MEMORY], cgroup_ops(cgroup)->peak_file,
                           &end->peak_memory_bytes);
    }
}

/* When the peak came is not known, so this is the peak less the cache that is left, and at least the largest
 * process. The agent raises it to what it has sampled. */
void clear_discount_cache(const struct record *record, struct attempt_end *end)
{
    if (!record->cgroup.version || end->reason == END_OUT_OF_MEMORY ||
        end->peak_memory_bytes < NEGLIGIBLE_BYTES)
        return;
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    AUTO_FREE char *stat = kernel_file_read(record->cgroup.directory[CONTROLLER_MEMORY], "memory.stat");
    int64_t cached = field_or_zero(stat, "inactive_file") + field_or_zero(stat, "active_file");
    int64_t peak = end->peak_memory_bytes;
    end->peak_memory_bytes = MAX(peak - cached, MIN(peak, usage.ru_maxrss * 1024));
}

static void run_tool(char *const arguments[])
{
    pid_t pid;
    if (posix_spawnp(&pid, arguments[0], NULL, NULL, arguments, (char *[]){NULL}) == 0)
        waitpid(pid, NULL, 0);
}

/* rm follows no link, even if the user's other processes swap one in, and takes any depth. nftw does neither.
 */
static void remove_tree(const char *path)
{
    if (*path != '/' || strncmp(basename(path), "sublet-", strlen("sublet-")) != 0)
        return;
    /* While it is held, its block is freed after rmdir has unlocked the parent, which every launch needs. */
    AUTO_CLOSE int held = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if ((held < 0 && errno == ENOENT) || rmdir(path) == 0)
        return;
    if (geteuid() != 0 && errno != ENOTDIR) /* Only root can empty a folder that is read-only. */
        run_tool((char *[]){"chmod", "-R", "u+rwX", (char *)path, NULL});
    run_tool((char *[]){"rm", "-rf", "--one-file-system", (char *)path, NULL});
}

void clear_remains(const struct record *record)
{
    for (int i = 0; i < REMOVE_RETRIES_MAX && !cgroup_remove(&record->cgroup); i++) {
        cgroup_kill(&record->cgroup);
        poll(NULL, 0, RETRY_MS);
    }
    remove_tree(record->temp_directory);
    record_write_cleared(SHIM_FD_RECORD);
}

/* With no cgroup and no shim, all that can still be proved the container's is the command and what is under
 * it. */
static void kill_command(struct process_identity command)
{
    AUTO_CLOSE int pidfd = process_pidfd_proven(command.pid, command.start_ticks);
    if (pidfd < 0)
        return;
    process_signal(pidfd, SIGSTOP); /* It must stay, or its children could not be found. */
    kill(-command.pid, SIGSTOP);
    process_signal_descendants(command.pid, SIGKILL);
    kill(-command.pid, SIGKILL);
    process_signal(pidfd, SIGKILL);
    poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, ORPHAN_ROUNDS_MAX * RETRY_MS);
}

void clear_orphan(struct record *record)
{
    AUTO_FREE char *boot_id = kernel_file_read("/proc/sys/kernel/random", "boot_id");
    bool same_boot = boot_id && *record->boot_id && list_has(boot_id, record->boot_id);
    if (same_boot) {
        clear_strike(record, false);
        kill_command(record->command);
    } else {
        cgroup_free(&record->cgroup);
    }
    if (record->container.end.reason == END_NONE) {
        struct attempt_end end = {.reason = END_NODE_LOST, .exit_code = -1};
        const char *detail = same_boot ? "its shim was killed, so what was left of it was killed too"
                                       : "the node restarted while it ran";
        if (same_boot && record->command.pid == 0) {
            end.reason = END_NODE_FAULT;
            detail = "the agent or its shim was killed before the command started";
        }
        text_copy(end.detail, sizeof end.detail, detail);
        clear_take_totals(record, &end);
        record_write_end(SHIM_FD_RECORD, &end);
    }
    clear_remains(record);
}
