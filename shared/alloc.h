/* Allocation that cannot fail. Out of memory aborts: both daemons restart from durable state, and
 * containers outlive them. */
#pragma once

#include <stddef.h>

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

void free_indirect(void *pointer_to_pointer);
void close_indirect(const int *fd);

/* For locals: AUTO_FREE char *path = xasprintf(...); AUTO_CLOSE int fd = open(...); */
#define AUTO_FREE __attribute__((cleanup(free_indirect)))
#define AUTO_CLOSE __attribute__((cleanup(close_indirect)))
