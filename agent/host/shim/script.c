#include "agent/host/shim/script.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "shared/text.h"

#define BLANKS " \t"

static void read_first_line(const char *text, string_list *words)
{
    const char *name = strncmp(text, "#!", 2) == 0 ? text + 2 + strspn(text + 2, BLANKS) : "";
    int length = (int)strcspn(name, BLANKS "\n");
    ARRAY_PUSH(words, length > 0 ? xasprintf("%.*s", length, name) : xstrdup("/bin/sh"));
    const char *argument = name + length + strspn(name + length, BLANKS);
    length = (int)strcspn(argument, "\n");
    while (length > 0 && strchr(BLANKS, argument[length - 1]))
        length--;
    if (length > 0)
        ARRAY_PUSH(words, xasprintf("%.*s", length, argument));
}

int script_prepare(const char *text, const char *folder, string_list *words, struct err *err)
{
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    if (text[strcspn(text, "\r\n")] == '\r')
        return err_set(err, -ENOEXEC,
                       "the script has Windows (CRLF) line ends: convert it, as with dos2unix");
    read_first_line(text, words);
    char *path = xasprintf("%s/.sublet-script", folder); /* Hidden from a job that empties its TMPDIR. */
    ARRAY_PUSH(words, path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
    if (fd < 0 || dprintf(fd, "%s", text) < 0 || close(fd) < 0)
        return err_errno(err, "write the script to %s", path);
    return 0;
}
