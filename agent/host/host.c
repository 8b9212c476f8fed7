/* Opening and closing: choosing the back end, and setting up the pool and the memory wake-ups. */
#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/host/internal.h"
#include "agent/host/kernel_file.h"
#include "agent/host/pool.h"
#include "agent/host/scope.h"
#include "agent/host/spawn.h"
#include "shared/units.h"

enum { TASKS_MAX_DEFAULT = 8192 };

static void add_caveat(struct host *host, const char *caveat)
{
    char *caveats = host->facts.caveats;
    text_append(caveats, sizeof host->facts.caveats, "%s%s", *caveats ? "; " : "", caveat);
}

static int take_options(struct host *host, const struct host_options *options, struct err *err)
{
    host->options = (struct host_options){
        .capacity = options->capacity,
        .gpu_count = options->has_gpu_count ? options->gpu_count : -1,
        .allow_root = options->allow_root,
        .ask_for_scope = options->ask_for_scope,
        .output_bytes_max = options->output_bytes_max ? options->output_bytes_max : GIB,
        .tasks_max = options->tasks_max ? options->tasks_max : TASKS_MAX_DEFAULT,
    };
    host->spawner_path = options->spawner_path ? xstrdup(options->spawner_path) : NULL;
    const char *temp_path = options->temp_path ? options->temp_path : "/var/tmp";
    host->temp_path = realpath(temp_path, NULL);
    /* Only shims write there, and with a spawner they may do what we may not. */
    if (!host->temp_path || access(host->temp_path, host->spawner_path ? X_OK : W_OK | X_OK) < 0)
        return err_errno(err, "use %s for containers' temporary files", temp_path);
    if (strlen(host->temp_path) > TEMP_PATH_SIZE / 2 || strchr(host->temp_path, '\n'))
        return err_set(err, -ENAMETOOLONG, "the folder for temporary files needs a path of one short line");

    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return err_errno(err, "find the running program");
    *strrchr(program, '/') = '\0';
    host->shim_path = options->shim_path ? xstrdup(options->shim_path)
                                         : xasprintf("%s/../libexec/sublet/sublet-shim", program);
    if (access(host->shim_path, X_OK) < 0)
        return err_errno(err, "find the shim at %s", host->shim_path);
    AUTO_CLOSE int pidfd = process_pidfd(getpid());
    return pidfd < 0 ? err_errno(err, "open a pidfd, which needs Linux 5.4") : 0;
}

static bool has_shims(const struct host *host)
{
    for (const struct container *container = host->containers; container; container = container->hh.next)
        if (container->shim_fd >= 0 || container->spawner_fd >= 0)
            return true;
    return false;
}

static bool is_known(const char *name, void *host)
{
    struct attempt_id id;
    const struct container *container = record_name_parse(name, &id) ? container_find(host, id) : NULL;
    return container && container_is_live(container);
}

/* A copy of a state folder names a pool that is not its own. */
static bool is_named(const struct cgroup *pool, const char *name)
{
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        if (pool->directory[i] && strcmp(basename(pool->directory[i]), name) != 0)
            return false;
    return true;
}

/* `cause` is why there is no parent, if there is none. */
static int choose_pool(struct host *host, const char *choice, const struct cgroup *parent, struct err *cause)
{
    if (has_shims(host)) {
        host->pool = host->state.pool;
        host->state.pool = (struct cgroup){0};
        err_set(cause, 0, "the containers that are still running were started without them");
        return 0;
    }
    AUTO_FREE char *name = pool_name(host->state.path);
    if (is_named(&host->state.pool, name)) {
        pool_clear(&host->state.pool, NULL, NULL);
        pool_remove(&host->state.pool);
    }
    if (strcmp(choice, "off") == 0)
        return err_set(cause, 0, "they are turned off");
    int rc = parent->version ? pool_make(parent, name, &host->pool, cause) : -ENOENT;
    return strcmp(choice, "auto") == 0 ? 0 : rc;
}

static void describe_backend(struct host *host, const struct err *cause)
{
    const struct cgroup *pool = &host->pool;
    host->facts.backend = pool->version == 2   ? HOST_CGROUP2
                          : pool->version == 1 ? HOST_CGROUP1
                                               : HOST_NO_CGROUPS;
    host->schedule = !pool->directory[CONTROLLER_CPU] && process_may_reschedule();
    if (pool->version) {
        text_copy(host->facts.pool, sizeof host->facts.pool, pool->directory[CONTROLLER_MEMORY]);
    } else {
        AUTO_FREE char *caveat =
            xasprintf("no cgroups (%s), so the kernel enforces no memory limit, and only a "
                      "running agent protects owners",
                      cause->message);
        add_caveat(host, caveat);
    }
    if (!pool->directory[CONTROLLER_CPU])
        add_caveat(host, host->schedule ? "CPU is not shared by request, and borrowers cannot be capped"
                                        : "borrowers compete with owners for CPU as equals");
    if (!pool->directory[CONTROLLER_PIDS])
        add_caveat(host, "the number of a container's processes is not limited");
}

/* Gives the process whose cgroup the pool goes beneath: the one that starts the shims. */
static int find_shims_parent(struct host *host, const char *choice, pid_t *pid, struct err *err)
{
    if (host->spawner_path)
        return spawner_find(host->spawner_path, pid, err);
    *pid = getpid();
    AUTO_FREE char *name = pool_name(host->state.path);
    struct err refusal;
    if (host->options.ask_for_scope && strcmp(choice, "auto") == 0 && scope_enter(name, &refusal) < 0)
        add_caveat(host, refusal.message);
    return 0;
}

static int set_up_pool(struct host *host, const char *choice, struct err *err)
{
    bool named = strcmp(choice, "auto") != 0 && strcmp(choice, "off") != 0;
    __attribute__((cleanup(cgroup_free))) struct cgroup parent = {0};
    struct err cause = {0};
    pid_t shims_parent;
    int rc = find_shims_parent(host, choice, &shims_parent, err);
    if (rc < 0)
        return rc;
    rc = pool_find_parent(shims_parent, named ? choice : NULL, &parent, &cause);
    if (rc == 0 || !named)
        rc = choose_pool(host, choice, &parent, &cause);
    if (rc < 0)
        return err_set(err, rc, "%s", cause.message);
    describe_backend(host, &cause);
    rc = machine_open(&host->machine, &parent, err);
    if (rc < 0)
        return rc;

    struct usage *capacity = &host->facts.capacity;
    *capacity = host->options.capacity;
    capacity->cpu_milli = capacity->cpu_milli ? capacity->cpu_milli : host->machine.capacity.cpu_milli;
    capacity->memory_bytes =
        capacity->memory_bytes ? capacity->memory_bytes : host->machine.capacity.memory_bytes;
    if (!host->pool.version)
        return 0;
    pool_clear(&host->pool, is_known, host);
    const struct cgroup_ops *ops = cgroup_ops(&host->pool);
    if (!has_shims(host)) {
        host->pool_limit_bytes = capacity->memory_bytes;
        return ops->limit_memory(&host->pool, capacity->memory_bytes, false, err);
    }
    /* A full pool may refuse a limit, or kill for it. Samples set it, once they know what victims hold. */
    host->pool_limit_bytes = ops->memory_limit(host->pool.directory[CONTROLLER_MEMORY]);
    int64_t used = 0;
    cgroup_memory_used(ops, host->pool.directory[CONTROLLER_MEMORY], NULL, &used);
    if (used > capacity->memory_bytes)
        add_caveat(host,
                   "the pool keeps its old memory limit while running containers use more than the new one");
    return 0;
}

static int describe_hardware(struct host *host, struct err *err)
{
    struct gpu_list *gpus = &host->machine.gpus;
    int rc = gpu_list_choose(gpus, host->options.gpu_count, err);
    host->facts.gpu_count = (int64_t)gpus->names.count;
    host->facts.gpu_variable = gpus->vendor ? gpus->vendor->variable : NULL;
    host->facts.core_count = host->machine.cores.count;
    host->facts.cores = host->machine.cores.items;
    return rc;
}

/* An unprivileged trigger needs a window that is a multiple of 2 s. */
static int open_stall_trigger(void)
{
    static const char trigger[] = "some 50000 2000000";
    int fd = kernel_file_open("/proc/pressure", "memory", O_RDWR | O_NONBLOCK);
    if (fd < 0 || write(fd, trigger, sizeof trigger) >= 0)
        return fd;
    close(fd);
    return -1;
}

static void open_wakeups(struct host *host)
{
    if (host->pool.version)
        host->pool_wakeup_fd =
            cgroup_ops(&host->pool)->open_wakeup(&host->pool, host->facts.capacity.memory_bytes);
    host->stall_wakeup_fd = open_stall_trigger();
    uint32_t pool_events = host->pool.version == 1 ? EPOLLIN : EPOLLPRI;
    epoll_ctl(host->wakeup_fd, EPOLL_CTL_ADD, host->pool_wakeup_fd,
              &(struct epoll_event){.events = pool_events | EPOLLET});
    epoll_ctl(host->wakeup_fd, EPOLL_CTL_ADD, host->stall_wakeup_fd,
              &(struct epoll_event){.events = EPOLLPRI | EPOLLET});
}

int host_wakeup_fd(const struct host *host)
{
    return host->wakeup_fd;
}

void host_clear_wakeup(struct host *host)
{
    struct epoll_event ready[2];
    epoll_wait(host->wakeup_fd, ready, COUNT_OF(ready), 0);
}

int host_open(const struct host_options *options, struct host **out, struct err *err)
{
    /* A container takes three, and with none left nothing could be measured or killed. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    struct host *host = xcalloc(1, sizeof *host);
    host->pool_wakeup_fd = host->stall_wakeup_fd = host->state.lock_fd = -1;
    host->event_fd = epoll_create1(EPOLL_CLOEXEC);
    host->wakeup_fd = epoll_create1(EPOLL_CLOEXEC);
    int rc = host->event_fd < 0 || host->wakeup_fd < 0 ? err_errno(err, "make an epoll descriptor") : 0;
    if (rc < 0 || (rc = take_options(host, options, err)) < 0 ||
        (rc = state_open(&host->state, options->state_path, err)) < 0 ||
        (rc = adopt_read_records(host, err)) < 0 ||
        (rc = set_up_pool(host, options->cgroup ? options->cgroup : "auto", err)) < 0 ||
        (rc = describe_hardware(host, err)) < 0 || (rc = state_save(&host->state, &host->pool, err)) < 0) {
        host_close(host);
        return rc;
    }
    text_format(host->facts.epoch, sizeof host->facts.epoch, "%s/%s", host->state.id, host->state.boot_id);
    adopt_containers(host);
    open_wakeups(host);
    *out = host;
    return 0;
}

void host_close(struct host *host)
{
    if (!host)
        return;
    container_await_spawner(host);
    for (struct host_event unheard; host_next_event(host, &unheard);) /* The records keep them. */
        continue;
    forker_dismiss(&host->forker);
    close_indirect(&host->pool_wakeup_fd);
    close_indirect(&host->stall_wakeup_fd);
    if (!has_shims(host)) {
        pool_clear(&host->pool, NULL, NULL);
        pool_remove(&host->pool);
    }
    while (host->containers)
        container_destroy(host, host->containers);
    close_indirect(&host->event_fd);
    close_indirect(&host->wakeup_fd);
    cgroup_free(&host->pool);
    machine_close(&host->machine);
    state_close(&host->state);
    ARRAY_FREE(&host->samples);
    ARRAY_FOREACH (known, &host->accounts)
        free(known->account);
    ARRAY_FREE(&host->accounts);
    free(host->shim_path);
    free(host->spawner_path);
    free(host->temp_path);
    free(host);
}

const struct host_facts *host_facts(const struct host *host)
{
    return &host->facts;
}
