/* Processes as /proc shows them. One that has vanished is normal. `proc` is where /proc is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "shared/array.h"
#include "shared/hardware.h"

typedef ARRAY(pid_t) pid_list;

struct process {
    pid_t pid;
    pid_t parent;
    char state;
    int64_t start_ticks; /* With the pid and the boot, this names one process for good. */
    int64_t own_cpu_us;
    int64_t reaped_cpu_us; /* Of the children it has waited for. */
};

typedef ARRAY(struct process) process_list;

bool process_read(const char *proc, pid_t pid, struct process *process);
/* Every process, ordered by parent. */
void process_list_read(const char *proc, process_list *all);
void process_list_children(const process_list *all, pid_t parent, process_list *children);
void process_list_descendants(const process_list *all, pid_t ancestor, process_list *descendants);

int process_pidfd(pid_t pid);
/* A pidfd, or -1 unless the pid is still the process that started then. */
int process_pidfd_proven(pid_t pid, int64_t start_ticks);
void process_signal(int pidfd, int signal);
void process_signal_value(int pidfd, int signal, int value);
void process_signal_descendants(pid_t ancestor, int signal);

/* Anonymous and shared memory: whole pages, which is cheap, or this process's share of them, which is not. */
bool process_resident_bytes(const char *proc, pid_t pid, int64_t *bytes);
bool process_proportional_bytes(const char *proc, pid_t pid, int64_t *bytes);

struct process_class {
    bool borrower;
    bool schedule; /* Set the CPU scheduling policy too, for want of a cgroup. */
};

/* Sets oom_score_adj and each thread's I/O class. False if oom_score_adj is still wrong. */
bool process_set_class(pid_t pid, struct process_class class);
/* The same for the caller, which has one thread. */
bool process_set_own_class(struct process_class class);
/* Confines each thread to `allowed`. One that is not on exactly the CPUs `given` has bound itself, and keeps
 * those of its CPUs that are allowed, if any are. With NULL, none has. */
void process_pin(pid_t pid, const struct unit_set *allowed, const struct unit_set *given);
/* Takes its threads out of SCHED_IDLE. */
void process_lift(pid_t pid);
/* Whether this process could bring another back from SCHED_IDLE. */
bool process_may_reschedule(void);

struct thread_times {
    int64_t ran_ns;
    int64_t waited_ns; /* For a CPU. The kernel adds a wait only once it is over. */
    bool runnable;
};

/* Summed over a bounded number of the threads of these processes. */
struct thread_times process_thread_times(const char *proc, const pid_list *pids);
