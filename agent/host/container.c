/* The table of containers, their events, and stopping them. */
#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/host/internal.h"
#include "agent/host/shim_contract.h"

enum { SPAWNER_LAST_WAIT_MS = 1000, OWED_SIGNALS_MAX = 64 };

struct container *container_add(struct host *host, const struct record *record)
{
    struct container *container = xcalloc(1, sizeof *container);
    container->record = *record;
    container->shown = record->container;
    container->shown.end = (struct attempt_end){0};
    container->sample.id = record->container.launch.id;
    container->shim_fd = container->started_fd = container->spawner_fd = -1;
    container->cpu_fd = container->memory_fd = -1;
    HASH_ADD(hh, host->containers, shown.launch.id, sizeof(struct attempt_id), container);
    return container;
}

struct container *container_find(const struct host *host, struct attempt_id id)
{
    struct container *container;
    HASH_FIND(hh, host->containers, &id, sizeof id, container);
    return container;
}

int container_watch(struct host *host, struct container *container, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = container};
    return epoll_ctl(host->event_fd, EPOLL_CTL_ADD, fd, &event) < 0 ? -errno : 0;
}

static void unwatch(struct host *host, int *fd)
{
    if (*fd < 0)
        return;
    epoll_ctl(host->event_fd, EPOLL_CTL_DEL, *fd, NULL);
    close(*fd);
    *fd = -1;
}

static void close_counters(struct container *container)
{
    close_indirect(&container->cpu_fd);
    close_indirect(&container->memory_fd);
    container->cpu_fd = container->memory_fd = -1;
}

void container_destroy(struct host *host, struct container *container)
{
    close_counters(container);
    unwatch(host, &container->shim_fd);
    unwatch(host, &container->started_fd);
    unwatch(host, &container->spawner_fd);
    ARRAY_FREE(&container->owed_signals);
    HASH_DEL(host->containers, container);
    record_free(&container->record);
    ARRAY_FREE(&container->tree.members);
    free(container);
}

const struct host_container *host_containers(const struct host *host, const struct host_container *previous)
{
    const struct container *next =
        previous ? ((const struct container *)previous)->hh.next : host->containers;
    return next ? &next->shown : NULL;
}

const struct host_container *host_find(const struct host *host, struct attempt_id id)
{
    const struct container *container = container_find(host, id);
    return container ? &container->shown : NULL;
}

void container_list_processes(const struct container *container, pid_list *pids)
{
    if (container->record.cgroup.version) {
        cgroup_list(&container->record.cgroup, pids);
    } else if (container->shim_fd >= 0) {
        process_list all = {0};
        process_list descendants = {0};
        process_list_read("/proc", &all);
        process_list_descendants(&all, container->shim_pid, &descendants);
        ARRAY_FOREACH (process, &descendants)
            ARRAY_PUSH(pids, process->pid);
        ARRAY_FREE(&all);
        ARRAY_FREE(&descendants);
    }
}

void container_tell_shim(struct container *container, int number, int value)
{
    if (container->spawner_fd < 0)
        process_signal_value(container->shim_fd, number, value);
    else if (container->owed_signals.count < OWED_SIGNALS_MAX || number != SHIM_SIGNAL_PASS)
        *ARRAY_ADD(&container->owed_signals) = (struct shim_signal){number, value};
}

static void reread(struct host *host, struct container *container)
{
    AUTO_CLOSE int fd = state_open_record(&host->state, container->shown.launch.id, 0);
    struct record record;
    struct err ignored; /* With no word from its shim, it ends as lost. */
    if (record_read(fd, container->shown.launch.id, &record, &ignored) < 0)
        return;
    record_free(&container->record);
    container->record = record;
    container->shown.pid = record.container.pid;
}

static struct attempt_end final_end(const struct container *container)
{
    const struct record *record = &container->record;
    struct attempt_end end = record->container.end;
    if (end.reason == END_NONE)
        end = (struct attempt_end){
            .reason = END_NODE_LOST, .exit_code = -1, .detail = "its shim left no record of its end"};
    if (container->stop_unrecorded) {
        end.reason = container->shown.stop_reason;
        text_copy(end.detail, sizeof end.detail, container->unrecorded_stop);
    } else if (record->container.stop_reason != END_NONE) {
        end.reason = record->container.stop_reason;
        text_copy(end.detail, sizeof end.detail, record->stop_detail);
    }
    end.cpu_us = MAX(end.cpu_us, container->sample.cpu_us);
    end.peak_memory_bytes = MAX(end.peak_memory_bytes, container->sample.peak_memory_bytes);
    return end;
}

bool container_settle(struct host *host, struct container *container)
{
    reread(host, container);
    if (!container->record.cleared && !container->clearing) {
        struct err ignored;
        if (launch_clearing_shim(host, container, &ignored) == 0)
            return false;
    }
    if (!container->record.cleared && strcmp(container->record.boot_id, host->state.boot_id) == 0) {
        cgroup_kill(&container->record.cgroup); /* What this misses goes when the pool is next cleared. */
        cgroup_remove(&container->record.cgroup);
    }
    close_counters(container);
    input_remove(&host->state, &container->record);
    container->shown.end = final_end(container);
    overdraft_release(host, container);
    class_count_owner(host, &container->shown.launch, -1);
    if (host->facts.backend == HOST_NO_CGROUPS && container->sampled_us > 0)
        host->pool_cpu_us += container->shown.end.cpu_us - container->sample.cpu_us;
    return true;
}

static bool has_exited(int pidfd)
{
    return poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, 0) > 0;
}

static bool check_started(struct host *host, struct container *container)
{
    reread(host, container);
    uint64_t ticks; /* For an adopted container the descriptor is a timer. A pipe only ever ends. */
    bool final = read(container->started_fd, &ticks, sizeof ticks) == 0 || has_exited(container->shim_fd);
    if (final || container->shown.pid)
        unwatch(host, &container->started_fd);
    if (container->shown.pid && container->class_checks_owed > 0) /* Reclassed while it was starting. */
        class_apply_to_processes(host, container);
    if (container->shown.pid)
        launch_note_account(host, &container->record);
    if (container->shown.pid && container->pin_owed)
        pin_processes(host, container, NULL);
    return container->shown.pid != 0;
}

static bool check_ended(struct host *host, struct container *container)
{
    if (!has_exited(container->shim_fd))
        return false;
    waitid(P_PIDFD, (id_t)container->shim_fd, &(siginfo_t){0}, WEXITED | WNOHANG); /* Fails if adopted. */
    unwatch(host, &container->shim_fd);
    return container_settle(host, container);
}

/* True if that is the container's end. */
static bool check_spawned(struct host *host, struct container *container)
{
    struct spawned_shim shim;
    struct err err;
    int rc = spawner_hear(host->spawner_path, container->spawner_fd, &shim, &err);
    unwatch(host, &container->spawner_fd);
    if (rc == -ETIMEDOUT && container->asked_us >= host->forker.started_us)
        forker_dismiss(&host->forker);
    if (rc == 0 && launch_follow_shim(host, container, shim, &err) == 0) {
        ARRAY_FOREACH (owed, &container->owed_signals)
            container_tell_shim(container, owed->number, owed->value);
        ARRAY_FREE(&container->owed_signals);
        return false;
    }
    unwatch(host, &container->started_fd);
    reread(host, container);
    if (container->clearing || container->record.shim.pid) /* A shim did start, so something may have run. */
        return container_settle(host, container);
    struct attempt_end end = {.reason = END_NODE_FAULT, .exit_code = -1};
    text_copy(end.detail, sizeof end.detail, err.message);
    AUTO_CLOSE int fd = state_open_record(&host->state, container->shown.launch.id, 0);
    record_write_end(fd, &end);
    container->clearing = true; /* It has only an empty cgroup, and another shim would be as slow to come. */
    return container_settle(host, container);
}

void container_check_spawner(const struct container *container, int64_t now_us)
{
    if (container->spawner_fd >= 0 && now_us - container->asked_us >= SPAWNER_PATIENCE_S * INT64_C(1000000))
        spawner_give_up(container->spawner_fd);
}

void container_await_spawner(const struct host *host)
{
    int64_t until_ms = monotonic_us() / 1000 + SPAWNER_LAST_WAIT_MS;
    for (const struct container *container = host->containers; container; container = container->hh.next) {
        if (container->spawner_fd < 0)
            continue;
        int64_t left_ms = until_ms - monotonic_us() / 1000;
        poll(&(struct pollfd){.fd = container->spawner_fd, .events = POLLIN}, 1, (int)MAX(left_ms, 0));
        spawner_give_up(container->spawner_fd);
    }
}

int host_event_fd(const struct host *host)
{
    return host->event_fd;
}

bool host_next_event(struct host *host, struct host_event *event)
{
    for (struct epoll_event ready; epoll_wait(host->event_fd, &ready, 1, 0) == 1;) {
        struct container *container = ready.data.ptr;
        bool asking = container->spawner_fd >= 0;
        bool starting = !asking && container->started_fd >= 0;
        if ((asking ? check_spawned : starting ? check_started : check_ended)(host, container)) {
            *event = (struct host_event){starting ? HOST_STARTED : HOST_ENDED, &container->shown};
            return true;
        }
    }
    return false;
}

/* NULL if there is nothing to stop. */
static struct container *note_stop(struct host *host, struct attempt_id id, enum end_reason reason,
                                   const char *detail)
{
    INVARIANT(reason != END_NONE);
    struct container *container = container_find(host, id);
    if (!container || !container_is_live(container))
        return NULL;
    if (container->shown.stop_reason == END_NONE)
        container->shown.stopped_ms = monotonic_us() / 1000;
    container->shown.stop_reason = reason;
    overdraft_grant(host, container);
    struct record stop = {.container = container->shown};
    text_copy(stop.stop_detail, sizeof stop.stop_detail, detail ? detail : "");
    AUTO_CLOSE int fd = state_open_record(&host->state, id, 0);
    container->stop_unrecorded = record_write_stop(fd, &stop) < 0;
    text_copy(container->unrecorded_stop, sizeof container->unrecorded_stop, stop.stop_detail);
    return container->clearing ? NULL : container;
}

void host_warn(struct host *host, struct attempt_id id, enum end_reason reason, const char *detail)
{
    struct container *container = note_stop(host, id, reason, detail);
    if (!container)
        return;
    if (container->shown.launch.borrower) /* Enough to tidy up with, and still far below an owner. */
        cgroup_lift(&container->record.cgroup, SHARES_DEFAULT);
    container_tell_shim(container, SHIM_SIGNAL_WARN, 0);
}

void host_kill(struct host *host, struct attempt_id id, enum end_reason reason, const char *detail)
{
    struct container *container = note_stop(host, id, reason, detail);
    if (!container)
        return;
    /* The shim sees it through. The first blow is struck here, because the shim may have to wait for a CPU.
     */
    cgroup_lift(&container->record.cgroup, SHARES_MAX);
    cgroup_kill(&container->record.cgroup);
    container_tell_shim(container, SHIM_SIGNAL_KILL, 0);
    process_signal(container->shim_fd, SIGCONT);
}

void host_signal(struct host *host, struct attempt_id id, int signal)
{
    struct container *container = container_find(host, id);
    if (container && container_is_live(container) && !container->clearing)
        container_tell_shim(container, SHIM_SIGNAL_PASS, signal);
}

int host_set_time_limit(struct host *host, struct attempt_id id, int64_t time_limit_ms, struct err *err)
{
    struct container *container = container_find(host, id);
    if (!container || !container_is_live(container))
        return 0;
    container->shown.launch.terms.time_limit_ms = time_limit_ms;
    AUTO_CLOSE int fd = state_open_record(&host->state, id, 0);
    int rc = record_write_limit(fd, time_limit_ms);
    return rc < 0 ? err_set(err, rc, "record the time limit of %s: %s", record_name(id).text, strerror(-rc))
                  : 0;
}

void host_forget(struct host *host, struct attempt_id id)
{
    struct container *container = container_find(host, id);
    if (!container || container_is_live(container))
        return;
    output_keep(&host->state, id);
    state_remove_record(&host->state, id);
    container_destroy(host, container);
}
