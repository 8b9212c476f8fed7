#include "shared/text.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "shared/alloc.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* Text is UTF-8 whatever the caller's locale is. Returns the locale to go back to. */
static locale_t use_utf8(void)
{
    static _Atomic(locale_t) utf8; /* Not one for each thread, which would be lost when it ends. */
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    return uselocale(utf8);
}

/* The last character may have lost its tail, so it goes whole unless it is ASCII. */
static void drop_cut_character(char *text, size_t length)
{
    while (length > 0 && (text[length - 1] & 0xC0) == 0x80)
        length--;
    if (length > 0 && (text[length - 1] & 0xC0) == 0xC0)
        length--;
    text[length] = '\0';
}

void text_copy(char *out, size_t size, const char *text)
{
    if (!memccpy(out, text, '\0', size))
        drop_cut_character(out, size - 1);
}

void text_vformat(char *out, size_t size, const char *format, va_list arguments)
{
    if ((size_t)vsnprintf(out, size, format, arguments) >= size)
        drop_cut_character(out, size - 1);
}

void text_format(char *out, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vformat(out, size, format, arguments);
    va_end(arguments);
}

void text_append(char *out, size_t size, const char *format, ...)
{
    size_t length = strlen(out);
    va_list arguments;
    va_start(arguments, format);
    text_vformat(out + length, size - length, format, arguments);
    va_end(arguments);
}

bool text_is_utf8(const char *text)
{
    while ((signed char)*text > 0)
        text++;
    if (!*text)
        return true;
    /* glibc also decodes values above U+10FFFF, which other programs refuse. */
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
        if (byte[0] > 0xF4 || (byte[0] == 0xF4 && byte[1] >= 0x90))
            return false;
    locale_t previous = use_utf8();
    bool valid = mbstowcs(NULL, text, 0) != (size_t)-1;
    uselocale(previous);
    return valid;
}

char *text_printable(const char *text)
{
    size_t left = strlen(text);
    char *printable = xcalloc(left + 1, 4);
    char *out = printable;
    locale_t previous = use_utf8();
    while (left > 0) {
        wchar_t character;
        size_t length = mbrtowc(&character, text, left, &(mbstate_t){0});
        if (length <= left && character <= 0x10FFFF && !iswcntrl((wint_t)character)) {
            out = mempcpy(out, text, length);
        } else {
            out += sprintf(out, "\\x%02x", (unsigned char)*text);
            length = 1;
        }
        text += length;
        left -= length;
    }
    uselocale(previous);
    return printable;
}

bool text_is_name(const char *text, size_t size)
{
    size_t length = strspn(text, ALPHANUMERIC "._-");
    return length > 0 && length < size && text[length] == '\0' && strchr(ALPHANUMERIC, text[0]);
}
