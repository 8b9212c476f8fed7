#include "agent/host/trial.h"

#include <ftw.h>

#include "agent/host/internal.h"
#include "agent/host/kernel_file.h"

static void examine(const struct host *host, struct host_trial *trial)
{
    const char *memory = host->pool.directory[CONTROLLER_MEMORY];
    const char *cpu = host->pool.directory[CONTROLLER_CPU];
    const char *swap_limit = host->pool.version == 2 ? "memory.swap.max" : "memory.memsw.limit_in_bytes";
    AUTO_FREE char *stalls = kernel_file_read("/proc/pressure", "memory");
    AUTO_FREE char *meminfo = kernel_file_read("/proc", "meminfo");
    __attribute__((cleanup(cgroup_free))) struct cgroup own = {0};
    cgroup_locate("/proc/self", NULL, &own, &(struct err){""});
    *trial = (struct host_trial){
        .facts = host->facts,
        .mounted_version = own.version,
        .shares_cpu = cpu,
        .has_idle_class = cpu && kernel_file_exists(cpu, "cpu.idle"),
        .limits_tasks = host->pool.directory[CONTROLLER_PIDS],
        .limits_swap = memory && kernel_file_exists(memory, swap_limit),
        .has_stalls = field_find(stalls, "full"),
        .swap_bytes = field_or_zero(meminfo, "SwapTotal"),
    };
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int host_try(const struct host_options *options, struct host_trial *trial, struct err *err)
{
    char folder[] = "/tmp/check-XXXXXX";
    if (!mkdtemp(folder))
        return err_errno(err, "make a folder in /tmp");
    struct host_options own = *options;
    own.state_path = folder;
    struct host *host = NULL;
    int rc = host_open(&own, &host, err);
    if (rc == 0)
        examine(host, trial);
    host_close(host);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return rc;
}
