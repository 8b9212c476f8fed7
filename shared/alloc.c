#include "shared/alloc.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("sublet: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    enum { CACHED_BYTES_MAX = 1024 };
    size_t bytes;
    if (__builtin_mul_overflow(count ? count : 1, size, &bytes) || bytes > CACHED_BYTES_MAX)
        return checked(calloc(count ? count : 1, size));
    /* glibc's calloc passes over its cache of freed blocks, and the compiler would make a calloc of memset.
     */
    void *memory = checked(malloc(bytes));
    explicit_bzero(memory, bytes);
    return memory;
}

void *xreallocarray(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xasprintf(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void free_indirect(void *pointer_to_pointer)
{
    free(*(void **)pointer_to_pointer);
}

void close_indirect(const int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    errno = saved;
}
