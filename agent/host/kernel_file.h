/* Small text files as /proc and cgroups have them: reading, writing, and finding a field. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shared/error.h"

/* Far above any true reading, and low enough to add up. In a container, /proc may be some program's work. */
#define FIELD_MAX (INT64_C(1) << 56)
#define TICKS_MAX (INT64_C(1) << 44)

/* The whole text, which the caller frees, or NULL with errno set. */
char *kernel_file_read(const char *directory, const char *name);
char *kernel_file_read_fd(int fd);
/* The same through *kept_fd, which it opens if that is negative: opening costs as much as reading. NULL keeps
 * none. */
char *kernel_file_reread(const char *directory, const char *name, int *kept_fd);
/* A file of one number. "max" reads as INT64_MAX, and a negative one as none. */
bool kernel_file_number(const char *directory, const char *name, int64_t *value);
bool text_number(const char *text, int64_t *value); /* The same for its text, which may be NULL. */
int kernel_file_open(const char *directory, const char *name, int flags);
bool kernel_file_exists(const char *directory, const char *name);

/* These never make the file. err may be NULL for a setting that is only nice to have. */
int kernel_file_write(const char *directory, const char *name, const char *text, struct err *err);
int kernel_file_set(const char *directory, const char *name, int64_t value, struct err *err);

/* What follows "KEY " or "KEY:" at the start of a line, or NULL. The whole key must match. text may be NULL.
 */
const char *field_find(const char *text, const char *key);
/* The same as a number, from 0 to FIELD_MAX. One that ends in kB is given in bytes. */
bool field_number(const char *text, const char *key, int64_t *value);
/* Reads the next of a row of numbers, as 0 to `most`, and moves past it. */
int64_t column_next(char **text, int64_t most);
/* For a field that some kernels lack. */
int64_t field_or_zero(const char *text, const char *key);
/* Whether a list such as "rw,cpu,cpuacct" or "cpu io memory" has this word. */
bool list_has(const char *list, const char *word);
