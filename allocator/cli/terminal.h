/* Writing for people. Whatever is formatted here passes through text_printable, so it may hold users' text.
 */
#pragma once

#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#include "shared/error.h"

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_GOOD, STYLE_WAITING, STYLE_BAD, STYLE_LENT, STYLE_COUNT };

enum { WIDTH_UNLIMITED = INT_MAX / 2 };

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

/* Like print_line, but wrapped at output_width(out). Every line but the first starts with `indent` blanks. */
void print_wrapped(FILE *out, int indent, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* Replaces the line that stands at the end of standard error, which is a terminal. A note clears it. */
void status_line_show(const char *text);
void status_line_clear(void);
/* Leaves it there for good. */
void status_line_keep(void);

/* What is written to this stream in memory gets the colours and width of standard output. NULL ends that. */
void stdout_stand_in(FILE *stream);
bool is_terminal(FILE *out);
/* $COLUMNS, or the terminal's, or WIDTH_UNLIMITED: what a program reads is never cut. */
int output_width(FILE *out);
/* For a drawing on standard output: the same, with 80 for no limit. */
int terminal_width(void);

/* -EPIPE if the reader has left. */
int stdout_flush(struct err *err);
