#include "agent/daemon/join.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <spawn.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "agent/daemon/probe.h"
#include "proto/address.h"
#include "shared/file.h"

#define UNIT "sublet-agent.service"

static void take_flag(void *context, const struct setting *setting, const char *value)
{
    struct join_request *request = context;
    if (setting == setting_named("key"))
        request->key_path = value;
    else if (setting == setting_named("config"))
        request->config_path = value;
    else if (setting == setting_named("state"))
        request->state_path = value;
    else
        ARRAY_PUSH(&request->assignments, ((struct assignment){setting, value}));
}

int join_request_read(int argc, char **argv, struct join_request *request, struct err *err)
{
    *request = (struct join_request){.config_path = SYSTEM_AGENT_CONFIG, .state_path = SYSTEM_AGENT_STATE};
    struct agent_settings flags = {0};
    int first = agent_flags_read(argc, argv, &flags, take_flag, request, err);
    request->wants_help = flags.wants_help;
    request->wants_version = flags.wants_version;
    if (first < 0 || flags.wants_help || flags.wants_version)
        return first < 0 ? first : 0;
    if (flags.wants_check)
        return err_set(err, -EINVAL, "join checks the allocator by itself: leave out --check");
    if (first == argc || flags.allocator[0])
        return err_set(
            err, -EINVAL,
            "join takes the allocator's HOST:PORT as an argument: 'sublet invite' on the head node "
            "prints the whole command");
    request->addresses = argv + first;
    request->address_count = argc - first;
    int rc = 0;
    for (int i = first; i < argc && rc == 0; i++)
        rc = address_parse(argv[i], &(struct address){0}, err);
    return rc;
}

static int read_key(const char *path, struct join_key *key, struct err *err)
{
    if (path)
        return join_key_read(path, key, err);
    if (isatty(STDIN_FILENO))
        return err_set(err, -ENOKEY,
                       "join needs the key on standard input or in --key FILE: 'sublet invite' on the head "
                       "node prints the whole command");
    return join_key_read_stream(stdin, "standard input", key, err);
}

/* An agent must be able to start with what the file already holds. */
static int check_config(const struct join_request *request, struct err *err)
{
    if (access(request->config_path, F_OK) < 0)
        return 0;
    char *words[] = {"sublet-agent", "--check", "--config", (char *)request->config_path, NULL};
    struct agent_settings settings;
    return agent_settings_read(COUNT_OF(words) - 1, words, &settings, err);
}

static int find_allocator(const struct join_request *request, const struct join_key *key, const char **found,
                          struct err *err)
{
    struct key_pair stranger; /* A node that has joined before would get in with any key. */
    key_pair_generate(&stranger);
    int worst = -EHOSTUNREACH;
    for (int i = 0; i < request->address_count; i++) {
        *found = request->addresses[i];
        int rc = probe_allocator(*found, &stranger, key, err);
        if (rc == 0)
            return 0;
        fprintf(stderr, "sublet-agent: %s: %s\n", *found, err->message);
        worst = rc == -EHOSTUNREACH ? worst : rc;
    }
    return err_set(err, worst, "this host has not joined, and nothing was changed. %s", probe_advice(worst));
}

static int save(struct join_request *request, const char *allocator, const struct join_key *key,
                struct err *err)
{
    int rc = file_make_parents(request->config_path, 0755, err);
    if (rc < 0)
        return rc;
    AUTO_FREE char *config = xstrdup(request->config_path);
    AUTO_FREE char *folder = realpath(dirname(config), NULL);
    if (!folder)
        return err_errno(err, "cannot find the folder of %s", request->config_path);
    AUTO_FREE char *key_path = xasprintf("%s/join.key", folder);
    AUTO_FREE char *line = xasprintf("%s\n", join_key_text(key).text);
    ARRAY_PUSH(&request->assignments, ((struct assignment){setting_named("allocator"), allocator}));
    ARRAY_PUSH(&request->assignments, ((struct assignment){setting_named("key"), key_path}));
    if ((rc = file_replace(key_path, line, 0600, err)) == 0)
        rc = config_edit(request->config_path, request->assignments.items, request->assignments.count, err);
    request->assignments.count -= 2;
    if (rc == 0)
        printf("The allocator at %s accepts the key. Saved %s and %s.\n", allocator, request->config_path,
               key_path);
    return rc;
}

static bool systemctl(char *verb, bool silent)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDOUT_FILENO; silent && fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_WRONLY, 0);
    pid_t pid;
    int status = -1;
    char *words[] = {"systemctl", "--quiet", verb, UNIT, NULL};
    if (posix_spawnp(&pid, words[0], &actions, NULL, words, environ) == 0)
        waitpid(pid, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    return status == 0;
}

static int start_unit(struct err *err)
{
    if (!systemctl("enable", false) || !systemctl("restart", false))
        return err_set(err, -EIO, "systemd did not start the agent: see 'journalctl -u sublet-agent'");
    puts("The agent runs now, and at each boot. 'sublet nodes' on the head node should list this host;\n"
         "if not, 'journalctl -u sublet-agent' says why.");
    return 0;
}

static int become_agent(const struct join_request *request, struct err *err)
{
    printf("No systemd unit serves these files, so the agent runs in the foreground. To start it again:\n"
           "  sublet-agent --state %s --config %s\n",
           request->state_path, request->config_path);
    fflush(stdout);
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (self)
        execl(self, self, "--state", request->state_path, "--config", request->config_path, NULL);
    return err_errno(err, "cannot start the agent");
}

int join_run(struct join_request *request, struct err *err)
{
    struct join_key key;
    const char *allocator = NULL;
    int rc = read_key(request->key_path, &key, err);
    if (rc < 0 || (rc = check_config(request, err)) < 0 ||
        (rc = find_allocator(request, &key, &allocator, err)) < 0)
        return rc;
    rc = save(request, allocator, &key, err);
    if (rc == -EACCES && geteuid() != 0)
        text_append(err->message, sizeof err->message, "; use sudo, or name your own --config and --state");
    if (rc < 0)
        return rc;
    fflush(stdout);
    bool has_unit = strcmp(request->config_path, SYSTEM_AGENT_CONFIG) == 0 &&
                    strcmp(request->state_path, SYSTEM_AGENT_STATE) == 0 && sd_booted() > 0 &&
                    systemctl("cat", true);
    return has_unit ? start_unit(err) : become_agent(request, err);
}
