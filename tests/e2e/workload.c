/* A job that does as it is told, for tests and benchmarks.
 *
 * It connects to the Unix socket named by its argument, says "PID INDEX ATTEMPT", and answers each line of
 * `commands` with one line once that is done. It exits when the socket closes, so it cannot outlive a test.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum { MIB = 1 << 20, ORPHAN_LIFE_S = 600, REQUEST_US = 2000, THINK_US = 3000, REQUESTS_MAX = 100 * 1000 };
enum { REFUSED_FORK_PAUSE_US = 20 * 1000 };

struct workload {
    FILE *control;
    atomic_int spinners_wanted, spinners_started;
    long held_mib;
    int cache_fd;
};

static _Noreturn void fail(const char *what)
{
    perror(what);
    exit(99);
}

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void sleep_until(double monotonic_s)
{
    struct timespec until = {.tv_sec = (time_t)monotonic_s};
    until.tv_nsec = (long)((monotonic_s - (double)until.tv_sec) * 1e9);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

static void *spinner(void *argument)
{
    struct workload *self = argument;
    while (atomic_load(&self->spinners_wanted) > 0)
        continue;
    atomic_fetch_sub(&self->spinners_started, 1);
    return NULL;
}

/* "spin THREADS": keeps that many busy from now on; 0 stops them all. */
static double spin(struct workload *self, const double *arguments)
{
    int wanted = (int)arguments[0];
    atomic_store(&self->spinners_wanted, wanted);
    while (atomic_load(&self->spinners_started) < wanted) {
        pthread_t thread;
        atomic_fetch_add(&self->spinners_started, 1);
        if (pthread_create(&thread, NULL, spinner, self) != 0)
            fail("start a thread");
        pthread_detach(thread);
    }
    return wanted;
}

/* "grow MIB [MIB_PER_S]": until it holds that much in all. Answers the seconds that it took. */
static double grow(struct workload *self, const double *arguments)
{
    double start = seconds(CLOCK_MONOTONIC);
    for (int added = 1; self->held_mib < (long)arguments[0]; added++, self->held_mib++) {
        char *block =
            mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        if (block == MAP_FAILED)
            fail("map memory");
        for (long offset = 0, page = sysconf(_SC_PAGESIZE); offset < MIB; offset += page)
            block[offset] = 1;
        if (arguments[1] > 0)
            sleep_until(start + added / arguments[1]);
    }
    return seconds(CLOCK_MONOTONIC) - start;
}

/* "cache MIB": reads a file of that size in the current directory, leaving clean page cache. */
static double cache(struct workload *self, const double *arguments)
{
    static char block[MIB];
    if (self->cache_fd < 0) {
        /* All holes: reading them fills the cache with no dirty page and no wait for a disk. */
        char name[] = "cache-XXXXXX";
        self->cache_fd = mkstemp(name);
        if (self->cache_fd < 0 || unlink(name) < 0 ||
            ftruncate(self->cache_fd, (off_t)arguments[0] * MIB) < 0)
            fail("make a file");
    }
    for (off_t mib = 0; mib < (off_t)arguments[0]; mib++)
        if (pread(self->cache_fd, block, MIB, mib * MIB) != MIB)
            fail("read the file");
    return arguments[0];
}

/* "detach": leaves a daemon behind, which has its own session and ignores SIGTERM. Answers its pid. */
static double detach(struct workload *self, const double *arguments)
{
    (void)arguments;
    int ends[2];
    if (pipe(ends) < 0)
        fail("make a pipe");
    pid_t pid = fork();
    if (pid == 0) {
        signal(SIGTERM, SIG_IGN);
        close(fileno(self->control));
        if (daemon(1, 0) < 0)
            fail("become a daemon");
        pid = getpid();
        if (write(ends[1], &pid, sizeof pid) == sizeof pid)
            sleep(ORPHAN_LIFE_S);
        _exit(0);
    }
    close(ends[1]);
    if (read(ends[0], &pid, sizeof pid) != sizeof pid)
        fail("start a daemon");
    close(ends[0]);
    return pid;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* "probe REQUESTS": serves requests that each need 2 ms of CPU. Answers the p99 in seconds, from the moment
 * that a request is due, so that a late wake-up counts. */
static double probe(struct workload *self, const double *arguments)
{
    (void)self;
    static double latencies[REQUESTS_MAX];
    size_t count = (size_t)arguments[0];
    if (count < 1 || count > REQUESTS_MAX)
        return -1;
    for (size_t i = 0; i < count; i++) {
        double due = seconds(CLOCK_MONOTONIC) + THINK_US / 1e6;
        sleep_until(due);
        double done = seconds(CLOCK_THREAD_CPUTIME_ID) + REQUEST_US / 1e6;
        while (seconds(CLOCK_THREAD_CPUTIME_ID) < done)
            continue;
        latencies[i] = seconds(CLOCK_MONOTONIC) - due;
    }
    qsort(latencies, count, sizeof *latencies, compare_doubles);
    return latencies[(count - 1) * 99 / 100];
}

/* "ignore SIGNAL" */
static double ignore(struct workload *self, const double *arguments)
{
    (void)self;
    return signal((int)arguments[0], SIG_IGN) != SIG_ERR;
}

/* "multiply": starts processes that all fork without end. Only for a cgroup that limits them. */
static double multiply(struct workload *self, const double *arguments)
{
    (void)arguments;
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    close(fileno(self->control));
    for (double end = seconds(CLOCK_MONOTONIC) + ORPHAN_LIFE_S; seconds(CLOCK_MONOTONIC) < end;)
        if (fork() < 0)
            usleep(REFUSED_FORK_PAUSE_US);
    _exit(0);
}

/* "adjust SCORE": sets its own oom_score_adj. Answers whether the kernel let it. */
static double adjust(struct workload *self, const double *arguments)
{
    (void)self;
    int fd = open("/proc/self/oom_score_adj", O_WRONLY);
    int written = dprintf(fd, "%d", (int)arguments[0]);
    close(fd);
    return written > 0;
}

/* "ping": shows that it is alive and gets CPU. Answers the MiB that it holds. */
static double ping(struct workload *self, const double *arguments)
{
    (void)arguments;
    return (double)self->held_mib;
}

/* "exit CODE" */
static double leave(struct workload *self, const double *arguments)
{
    (void)self;
    exit((int)arguments[0]);
}

static const struct {
    const char *name;
    double (*run)(struct workload *self, const double *arguments);
} commands[] = {{"spin", spin},     {"grow", grow},     {"cache", cache}, {"detach", detach},
                {"probe", probe},   {"ignore", ignore}, {"ping", ping},   {"multiply", multiply},
                {"adjust", adjust}, {"exit", leave}};

static double run(struct workload *self, char *line)
{
    char *rest = NULL;
    const char *name = strtok_r(line, " \n", &rest);
    double arguments[2];
    for (size_t i = 0; i < 2; i++)
        arguments[i] = strtod(rest, &rest);
    for (size_t i = 0; name && i < sizeof commands / sizeof *commands; i++)
        if (strcmp(name, commands[i].name) == 0)
            return commands[i].run(self, arguments);
    errno = EINVAL;
    fail(line);
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "0";
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: workload SOCKET\n", stderr);
        return 2;
    }
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[1]);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        fail(argv[1]);
    static struct workload self = {.cache_fd = -1}; /* Its threads outlive main. */
    self.control = fdopen(fd, "r");
    dprintf(fd, "%d %s %s\n", getpid(), variable("SUBLET_INDEX"), variable("SUBLET_ATTEMPT"));
    char line[128];
    while (fgets(line, sizeof line, self.control))
        dprintf(fd, "%.9f\n", run(&self, line));
    return 0;
}
