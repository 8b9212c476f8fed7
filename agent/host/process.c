#include "agent/host/process.h"

#include <dirent.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/ioprio.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/host/kernel_file.h"
#include "shared/saturate.h"
#include "shared/text.h"
#include "shared/units.h"

enum {
    /* The kernel adds this many thousandths of the memory at stake to a process's size when it picks a
     * victim, so the smallest process of a borrower outranks an owner that fills the pool. */
    BORROWER_OOM_SCORE_ADJ = 1000,
    THREADS_TIMED_MAX = 64,
};

struct process_path {
    char text[PATH_MAX];
};

static struct process_path path_of(const char *parent, pid_t pid, const char *suffix)
{
    struct process_path path;
    text_format(path.text, sizeof path.text, "%s/%d%s", parent, pid, suffix);
    return path;
}

static void list_numbered(const char *directory, pid_list *pids)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return;
    for (struct dirent *entry; (entry = readdir(listing));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            ARRAY_PUSH(pids, pid);
    }
    closedir(listing);
}

bool process_read(const char *proc, pid_t pid, struct process *process)
{
    enum { PARENT = 4, USER = 14, SYSTEM, REAPED_USER, REAPED_SYSTEM, START = 22 }; /* As proc(5) counts. */
    AUTO_FREE char *text = kernel_file_read(path_of(proc, pid, "").text, "stat");
    char *name_end = text ? strrchr(text, ')') : NULL; /* The name may hold anything. */
    if (!name_end || strlen(name_end) < 4)
        return false;
    int64_t column[START + 1];
    char *next = name_end + 3;
    for (size_t i = PARENT; i <= START; i++)
        column[i] = column_next(&next, i == PARENT ? INT32_MAX : TICKS_MAX);
    int64_t us_per_tick = 1000000 / sysconf(_SC_CLK_TCK);
    *process = (struct process){
        .pid = pid,
        .parent = (pid_t)column[PARENT],
        .state = name_end[2],
        .start_ticks = column[START],
        .own_cpu_us = (column[USER] + column[SYSTEM]) * us_per_tick,
        .reaped_cpu_us = (column[REAPED_USER] + column[REAPED_SYSTEM]) * us_per_tick,
    };
    return true;
}

static int by_parent(const void *a, const void *b)
{
    return ((const struct process *)a)->parent - ((const struct process *)b)->parent;
}

void process_list_read(const char *proc, process_list *all)
{
    pid_list pids = {0};
    list_numbered(proc, &pids);
    ARRAY_FOREACH (pid, &pids) {
        struct process process;
        if (process_read(proc, *pid, &process))
            ARRAY_PUSH(all, process);
    }
    ARRAY_FREE(&pids);
    if (all->count > 0)
        qsort(all->items, all->count, sizeof *all->items, by_parent);
}

void process_list_children(const process_list *all, pid_t parent, process_list *children)
{
    size_t low = 0;
    for (size_t high = all->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (all->items[middle].parent < parent)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < all->count && all->items[low].parent == parent; low++)
        ARRAY_PUSH(children, all->items[low]);
}

void process_list_descendants(const process_list *all, pid_t ancestor, process_list *descendants)
{
    process_list_children(all, ancestor, descendants);
    /* The list is not of one instant, so a reused pid could close a loop. */
    for (size_t i = 0; i < descendants->count && descendants->count < all->count; i++)
        process_list_children(all, descendants->items[i].pid, descendants);
}

int process_pidfd(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

int process_pidfd_proven(pid_t pid, int64_t start_ticks)
{
    int pidfd = process_pidfd(pid);
    struct process process;
    if (pidfd < 0 || (process_read("/proc", pid, &process) && process.start_ticks == start_ticks))
        return pidfd;
    close(pidfd);
    return -1;
}

void process_signal(int pidfd, int signal)
{
    syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
}

void process_signal_value(int pidfd, int signal, int value)
{
    siginfo_t info = {.si_signo = signal, .si_code = SI_QUEUE};
    info.si_value.sival_int = value;
    syscall(SYS_pidfd_send_signal, pidfd, signal, &info, 0);
}

void process_signal_descendants(pid_t ancestor, int signal)
{
    process_list all = {0};
    process_list descendants = {0};
    process_list_read("/proc", &all);
    process_list_descendants(&all, ancestor, &descendants);
    ARRAY_FOREACH (process, &descendants) {
        AUTO_CLOSE int pidfd = process_pidfd_proven(process->pid, process->start_ticks);
        process_signal(pidfd, signal);
    }
    ARRAY_FREE(&all);
    ARRAY_FREE(&descendants);
}

static bool sum_fields(const char *directory, const char *name, const char *anonymous, const char *shared,
                       int64_t *bytes)
{
    AUTO_FREE char *text = kernel_file_read(directory, name);
    if (!field_number(text, anonymous, bytes))
        return false;
    *bytes = clamped(*bytes + field_or_zero(text, shared), 0, SIZE_BYTES_MAX);
    return true;
}

bool process_resident_bytes(const char *proc, pid_t pid, int64_t *bytes)
{
    return sum_fields(path_of(proc, pid, "").text, "status", "RssAnon", "RssShmem", bytes);
}

bool process_proportional_bytes(const char *proc, pid_t pid, int64_t *bytes)
{
    return sum_fields(path_of(proc, pid, "").text, "smaps_rollup", "Pss_Anon", "Pss_Shmem", bytes);
}

static void set_thread_class(pid_t thread, struct process_class class)
{
    int io_class = class.borrower ? IOPRIO_CLASS_IDLE : IOPRIO_CLASS_NONE;
    syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, thread, io_class << IOPRIO_CLASS_SHIFT);
    if (class.schedule)
        sched_setscheduler(thread, class.borrower ? SCHED_IDLE : SCHED_OTHER, &(struct sched_param){0});
}

static bool set_oom_score(pid_t pid, struct process_class class)
{
    struct process_path directory = path_of("/proc", pid, "");
    int64_t wanted = class.borrower ? BORROWER_OOM_SCORE_ADJ : 0;
    int64_t present;
    return (kernel_file_number(directory.text, "oom_score_adj", &present) && present == wanted) ||
           kernel_file_set(directory.text, "oom_score_adj", wanted, NULL) == 0;
}

bool process_set_class(pid_t pid, struct process_class class)
{
    pid_list threads = {0};
    list_numbered(path_of("/proc", pid, "/task").text, &threads);
    ARRAY_FOREACH (thread, &threads)
        set_thread_class(*thread, class);
    ARRAY_FREE(&threads);
    return set_oom_score(pid, class);
}

bool process_set_own_class(struct process_class class)
{
    set_thread_class(0, class);
    return set_oom_score(getpid(), class);
}

static cpu_set_t cpu_set_of(const struct unit_set *cpus)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    for (size_t cpu = 0; cpus && cpu < UNITS_MAX; cpu++)
        if (unit_set_has(cpus, cpu))
            CPU_SET(cpu, &set);
    return set;
}

void process_pin(pid_t pid, const struct unit_set *allowed, const struct unit_set *given)
{
    cpu_set_t allowed_set = cpu_set_of(allowed), given_set = cpu_set_of(given);
    pid_list threads = {0};
    list_numbered(path_of("/proc", pid, "/task").text, &threads);
    ARRAY_FOREACH (thread, &threads) {
        cpu_set_t own, kept;
        CPU_ZERO(&kept);
        if (given && sched_getaffinity(*thread, sizeof own, &own) == 0 && !CPU_EQUAL(&own, &given_set))
            CPU_AND(&kept, &own, &allowed_set);
        sched_setaffinity(*thread, sizeof kept, CPU_COUNT(&kept) > 0 ? &kept : &allowed_set);
    }
    ARRAY_FREE(&threads);
}

bool process_may_reschedule(void)
{
    AUTO_FREE char *status = kernel_file_read("/proc/self", "status");
    const char *capabilities = field_find(status, "CapEff");
    return capabilities && (strtoull(capabilities, NULL, 16) >> CAP_SYS_NICE & 1);
}

static void add_thread_times(const char *tasks, pid_t thread, struct thread_times *times)
{
    AUTO_FREE char *text = kernel_file_read(path_of(tasks, thread, "").text, "schedstat");
    if (text) {
        char *next = text;
        times->ran_ns += column_next(&next, FIELD_MAX);
        times->waited_ns += column_next(&next, FIELD_MAX);
    }
    struct process process;
    times->runnable = times->runnable || (process_read(tasks, thread, &process) && process.state == 'R');
}

struct thread_times process_thread_times(const char *proc, const pid_list *pids)
{
    struct thread_times times = {0};
    size_t timed = 0;
    /* From the newest: the oldest tend to be shells that only wait. */
    for (size_t i = pids->count; i > 0 && timed < THREADS_TIMED_MAX; i--) {
        struct process_path tasks = path_of(proc, pids->items[i - 1], "/task");
        pid_list threads = {0};
        list_numbered(tasks.text, &threads);
        for (size_t j = 0; j < threads.count && timed < THREADS_TIMED_MAX; j++, timed++)
            add_thread_times(tasks.text, threads.items[j], &times);
        ARRAY_FREE(&threads);
    }
    return times;
}

void process_lift(pid_t pid)
{
    pid_list threads = {0};
    list_numbered(path_of("/proc", pid, "/task").text, &threads);
    ARRAY_FOREACH (thread, &threads)
        set_thread_class(*thread, (struct process_class){.schedule = true});
    ARRAY_FREE(&threads);
}
