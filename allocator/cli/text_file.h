/* Scripts and lists of items, as editors on any system save them. */
#pragma once

#include <stddef.h>

#include "shared/error.h"

struct text_file {
    char *text; /* Has a NUL after `length` bytes. The caller frees it. */
    size_t length;
};

/* "-" is standard input. -EFBIG leaves the first bytes in `file`. */
int text_file_read(const char *path, size_t bytes_max, struct text_file *file, struct err *err);
/* Ends every line with LF alone, and drops byte-order marks. */
void text_file_tidy(struct text_file *file);
/* Refuses what is not UTF-8 text, naming the line. */
int text_file_check(const struct text_file *file, struct err *err);
void text_file_free(struct text_file *file);
