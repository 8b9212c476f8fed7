/* Reading splits the text into a day, a clock and a zone; resolving finds the one instant that has them. A
 * "wall" time counts seconds as if the clock were UTC's, so that a day always has 86,400 of them. */
#include "shared/moment.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "shared/text.h"
#include "shared/units.h"

#define DIGITS "0123456789"
#define BLANKS " \t\r\n"

enum { HOUR_S = 3600, DAY_S = 24 * HOUR_S, WEEK_DAYS = 7, NONE = -1, ZONE_NAME_SIZE = 8 };

struct reading {
    const char *text, *cursor;
    int weekday;    /* From Sunday, or NONE. */
    int days_ahead; /* For today and tomorrow, or NONE. */
    bool has_date, has_clock, has_offset;
    struct tm date;
    int clock_s;
    long offset_s;
    char zone[ZONE_NAME_SIZE]; /* An abbreviation, such as CET. */
};

static void skip_blanks(struct reading *reading)
{
    reading->cursor += strspn(reading->cursor, BLANKS);
}

static bool take_mark(struct reading *reading, const char *marks)
{
    bool found = *reading->cursor && strchr(marks, *reading->cursor);
    reading->cursor += found;
    return found;
}

static bool take_word(struct reading *reading, const char *word)
{
    skip_blanks(reading);
    size_t length = strlen(word);
    if (strncasecmp(reading->cursor, word, length) != 0 || isalpha((unsigned char)reading->cursor[length]))
        return false;
    reading->cursor += length;
    return true;
}

static bool take_number(struct reading *reading, size_t least_digits, size_t most_digits, int *value)
{
    size_t count = strspn(reading->cursor, DIGITS);
    if (count < least_digits)
        return false;
    *value = 0;
    for (size_t i = 0; i < count && i < most_digits; i++)
        *value = 10 * *value + (*reading->cursor++ - '0');
    return true;
}

static void read_day_name(struct reading *reading)
{
    static const char *const names[WEEK_DAYS][2] = {
        {"sunday", "sun"},   {"monday", "mon"}, {"tuesday", "tue"}, {"wednesday", "wed"},
        {"thursday", "thu"}, {"friday", "fri"}, {"saturday", "sat"}};
    if (take_word(reading, "today"))
        reading->days_ahead = 0;
    else if (take_word(reading, "tomorrow"))
        reading->days_ahead = 1;
    else
        for (int day = 0; day < WEEK_DAYS && reading->weekday == NONE; day++)
            if (take_word(reading, names[day][0]) || take_word(reading, names[day][1]))
                reading->weekday = day;
    take_mark(reading, ",");
    skip_blanks(reading);
}

/* 2027-01-02, 2027/1/2 or 20270102. True also if there is no date. */
static bool read_date(struct reading *reading)
{
    size_t digits = strspn(reading->cursor, DIGITS);
    if (digits != 4 && digits != 8)
        return true;
    struct tm *date = &reading->date;
    bool compact = digits == 8;
    reading->has_date = take_number(reading, 4, 4, &date->tm_year) && (compact || take_mark(reading, "-/")) &&
                        take_number(reading, 1, 2, &date->tm_mon) && (compact || take_mark(reading, "-/")) &&
                        take_number(reading, 1, 2, &date->tm_mday);
    date->tm_year -= 1900;
    date->tm_mon -= 1;
    return reading->has_date && reading->days_ahead == NONE && !isdigit((unsigned char)*reading->cursor);
}

/* True also if there is no clock. A bare hour needs am, pm or ISO 8601's T: alone it might be a day. */
static bool read_clock(struct reading *reading)
{
    bool iso = reading->has_date && take_mark(reading, "Tt");
    bool announced = iso || take_word(reading, "at");
    int hour = 0, minute = 0, second = 0;
    reading->has_clock = true;
    if (take_word(reading, "noon")) {
        reading->clock_s = 12 * HOUR_S;
        return true;
    }
    if (take_word(reading, "midnight")) { /* Which end of a named day it is, people disagree. */
        return !reading->has_date && reading->weekday == NONE && reading->days_ahead == NONE;
    }
    reading->has_clock = take_number(reading, iso ? 2 : 1, 2, &hour);
    if (!reading->has_clock)
        return !announced;
    int *const parts[] = {&minute, &second};
    size_t count = 0;
    for (; count < 2 && (take_mark(reading, ":") || (iso && isdigit((unsigned char)*reading->cursor)));
         count++)
        if (!take_number(reading, 2, 2, parts[count]))
            return false;
    if (count == 2 && take_mark(reading, ".,"))
        reading->cursor += strspn(reading->cursor, DIGITS);
    bool am = take_word(reading, "am"), pm = !am && take_word(reading, "pm");
    if (am || pm ? hour < 1 || hour > 12 : count == 0 && !iso)
        return false;
    hour = am || pm ? hour % 12 + 12 * pm : hour;
    reading->clock_s = hour * HOUR_S + minute * 60 + second;
    return minute < 60 && second < 60 && reading->clock_s <= DAY_S;
}

/* True also if there is no zone. */
static bool read_zone(struct reading *reading)
{
    reading->has_offset = take_word(reading, "z") || take_word(reading, "utc") || take_word(reading, "gmt");
    int sign = *reading->cursor == '-' ? -1 : 1, hours = 0, minutes = 0;
    if (reading->has_clock && take_mark(reading, "+-")) {
        reading->has_offset = true;
        if (!take_number(reading, 1, 2, &hours) ||
            ((take_mark(reading, ":") || isdigit((unsigned char)*reading->cursor)) &&
             !take_number(reading, 2, 2, &minutes)))
            return false;
        reading->offset_s = (long)sign * (hours * HOUR_S + minutes * 60);
        return hours < 24 && minutes < 60;
    }
    for (size_t i = 0;
         !reading->has_offset && i < ZONE_NAME_SIZE - 1 && isalpha((unsigned char)*reading->cursor); i++)
        reading->zone[i] = *reading->cursor++;
    return true;
}

/* 01/02/2027, 1.2.27, 01-02 */
static bool has_year_last(const char *text)
{
    size_t digits = strspn(text, DIGITS);
    return digits >= 1 && digits <= 2 && text[digits] && strchr("/.-", text[digits]) &&
           isdigit((unsigned char)text[digits + 1]);
}

static int read_parts(struct reading *reading, struct err *err)
{
    read_day_name(reading);
    if (has_year_last(reading->cursor))
        return err_set(err, -EINVAL,
                       "'%.100s' is ambiguous, as day and month could be either way round: write a date as "
                       "YYYY-MM-DD and a time as HH:MM",
                       reading->text);
    bool understood = read_date(reading) && read_clock(reading) && read_zone(reading);
    skip_blanks(reading);
    if (!understood || *reading->cursor ||
        !(reading->has_date || reading->has_clock || reading->weekday != NONE || reading->days_ahead != NONE))
        return err_set(err, -EINVAL,
                       "'%.100s' is not a time: write it like 22:00, 'tomorrow 06:00', +2h, now or "
                       "2027-01-31T22:00",
                       reading->text);
    return 0;
}

static struct tm local_time(int64_t moment_s)
{
    struct tm local = {.tm_zone = ""};
    localtime_r(&(time_t){moment_s}, &local);
    return local;
}

static int64_t wall_day_of(const struct reading *reading, int64_t moment_s)
{
    return (moment_s + (reading->has_offset ? reading->offset_s : moment_offset_s(moment_s))) / DAY_S;
}

static int weekday_of(int64_t wall_day)
{
    return (int)((wall_day + 4) % WEEK_DAYS); /* 1970 began on a Thursday. */
}

/* What a wall time would mean before and after any change of the clocks near it. Mostly the two are equal. */
struct meanings {
    int64_t moment_s[2];
};

static struct meanings meanings_of(const struct reading *reading, int64_t wall_day)
{
    int64_t wall_s = wall_day * DAY_S + reading->clock_s;
    if (reading->has_offset)
        return (struct meanings){{wall_s - reading->offset_s, wall_s - reading->offset_s}};
    return (struct meanings){
        {wall_s - moment_offset_s(wall_s - DAY_S), wall_s - moment_offset_s(wall_s + DAY_S)}};
}

/* Keeps those that the local clock really shows, and gives how many. */
static size_t keep_real(const struct reading *reading, int64_t wall_day, struct meanings *meanings)
{
    size_t count = 0;
    for (size_t i = 0; i < 2; i++) {
        int64_t moment_s = meanings->moment_s[i];
        bool shown = reading->has_offset ||
                     moment_s + moment_offset_s(moment_s) == wall_day * DAY_S + reading->clock_s;
        if (shown && (count == 0 || meanings->moment_s[0] != moment_s))
            meanings->moment_s[count++] = moment_s;
    }
    return count;
}

static bool has_passed(const struct reading *reading, int64_t wall_day, int64_t after_s)
{
    struct meanings meanings = meanings_of(reading, wall_day);
    size_t count = keep_real(reading, wall_day, &meanings);
    return meanings.moment_s[count == 0 ? 1 : count - 1] <= after_s;
}

static int find_day(const struct reading *reading, int64_t now_s, int64_t after_s, int64_t *day,
                    struct err *err)
{
    if (reading->days_ahead != NONE) {
        *day = wall_day_of(reading, now_s) + reading->days_ahead;
        return 0;
    }
    if (!reading->has_date) {
        *day = wall_day_of(reading, after_s);
        while (has_passed(reading, *day, after_s) ||
               (reading->weekday != NONE && weekday_of(*day) != reading->weekday))
            ++*day;
        return 0;
    }
    struct tm date = reading->date;
    *day = timegm(&date) / DAY_S;
    if (date.tm_mon != reading->date.tm_mon || date.tm_mday != reading->date.tm_mday)
        return err_set(err, -EINVAL, "'%.100s' names a day that the calendar does not have", reading->text);
    if (*day >= 0 && reading->weekday != NONE && weekday_of(*day) != reading->weekday)
        return err_set(err, -EINVAL, "'%.100s' names a weekday that is not its date's", reading->text);
    return 0;
}

static int resolve(const struct reading *reading, int64_t wall_day, int64_t *moment_s, struct err *err)
{
    struct meanings meanings = meanings_of(reading, wall_day);
    size_t count = keep_real(reading, wall_day, &meanings);
    if (count == 0)
        return err_set(err, -EINVAL,
                       "'%.100s' does not exist on %s: a daylight-saving change skips that time",
                       reading->text, moment_format(meanings.moment_s[0], "%F").text);
    if (!reading->zone[0] && count == 2)
        return err_set(err, -EINVAL,
                       "'%.100s' is ambiguous, as a daylight-saving change repeats that time: write %s or %s",
                       reading->text, moment_format(meanings.moment_s[0], "%FT%T%z").text,
                       moment_format(meanings.moment_s[1], "%FT%T%z").text);
    for (size_t i = 0; i < count; i++) {
        *moment_s = meanings.moment_s[i];
        if (!reading->zone[0] || strcasecmp(reading->zone, local_time(*moment_s).tm_zone) == 0)
            return 0;
    }
    return err_set(
        err, -EINVAL,
        "'%.100s': '%s' is not the local zone then, which is %s, and such names are ambiguous: write an "
        "offset like +01:00",
        reading->text, reading->zone, local_time(*moment_s).tm_zone);
}

int moment_parse(const char *text, int64_t now_s, int64_t after_s, int64_t *moment_s, struct err *err)
{
    struct reading reading = {.text = text, .cursor = text, .weekday = NONE, .days_ahead = NONE};
    int64_t found_s = 0, ahead_ms = 0, day = 0;
    int rc = 0;
    tzset();
    bool now = take_word(&reading, "now");
    skip_blanks(&reading);
    if (take_mark(&reading, "+") || (!now && take_word(&reading, "in"))) {
        rc = duration_parse(reading.cursor, &ahead_ms, err);
        found_s = now_s + (ahead_ms + 999) / 1000;
    } else if (now && !*reading.cursor) {
        found_s = now_s;
    } else {
        reading.cursor = text;
        rc = read_parts(&reading, err);
        if (rc == 0)
            rc = find_day(&reading, now_s, after_s, &day, err);
        if (rc == 0)
            rc = resolve(&reading, day, &found_s, err);
    }
    if (rc < 0)
        return -EINVAL;
    if (found_s < 0 || found_s > MOMENT_S_MAX)
        return err_set(err, -EINVAL, "'%.100s' is outside the years 1970 to 9999", text);
    *moment_s = found_s;
    return 0;
}

struct moment_text moment_format(int64_t moment_s, const char *format)
{
    struct moment_text out = {""};
    struct tm local = local_time(moment_s);
    strftime(out.text, sizeof out.text, format, &local);
    return out;
}

struct moment_text moment_text(int64_t moment_s)
{
    return moment_format(moment_s, moment_s % 60 ? "%a %F %T %Z" : "%a %F %R %Z");
}

struct moment_text moment_utc_text(int64_t moment_s)
{
    struct moment_text out = {""};
    struct tm utc = {0};
    gmtime_r(&(time_t){moment_s}, &utc);
    strftime(out.text, sizeof out.text, "%FT%TZ", &utc);
    return out;
}

int64_t moment_offset_s(int64_t moment_s)
{
    return local_time(moment_s).tm_gmtoff;
}
