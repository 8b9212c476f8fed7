/* Bounded strings, and keeping users' text harmless. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

enum { NAME_SIZE = 64 }; /* Of a node, user or label, with its NUL. */

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* These always terminate, and cut between UTF-8 characters when the text does not fit. */
void text_copy(char *out, size_t size, const char *text);
void text_format(char *out, size_t size, const char *format, ...) __attribute__((format(printf, 3, 4)));
void text_append(char *out, size_t size, const char *format, ...) __attribute__((format(printf, 3, 4)));
void text_vformat(char *out, size_t size, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

bool text_is_utf8(const char *text);

/* A copy fit for a terminal or a log: control characters and invalid bytes become \xNN. The caller frees it.
 */
char *text_printable(const char *text);

/* 1 to size - 1 letters, digits, '.', '_' or '-', starting with a letter or digit. */
bool text_is_name(const char *text, size_t size);
