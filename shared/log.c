#include "shared/log.h"

#include <stdio.h>
#include <time.h>

#include "shared/alloc.h"
#include "shared/text.h"

void log_line(const char *level, const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(message, sizeof message, format, arguments);
    va_end(arguments);

    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &(struct tm){0}));

    AUTO_FREE char *printable = text_printable(message);
    fprintf(stderr, "%s.%03ldZ %s: %s\n", stamp, now.tv_nsec / 1000000, level, printable);
}
