/* The keys of the configuration file. Each is checked as it is read, while its line is still known. */
#include "allocator/daemon/config.h"

#include <confuse.h>
#include <errno.h>

#include "allocator/daemon/config_text.h"
#include "shared/units.h"

static int parse_usage(const char *text, struct usage *usage, struct err *err)
{
    struct resource_spec spec = {.cpu_milli = usage->cpu_milli, .memory_bytes = usage->memory_bytes};
    int rc = resource_spec_parse(text, &spec, err);
    if (rc < 0)
        return rc;
    if (spec.countable_count > 0)
        return err_set(err, -EINVAL, "only cpus and memory can be set here, not '%s'",
                       spec.countables[0].name);
    if (spec.cpu_milli <= 0 || spec.memory_bytes <= 0)
        return err_set(err, -ERANGE, "cpus and memory must be above zero");
    *usage = (struct usage){.cpu_milli = spec.cpu_milli, .memory_bytes = spec.memory_bytes};
    return 0;
}

static int set_node_timeout(const char *text, struct cluster_config *config, struct err *err)
{
    int rc = duration_parse(text, &config->node_timeout_ms, err);
    if (rc == 0 && config->node_timeout_ms < REPORT_INTERVAL_MS)
        return err_set(err, -ERANGE, "it must be at least %s, the time between a node's reports",
                       duration_text(REPORT_INTERVAL_MS).text);
    return rc;
}

static int set_default_resources(const char *text, struct cluster_config *config, struct err *err)
{
    return parse_usage(text, &config->default_request, err);
}

static int set_min_allocation(const char *text, struct cluster_config *config, struct err *err)
{
    return parse_usage(text, &config->min_allocation, err);
}

static const struct key {
    const char *name;
    int (*set)(const char *text, struct cluster_config *config, struct err *err);
} keys[] = {
    {"node_timeout", set_node_timeout},
    {"default_resources", set_default_resources},
    {"min_allocation", set_min_allocation},
};

struct reading {
    const char *path;
    struct cluster_config config;
    int line_of_key[COUNT_OF(keys)];
    struct err *err;
};

/* libconfuse passes no context to its callbacks. Set only while it parses. */
static _Thread_local struct reading *reading;

__attribute__((format(printf, 2, 0))) static void on_error(cfg_t *file, const char *format, va_list arguments)
{
    text_vformat(reading->err->message, sizeof reading->err->message, format, arguments);
    err_wrap(reading->err, -EINVAL, "%s:%d", reading->path, file->line);
}

static int on_key(cfg_t *file, cfg_opt_t *option)
{
    size_t key = 0;
    while (strcmp(keys[key].name, cfg_opt_name(option)) != 0)
        key++;
    struct err cause;
    int rc = reading->line_of_key[key]
                 ? err_set(&cause, -EINVAL, "it is already set on line %d", reading->line_of_key[key])
                 : keys[key].set(cfg_opt_getnstr(option, 0), &reading->config, &cause);
    reading->line_of_key[key] = file->line;
    if (rc < 0)
        cfg_error(file, "%s: %s", keys[key].name, cause.message);
    return rc;
}

int config_read(const char *path, struct cluster_config *out, struct err *err)
{
    AUTO_FREE char *text = NULL;
    int rc = config_text_load(path, CONFIG_BYTES_MAX, &text, err);
    if (rc < 0)
        return rc;

    cfg_opt_t options[COUNT_OF(keys) + 1] = {[COUNT_OF(keys)] = CFG_END()};
    for (size_t key = 0; key < COUNT_OF(keys); key++) {
        options[key] = (cfg_opt_t)CFG_STR(keys[key].name, NULL, CFGF_NODEFAULT);
        options[key].validcb = on_key;
    }
    cfg_t *file = cfg_init(options, CFGF_NOCASE);
    INVARIANT(file);
    cfg_set_error_function(file, on_error);

    struct reading state = {.path = path, .config = cluster_config_default(), .err = err};
    reading = &state;
    err->message[0] = '\0';
    rc = cfg_parse_buf(file, text) == CFG_SUCCESS ? 0 : -EINVAL;
    if (rc < 0 && !err->message[0])
        cfg_error(file, "expected NAME = \"VALUE\"");
    reading = NULL;
    cfg_free(file);
    if (rc == 0)
        *out = state.config;
    else
        cluster_config_free(&state.config);
    return rc;
}
