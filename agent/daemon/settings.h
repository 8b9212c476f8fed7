/* What sublet-agent is told: defaults, then the configuration file, then flags. One table names them all. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "agent/core/agent.h"

/* What the packaged unit passes. */
#define SYSTEM_AGENT_CONFIG "/etc/sublet/agent.conf"
#define SYSTEM_AGENT_STATE "/var/lib/sublet/agent"
#define SYSTEM_SPAWNER "/run/sublet-containers/spawner.sock"

enum { AGENT_CONFIG_BYTES_MAX = 1024 * 1024 };

struct agent_settings {
    char config_path[PATH_MAX];
    char state_path[PATH_MAX];
    char allocator[PATH_MAX];
    char key_path[PATH_MAX];
    char cgroup[PATH_MAX];
    char spawner_path[PATH_MAX];
    char temp_path[PATH_MAX];
    char health_check[PATH_MAX];
    int64_t health_interval_ms, health_timeout_ms;
    char trace_path[PATH_MAX];
    int64_t trace_interval_ms, trace_bytes_max;
    bool allow_root;
    int64_t tasks_max;
    int64_t output_bytes_max;
    int64_t output_keep_ms;
    int64_t output_keep_bytes;
    struct resource_spec countables;
    struct node_description node; /* Without the countables. Zero CPU or memory is to be detected. */
    struct agent_policy policy;
    bool wants_check;               /* Then the allocator and the key may be missing. */
    bool wants_help, wants_version; /* Then nothing else was checked. */
};

struct setting;
typedef void flag_listener(void *context, const struct setting *setting, const char *value);

/* Only the flags, each of which the listener hears of. Moves the operands last, and returns the index of the
 * first. */
int agent_flags_read(int argc, char **argv, struct agent_settings *settings, flag_listener *listener,
                     void *context, struct err *err);
int agent_settings_read(int argc, char **argv, struct agent_settings *settings, struct err *err);
/* Lists in `names` the settings that differ and that a running agent cannot take up. */
void agent_settings_needing_restart(const struct agent_settings *before, const struct agent_settings *after,
                                    char *names, size_t size);
void agent_settings_print_help(FILE *out);
