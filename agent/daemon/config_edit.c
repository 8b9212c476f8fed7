#include "agent/daemon/config_edit.h"

#include <errno.h>
#include <strings.h>
#include <sys/stat.h>

#include "agent/host/kernel_file.h"
#include "shared/config_text.h"
#include "shared/file.h"

#define BLANKS " \t\r\n"

struct edit {
    const struct assignment *assignments;
    size_t count;
    bool written[SETTING_COUNT];
    FILE *out;
};

static void put_quoted(const char *text, FILE *out)
{
    fputc('"', out);
    for (; *text; text++) {
        if (strchr("\"\\$\n", *text))
            fputc('\\', out);
        fputc(*text == '\n' ? 'n' : *text, out);
    }
    fputc('"', out);
}

/* Only once for each setting. True if it was now. */
static bool put_statement(struct edit *edit, const struct setting *setting)
{
    if (edit->written[setting - agent_setting_table])
        return false;
    edit->written[setting - agent_setting_table] = true;
    fprintf(edit->out, "%s = %s", setting_key(setting).text, setting->repeats ? "{" : "");
    const char *held = NULL;
    for (size_t i = 0; i < edit->count; i++) {
        if (edit->assignments[i].setting != setting)
            continue;
        if (held && setting->repeats) {
            put_quoted(held, edit->out);
            fputs(", ", edit->out);
        }
        held = edit->assignments[i].value;
    }
    INVARIANT(held);
    put_quoted(held, edit->out);
    fputs(setting->repeats ? "}" : "", edit->out);
    return true;
}

/* These three take text whose comments are blanked and whose quotes are closed. */
static const char *past_token(const char *at)
{
    if (*at != '"' && *at != '\'') {
        size_t length = strcspn(at, BLANKS "\"'+={},");
        return at + (length == 0 && *at ? 1 : length);
    }
    char quote = *at++;
    for (; *at != quote; at++)
        at += *at == '\\';
    return at + 1;
}

static const char *past_statement(const char *key)
{
    const char *at = past_token(key);
    at += strspn(at, BLANKS "+=");
    if (*at != '{')
        return past_token(at);
    while (*at && *at != '}')
        at = past_token(at);
    return past_token(at);
}

static const struct setting *assigned_setting(const struct edit *edit, const char *key)
{
    size_t quoted = *key == '"' || *key == '\'';
    AUTO_FREE char *name =
        xasprintf("%.*s", (int)((size_t)(past_token(key) - key) - 2 * quoted), key + quoted);
    for (size_t i = 0; i < edit->count; i++)
        if (strcasecmp(name, setting_key(edit->assignments[i].setting).text) == 0)
            return edit->assignments[i].setting;
    return NULL;
}

static void rewrite(struct edit *edit, const char *original, const char *blanked)
{
    size_t copied = 0;
    for (const char *key = blanked, *end; *(key += strspn(key, BLANKS)); key = end) {
        end = past_statement(key);
        const struct setting *setting = assigned_setting(edit, key);
        if (!setting)
            continue;
        fwrite(original + copied, 1, (size_t)(key - blanked) - copied, edit->out);
        put_statement(edit, setting);
        copied = (size_t)(end - blanked);
    }
    fputs(original + copied, edit->out);
    const char *line_end = strstr(original, "\r\n") ? "\r\n" : "\n";
    if (*original && original[strlen(original) - 1] != '\n')
        fputs(line_end, edit->out);
    for (size_t i = 0; i < edit->count; i++)
        if (put_statement(edit, edit->assignments[i].setting))
            fputs(line_end, edit->out);
}

int config_edit(const char *path, const struct assignment *assignments, size_t count, struct err *err)
{
    struct stat status = {.st_mode = 0644};
    AUTO_FREE char *original = NULL, *blanked = NULL, *text = NULL;
    if (stat(path, &status) == 0) {
        int rc = config_text_load(path, AGENT_CONFIG_BYTES_MAX, &blanked, err);
        if (rc < 0)
            return rc;
        original = kernel_file_read(*path == '/' ? "" : ".", path);
        if (!original || strlen(original) != strlen(blanked))
            return err_set(err, -EAGAIN, "%s changed while it was being read", path);
    }
    size_t length;
    struct edit edit = {.assignments = assignments, .count = count, .out = open_memstream(&text, &length)};
    INVARIANT(edit.out);
    rewrite(&edit, original ? original : "", blanked ? blanked : "");
    INVARIANT(fclose(edit.out) == 0);
    return file_replace(path, text, status.st_mode & ACCESSPERMS, err);
}
