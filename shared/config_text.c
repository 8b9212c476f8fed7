/* libconfuse 3.3 miscounts the lines after a comment, and takes a comment or a quote that is never closed for
 * the end of the file. So comments are blanked, and quotes checked, before it sees the text. */
#include "shared/config_text.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "shared/alloc.h"
#include "shared/text.h"

static int read_text(const char *path, size_t size_max, char **text, struct err *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return err_errno(err, "read %s", path);
    *text = xcalloc(size_max + 2, 1);
    size_t length = fread(*text, 1, size_max + 1, file);
    int rc = ferror(file) ? err_errno(err, "read %s", path) : 0;
    fclose(file);
    if (rc == 0 && length > size_max)
        return err_set(err, -E2BIG, "%s is larger than the limit of %zu bytes", path, size_max);
    if (rc == 0 && strlen(*text) != length)
        return err_set(err, -EINVAL, "%s holds NUL bytes: save it as UTF-8 text", path);
    return rc;
}

static void blank(char *from, const char *to)
{
    for (; from < to; from++)
        if (*from != '\n')
            *from = ' ';
}

/* Just past the closing quote. NULL if the line has none. */
static char *skip_quoted(char *quote)
{
    for (char *at = quote + 1; *at && *at != '\n'; at++) {
        if (*at == *quote)
            return at + 1;
        if (*at == '\\' && at[1])
            at++;
    }
    return NULL;
}

/* Just past the comment, quoted string or character at `at`. NULL if it never ends. */
static char *skip_token(char *at)
{
    if (*at == '"' || *at == '\'')
        return skip_quoted(at);
    char *end;
    if (*at == '#' || strncmp(at, "//", 2) == 0) {
        end = at + strcspn(at, "\r\n");
    } else if (strncmp(at, "/*", 2) == 0) {
        end = strstr(at + 2, "*/");
        if (!end)
            return NULL;
        end += 2;
    } else {
        return at + 1;
    }
    blank(at, end);
    return end;
}

static int line_of(const char *text, const char *position)
{
    int line = 1;
    for (; text < position; text++)
        line += *text == '\n';
    return line;
}

int config_text_load(const char *path, size_t size_max, char **text, struct err *err)
{
    int rc = read_text(path, size_max, text, err);
    if (rc < 0)
        return rc;
    if (strncmp(*text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        blank(*text, *text + strlen(BYTE_ORDER_MARK));
    for (char *at = *text, *next; *at; at = next) {
        if ((unsigned char)*at > SCHAR_MAX)
            return err_set(err, -EINVAL,
                           "%s:%d: a character that is not ASCII stands outside quotes: retype any "
                           "no-break space or curly quote",
                           path, line_of(*text, at));
        next = skip_token(at);
        if (!next)
            return err_set(err, -EINVAL, "%s:%d: this %s is never closed", path, line_of(*text, at),
                           *at == '/' ? "comment" : "quote");
    }
    return 0;
}
