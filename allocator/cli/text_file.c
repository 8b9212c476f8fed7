#include "allocator/cli/text_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shared/alloc.h"
#include "shared/text.h"
#include "shared/units.h"

int text_file_read(const char *path, size_t bytes_max, struct text_file *file, struct err *err)
{
    FILE *in = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!in)
        return err_errno(err, "cannot read it");
    file->text = xcalloc(bytes_max + 2, 1);
    file->length = fread(file->text, 1, bytes_max + 1, in);
    int rc = ferror(in) ? err_errno(err, "cannot read it") : 0;
    if (in != stdin)
        fclose(in);
    if (rc == 0 && file->length > bytes_max)
        return err_set(err, -EFBIG, "it is above the limit of %s", size_text((int64_t)bytes_max).text);
    return rc;
}

void text_file_tidy(struct text_file *file)
{
    bool only_returns = !memchr(file->text, '\n', file->length);
    char *out = file->text;
    for (const char *in = file->text, *end = in + file->length; in < end;) {
        /* Files that were joined with cat have one on later lines too. */
        bool line_start = out == file->text || out[-1] == '\n';
        if (line_start && strncmp(in, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0) {
            in += strlen(BYTE_ORDER_MARK);
        } else if (*in != '\r') {
            *out++ = *in++;
        } else {
            size_t returns = strspn(in, "\r");
            in += returns;
            if (only_returns || (in < end && *in != '\n'))
                out = (char *)memset(out, only_returns ? '\n' : '\r', returns) + returns;
        }
    }
    *out = '\0';
    file->length = (size_t)(out - file->text);
}

int text_file_check(const struct text_file *file, struct err *err)
{
    if (strlen(file->text) < file->length)
        return err_set(err, -EINVAL, "it has NUL bytes, so it is UTF-16 or not text: save it as UTF-8");
    AUTO_FREE char *copy = xstrdup(file->text);
    int line = 1;
    for (char *rest = copy; rest; line++)
        if (!text_is_utf8(strsep(&rest, "\n")))
            return err_set(err, -EINVAL, "line %d is not valid UTF-8: save the file as UTF-8", line);
    return 0;
}

void text_file_free(struct text_file *file)
{
    free(file->text);
    *file = (struct text_file){0};
}
