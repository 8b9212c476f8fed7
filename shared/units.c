#include "shared/units.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "shared/array.h"
#include "shared/text.h"

/* Not llround: libm would be the shim's only library but libc, and a fifth of the mappings that each fork
 * copies. */
static int64_t nearest(double value)
{
    int64_t whole = (int64_t)value;
    return whole + (int64_t)(2 * (value - (double)whole));
}

#define DIGITS "0123456789"

static const struct {
    const char *suffix;
    int64_t ms;
} duration_units[] = {{"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1}};

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

static bool at_end(const char *text)
{
    return *skip_blanks(text) == '\0';
}

/* Plain decimals only: strtod alone would also take "inf", "0x10" and "1e9". */
static bool read_decimal(const char **cursor, double *value)
{
    const char *start = skip_blanks(*cursor);
    char *end;
    *value = strtod(start, &end);
    *cursor = skip_blanks(end);
    return end > start && (size_t)(end - start) == strspn(start, DIGITS ".");
}

static bool read_word(const char **cursor, const char *word)
{
    size_t length = strlen(word);
    if (strncasecmp(*cursor, word, length) != 0)
        return false;
    *cursor += length;
    return true;
}

int size_parse(const char *text, int64_t *bytes, struct err *err)
{
    static const char *const prefixes[] = {"k", "m", "g", "t", "p"};
    const char *cursor = text;
    double value;
    if (!read_decimal(&cursor, &value))
        return err_set(err, -EINVAL, "'%s' is not a size: write it like 512M or 1.5G", text);
    if (at_end(cursor))
        return err_set(err, -EINVAL, "the size '%s' has no unit, so it is ambiguous: write %gM or %gG", text,
                       value, value);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (read_word(&cursor, prefixes[i])) {
            value *= (double)(INT64_C(1) << 10 * (i + 1));
            read_word(&cursor, "i");
            break;
        }
    }
    read_word(&cursor, "b");
    if (!at_end(cursor))
        return err_set(err, -EINVAL, "the size '%s' has an unknown unit: use K, M, G or T", text);
    if (value > (double)SIZE_BYTES_MAX)
        return err_set(err, -ERANGE, "the size '%s' is above the limit of %s", text,
                       size_text(SIZE_BYTES_MAX).text);
    *bytes = nearest(value);
    return 0;
}

int cpus_parse(const char *text, int64_t *milli, struct err *err)
{
    const char *cursor = text;
    double value;
    if (!read_decimal(&cursor, &value) || !at_end(cursor))
        return err_set(err, -EINVAL, "'%s' is not a number of CPUs: write it like 2 or 0.5", text);
    value *= MILLI_PER_CPU;
    if (value > (double)CPU_MILLI_MAX || (value > 0 && value < 0.5))
        return err_set(err, -ERANGE, "'%s' CPUs is outside the limits of 0.001 to %s", text,
                       cpus_text(CPU_MILLI_MAX).text);
    *milli = nearest(value);
    return 0;
}

/* Slurm's [D-]HH:MM:SS. Two fields are refused: Slurm reads 1:30 as minutes, and people as hours. */
static bool read_clock_duration(const char *cursor, double *ms)
{
    double days = 0, hours, minutes, seconds;
    if (!read_decimal(&cursor, &hours))
        return false;
    if (read_word(&cursor, "-")) {
        days = hours;
        if (!read_decimal(&cursor, &hours))
            return false;
    }
    if (!read_word(&cursor, ":") || !read_decimal(&cursor, &minutes) || !read_word(&cursor, ":") ||
        !read_decimal(&cursor, &seconds))
        return false;
    *ms = (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000;
    return at_end(cursor) && minutes < 60 && seconds < 60;
}

static bool read_unit_duration(const char *cursor, double *ms)
{
    *ms = 0;
    do {
        double value;
        if (!read_decimal(&cursor, &value))
            return false;
        size_t unit = COUNT_OF(duration_units); /* Backwards, so that "ms" is tried before "m". */
        while (unit > 0 && !read_word(&cursor, duration_units[unit - 1].suffix))
            unit--;
        if (unit == 0)
            return value == 0 && *ms == 0 && at_end(cursor); /* Zero needs no unit. */
        *ms += value * (double)duration_units[unit - 1].ms;
    } while (!at_end(cursor));
    return true;
}

int duration_parse(const char *text, int64_t *ms, struct err *err)
{
    double value;
    if (!(strchr(text, ':') ? read_clock_duration : read_unit_duration)(text, &value))
        return err_set(err, -EINVAL,
                       "'%s' is not a duration: give units, like 90s, 10m, 1h30m or 2d, or write HH:MM:SS",
                       text);
    if (value > (double)DURATION_MS_MAX)
        return err_set(err, -ERANGE, "the duration '%s' is above the limit of %s", text,
                       duration_text(DURATION_MS_MAX).text);
    *ms = nearest(value);
    return 0;
}

int percent_parse(const char *text, double *fraction, struct err *err)
{
    const char *cursor = text;
    double value;
    if (!read_decimal(&cursor, &value) || !read_word(&cursor, "%") || !at_end(cursor))
        return err_set(err, -EINVAL, "'%s' is not a percentage: write it with its sign, like 25%%", text);
    if (value > 100)
        return err_set(err, -ERANGE, "'%s' is more than 100%%", text);
    *fraction = value / 100;
    return 0;
}

int integer_parse(const char *text, int64_t least, int64_t most, int64_t *value, struct err *err)
{
    char *end;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (end == text || !at_end(end))
        return err_set(err, -EINVAL, "'%s' is not a whole number", text);
    if (errno == ERANGE || parsed < least || parsed > most)
        return err_set(err, -ERANGE, "'%s' is outside the limits of %" PRId64 " to %" PRId64, text, least,
                       most);
    *value = parsed;
    return 0;
}

struct amount_text size_text(int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; fabs(value) >= 1024; unit++)
        value /= 1024;
    double steps = fabs(value) < 10 ? 100 : fabs(value) < 100 ? 10 : 1;
    struct amount_text out;
    text_format(out.text, sizeof out.text, "%g %s", (double)nearest(value * steps) / steps, units[unit]);
    return out;
}

struct amount_text cpus_text(int64_t milli)
{
    struct amount_text out;
    text_format(out.text, sizeof out.text, "%.15g", (double)milli / MILLI_PER_CPU);
    return out;
}

/* The largest unit and the one after it. */
struct amount_text duration_text(int64_t ms)
{
    struct amount_text out = {"0s"};
    size_t unit = 0;
    while (unit < COUNT_OF(duration_units) && ms < duration_units[unit].ms)
        unit++;
    if (unit == COUNT_OF(duration_units))
        return out;
    int64_t step = duration_units[unit].ms;
    text_format(out.text, sizeof out.text, "%" PRId64 "%s", ms / step, duration_units[unit].suffix);
    if (step > 1000 && ms % step >= duration_units[unit + 1].ms)
        text_append(out.text, sizeof out.text, "%" PRId64 "%s", ms % step / duration_units[unit + 1].ms,
                    duration_units[unit + 1].suffix);
    return out;
}
