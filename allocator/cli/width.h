/* Printable UTF-8, measured in a terminal's cells rather than in bytes. */
#pragma once

#include <stddef.h>

int text_width(const char *text);
int text_widest_word(const char *text);
/* The length in bytes of the longest start that fits in `width`. */
size_t text_fitting(const char *text, int width);
/* Takes the next line of at most `width` from *rest, at a blank if there is one. The caller frees it. */
char *text_take_line(const char **rest, int width);
/* A copy that fits, and ends with "..." if it was cut. The caller frees it. */
char *text_cut(const char *text, int width);
/* The same with the middle left out, since the names of a series differ at their ends. */
char *text_abridge(const char *text, int width);
