/* Points in time as people type and read them, in Unix seconds. The local zone is the process's. */
#pragma once

#include <stdint.h>

#include "shared/error.h"

#define MOMENT_S_MAX INT64_C(253402300799) /* The end of the year 9999. */

/* Reads `now`, `+2h`, `22:00`, `10pm`, `tomorrow 06:00`, `friday 9:30`, ISO 8601 with or without a zone, and
 * what moment_text prints, in any letter case. A time with no date is the first such after `after_s`; all
 * else counts from `now_s`. -EINVAL for anything ambiguous, such as 01/02/2027, or a local time that a change
 * of the clocks skips or repeats. */
int moment_parse(const char *text, int64_t now_s, int64_t after_s, int64_t *moment_s, struct err *err);

struct moment_text {
    char text[64];
};

struct moment_text moment_text(int64_t moment_s);     /* Fri 2027-01-08 22:00 CET, with seconds unless 0 */
struct moment_text moment_utc_text(int64_t moment_s); /* 2027-01-08T21:00:00Z */
/* Local time in a format of strftime. */
struct moment_text moment_format(int64_t moment_s, const char *format)
    __attribute__((format(strftime, 2, 0)));
/* How far local time is ahead of UTC then. */
int64_t moment_offset_s(int64_t moment_s);
