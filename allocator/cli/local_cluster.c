/* Starting, watching and stopping the two daemons. They are in sessions of their own, so that Ctrl-C reaches
 * only us and we choose the order of stopping; the kernel stops them if we are killed. */
#include "allocator/cli/local_cluster.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "allocator/cli/terminal.h"
#include "allocator/cli/waiting.h"
#include "shared/array.h"
#include "shared/text.h"

enum {
    USUAL_LISTEN_PORT = 7420,
    USUAL_HTTP_PORT = 7421,
    START_TIMEOUT_MS = 30000,
    STOP_TIMEOUT_MS = 10000,
    CHECK_INTERVAL_MS = 10,
};

static const char *const daemon_names[LOCAL_DAEMON_COUNT] = {"allocator", "agent"};

char *own_program(struct err *err)
{
    char *path = realpath("/proc/self/exe", NULL);
    if (!path)
        err_errno(err, "find this program's file");
    return path;
}

static char *log_path(const struct local_cluster *cluster, enum local_daemon daemon)
{
    return xasprintf("%s/%s.log", cluster->folder, daemon_names[daemon]);
}

/* Returns a socket that keeps the port from being chosen twice. */
static int reserve_port(uint16_t preferred, char *address, struct err *err)
{
    struct sockaddr_in loopback = {
        .sin_family = AF_INET, .sin_port = htons(preferred), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return err_errno(err, "open a socket");
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    int rc = bind(fd, (struct sockaddr *)&loopback, sizeof loopback);
    if (rc < 0) {
        loopback.sin_port = 0;
        rc = bind(fd, (struct sockaddr *)&loopback, sizeof loopback);
    }
    if (rc < 0 || getsockname(fd, (struct sockaddr *)&loopback, &(socklen_t){sizeof loopback}) < 0) {
        close_indirect(&fd);
        return err_errno(err, "find a free port on 127.0.0.1");
    }
    text_format(address, HOST_SIZE, "127.0.0.1:%d", ntohs(loopback.sin_port));
    return fd;
}

static int choose_addresses(struct local_cluster *cluster, const struct local_options *options,
                            struct err *err)
{
    AUTO_CLOSE int listen_fd =
        reserve_port(options->usual_ports ? USUAL_LISTEN_PORT : 0, cluster->listen, err);
    if (listen_fd < 0)
        return listen_fd;
    AUTO_CLOSE int http_fd = reserve_port(options->usual_ports ? USUAL_HTTP_PORT : 0, cluster->http, err);
    if (options->listen)
        text_copy(cluster->listen, sizeof cluster->listen, options->listen);
    if (options->http)
        text_copy(cluster->http, sizeof cluster->http, options->http);
    return http_fd < 0 ? http_fd : 0;
}

static _Noreturn void become_daemon(pid_t parent, int log_fd, const char *const *argv)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    setsid();
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent &&
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
        dup2(log_fd, STDOUT_FILENO) >= 0 && dup2(log_fd, STDERR_FILENO) >= 0)
        execv(argv[0], (char *const *)argv);
    dprintf(log_fd, "run %s: %s\n", argv[0], strerror(errno));
    _exit(127);
}

static int check_installed(struct err *err)
{
    AUTO_FREE char *self = own_program(err);
    if (!self)
        return -ENOENT;
    const char *folder = dirname(self);
    char missing[ERR_MESSAGE_MAX] = "";
    int count = 0;
    for (enum local_daemon daemon = 0; daemon < LOCAL_DAEMON_COUNT; daemon++) {
        AUTO_FREE char *program = xasprintf("%s/sublet-%s", folder, daemon_names[daemon]);
        if (access(program, F_OK) < 0 && errno == ENOENT)
            text_append(missing, sizeof missing, "%ssublet-%s", count++ ? " and " : "", daemon_names[daemon]);
    }
    if (count == 0)
        return 0;
    return err_set(err, -ENOENT, "this needs both daemons in %s: install the package%s %s", folder,
                   count > 1 ? "s" : "", missing);
}

/* Both lists end with NULL. */
static int spawn(struct local_cluster *cluster, enum local_daemon daemon, const char *const *arguments,
                 const char *const *more_arguments, struct err *err)
{
    AUTO_FREE char *self = own_program(err);
    if (!self)
        return -ENOENT;
    AUTO_FREE char *program = xasprintf("%s/sublet-%s", dirname(self), daemon_names[daemon]);
    AUTO_FREE char *state = xasprintf("--state=%s/%s", cluster->folder, daemon_names[daemon]);
    AUTO_FREE char *log = log_path(cluster, daemon);
    AUTO_CLOSE int log_fd = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    if (log_fd < 0)
        return err_errno(err, "open %s", log);

    ARRAY(const char *) argv = {0};
    ARRAY_PUSH(&argv, program);
    ARRAY_PUSH(&argv, state);
    for (; *arguments; arguments++)
        ARRAY_PUSH(&argv, *arguments);
    for (; *more_arguments; more_arguments++)
        ARRAY_PUSH(&argv, *more_arguments);
    ARRAY_PUSH(&argv, NULL);
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        become_daemon(parent, log_fd, argv.items);
    int rc = pid < 0 ? err_errno(err, "start %s", program) : 0;
    cluster->pids[daemon] = pid < 0 ? 0 : pid;
    ARRAY_FREE(&argv);
    return rc;
}

/* Calls `visit` with each line of a daemon's log. */
static void read_log(const struct local_cluster *cluster, enum local_daemon daemon,
                     void (*visit)(const char *line, char *kept), char *kept)
{
    AUTO_FREE char *path = log_path(cluster, daemon);
    FILE *log = fopen(path, "re");
    if (!log)
        return;
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; getline(&line, &size, log) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        visit(line, kept);
    }
    fclose(log);
}

/* A usage error ends with a pointer to --help, which is not the cause. */
static void keep_cause(const char *line, char *kept)
{
    if (*line && (!*kept || !strstr(line, "--help")))
        text_copy(kept, ERR_MESSAGE_MAX, line);
}

static void relay_warning(const char *line, char *kept)
{
    (void)kept;
    const char *warning = strstr(line, " warning");
    if (warning)
        note("%s", warning + 1);
}

void local_cluster_relay_warnings(const struct local_cluster *cluster)
{
    for (enum local_daemon daemon = 0; daemon < LOCAL_DAEMON_COUNT; daemon++)
        read_log(cluster, daemon, relay_warning, NULL);
}

int local_cluster_check(struct local_cluster *cluster, struct err *err)
{
    for (enum local_daemon daemon = 0; daemon < LOCAL_DAEMON_COUNT; daemon++) {
        int status;
        if (!cluster->pids[daemon] || waitpid(cluster->pids[daemon], &status, WNOHANG) <= 0)
            continue;
        cluster->pids[daemon] = 0;
        if (WIFSIGNALED(status))
            return err_set(err, -ECHILD, "the %s died: %s", daemon_names[daemon],
                           strsignal(WTERMSIG(status)));
        char cause[ERR_MESSAGE_MAX] = "";
        read_log(cluster, daemon, keep_cause, cause);
        return err_set(err, -ECHILD, "the %s stopped: %s", daemon_names[daemon], cause);
    }
    return 0;
}

static bool take_connected_node(struct local_cluster *cluster, const cJSON *answer)
{
    const cJSON *nodes = field(answer, "nodes");
    const cJSON *node;
    cJSON_ArrayForEach (node, nodes) {
        if (cJSON_IsTrue(field(node, "connected"))) {
            cluster->node = cJSON_Duplicate(node, true);
            return true;
        }
    }
    return false;
}

static int await_ready(struct local_cluster *cluster, enum local_daemon daemon, struct err *err)
{
    int64_t deadline_ms = monotonic_ms() + START_TIMEOUT_MS;
    while (monotonic_ms() < deadline_ms) {
        AUTO_JSON cJSON *answer = NULL;
        int rc = client_get(&cluster->client, "/v1/nodes", &answer, err);
        if (rc == 0 && (daemon == LOCAL_ALLOCATOR || take_connected_node(cluster, answer)))
            return local_cluster_check(cluster, err);
        rc = pause_ms(CHECK_INTERVAL_MS, cluster->client.interrupt_fd, err);
        if (rc == 0)
            rc = local_cluster_check(cluster, err);
        if (rc < 0)
            return rc;
    }
    char cause[ERR_MESSAGE_MAX] = "";
    read_log(cluster, daemon, keep_cause, cause);
    return err_set(err, -ETIMEDOUT, "the %s was not ready after %d s; it last said: %s", daemon_names[daemon],
                   START_TIMEOUT_MS / 1000, cause);
}

static int start_agent(struct local_cluster *cluster, const char *const *arguments, struct err *err)
{
    AUTO_FREE char *key = xasprintf("%s/allocator/join.key", cluster->folder);
    const char *const joining[] = {
        "--allocator", cluster->listen, "--key", key, geteuid() == 0 ? "--allow-root" : NULL, NULL};
    return spawn(cluster, LOCAL_AGENT, joining, arguments, err);
}

int local_cluster_start(struct local_cluster *cluster, const struct local_options *options, struct err *err)
{
    *cluster = (struct local_cluster){.folder = options->folder};
    text_format(cluster->url, sizeof cluster->url, "unix:%s/" LOCAL_SOCKET, options->folder);
    client_init(&cluster->client, cluster->url, NULL);
    cluster->client.interrupt_fd = options->interrupt_fd;
    signal(SIGCHLD, SIG_DFL); /* If it were inherited as ignored, waitpid would never report an exit. */

    const char *const addresses[] = {"--listen", cluster->listen, "--http", cluster->http, NULL};
    const char *const config[] = {options->config ? "--config" : NULL, options->config, NULL};
    int rc = check_installed(err);
    if (rc == 0)
        rc = choose_addresses(cluster, options, err);
    if (rc == 0)
        rc = spawn(cluster, LOCAL_ALLOCATOR, addresses, config, err);
    if (rc == 0)
        rc = await_ready(cluster, LOCAL_ALLOCATOR, err);
    if (rc == 0)
        rc = start_agent(cluster, options->agent_arguments, err);
    if (rc == 0)
        rc = await_ready(cluster, LOCAL_AGENT, err);
    return rc;
}

static void stop_daemon(struct local_cluster *cluster, enum local_daemon daemon)
{
    pid_t pid = cluster->pids[daemon];
    if (!pid)
        return;
    cluster->pids[daemon] = 0;
    kill(pid, SIGTERM);
    for (int64_t deadline_ms = monotonic_ms() + STOP_TIMEOUT_MS; monotonic_ms() < deadline_ms;) {
        if (waitpid(pid, NULL, WNOHANG) != 0)
            return;
        pause_ms(CHECK_INTERVAL_MS, -1, &(struct err){""});
    }
    note("the %s did not stop within %d s, so it was killed", daemon_names[daemon], STOP_TIMEOUT_MS / 1000);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

int local_cluster_restart_agent(struct local_cluster *cluster, const char *const *arguments, struct err *err)
{
    stop_daemon(cluster, LOCAL_AGENT);
    return start_agent(cluster, arguments, err);
}

void local_cluster_stop(struct local_cluster *cluster)
{
    client_close(&cluster->client);
    stop_daemon(cluster, LOCAL_AGENT);
    stop_daemon(cluster, LOCAL_ALLOCATOR);
    cJSON_Delete(cluster->node);
    cluster->node = NULL;
}
