#include "allocator/replay/number.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "shared/array.h"

#define DIGITS "0123456789"

enum { EXACT_DIGITS_MAX = 15, NUMBER_LENGTH_MAX = 400 };

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static enum decimal_mark mark_of(char c)
{
    return c == '.' ? MARK_POINT : MARK_COMMA;
}

static void judge_mark(const char *text, size_t whole_digits, size_t decimals, struct number *number)
{
    bool may_group = decimals == 3 && whole_digits >= 1 && whole_digits <= 3 && text[0] != '0';
    number->kind = may_group ? NUMBER_DOUBTFUL : NUMBER_TELLING;
    number->mark = mark_of(text[whole_digits]);
}

/* Nearly every cell is a few digits with at most one mark, and strtod would take half of a replay's time. */
static bool parse_short(const char *text, struct number *number)
{
    const char *cursor = text, *mark = NULL;
    uint64_t digits = 0, scale = 1;
    for (; is_digit(*cursor); cursor++)
        digits = 10 * digits + (uint64_t)(*cursor - '0');
    if (*cursor == '.' || *cursor == ',')
        for (mark = cursor++; is_digit(*cursor); cursor++, scale *= 10)
            digits = 10 * digits + (uint64_t)(*cursor - '0');
    ptrdiff_t count = cursor - text - (mark != NULL);
    if (*cursor || count == 0 || count > EXACT_DIGITS_MAX)
        return false;
    *number = (struct number){.value = (double)digits / (double)scale};
    if (mark)
        judge_mark(text, (size_t)(mark - text), (size_t)(cursor - mark - 1), number);
    return true;
}

/* What stands between groups of three digits, if the text has such groups. */
static const char *find_grouping(const char *text)
{
    static const char *const separators[] = {",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"};
    size_t lead = strspn(text, DIGITS);
    for (size_t i = 0; i < COUNT_OF(separators) && lead >= 1 && lead <= 3 && text[0] != '0'; i++) {
        const char *after = text + lead + strlen(separators[i]);
        if (strncmp(text + lead, separators[i], strlen(separators[i])) == 0 && strspn(after, DIGITS) == 3 &&
            after[3] != 'e' && after[3] != 'E')
            return separators[i];
    }
    return NULL;
}

static bool parse_long(const char *text, struct number *number)
{
    char plain[NUMBER_LENGTH_MAX + 1];
    if (strlen(text) > NUMBER_LENGTH_MAX)
        return false;
    *number = (struct number){0};
    const char *grouping = find_grouping(text);
    size_t length = strspn(text, DIGITS);
    memcpy(plain, text, length);
    text += length;
    while (grouping && strncmp(text, grouping, strlen(grouping)) == 0) {
        text += strlen(grouping);
        if (strspn(text, DIGITS) != 3)
            return false;
        memcpy(plain + length, text, 3);
        length += 3;
        text += 3;
        if (strchr(".,", *grouping))
            *number = (struct number){.kind = NUMBER_TELLING, .mark = mark_of(*grouping == '.' ? ',' : '.')};
    }
    memcpy(plain + length, text, strlen(text) + 1);
    if (*text == '.' || *text == ',') {
        *number = (struct number){.kind = NUMBER_TELLING, .mark = mark_of(*text)};
        plain[length] = '.';
    }
    char *end;
    number->value = strtod(plain, &end);
    return (is_digit(*plain) || *plain == '.') && !strpbrk(plain, "xX") && end > plain && !*end &&
           isfinite(number->value);
}

bool number_parse(const char *text, struct number *number)
{
    bool negative = *text == '-';
    text += negative || *text == '+';
    if (!parse_short(text, number) && !parse_long(text, number))
        return false;
    number->value = negative ? -number->value : number->value;
    return true;
}
