/* The owner of agent.py's evictions. It connects to a Unix socket as tests/e2e/workload.c does. For each line
 * "BYTES PID..." it fills memory at up to 1 GiB/s, and answers with the seconds from its passing BYTES until
 * one of those processes has been sent SIGKILL. Then it frees the memory. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/host/clock.h"
#include "agent/host/kernel_file.h"
#include "agent/host/process.h"
#include "shared/units.h"

enum {
    STEP_BYTES = 256 * 1024,
    PAGE_BYTES = 4096,
    BEYOND_BYTES = 24 * 1024 * 1024, /* Less than one victim holds, and well short of the kernel's limit. */
    DOUBT_BYTES = 2 * 1024 * 1024,   /* The kernel updates memory.stat in batches. */
    LOOK_US = 200,
    PATIENCE_US = 10 * 1000 * 1000,
};

/* The signal stays pending for the process until it has been reaped. */
static bool any_is_killed(const pid_list *pids)
{
    ARRAY_FOREACH (pid, pids) {
        AUTO_FREE char *folder = xasprintf("/proc/%d", *pid);
        AUTO_FREE char *status = kernel_file_read(folder, "status");
        const char *pending = field_find(status, "ShdPnd");
        if (!pending || (strtoull(pending, NULL, 16) >> (SIGKILL - 1) & 1))
            return true;
    }
    return false;
}

static int64_t time_eviction_us(int64_t line_bytes, const pid_list *victims)
{
    int64_t size = line_bytes + BEYOND_BYTES, held = 0, crossed_us = 0;
    char *memory = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || madvise(memory, (size_t)size, MADV_NOHUGEPAGE) < 0)
        err(EXIT_FAILURE, "map memory");
    for (int64_t start_us = monotonic_us(); !crossed_us || !any_is_killed(victims);) {
        if (monotonic_us() - start_us > PATIENCE_US)
            errx(EXIT_FAILURE, "nobody was killed");
        if (held + STEP_BYTES > size || held > (monotonic_us() - start_us) * GIB / 1000000) {
            usleep(LOOK_US);
            continue;
        }
        if (held / STEP_BYTES == (line_bytes - DOUBT_BYTES) / STEP_BYTES && any_is_killed(victims))
            errx(EXIT_FAILURE, "a borrower was killed below the line");
        if (!crossed_us && held + STEP_BYTES > line_bytes)
            crossed_us = monotonic_us();
        for (int64_t end = held + STEP_BYTES; held < end; held += PAGE_BYTES)
            memory[held] = 1;
    }
    int64_t taken_us = monotonic_us() - crossed_us;
    munmap(memory, (size_t)size);
    return taken_us;
}

int main(int argc, char **argv)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argc == 2 ? argv[1] : "");
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        err(EXIT_FAILURE, "usage: bench_grower SOCKET");
    dprintf(fd, "%d 0 1\n", getpid());
    FILE *orders = fdopen(fd, "r");
    for (char line[4096], *rest; (rest = fgets(line, sizeof line, orders));) {
        int64_t line_bytes = column_next(&rest, FIELD_MAX);
        pid_list victims = {0};
        for (pid_t pid; (pid = (pid_t)column_next(&rest, INT32_MAX));)
            ARRAY_PUSH(&victims, pid);
        dprintf(fd, "%.6f\n", (double)time_eviction_us(line_bytes, &victims) / 1e6);
        ARRAY_FREE(&victims);
    }
    return 0;
}
