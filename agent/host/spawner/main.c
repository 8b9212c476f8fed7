/* sublet-spawner: the one lasting process of the containers' unit. It starts shims for the agent (spawn.h),
 * by path, so that an upgrade takes effect without restarting it. */
#include <libgen.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "agent/host/spawn.h"
#include "shared/log.h"

static const char usage[] =
    "Usage: sublet-spawner SOCKET\n"
    "Starts containers for `sublet-agent --spawner SOCKET`. SIGTERM kills them all.\n";

static void serve(int listener, int signal_fd, const char *shim_path)
{
    for (struct signalfd_siginfo info = {0}; info.ssi_signo != SIGTERM;) {
        struct pollfd fds[] = {{.fd = listener, .events = POLLIN}, {.fd = signal_fd, .events = POLLIN}};
        poll(fds, COUNT_OF(fds), -1);
        if (fds[0].revents)
            spawner_answer(listener, shim_path);
        if (read(signal_fd, &info, sizeof info) > 0)
            while (waitpid(-1, NULL, WNOHANG) > 0)
                continue;
    }
}

static int run(const char *socket_path, struct err *err)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return err_errno(err, "find the running program");
    AUTO_FREE char *shim_path = xasprintf("%s/sublet-shim", dirname(self));
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    AUTO_CLOSE int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    AUTO_CLOSE int listener =
        signal_fd < 0 ? err_errno(err, "watch signals") : spawner_listen(socket_path, err);
    if (listener < 0)
        return listener;
    sd_notify(0, "READY=1");
    serve(listener, signal_fd, shim_path);
    unlink(socket_path);
    /* A shim that saw its command die would record a failure. With no word from it, the container is lost,
     * and runs again. */
    process_signal_descendants(getpid(), SIGSTOP);
    process_signal_descendants(getpid(), SIGKILL);
    return 0;
}

int main(int argc, char **argv)
{
    const char *word = argc == 2 ? argv[1] : "-";
    if (strcmp(word, "--help") == 0 || strcmp(word, "--version") == 0) {
        fputs(strcmp(word, "--help") == 0 ? usage : "sublet-spawner " SUBLET_VERSION "\n", stdout);
        return EXIT_SUCCESS;
    }
    if (*word == '-') {
        fputs(usage, stderr);
        return 2;
    }
    struct err err;
    if (run(word, &err) == 0)
        return EXIT_SUCCESS;
    log_error("%s", err.message);
    return EXIT_FAILURE;
}
