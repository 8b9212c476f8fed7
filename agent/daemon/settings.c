#include "agent/daemon/settings.h"

#include <confuse.h>
#include <errno.h>
#include <getopt.h>
#include <unistd.h>

#include "agent/daemon/setting_table.h"
#include "shared/config_text.h"
#include "shared/units.h"

enum { FIRST_FLAG_CODE = 256 };

static void *field_of(struct agent_settings *settings, const struct setting *setting)
{
    return (char *)settings + setting->offset;
}

static int refuse_flag(int code, const char *word, struct err *err)
{
    if (code == ':')
        return err_set(err, -EINVAL, "%s needs a value", word);
    if (optopt >= FIRST_FLAG_CODE)
        return err_set(err, -EINVAL, "--%s takes no value",
                       agent_setting_table[optopt - FIRST_FLAG_CODE].flag);
    if (optopt)
        return err_set(err, -EINVAL, "unknown option '-%c'", optopt);
    return err_set(err, -EINVAL, "unknown or ambiguous option '%s'", word);
}

int agent_flags_read(int argc, char **argv, struct agent_settings *settings, flag_listener *listener,
                     void *context, struct err *err)
{
    struct option options[SETTING_COUNT + 4] = {[SETTING_COUNT] = {"help", no_argument, NULL, 'h'},
                                                {"version", no_argument, NULL, 'V'},
                                                {"check", no_argument, NULL, 'c'}};
    for (int i = 0; i < SETTING_COUNT; i++)
        options[i] = (struct option){agent_setting_table[i].flag,
                                     agent_setting_table[i].argument ? required_argument : no_argument, NULL,
                                     FIRST_FLAG_CODE + i};
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        settings->wants_help = code == 'h';
        settings->wants_version = code == 'V';
        if (settings->wants_help || settings->wants_version)
            return 0;
        if (code == 'c') {
            settings->wants_check = true;
            continue;
        }
        if (code < FIRST_FLAG_CODE)
            return refuse_flag(code, argv[optind - 1], err);
        const struct setting *setting = &agent_setting_table[code - FIRST_FLAG_CODE];
        const char *value = setting->argument ? optarg : "true";
        int rc = setting->parse(value, field_of(settings, setting), err);
        if (rc < 0)
            return err_wrap(err, rc, "--%s", setting->flag);
        listener(context, setting, value);
    }
    return optind;
}

static void note_given(void *given, const struct setting *setting, const char *value)
{
    (void)value;
    ((bool *)given)[setting - agent_setting_table] = true;
}

/* Told of no other agent, --check looks at the packaged one. */
static void default_to_unit(struct agent_settings *settings)
{
    if (!settings->config_path[0] && !settings->allocator[0] && access(SYSTEM_AGENT_CONFIG, F_OK) == 0)
        text_copy(settings->config_path, PATH_MAX, SYSTEM_AGENT_CONFIG);
    if (strcmp(settings->config_path, SYSTEM_AGENT_CONFIG) != 0)
        return;
    if (!settings->state_path[0])
        text_copy(settings->state_path, PATH_MAX, SYSTEM_AGENT_STATE);
    if (!settings->spawner_path[0] && access(SYSTEM_SPAWNER, W_OK) == 0)
        text_copy(settings->spawner_path, PATH_MAX, SYSTEM_SPAWNER);
}

static int check_required(const struct agent_settings *settings, struct err *err)
{
    if (!settings->state_path[0])
        return err_set(err, -EINVAL, "--state DIR is required: a folder for the agent's records");
    if (!settings->allocator[0])
        return err_set(err, -EINVAL, "--allocator HOST:PORT is required, like 127.0.0.1:7420");
    if (!settings->key_path[0])
        return err_set(err, -EINVAL,
                       "--key FILE is required: the join.key from the allocator's state folder");
    return 0;
}

/* libconfuse gives its error function no context of ours. */
static _Thread_local struct err *syntax_error;

static void note_syntax_error(cfg_t *config, const char *format, va_list arguments)
{
    (void)config;
    text_vformat(syntax_error->message, sizeof syntax_error->message, format, arguments);
}

static int parse_file(cfg_t *config, const char *path, struct err *err)
{
    AUTO_FREE char *text = NULL;
    int rc = config_text_load(path, AGENT_CONFIG_BYTES_MAX, &text, err);
    if (rc < 0)
        return rc;
    err->message[0] = '\0';
    syntax_error = err;
    cfg_set_error_function(config, note_syntax_error);
    if (cfg_parse_buf(config, text) == CFG_SUCCESS)
        return 0;
    if (!err->message[0])
        err_set(err, -EINVAL, "expected KEY = \"VALUE\"");
    return err_wrap(err, -EINVAL, "%s:%d", path, config->line);
}

static int read_file(struct agent_settings *settings, const bool given[SETTING_COUNT], struct err *err)
{
    struct setting_key keys[SETTING_COUNT];
    cfg_opt_t options[SETTING_COUNT + 1] = {CFG_END()};
    size_t count = 0;
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        keys[i] = setting_key(&agent_setting_table[i]);
        if (!agent_setting_table[i].flag_only)
            options[count++] = (cfg_opt_t)CFG_STR(
                keys[i].text, NULL, CFGF_NODEFAULT | (agent_setting_table[i].repeats ? CFGF_LIST : 0));
    }
    cfg_t *config = cfg_init(options, CFGF_NOCASE);
    INVARIANT(config);
    int rc = parse_file(config, settings->config_path, err);
    for (size_t i = 0; i < SETTING_COUNT && rc == 0; i++) {
        const struct setting *setting = &agent_setting_table[i];
        if (given[i] || setting->flag_only)
            continue;
        for (unsigned n = 0; n < cfg_size(config, keys[i].text) && rc == 0; n++)
            rc = setting->parse(cfg_getnstr(config, keys[i].text, n), field_of(settings, setting), err);
        if (rc < 0)
            err_wrap(err, rc, "%s: %s", settings->config_path, keys[i].text);
    }
    cfg_free(config);
    return rc;
}

static int name_after_host(char name[NAME_SIZE], struct err *err)
{
    char host[HOST_NAME_MAX + 1] = "";
    if (gethostname(host, sizeof host) < 0 || !text_is_name(host, NAME_SIZE))
        return err_set(err, -EINVAL, "the host name '%s' cannot name a node: give --name", host);
    text_copy(name, NAME_SIZE, host);
    return 0;
}

int agent_settings_read(int argc, char **argv, struct agent_settings *settings, struct err *err)
{
    *settings = (struct agent_settings){.cgroup = "auto",
                                        .health_interval_ms = 60 * 1000,
                                        .health_timeout_ms = 30 * 1000,
                                        .trace_interval_ms = INT64_C(60) * 1000,
                                        .trace_bytes_max = 64 * MIB,
                                        .output_keep_ms = INT64_C(7) * 24 * 3600 * 1000,
                                        .output_keep_bytes = 10 * GIB,
                                        .node = {.lend = LEND_ON, .max_ratio_percent = 400},
                                        .policy = agent_policy_default()};
    bool given[SETTING_COUNT] = {false};
    int rc = agent_flags_read(argc, argv, settings, note_given, given, err);
    if (rc < 0 || settings->wants_help || settings->wants_version)
        return rc;
    if (rc < argc)
        return err_set(err, -EINVAL, "unexpected argument '%s'", argv[rc]);
    if (settings->wants_check)
        default_to_unit(settings);
    if (settings->config_path[0] && (rc = read_file(settings, given, err)) < 0)
        return rc;
    if (!settings->wants_check && (rc = check_required(settings, err)) < 0)
        return rc;
    return settings->node.name[0] ? 0 : name_after_host(settings->node.name, err);
}

void agent_settings_needing_restart(const struct agent_settings *before, const struct agent_settings *after,
                                    char *names, size_t size)
{
    names[0] = '\0';
    for (const struct setting *setting = agent_setting_table; setting < agent_setting_table + SETTING_COUNT;
         setting++)
        if (!setting->reloads && memcmp((const char *)before + setting->offset,
                                        (const char *)after + setting->offset, setting->size) != 0)
            text_append(names, size, "%s%s", names[0] ? ", " : "", setting->flag);
}

void agent_settings_print_help(FILE *out)
{
    fputs(
        "Usage: sublet-agent --state DIR --allocator HOST:PORT --key FILE [OPTIONS]\n"
        "       sublet-agent join HOST:PORT... [OPTIONS]\n"
        "       sublet-agent --check [OPTIONS]\n\n"
        "Runs containers on this host, measures what they use, lends what is idle, and takes it back.\n"
        "SIGHUP reloads the configuration file. SIGTERM stops the agent and leaves containers running.\n\n"
        "'sublet invite' on the head node prints a whole join command. It reads the key from standard input\n"
        "or --key, saves it with the options and the first address that accepts it in\n" SYSTEM_AGENT_CONFIG
        " and beside it, and starts the agent: as a unit, or else in the foreground.\n\n",
        out);
    for (const struct setting *setting = agent_setting_table; setting < agent_setting_table + SETTING_COUNT;
         setting++) {
        AUTO_FREE char *usage =
            xasprintf("--%s %s", setting->flag, setting->argument ? setting->argument : "");
        fprintf(out, "  %-24s %s\n", usage, setting->help);
    }
    fprintf(out, "  %-24s %s\n", "--check",
            "say what this host can enforce and whether it can join, then exit");
    fprintf(out, "  %-24s %s\n  %-24s %s\n", "--help", "show this", "--version", "show the version");
}
