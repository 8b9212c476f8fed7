/* Writing for people. Whatever is formatted here passes through text_printable, so it may hold users' text.
 */
#pragma once

#include <stdarg.h>
#include <stdio.h>

#include "shared/error.h"

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_GOOD, STYLE_WAITING, STYLE_BAD, STYLE_LENT, STYLE_COUNT };

/* The caller frees it. */
char *printable_vformat(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* Styled only on a terminal, and not under NO_COLOR. `text` must be printable already. */
void styled_put(FILE *out, enum style style, const char *text);
/* The style of a state, a class or a kind of event. */
enum style style_of(const char *word);

/* One line. */
void print_line(FILE *out, enum style style, const char *format, ...) __attribute__((format(printf, 3, 4)));
/* One line on standard error, after "sublet: ". */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Of standard output: $COLUMNS, or the terminal's, or 80. */
int terminal_width(void);

/* -EPIPE if the reader has left. */
int stdout_flush(struct err *err);
