/* Taking over the containers of an earlier agent. */
#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/timerfd.h>

#include "agent/host/internal.h"
#include "agent/host/shim_contract.h"

enum { SHIM_WAIT_MS = 5000, SHIM_POLL_MS = 2, START_POLL_NS = 20 * 1000 * 1000 };

static bool shim_holds(int record_fd)
{
    if (flock(record_fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK;
    flock(record_fd, LOCK_UN);
    return false;
}

/* A pid counts only with the lock still held, the same boot and the same start time. */
static int read_record(struct host *host, struct attempt_id id, int *waited_ms, struct err *err)
{
    AUTO_CLOSE int fd = state_open_record(&host->state, id, 0);
    if (fd < 0)
        return err_errno(err, "open %s/%s", host->state.records, record_name(id).text);
    struct record record;
    int shim_fd = -1;
    for (;; *waited_ms += SHIM_POLL_MS) {
        bool held = shim_holds(fd);
        int rc = record_read(fd, id, &record, err);
        if (rc < 0)
            return err_wrap(err, rc, "%s", host->state.records);
        if (held && strcmp(record.boot_id, host->state.boot_id) == 0)
            shim_fd = process_pidfd_proven(record.shim.pid, record.shim.start_ticks);
        if (!held || shim_fd >= 0 || *waited_ms >= SHIM_WAIT_MS)
            break;
        record_free(&record); /* A shim has only just started, and is about to say who it is. */
        poll(NULL, 0, SHIM_POLL_MS);
    }
    struct container *container = container_add(host, &record);
    container->shim_fd = shim_fd;
    container->shim_pid = record.shim.pid;
    return 0;
}

static int by_launch_time(const struct container *a, const struct container *b)
{
    return (a->shown.launched_ms > b->shown.launched_ms) - (a->shown.launched_ms < b->shown.launched_ms);
}

int adopt_read_records(struct host *host, struct err *err)
{
    DIR *listing = opendir(host->state.records);
    if (!listing)
        return err_errno(err, "list %s", host->state.records);
    int rc = 0;
    int waited_ms = 0; /* In all: a stalled spawner holds the lock of every record that it was sent. */
    for (struct dirent *entry; rc == 0 && (entry = readdir(listing));) {
        struct attempt_id id;
        if (record_name_parse(entry->d_name, &id) && strcmp(entry->d_name, record_name(id).text) == 0)
            rc = read_record(host, id, &waited_ms, err);
    }
    closedir(listing);
    HASH_SORT(host->containers, by_launch_time);
    return rc;
}

static void adopt_running(struct host *host, struct container *container)
{
    container_watch(host, container, container->shim_fd);
    if (container->shown.pid == 0) { /* The pipe that would tell went with the last agent. */
        struct itimerspec often = {.it_interval.tv_nsec = START_POLL_NS, .it_value.tv_nsec = START_POLL_NS};
        container->started_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
        timerfd_settime(container->started_fd, 0, &often, NULL);
        container_watch(host, container, container->started_fd);
        container->pin_owed = true;
    }
    if (container->record.has_input) /* The last agent may have died before it could say so. */
        container_tell_shim(container, SHIM_SIGNAL_INPUT, 0);
    /* The last agent may have died in the middle of a change of class, or with a quota set. */
    container->class_checks_owed = 1;
    if (container->shown.stop_reason == END_NONE) {
        class_apply(host, &container->record.cgroup, &container->shown.launch, NULL);
        cgroup_set_quota(&container->record.cgroup, 0, NULL);
    }
}

void adopt_containers(struct host *host)
{
    for (struct container *container = host->containers; container; container = container->hh.next) {
        class_count_owner(host, &container->shown.launch, 1);
        container->shown.launch.gpus = gpu_list_find(&host->machine.gpus, container->record.gpu_names);
        if (container->shim_fd >= 0)
            adopt_running(host, container);
        else
            container_settle(host, container);
    }
}
