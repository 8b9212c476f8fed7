/* Blocking with a deadline. Signals arrive through a signalfd, so none is missed between two waits. */
#include "allocator/cli/waiting.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

int64_t monotonic_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

int interrupts_catch(struct err *err)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    /* A blocked signal is queued even if it is ignored, which would defeat nohup. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return fd < 0 ? err_errno(err, "catch signals") : fd;
}

int interrupts_take(int interrupt_fd)
{
    struct signalfd_siginfo info;
    return read(interrupt_fd, &info, sizeof info) == (ssize_t)sizeof info ? (int)info.ssi_signo : 0;
}

int wait_ready(int fd, short events, int64_t deadline_ms, int interrupt_fd, struct err *err)
{
    for (;;) {
        struct pollfd watched[] = {{.fd = interrupt_fd, .events = POLLIN}, {.fd = fd, .events = events}};
        int64_t left_ms = deadline_ms - monotonic_ms();
        if (poll(watched, 2, (int)MIN(MAX(left_ms, 0), INT_MAX)) < 0 && errno != EINTR)
            return err_errno(err, "poll");
        if (watched[0].revents)
            return err_set(err, -EINTR, "interrupted");
        if (watched[1].revents)
            return 0;
        if (left_ms <= 0)
            return err_set(err, -ETIMEDOUT, "no answer in time");
    }
}

int pause_ms(int64_t ms, int interrupt_fd, struct err *err)
{
    int rc = wait_ready(-1, 0, monotonic_ms() + ms, interrupt_fd, err);
    return rc == -ETIMEDOUT ? 0 : rc;
}
