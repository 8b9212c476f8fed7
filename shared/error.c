#include "shared/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shared/text.h"

static void describe(struct err *err, const char *cause, const char *format, va_list arguments)
{
    struct err context;
    text_vformat(context.message, sizeof context.message, format, arguments);
    text_append(context.message, sizeof context.message, ": %s", cause);
    *err = context;
}

int err_set(struct err *err, int rc, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vformat(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    return rc;
}

int err_wrap(struct err *err, int rc, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(err, err->message, format, arguments);
    va_end(arguments);
    return rc;
}

int err_errno(struct err *err, const char *format, ...)
{
    int code = errno ? errno : EIO;
    va_list arguments;
    va_start(arguments, format);
    describe(err, strerror(code), format, arguments);
    va_end(arguments);
    return -code;
}

void invariant_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: this is a bug in Sublet: expected %s\n", file, line, condition);
    abort();
}
