#include "agent/host/kernel_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shared/alloc.h"
#include "shared/saturate.h"

int kernel_file_open(const char *directory, const char *name, int flags)
{
    char path[PATH_MAX];
    if (!directory) {
        errno = ENOENT;
        return -1;
    }
    if (snprintf(path, sizeof path, "%s/%s", directory, name) >= (int)sizeof path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    return open(path, flags | O_CLOEXEC, 0600);
}

bool kernel_file_exists(const char *directory, const char *name)
{
    AUTO_CLOSE int fd = kernel_file_open(directory, name, O_PATH);
    return fd >= 0;
}

char *kernel_file_read_fd(int fd)
{
    size_t size = 4096;
    size_t length = 0;
    char *text = xreallocarray(NULL, size, 1);
    for (;;) {
        ssize_t got = pread(fd, text + length, size - length - 1, (off_t)length);
        if (got < 0) {
            free(text);
            return NULL;
        }
        if (got == 0)
            break;
        length += (size_t)got;
        if (length + 1 == size)
            text = xreallocarray(text, size *= 2, 1);
    }
    text[length] = '\0';
    return text;
}

char *kernel_file_read(const char *directory, const char *name)
{
    AUTO_CLOSE int fd = kernel_file_open(directory, name, O_RDONLY);
    return fd < 0 ? NULL : kernel_file_read_fd(fd);
}

char *kernel_file_reread(const char *directory, const char *name, int *kept_fd)
{
    if (!kept_fd)
        return kernel_file_read(directory, name);
    if (*kept_fd < 0)
        *kept_fd = kernel_file_open(directory, name, O_RDONLY);
    return *kept_fd < 0 ? NULL : kernel_file_read_fd(*kept_fd);
}

static bool parse_number(const char *text, int64_t *value)
{
    char *end;
    int64_t number = strtoll(text, &end, 10);
    if (end == text || number < 0 ||
        (strncmp(end, " kB", 3) == 0 && __builtin_mul_overflow(number, 1024, &number)))
        return false;
    *value = number;
    return true;
}

bool text_number(const char *text, int64_t *value)
{
    if (text && strncmp(text, "max", 3) == 0) {
        *value = INT64_MAX;
        return true;
    }
    return text && parse_number(text, value);
}

bool kernel_file_number(const char *directory, const char *name, int64_t *value)
{
    AUTO_FREE char *text = kernel_file_read(directory, name);
    return text_number(text, value);
}

int kernel_file_write(const char *directory, const char *name, const char *text, struct err *err)
{
    AUTO_CLOSE int fd = kernel_file_open(directory, name, O_WRONLY);
    if (fd >= 0 && write(fd, text, strlen(text)) >= 0)
        return 0;
    return err ? err_errno(err, "write %s to %s/%s", text, directory, name) : -errno;
}

int kernel_file_set(const char *directory, const char *name, int64_t value, struct err *err)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    return kernel_file_write(directory, name, text, err);
}

const char *field_find(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = text; line && *line;) {
        if (strncmp(line, key, length) == 0 && (line[length] == ' ' || line[length] == ':'))
            return line + length + 1;
        line = strchr(line, '\n');
        line = line ? line + 1 : NULL;
    }
    return NULL;
}

bool field_number(const char *text, const char *key, int64_t *value)
{
    const char *field = field_find(text, key);
    if (!field || !parse_number(field, value))
        return false;
    *value = clamped(*value, 0, FIELD_MAX);
    return true;
}

int64_t column_next(char **text, int64_t most)
{
    return clamped(strtoll(*text, text, 10), 0, most);
}

int64_t field_or_zero(const char *text, const char *key)
{
    int64_t value = 0;
    field_number(text, key, &value);
    return value;
}

bool list_has(const char *list, const char *word)
{
    while (list && *list) {
        size_t length = strcspn(list, ", \n");
        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return true;
        list += length + (list[length] != '\0');
    }
    return false;
}
