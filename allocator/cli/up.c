/* sublet up: a cluster of one host and one user, with no configuration. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/describe.h"
#include "allocator/cli/local_cluster.h"
#include "allocator/cli/table.h"
#include "allocator/cli/waiting.h"

enum {
    AGENT_FLAG_COUNT = 9, /* The first ones below go to the agent as they are. */
    FAREWELL_TIMEOUT_MS = 2000,
    FAREWELL_JOBS_MAX = 10,
};

static const struct flag up_flags[] = {
    {"cpus", 0, "N", "Offer this many CPUs instead of the host's"},
    {"memory", 0, "SIZE", "Offer this much memory instead of the host's"},
    {"resource", 0, "NAME=N", "Offer a countable resource, such as gpu=1; may be repeated"},
    {"name", 0, "NAME", "The node's name (default: the host's)"},
    {"label", 0, "LABEL", "Label the node; may be repeated"},
    {"cgroup", 0, "MODE", "auto (the default), off, or the path of a cgroup to work beneath"},
    {"lend", 0, "MODE", "on (the default), off, or watch"},
    {"risk", 0, "PERCENT", "How often owners may grow into what was offered, such as 1%"},
    {"warmup", 0, "DURATION", "How long a new container counts for more than it uses, such as 60s"},
    {"config", 0, "FILE", "The allocator's configuration"},
    {"listen", 0, "ADDR:PORT", "For agents (default: 127.0.0.1:7420, or a free port)"},
    {"http", 0, "ADDR:PORT", "For HTTP (default: 127.0.0.1:7421, or a free port)"},
    {0},
};

/* Makes the folder and its parents. The descriptor returned keeps a second `up` out. */
static int claim_folder(char *folder, struct err *err)
{
    for (char *end = folder; *end;) {
        end = strchrnul(end + 1, '/');
        char separator = *end;
        *end = '\0';
        int rc = mkdir(folder, 0700) < 0 && errno != EEXIST ? err_errno(err, "make %s", folder) : 0;
        *end = separator;
        if (rc < 0)
            return rc;
    }
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd;
    close_indirect(&fd);
    if (errno == EWOULDBLOCK)
        return err_set(err, -EBUSY, "another 'sublet up' is already running with its state in %s", folder);
    return err_errno(err, "lock %s", folder);
}

static void greet(const struct local_cluster *cluster, bool json)
{
    AUTO_FREE char *http = xasprintf("http://%s", cluster->http);
    if (json) {
        AUTO_JSON cJSON *facts = cJSON_CreateObject();
        cJSON_AddStringToObject(facts, "url", cluster->url);
        cJSON_AddStringToObject(facts, "http", http);
        cJSON_AddStringToObject(facts, "listen", cluster->listen);
        cJSON_AddStringToObject(facts, "state", cluster->folder);
        cJSON_AddItemReferenceToObject(facts, "node", cluster->node);
        json_print(facts);
    } else {
        print_line(stdout, STYLE_BOLD, "Sublet is up.");
        print_line(stdout, STYLE_PLAIN, "  Node            %s: %s, isolation %s",
                   field_text(cluster->node, "name"), field_resources(cluster->node, "capacity").text,
                   field_text(cluster->node, "isolation"));
        print_line(stdout, STYLE_PLAIN, "  Status JSON     %s/v1/status", http);
        print_line(stdout, STYLE_PLAIN, "  State and logs  %s", cluster->folder);
        puts("In another terminal, try:  sublet run -- echo hello\nCtrl-C stops it.");
    }
    fflush(stdout);
    local_cluster_relay_warnings(cluster);
}

/* Returns 0 when asked to stop. */
static int serve(struct local_cluster *cluster, struct err *err)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    AUTO_CLOSE int child_fd = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
    int rc = child_fd < 0 ? err_errno(err, "watch the daemons") : 0;
    while (rc == 0) {
        interrupts_take(child_fd);
        rc = local_cluster_check(cluster, err);
        if (rc == 0)
            rc = wait_ready(child_fd, POLLIN, NO_DEADLINE, cluster->client.interrupt_fd, err);
    }
    return rc == -EINTR ? 0 : rc;
}

static cJSON *unfinished_jobs(struct client *client)
{
    client->interrupt_fd = -1;
    client->deadline_ms = monotonic_ms() + FAREWELL_TIMEOUT_MS;
    cJSON *answer = NULL;
    struct err ignored;
    if (client_list(client, "/v1/jobs?state=running,pending", "jobs", FAREWELL_JOBS_MAX, &answer, &ignored) ==
        0)
        return answer;
    cJSON_Delete(answer);
    return NULL;
}

static void say_farewell(const cJSON *answer)
{
    const cJSON *jobs = field(answer, "jobs");
    if (!jobs || !jobs->child) {
        note("stopped; %s", jobs ? "nothing is left running" : "jobs that were running keep running");
        return;
    }
    note("stopped; running containers keep running, and 'sublet up' takes these jobs over again:");
    const cJSON *job;
    cJSON_ArrayForEach (job, jobs) {
        AUTO_FREE char *command = describe_command(job);
        print_line(stderr, STYLE_PLAIN, "  job %s (%s): %s", field_text(job, "id"), describe_counts(job).text,
                   command);
    }
    if (field_is_set(answer, "next"))
        fputs("  and more\n", stderr);
}

static int up(struct invocation *call, struct err *err)
{
    AUTO_FREE char *folder = local_state_folder();
    if (!folder)
        return err_set(err, -ENOENT, "there is no home folder to keep the state in: set XDG_STATE_HOME");
    AUTO_CLOSE int lock_fd = claim_folder(folder, err);
    AUTO_CLOSE int interrupt_fd = lock_fd < 0 ? lock_fd : interrupts_catch(err);
    if (interrupt_fd < 0)
        return interrupt_fd;

    ARRAY(char *) agent_arguments = {0};
    ARRAY_FOREACH (given, &call->flags)
        for (size_t i = 0; i < AGENT_FLAG_COUNT; i++)
            if (given->flag == &up_flags[i])
                ARRAY_PUSH(&agent_arguments, xasprintf("--%s=%s", given->flag->name, given->value));
    ARRAY_PUSH(&agent_arguments, NULL);
    struct local_options options = {
        .folder = folder,
        .usual_ports = true,
        .listen = flag_value(call, "listen"),
        .http = flag_value(call, "http"),
        .config = flag_value(call, "config"),
        .agent_arguments = (const char *const *)agent_arguments.items,
        .interrupt_fd = interrupt_fd,
    };
    struct local_cluster cluster;
    int rc = local_cluster_start(&cluster, &options, err);
    ARRAY_FOREACH (argument, &agent_arguments)
        free(*argument);
    ARRAY_FREE(&agent_arguments);
    if (rc < 0) {
        local_cluster_stop(&cluster);
        return rc == -EINTR ? STATUS_OK : rc;
    }

    greet(&cluster, call->json);
    if (call->client.given_url)
        note("SUBLET_URL is set, and other commands will go there instead of here");
    rc = serve(&cluster, err);
    AUTO_JSON cJSON *left = unfinished_jobs(&cluster.client);
    local_cluster_stop(&cluster);
    say_farewell(left);
    return rc;
}

const struct subcommand up_command = {
    .name = "up",
    .summary = "Run a cluster of this one host, until Ctrl-C",
    .details =
        "Starts an allocator and an agent as you. Your other sublet commands then find them. The state is\n"
        "kept in $XDG_STATE_HOME/sublet, or ~/.local/state/sublet. Stopping leaves jobs running.",
    .flags = up_flags,
    .run = up,
};
