/* The least that running a contained job can cost: make its cgroups, fork, join, run, wait, remove.
 * Usage: bench_floor JOBS SLOTS JOIN_FILE [PARENT_CGROUP...] -- COMMAND... */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct work {
    const char *join_file;
    char **parents, **command;
};

static const char *path_of(const char *parent, long job, const char *file)
{
    static char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%ld/%s", parent, job, file) >= (int)sizeof path)
        errx(1, "%s is too long", parent);
    return path;
}

static void await_child(pid_t pid)
{
    int status;
    if (waitpid(pid, &status, 0) < 0 || status != 0)
        errx(1, "a job failed");
}

static pid_t must_fork(void)
{
    pid_t pid = fork();
    if (pid < 0)
        err(1, "fork");
    return pid;
}

static void run_job(const struct work *work, long job)
{
    for (char **parent = work->parents; *parent; parent++)
        if (mkdir(path_of(*parent, job, ""), 0755) < 0)
            err(1, "make a cgroup in %s", *parent);
    pid_t pid = must_fork();
    if (pid == 0) {
        for (char **parent = work->parents; *parent; parent++) {
            int fd = open(path_of(*parent, job, work->join_file), O_WRONLY | O_CLOEXEC);
            if (fd < 0 || write(fd, "0", 1) != 1)
                err(1, "join a cgroup in %s", *parent);
        }
        execv(work->command[0], work->command);
        err(1, "run %s", work->command[0]);
    }
    await_child(pid);
    for (char **parent = work->parents; *parent; parent++)
        if (rmdir(path_of(*parent, job, "")) < 0)
            err(1, "remove a cgroup in %s", *parent);
}

int main(int argc, char **argv)
{
    int split = 4;
    while (split < argc && strcmp(argv[split], "--") != 0)
        split++;
    if (split + 1 >= argc)
        errx(2, "usage: bench_floor JOBS SLOTS JOIN_FILE [PARENT_CGROUP...] -- COMMAND...");
    argv[split] = NULL;
    struct work work = {argv[3], argv + 4, argv + split + 1};
    long jobs = strtol(argv[1], NULL, 10), slots = strtol(argv[2], NULL, 10);
    for (long slot = 0; slot < slots; slot++) {
        bool last = slot == slots - 1;
        if (!last && must_fork() != 0)
            continue;
        for (long job = slot; job < jobs; job += slots)
            run_job(&work, job);
        if (!last)
            return 0;
    }
    for (long slot = 1; slot < slots; slot++)
        await_child(-1);
    return 0;
}
