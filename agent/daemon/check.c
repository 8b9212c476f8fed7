#include "agent/daemon/check.h"

#include <errno.h>
#include <libgen.h>
#include <stdarg.h>
#include <unistd.h>

#include "agent/daemon/daemon.h"
#include "agent/daemon/probe.h"
#include "agent/host/trial.h"
#include "shared/units.h"

enum verdict { FINE, LIMITED, FAILED, VERDICT_COUNT };

struct tally {
    int of[VERDICT_COUNT];
};

/* The remedy is shown unless all is fine. */
__attribute__((format(printf, 5, 6))) static void
say(struct tally *tally, enum verdict verdict, const char *topic, const char *remedy, const char *format, ...)
{
    static const char *const words[] = {"ok", "limited", "FAILED"};
    char finding[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(finding, sizeof finding, format, arguments);
    va_end(arguments);
    AUTO_FREE char *printable = text_printable(finding);
    printf("%-8s %-11s %s\n", words[verdict], topic, printable);
    if (verdict != FINE)
        printf("%-20s %s\n", "", remedy);
    fflush(stdout);
    tally->of[verdict]++;
}

static void say_either(struct tally *tally, bool fine, const char *topic, const char *good, const char *bad,
                       const char *remedy)
{
    say(tally, fine ? FINE : LIMITED, topic, remedy, "%s", fine ? good : bad);
}

static void check_cgroups(struct tally *tally, const struct host_trial *trial)
{
    static const char delegate[] = "Use the packaged unit, or run the agent as root or under "
                                   "'systemd-run --user --scope -p Delegate=yes'.";
    static const char controllers[] = "Mount the controller (v1), or set Delegate=yes on each unit above the "
                                      "agent's, such as user@.service (v2).";
    if (trial->mounted_version)
        say(tally, FINE, "cgroups", NULL, "version %d", trial->mounted_version);
    else
        say(tally, LIMITED, "cgroups", "Mount cgroup2 on /sys/fs/cgroup, and boot with cgroup_enable=memory.",
            "none with the memory controller is mounted");
    if (trial->facts.backend == HOST_NO_CGROUPS) {
        say(tally, LIMITED, "delegation", delegate, "%s", trial->facts.caveats);
        say(tally, LIMITED, "cpu.idle", "Mend the delegation first.", "of no use without cgroups");
        return;
    }
    AUTO_FREE char *pool = xstrdup(trial->facts.pool);
    say(tally, FINE, "delegation", NULL, "the kernel enforces memory limits, beneath %s", dirname(pool));
    say_either(tally, trial->limits_tasks, "pids", "a container's processes are limited",
               "no pids controller, so a container can fork without limit", controllers);
    if (!trial->shares_cpu)
        say(tally, LIMITED, "cpu.idle", controllers, "no cpu controller, so CPU is not shared by request");
    else
        say_either(tally, trial->has_idle_class, "cpu.idle", "borrowers get only the CPU that owners leave",
                   "missing, so borrowers get the least weight and delay owners slightly",
                   "Use Linux 5.15 or later.");
}

static void check_host(struct tally *tally, const struct agent_settings *settings)
{
    struct host_trial trial;
    struct err err;
    struct host_options options = agent_host_options(settings);
    if (host_try(&options, &trial, &err) < 0) {
        say(tally, FAILED, "host", "Mend that, or the setting that names it.", "%s", err.message);
        return;
    }
    say(tally, FINE, "host", NULL, "node %s, with %s CPUs and %s", settings->node.name,
        cpus_text(trial.facts.capacity.cpu_milli).text, size_text(trial.facts.capacity.memory_bytes).text);
    if (trial.facts.gpu_count > 0)
        say(tally, FINE, "GPUs", NULL, "%lld, named to containers in %s", (long long)trial.facts.gpu_count,
            trial.facts.gpu_variable);
    check_cgroups(tally, &trial);
    say_either(tally, trial.has_stalls, "PSI", "lending stops while the host stalls on memory",
               "missing, so the agent sees how much memory is used but not stalls on it",
               "Boot with psi=1, on a kernel built with CONFIG_PSI.");
    if (trial.swap_bytes == 0)
        say(tally, FINE, "swap", NULL, "none");
    else
        say(tally, trial.limits_swap ? FINE : LIMITED, "swap",
            "Run 'swapoff -a', or use cgroups and boot with swapaccount=1.", "%s, %s",
            size_text(trial.swap_bytes).text,
            trial.limits_swap ? "which containers are kept out of"
                              : "through which a container can pass its memory limit");
}

static void check_state(struct tally *tally, const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    char *existing = copy;
    while (strlen(existing) > 1 && access(existing, F_OK) < 0 && errno == ENOENT)
        existing = dirname(existing);
    AUTO_FREE char *inside = xasprintf("%s/.", existing);
    if (access(inside, W_OK | X_OK) == 0)
        say(tally, FINE, "state", NULL, "%s", path);
    else
        say(tally, FAILED, "state", "Use sudo, or name another folder with --state.", "%s: %s", existing,
            strerror(errno));
}

static void check_allocator(struct tally *tally, const struct agent_settings *settings)
{
    const char *invite = probe_advice(-EKEYREJECTED);
    if (!settings->allocator[0] || !settings->key_path[0]) {
        say(tally, FAILED, "allocator", invite, "%s is not set",
            settings->allocator[0] ? "key" : "allocator");
        return;
    }
    struct join_key join;
    struct key_pair identity;
    struct err err;
    int rc = join_key_read(settings->key_path, &join, &err);
    if (rc < 0) {
        say(tally, FAILED, "key", rc == -EACCES ? "Use sudo." : invite, "%s", err.message);
        return;
    }
    /* A node that has joined gets in by its own key, even after the join key was replaced. */
    if (agent_key_read(settings->state_path, &identity, &err) < 0)
        key_pair_generate(&identity);
    rc = probe_allocator(settings->allocator, &identity, &join, &err);
    if (rc < 0 && rc != -EKEYREJECTED) {
        say(tally, FAILED, "allocator", probe_advice(rc), "%s: %s", settings->allocator, err.message);
        return;
    }
    say(tally, FINE, "allocator", NULL, "%s answers, and speaks this agent's protocol", settings->allocator);
    say(tally, rc == 0 ? FINE : FAILED, "key", invite, "%s: %s", settings->key_path,
        rc == 0 ? "accepted" : err.message);
}

bool check_run(const struct agent_settings *settings)
{
    struct tally tally = {0};
    if (settings->config_path[0])
        say(&tally, FINE, "settings", NULL, "%s", settings->config_path);
    check_host(&tally, settings);
    if (settings->state_path[0])
        check_state(&tally, settings->state_path);
    check_allocator(&tally, settings);
    puts(tally.of[FAILED]    ? "\nThe agent would not work."
         : tally.of[LIMITED] ? "\nThe agent would work, with the limits above."
                             : "\nThe agent would work.");
    return tally.of[FAILED] == 0;
}
