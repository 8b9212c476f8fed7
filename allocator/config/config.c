/* Drives libconfuse over the file, and gives every error its line. */
#include "allocator/config/config.h"

#include <confuse.h>
#include <errno.h>

#include "allocator/config/keys.h"
#include "shared/config_text.h"

struct reading {
    const char *path;
    struct allocator_config config;
    ARRAY(int) section_lines;
    struct queue_config *queue; /* That of the open section, once something of it has been read. */
    int line_of_top_key[KEYS_MAX], line_of_queue_key[KEYS_MAX];
    struct err *err;
};

/* libconfuse passes no context to its callbacks. Set only while it parses. */
static _Thread_local struct reading *reading;

/* libconfuse forgets where a section began, and takes the end of the file for its closing brace. */
static int find_sections(struct reading *state, const char *text)
{
    int line = 1, depth = 0;
    char quote = '\0';
    for (const char *at = text; *at; at++) {
        if (quote && *at == '\\' && at[1])
            at++;
        else if (*at == quote)
            quote = '\0';
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
        else if (!quote && *at == '{' && depth++ == 0)
            ARRAY_PUSH(&state->section_lines, line);
        else if (!quote && *at == '}' && depth > 0)
            depth--;
        line += *at == '\n';
    }
    if (depth == 0)
        return 0;
    return err_set(state->err, -EINVAL, "%s:%d: this '{' is never closed", state->path,
                   state->section_lines.items[state->section_lines.count - 1]);
}

__attribute__((format(printf, 2, 0))) static void on_error(cfg_t *file, const char *format, va_list arguments)
{
    text_vformat(reading->err->message, sizeof reading->err->message, format, arguments);
    if (cfg_title(file))
        err_wrap(reading->err, -EINVAL, "queue '%.*s'", QUEUE_NAME_SIZE, cfg_title(file));
    err_wrap(reading->err, -EINVAL, "%s:%d", reading->path, file->line);
}

static struct queue_config *open_queue(cfg_t *section)
{
    if (!reading->queue) {
        size_t position = reading->config.cluster.queues.count;
        reading->queue = ARRAY_ADD(&reading->config.cluster.queues);
        *reading->queue = queue_config_default(cfg_title(section));
        reading->queue->line =
            position < reading->section_lines.count ? reading->section_lines.items[position] : section->line;
        memset(reading->line_of_queue_key, 0, sizeof reading->line_of_queue_key);
    }
    return reading->queue;
}

static int on_value(cfg_t *file, cfg_opt_t *option, const char *text, void *result)
{
    struct queue_config *queue = cfg_title(file) ? open_queue(file) : NULL;
    const struct key *key = queue ? queue_keys : top_keys;
    int *set_on_line = queue ? reading->line_of_queue_key : reading->line_of_top_key;
    for (; strcmp(key->name, cfg_opt_name(option)) != 0; key++)
        set_on_line++;
    struct setting setting = {.text = text,
                              .line = file->line,
                              .config = &reading->config,
                              .queue = queue,
                              .field = (queue ? (char *)queue : (char *)&reading->config) + key->offset};
    struct err cause;
    bool repeated = *set_on_line && cfg_opt_size(option) == 1; /* Not a later item of a list. */
    int rc = repeated ? err_set(&cause, -EINVAL, "it is already set on line %d", *set_on_line)
                      : key->set(&setting, &cause);
    *set_on_line = *set_on_line ? *set_on_line : file->line;
    *(const char **)result = text;
    if (rc < 0)
        cfg_error(file, "%s: %s", key->name, cause.message);
    return rc;
}

/* An empty list has no item for on_value to see. */
static int finish_queue(cfg_t *section, struct queue_config *queue, struct err *err)
{
    if (strlen(cfg_title(section)) >= QUEUE_NAME_SIZE)
        return err_set(err, -E2BIG, "its name is longer than the limit of %d bytes", QUEUE_NAME_SIZE - 1);
    if (reading->config.cluster.queues.count > QUEUES_MAX)
        return err_set(err, -E2BIG, "it is one more than the limit of %d queues", QUEUES_MAX);
    for (size_t i = 0; queue_keys[i].name; i++) {
        const struct key *key = &queue_keys[i];
        cfg_opt_t *option = cfg_getopt(section, key->name);
        if (reading->line_of_queue_key[i] && cfg_opt_size(option) == 0)
            return err_set(err, -EINVAL, "%s is set on line %d, and again to {}", key->name,
                           reading->line_of_queue_key[i]);
        if (key->form == KEY_ACCESS_LIST)
            ((struct access_list *)((char *)queue + key->offset))->given = option->flags & CFGF_MODIFIED;
    }
    return 0;
}

static int on_section_end(cfg_t *file, cfg_opt_t *option)
{
    (void)file;
    cfg_t *section = cfg_opt_getnsec(option, 0);
    struct queue_config *queue = open_queue(section);
    int rc = finish_queue(section, queue, reading->err);
    if (rc < 0)
        return err_wrap(reading->err, rc, "%s:%d: queue '%s'", reading->path, queue->line, queue->name);
    reading->queue = NULL;
    /* Or libconfuse would silently replace it with a later section of that title. The core refuses those. */
    return cfg_opt_rmnsec(option, 0);
}

/* Gives the place after the last. */
static cfg_opt_t *declare_keys(const struct key *key, cfg_opt_t *option)
{
    for (; key->name; key++) {
        cfg_flag_t flags = CFGF_NODEFAULT | (key->form == KEY_SINGLE ? 0 : CFGF_LIST);
        *option++ = (cfg_opt_t){.name = key->name, .type = CFGT_STR, .flags = flags, .parsecb = on_value};
    }
    return option;
}

static int parse(struct reading *state, const char *text)
{
    cfg_opt_t top_options[KEYS_MAX] = {CFG_END()}, queue_options[KEYS_MAX] = {CFG_END()};
    declare_keys(queue_keys, queue_options);
    cfg_opt_t *section = declare_keys(top_keys, top_options);
    *section = (cfg_opt_t)CFG_SEC("queue", queue_options, CFGF_MULTI | CFGF_TITLE);
    section->validcb = on_section_end;
    cfg_t *file = cfg_init(top_options, CFGF_NOCASE);
    INVARIANT(file);
    cfg_set_error_function(file, on_error);

    reading = state;
    state->err->message[0] = '\0';
    int rc = cfg_parse_buf(file, text) == CFG_SUCCESS ? 0 : -EINVAL;
    if (rc < 0 && !state->err->message[0])
        cfg_error(cfg_size(file, "queue") ? cfg_getnsec(file, "queue", 0) : file,
                  "expected NAME = \"VALUE\"");
    reading = NULL;
    cfg_free(file);
    return rc;
}

static int compare_by_who(const void *a, const void *b)
{
    const struct queue_mapping *first = a, *second = b;
    int order = strcmp(first->who, second->who);
    return order ? order : first->line - second->line;
}

static int breadth(const struct queue_mapping *mapping)
{
    return mapping->who[0] == '*' ? 2 : mapping->who[0] == '@';
}

/* The core takes the first that matches: so users, then groups in the file's order, then everybody. */
static int order_default_queues(struct reading *state)
{
    struct cluster_config *config = &state->config.cluster;
    size_t count = config->default_queues.count;
    AUTO_FREE struct queue_mapping *written = config->default_queues.items;
    memset(&config->default_queues, 0, sizeof config->default_queues);
    for (int wanted = 0; wanted <= 2; wanted++)
        for (size_t i = 0; i < count; i++)
            if (breadth(&written[i]) == wanted)
                ARRAY_PUSH(&config->default_queues, written[i]);
    if (count > 1)
        qsort(written, count, sizeof *written, compare_by_who);
    for (size_t i = 1; i < count; i++)
        if (strcmp(written[i].who, written[i - 1].who) == 0)
            return err_set(state->err, -EINVAL, "%s:%d: default_for: %s already has queue '%s', on line %d",
                           state->path, written[i].line, written[i].who, written[i - 1].queue,
                           written[i - 1].line);
    return 0;
}

static int check_tree(const struct reading *state)
{
    static const char prefix[] = "line ";
    struct err cause;
    int rc = cluster_config_check(&state->config.cluster, &cause);
    if (rc == 0)
        return 0;
    bool has_line = strncmp(cause.message, prefix, strlen(prefix)) == 0;
    return err_set(state->err, rc, "%s:%s%s", state->path, has_line ? "" : " ",
                   cause.message + (has_line ? strlen(prefix) : 0));
}

int config_read(const char *path, struct allocator_config *out, struct err *err)
{
    AUTO_FREE char *text = NULL;
    struct reading state = {.path = path,
                            .config.cluster = cluster_config_default(),
                            .config.retention = retention_default(),
                            .config.anonymous_read = true,
                            .err = err};
    int rc = config_text_load(path, CONFIG_BYTES_MAX, &text, err);
    if (rc == 0)
        rc = find_sections(&state, text);
    if (rc == 0)
        rc = parse(&state, text);
    if (rc == 0 && !state.config.tls_certificate[0] != !state.config.tls_key[0])
        rc = err_set(err, -EINVAL, "%s: HTTPS needs both tls_certificate and tls_key", path);
    if (rc == 0)
        rc = order_default_queues(&state);
    if (rc == 0)
        rc = check_tree(&state);
    ARRAY_FREE(&state.section_lines);
    if (rc == 0)
        *out = state.config;
    else
        cluster_config_free(&state.config.cluster);
    return rc;
}
