/* What is the same in both versions of cgroups. */
#include "agent/host/cgroup.h"

#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/host/kernel_file.h"
#include "shared/units.h"

enum { SHARES_LEAST = 2, QUOTA_US_LEAST = 1000 }; /* The kernel's. */

const char *const controller_names[CONTROLLER_COUNT] = {"memory", "pids", "cpuacct", "cpu"};

const struct cgroup_ops *cgroup_ops(const struct cgroup *cgroup)
{
    return cgroup->version == 2 ? &cgroup2_ops : cgroup->version == 1 ? &cgroup1_ops : NULL;
}

bool cgroup_memory_used(const struct cgroup_ops *ops, const char *directory, int *kept_fd, int64_t *bytes)
{
    AUTO_FREE char *stat = kernel_file_reread(directory, "memory.stat", kept_fd);
    return ops->parse_memory_used(stat, bytes);
}

bool cgroup_cpu_used(const struct cgroup *cgroup, int *kept_fd, int64_t *us)
{
    const struct cgroup_ops *ops = cgroup_ops(cgroup);
    AUTO_FREE char *text = kernel_file_reread(cgroup->directory[CONTROLLER_CPUACCT], ops->cpu_file, kept_fd);
    return ops->parse_cpu_used(text, us);
}

struct cgroup cgroup_child(const struct cgroup *parent, const char *name)
{
    struct cgroup child = {.version = parent->version};
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        if (parent->directory[i])
            child.directory[i] = xasprintf("%s/%s", parent->directory[i], name);
    return child;
}

void cgroup_free(struct cgroup *cgroup)
{
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        free(cgroup->directory[i]);
    *cgroup = (struct cgroup){0};
}

void cgroup_print(const struct cgroup *cgroup, FILE *out)
{
    fprintf(out, "cgroup_version %d\n", cgroup->version);
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        if (cgroup->directory[i])
            fprintf(out, "cgroup_%s %s\n", controller_names[i], cgroup->directory[i]);
}

struct cgroup cgroup_parse(const char *text)
{
    int64_t version = field_or_zero(text, "cgroup_version");
    struct cgroup cgroup = {.version = version == 1 || version == 2 ? (int)version : 0};
    for (size_t i = 0; i < CONTROLLER_COUNT && cgroup.version; i++) {
        AUTO_FREE char *key = xasprintf("cgroup_%s", controller_names[i]);
        const char *value = field_find(text, key);
        if (value && strchr(value, '\n')) /* A path cut short would name an ancestor. */
            cgroup.directory[i] = xasprintf("%.*s", (int)strcspn(value, "\n"), value);
    }
    return cgroup;
}

/* The controller's directory, unless it is missing or an earlier controller shares it. */
static const char *distinct_directory(const struct cgroup *cgroup, size_t controller)
{
    const char *directory = cgroup->directory[controller];
    for (size_t i = 0; directory && i < controller; i++)
        if (cgroup->directory[i] && strcmp(cgroup->directory[i], directory) == 0)
            return NULL;
    return directory;
}

int cgroup_make(const struct cgroup *cgroup, struct err *err)
{
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        const char *directory = distinct_directory(cgroup, i);
        if (directory && mkdir(directory, 0755) < 0 && errno != EEXIST)
            return err_errno(err, "make the cgroup %s", directory);
    }
    return 0;
}

static int remove_directory(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status;
    (void)position;
    return type == FTW_DP ? rmdir(path) : 0;
}

bool cgroup_remove(const struct cgroup *cgroup)
{
    bool gone = true;
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        const char *directory = distinct_directory(cgroup, i);
        if (directory && rmdir(directory) < 0 && errno != ENOENT)
            gone = nftw(directory, remove_directory, 16, FTW_DEPTH | FTW_PHYS) == 0 && gone;
    }
    return gone;
}

int cgroup_join(const struct cgroup *cgroup, struct err *err)
{
    int rc = 0;
    for (size_t i = 0; i < CONTROLLER_COUNT && rc == 0; i++) {
        const char *directory = distinct_directory(cgroup, i);
        if (directory)
            rc = kernel_file_write(directory, cgroup_ops(cgroup)->join_file, "0", err);
    }
    return rc;
}

void cgroup_list(const struct cgroup *cgroup, pid_list *pids)
{
    AUTO_FREE char *text = kernel_file_read(cgroup->directory[CONTROLLER_MEMORY], "cgroup.procs");
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        pid_t pid = (pid_t)strtol(line, NULL, 10);
        if (pid > 0) /* 0 is a process of another pid namespace. */
            ARRAY_PUSH(pids, pid);
    }
}

void cgroup_signal(const struct cgroup *cgroup, int signal)
{
    pid_list pids = {0};
    cgroup_list(cgroup, &pids);
    ARRAY_FOREACH (pid, &pids)
        kill(*pid, signal);
    ARRAY_FREE(&pids);
}

void cgroup_kill(const struct cgroup *cgroup)
{
    if (kernel_file_write(cgroup->directory[CONTROLLER_MEMORY], "cgroup.kill", "1", NULL) == 0)
        return;
    kernel_file_set(cgroup->directory[CONTROLLER_PIDS], "pids.max", 0, NULL);
    cgroup_signal(cgroup, SIGKILL);
}

int cgroup_set_shares(const struct cgroup *cgroup, int64_t shares, struct err *err)
{
    const char *directory = cgroup->directory[CONTROLLER_CPU];
    if (!directory)
        return 0;
    /* An idle cgroup refuses a weight, and leaving the class resets it. Before Linux 5.15 there is no class.
     */
    int rc = kernel_file_set(directory, "cpu.idle", shares == SHARES_IDLE, NULL);
    if (rc == 0 && shares == SHARES_IDLE)
        return 0;
    return cgroup_ops(cgroup)->set_weight(directory, MAX(shares, SHARES_LEAST), err);
}

int cgroup_set_quota(const struct cgroup *cgroup, int64_t cpu_milli, struct err *err)
{
    const char *directory = cgroup->directory[CONTROLLER_CPU];
    int64_t us = cpu_milli > 0 ? MAX(cpu_milli * CPU_PERIOD_US / MILLI_PER_CPU, QUOTA_US_LEAST) : 0;
    return directory ? cgroup_ops(cgroup)->set_quota(directory, us, err) : 0;
}

void cgroup_lift(const struct cgroup *cgroup, int64_t shares)
{
    cgroup_set_shares(cgroup, shares, NULL);
    cgroup_set_quota(cgroup, 0, NULL);
}
