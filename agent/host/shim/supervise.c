/* The shim is a subreaper, so every process of the container stays beneath it, whatever session it moves to.
 * It therefore has no children exactly when the container has no processes. */
#include "agent/host/shim/supervise.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/host/clock.h"
#include "agent/host/shim/clear.h"
#include "agent/host/shim/command.h"
#include "agent/host/shim/feed.h"
#include "agent/host/shim/oom.h"
#include "agent/host/shim/relay.h"
#include "agent/host/shim_contract.h"

enum {
    STRIKE_INTERVAL_MS = 20,
    STRIKES_BY_CGROUP_ALONE = 10, /* After that, a process of root's may have left the cgroup. */
};

struct shim {
    const struct record *record;
    pid_t command; /* 0 once reaped. */
    int signal_fd;
    int failure_fd; /* -1 once the command has started, or failed to. */
    struct relay relay;
    struct feed feed;
    struct oom oom;
    bool killing;
    bool ordered; /* By the agent, which has struck already. */
    int strikes;
    int64_t strike_at_us;
    struct attempt_end end;
};

static int open_pipe(int *read_end, int *write_end, struct err *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0)
        return err_errno(err, "make a pipe");
    *read_end = ends[0];
    *write_end = ends[1];
    return 0;
}

static int open_feed(struct feed *feed, struct attempt_id id, int *read_end, struct err *err)
{
    int ends[2];
    AUTO_FREE char *path = xasprintf("%s" SUFFIX_INPUT, record_name(id).text);
    feed->ring = openat(SHIM_FD_FOLDER, path, O_RDWR | O_CLOEXEC);
    if (feed->ring < 0)
        return err_errno(err, "open %s", path);
    if (pipe2(ends, O_CLOEXEC) < 0 || fcntl(ends[1], F_SETFL, O_NONBLOCK) < 0)
        return err_errno(err, "make a pipe");
    *read_end = ends[0];
    feed->pipe = ends[1];
    return 0;
}

static int start(struct shim *shim, struct err *err)
{
    sigset_t all;
    sigfillset(&all);
    shim->signal_fd = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    if (shim->signal_fd < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return err_errno(err, "set up the shim");
    struct command_fds fds = {.input = -1};
    int rc = shim->record->has_input
                 ? open_feed(&shim->feed, shim->record->container.launch.id, &fds.input, err)
                 : 0;
    if (rc < 0 || (rc = oom_open(&shim->oom, shim->record, err)) < 0 ||
        (rc = open_pipe(&shim->relay.streams[0].pipe, &fds.output[0], err)) < 0 ||
        (rc = open_pipe(&shim->relay.streams[1].pipe, &fds.output[1], err)) < 0 ||
        (rc = open_pipe(&shim->failure_fd, &fds.failure, err)) < 0)
        return rc;
    shim->command = fork();
    if (shim->command < 0)
        return err_errno(err, "fork");
    if (shim->command == 0)
        command_run(shim->record, fds);
    close_indirect(&fds.input);
    close(fds.output[0]);
    close(fds.output[1]);
    close(fds.failure);
    close(SHIM_FD_PROGRAM);
    return 0;
}

static void learn_of_start(struct shim *shim)
{
    struct attempt_end failure;
    ssize_t length = read(shim->failure_fd, &failure, sizeof failure);
    if (length < 0)
        return;
    if (length == sizeof failure &&
        (failure.reason == END_LAUNCH_FAILED || failure.reason == END_NODE_FAULT)) {
        failure.detail[DETAIL_SIZE - 1] = '\0';
        shim->end = failure;
    } else {
        record_write_started(SHIM_FD_RECORD, shim->command);
    }
    close(shim->failure_fd);
    shim->failure_fd = -1;
    close(SHIM_FD_STARTED);
}

static void note_exit(struct shim *shim, int status)
{
    learn_of_start(shim);
    shim->command = 0;
    shim->killing = true;
    if (shim->end.reason != END_NONE)
        return;
    shim->end.reason = END_EXITED;
    shim->end.exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (WIFSIGNALED(status))
        text_format(shim->end.detail, sizeof shim->end.detail, "killed by signal %d (%s)", WTERMSIG(status),
                    strsignal(WTERMSIG(status)));
}

/* False once there are no children. */
static bool reap(struct shim *shim)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
        if (pid == shim->command)
            note_exit(shim, status);
    return pid == 0;
}

static void signal_all(const struct shim *shim, int signal)
{
    if (shim->failure_fd >= 0) /* It may not be in the cgroup yet. */
        kill(shim->command, signal);
    else if (shim->record->cgroup.version)
        cgroup_signal(&shim->record->cgroup, signal);
    else
        process_signal_descendants(getpid(), signal);
}

static void read_signals(struct shim *shim)
{
    int warning = shim->record->container.launch.terms.warn_signal;
    for (struct signalfd_siginfo info; read(shim->signal_fd, &info, sizeof info) > 0;) {
        if (info.ssi_signo == SHIM_SIGNAL_KILL)
            shim->killing = shim->ordered = true;
        if (info.ssi_signo == SHIM_SIGNAL_WARN && !shim->killing) {
            clear_lift_descendants(shim->record);
            signal_all(shim, warning ? warning : SIGTERM);
            signal_all(shim, SIGCONT);
        }
        if (info.ssi_signo == SHIM_SIGNAL_PASS && !shim->killing)
            signal_all(shim, info.ssi_int);
        if (info.ssi_signo == SHIM_SIGNAL_INPUT)
            feed_copy(&shim->feed);
    }
}

static void strike(struct shim *shim)
{
    if (monotonic_us() < shim->strike_at_us)
        return;
    shim->strike_at_us = monotonic_us() + STRIKE_INTERVAL_MS * 1000;
    if (!shim->ordered && oom_is_unsettled(&shim->oom)) { /* Stopped, they stay in the kernel's sight. */
        cgroup_signal(&shim->record->cgroup, SIGSTOP);
        cgroup_lift(&shim->record->cgroup, SHARES_MAX);
        return;
    }
    if (shim->command > 0) { /* Not reaped, so the number is still its own, and its group's. */
        cgroup_lift(&shim->record->cgroup, SHARES_MAX);
        kill(-shim->command, SIGKILL);
        kill(shim->command, SIGKILL);
    }
    clear_strike(shim->record, !shim->record->cgroup.version || ++shim->strikes > STRIKES_BY_CGROUP_ALONE);
}

static void wait_for_news(struct shim *shim)
{
    enum { SIGNALS, FAILURE, OOM, INPUT, OUTPUT };
    struct pollfd fds[] = {
        [SIGNALS] = {.fd = shim->signal_fd, .events = POLLIN},
        [FAILURE] = {.fd = shim->failure_fd, .events = POLLIN},
        [OOM] = {.fd = shim->killing ? -1 : shim->oom.watch.fd, .events = shim->oom.watch.poll_events},
        [INPUT] = {.fd = shim->feed.pipe, .events = shim->feed.waiting ? POLLOUT : 0},
        [OUTPUT] = {.fd = shim->relay.streams[0].pipe, .events = POLLIN},
        [OUTPUT + 1] = {.fd = shim->relay.streams[1].pipe, .events = POLLIN},
    };
    poll(fds, COUNT_OF(fds), shim->killing ? STRIKE_INTERVAL_MS : oom_timeout_ms(&shim->oom));
    if (fds[FAILURE].revents)
        learn_of_start(shim);
    if (fds[INPUT].revents & POLLERR)
        feed_close(&shim->feed);
    else if (fds[INPUT].revents)
        feed_copy(&shim->feed);
    if (fds[SIGNALS].revents)
        read_signals(shim);
    if (!shim->killing && oom_check(&shim->oom, fds[OOM].revents != 0))
        shim->killing =
            true; /* A container that has lost a process is of no use, and v1 kills only the one. */
    for (size_t i = 0; i < 2; i++)
        if (fds[OUTPUT + i].revents)
            relay_copy(&shim->relay, &shim->relay.streams[i]);
}

void supervise(const struct record *record)
{
    struct shim shim = {
        .record = record,
        .feed.pipe = -1,
        .relay = {.bytes_max = record->output_bytes_max, .streams = {{.file = -1}, {.file = -1}}},
    };
    struct record_name name = record_name(record->container.launch.id);
    for (size_t i = 0; i < 2; i++)
        text_format(shim.relay.streams[i].name, sizeof shim.relay.streams[i].name, "%s%s", name.text,
                    i ? SUFFIX_STDERR : SUFFIX_STDOUT);
    struct err err;
    if (start(&shim, &err) < 0) {
        shim.end = (struct attempt_end){.reason = END_NODE_FAULT, .exit_code = -1};
        text_format(shim.end.detail, sizeof shim.end.detail, "cannot %s", err.message);
    } else {
        while (reap(&shim)) {
            if (shim.killing)
                strike(&shim);
            wait_for_news(&shim);
        }
        relay_finish(&shim.relay);
        clear_take_totals(record, &shim.end);
        oom_explain(&shim.oom, &shim.end);
        clear_discount_cache(record, &shim.end);
    }
    record_write_end(SHIM_FD_RECORD, &shim.end);
    clear_remains(record);
}
