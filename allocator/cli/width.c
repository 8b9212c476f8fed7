/* Measuring and breaking text. It is UTF-8 whatever the user's locale says. */
#include "allocator/cli/width.h"

#include <ctype.h>
#include <limits.h>
#include <locale.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

#include "shared/alloc.h"

#define ELLIPSIS "..."

static size_t measure_character(const char *text, int *width)
{
    *width = 1;
    if ((unsigned char)*text < 0x80)
        return 1;
    static bool localised;
    if (!localised)
        setlocale(LC_CTYPE, "C.UTF-8");
    localised = true;
    wchar_t wide;
    size_t length = mbrtowc(&wide, text, MB_LEN_MAX, &(mbstate_t){0});
    if (length > MB_LEN_MAX)
        return 1;
    if (wcwidth(wide) >= 0)
        *width = wcwidth(wide);
    return length;
}

int text_width(const char *text)
{
    int total = 0;
    for (int width; *text; total += width)
        text += measure_character(text, &width);
    return total;
}

size_t text_fitting(const char *text, int width)
{
    size_t length = 0;
    while (text[length]) {
        int needed;
        size_t bytes = measure_character(text + length, &needed);
        if ((width -= needed) < 0)
            break;
        length += bytes;
    }
    return length;
}

int text_widest_word(const char *text)
{
    int widest = 0;
    for (int width, word = 0; *text; widest = MAX(widest, word)) {
        bool blank = *text == ' ';
        text += measure_character(text, &width);
        word = blank ? 0 : word + width;
    }
    return widest;
}

char *text_take_line(const char **rest, int width)
{
    const char *text = *rest;
    size_t length = text_fitting(text, MAX(width, 2)); /* Any character fits in two. */
    const char *start = text + strspn(text, " ");
    const char *blank = text[length] ? memrchr(text, ' ', length + 1) : NULL;
    if (blank && blank > start && isdigit((unsigned char)blank[-1])) { /* A number stays with its unit. */
        const char *earlier = memrchr(start, ' ', (size_t)(blank - start));
        blank = earlier ? earlier : blank;
    }
    if (blank && blank > start)
        length = (size_t)(blank - text);
    *rest = text + length + strspn(text + length, " ");
    while (length > 0 && text[length - 1] == ' ')
        length--;
    return xasprintf("%.*s", (int)length, text);
}

char *text_cut(const char *text, int width)
{
    if (!text[text_fitting(text, width)])
        return xstrdup(text);
    int dots = width > (int)strlen(ELLIPSIS) ? (int)strlen(ELLIPSIS) : 0;
    return xasprintf("%.*s%.*s", (int)text_fitting(text, width - dots), text, dots, ELLIPSIS);
}

char *text_abridge(const char *text, int width)
{
    int excess = text_width(text) - width, kept = width - (int)strlen(ELLIPSIS);
    if (excess <= 0 || kept < 2)
        return text_cut(text, width);
    const char *tail = text + text_fitting(text, excess + width - kept / 2);
    if (text_width(tail) > kept / 2) /* A wide character lies across the cut. */
        tail += text_fitting(tail, 2);
    return xasprintf("%.*s" ELLIPSIS "%s", (int)text_fitting(text, kept - text_width(tail)), text, tail);
}
