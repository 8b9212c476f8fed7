#include "agent/daemon/setting_table.h"

#include <errno.h>
#include <strings.h>

#include "proto/address.h"
#include "shared/units.h"

#define NODE_BYTES_MIN (16 * MIB)
#define TRACE_BYTES_MIN 1024
#define RATIO_MIN 0.01
#define RATIO_MAX 1000.0

static int parse_path(const char *text, void *field, struct err *err)
{
    if (!text[0] || strlen(text) >= PATH_MAX)
        return err_set(err, -EINVAL, "it must have 1 to %d characters", PATH_MAX - 1);
    strncpy(field, text, PATH_MAX - 1); /* Pads with zeros, so that fields compare as memory. */
    return 0;
}

static int parse_address(const char *text, void *field, struct err *err)
{
    int rc = address_parse(text, &(struct address){0}, err);
    return rc < 0 ? rc : parse_path(text, field, err);
}

static int parse_cgroup(const char *text, void *field, struct err *err)
{
    if (strcasecmp(text, "auto") == 0)
        return parse_path("auto", field, err);
    if (strcasecmp(text, "off") == 0)
        return parse_path("off", field, err);
    if (text[0] != '/')
        return err_set(err, -EINVAL, "'%s' is not auto, off or the absolute path of a cgroup", text);
    return parse_path(text, field, err);
}

static int parse_name(const char *text, void *field, struct err *err)
{
    if (!text_is_name(text, NAME_SIZE))
        return err_set(err, -EINVAL,
                       "'%s' is not a name: use up to %d letters, digits, '.', '_' or '-', starting with a "
                       "letter or digit",
                       text, NAME_SIZE - 1);
    strncpy(field, text, NAME_SIZE - 1);
    return 0;
}

static int parse_label(const char *text, void *field, struct err *err)
{
    struct label_list *labels = field;
    for (size_t i = 0; i < labels->count; i++)
        if (strcmp(labels->names[i], text) == 0)
            return 0;
    if (labels->count == NODE_LABELS_MAX)
        return err_set(err, -E2BIG, "more than the limit of %d labels", NODE_LABELS_MAX);
    int rc = parse_name(text, labels->names[labels->count], err);
    labels->count += rc == 0;
    return rc;
}

static int parse_resource(const char *text, void *field, struct err *err)
{

    const char *equals = strchr(text, '=');
    if (!equals)
        return err_set(err, -EINVAL, "'%s' is not NAME=N, like gpu=2", text);
    AUTO_FREE char *name = xasprintf("%.*s", (int)(equals - text), text);
    int64_t count;
    int rc = integer_parse(equals + 1, 0, COUNT_MAX, &count, err);
    return rc < 0 ? err_wrap(err, rc, "%s", name) : resource_spec_set(field, name, count, err);
}

static int parse_cpus(const char *text, void *field, struct err *err)
{
    int rc = cpus_parse(text, field, err);
    return rc == 0 && *(int64_t *)field == 0 ? err_set(err, -ERANGE, "a node needs more than 0 CPUs") : rc;
}

static int parse_memory(const char *text, void *field, struct err *err)
{
    int rc = size_parse(text, field, err);
    if (rc == 0 && *(int64_t *)field < NODE_BYTES_MIN)
        return err_set(err, -ERANGE, "a node needs at least %s", size_text(NODE_BYTES_MIN).text);
    return rc;
}

static int parse_size(const char *text, void *field, struct err *err)
{
    int rc = size_parse(text, field, err);
    return rc == 0 && *(int64_t *)field == 0 ? err_set(err, -ERANGE, "it must be more than 0") : rc;
}

static int parse_duration(const char *text, void *field, struct err *err)
{
    return duration_parse(text, field, err);
}

static int parse_period(const char *text, void *field, struct err *err)
{
    int rc = duration_parse(text, field, err);
    return rc == 0 && *(int64_t *)field == 0 ? err_set(err, -ERANGE, "it must be more than 0") : rc;
}

static int parse_trace_interval(const char *text, void *field, struct err *err)
{
    int rc = duration_parse(text, field, err);
    return rc == 0 && *(int64_t *)field < 1000 ? err_set(err, -ERANGE, "it must be at least 1s") : rc;
}

static int parse_trace_size(const char *text, void *field, struct err *err)
{
    int rc = size_parse(text, field, err);
    if (rc == 0 && *(int64_t *)field < TRACE_BYTES_MIN)
        return err_set(err, -ERANGE, "it must be at least %s", size_text(TRACE_BYTES_MIN).text);
    return rc;
}

static int parse_count(const char *text, void *field, struct err *err)
{
    return integer_parse(text, 1, 4 * 1024 * 1024 /* The kernel's most pids. */, field, err);
}

static int parse_switch(const char *text, void *field, struct err *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *(bool *)field = i % 2;
            return 0;
        }
    }
    return err_set(err, -EINVAL, "'%s' is not true or false", text);
}

static int parse_lend(const char *text, void *field, struct err *err)
{
    for (enum lend_mode mode = 0; mode < LEND_MODE_COUNT; mode++) {
        if (strcasecmp(text, lend_mode_names[mode]) == 0) {
            *(enum lend_mode *)field = mode;
            return 0;
        }
    }
    return err_set(err, -EINVAL, "'%s' is not on, off or watch", text);
}

static int parse_risk(const char *text, void *field, struct err *err)
{
    return risk_parse(text, field, err);
}

static int parse_ratio(const char *text, void *field, struct err *err)
{
    char *end;
    double ratio = strtod(text, &end);
    if (*end || !(ratio >= RATIO_MIN && ratio <= RATIO_MAX))
        return err_set(err, -EINVAL, "'%s' is not a number from %g to %g", text, RATIO_MIN, RATIO_MAX);
    *(int64_t *)field = (int64_t)((1000 * ratio + 5) / 10);
    return 0;
}

#define FIELD(member) offsetof(struct agent_settings, member), sizeof(((struct agent_settings *)0)->member)

const struct setting agent_setting_table[SETTING_COUNT] = {
    {"state", "DIR", parse_path, FIELD(state_path), .help = "where to keep records and output (required)"},
    {"allocator", "HOST:PORT", parse_address, FIELD(allocator),
     .help = "the allocator's --listen address (required)"},
    {"key", "FILE", parse_path, FIELD(key_path), .help = "a copy of the allocator's join.key (required)"},
    {"config", "FILE", parse_path, FIELD(config_path), .help = "these settings as a file; flags win",
     .flag_only = true},
    {"name", "NAME", parse_name, FIELD(node.name), .help = "the node's name (the host name)"},
    {"cpus", "N", parse_cpus, FIELD(node.capacity.cpu_milli), .help = "CPUs to offer (detected)"},
    {"memory", "SIZE", parse_memory, FIELD(node.capacity.memory_bytes),
     .help = "memory to offer, like 16G (detected)"},
    {"resource", "NAME=N", parse_resource, FIELD(countables),
     .help = "a countable resource, like fpga=2; may be repeated (GPUs are detected)", .repeats = true},
    {"label", "LABEL", parse_label, FIELD(node.labels), .help = "a label of the node; may be repeated",
     .repeats = true, .reloads = true},
    {"cgroup", "auto|off|PATH", parse_cgroup, FIELD(cgroup), .help = "where containers' cgroups go (auto)"},
    {"spawner", "SOCKET", parse_path, FIELD(spawner_path),
     .help = "start containers through the sublet-spawner that listens here"},
    {"lend", "on|off|watch", parse_lend, FIELD(node.lend),
     .help = "watch only reports what could be lent (on)", .reloads = true},
    {"risk", "PERCENT", parse_risk, FIELD(policy.risk),
     .help = "how often owners may grow into what is lent (1%)", .reloads = true},
    {"warmup", "TIME", parse_duration, FIELD(policy.warmup_ms),
     .help = "until a new container counts at its measured use (60s)", .reloads = true},
    {"trace", "FILE", parse_path, FIELD(trace_path), .help = "record the owners' use, for sublet replay",
     .reloads = true},
    {"trace-interval", "TIME", parse_trace_interval, FIELD(trace_interval_ms),
     .help = "between the trace's rows (1m)", .reloads = true},
    {"max-trace", "SIZE", parse_trace_size, FIELD(trace_bytes_max),
     .help = "trace kept, in FILE and FILE.old together (64M)", .reloads = true},
    {"max-ratio", "N", parse_ratio, FIELD(node.max_ratio_percent),
     .help = "borrowers' requests as a multiple of capacity, at most (4)", .reloads = true},
    {"grace", "TIME", parse_duration, FIELD(policy.grace_ms),
     .help = "from the warning signal to SIGKILL, unless the job says (10s)", .reloads = true},
    {"max-grace", "TIME", parse_duration, FIELD(policy.max_grace_ms),
     .help = "the longest that a borrower may ask for (2m)", .reloads = true},
    {"health-check", "COMMAND", parse_path, FIELD(health_check),
     .help = "a shell command; the node drains while it fails"},
    {"health-interval", "TIME", parse_period, FIELD(health_interval_ms),
     .help = "from one health check to the next (1m)"},
    {"health-timeout", "TIME", parse_period, FIELD(health_timeout_ms),
     .help = "a health check that takes longer has failed (30s)"},
    {"allow-root", NULL, parse_switch, FIELD(allow_root), .help = "run root's jobs too"},
    {"temp", "DIR", parse_path, FIELD(temp_path), .help = "where containers' TMPDIRs go (/var/tmp)"},
    {"max-tasks", "N", parse_count, FIELD(tasks_max),
     .help = "processes and threads in one container (8192)"},
    {"max-output", "SIZE", parse_size, FIELD(output_bytes_max), .help = "output kept of one container (1G)"},
    {"keep-output", "TIME", parse_duration, FIELD(output_keep_ms),
     .help = "how long ended containers' output is kept (7d)", .reloads = true},
    {"keep-output-size", "SIZE", parse_size, FIELD(output_keep_bytes),
     .help = "how much of it is kept in all (10G)", .reloads = true},
};

const struct setting *setting_named(const char *flag)
{
    size_t i = 0;
    while (i < SETTING_COUNT && strcmp(agent_setting_table[i].flag, flag) != 0)
        i++;
    INVARIANT(i < SETTING_COUNT);
    return &agent_setting_table[i];
}

struct setting_key setting_key(const struct setting *setting)
{
    struct setting_key key;
    text_copy(key.text, sizeof key.text, setting->flag);
    for (char *dash; (dash = strchr(key.text, '-'));)
        *dash = '_';
    return key;
}
