/* Writing a small file so that a crash leaves the old one or the new one. */
#pragma once

#include <sys/types.h>

#include "shared/error.h"

/* Makes the folders that lead to `path`, as far as they are missing. */
int file_make_parents(const char *path, mode_t mode, struct err *err);
/* Follows a symbolic link. Until it is complete, only its owner can read the new file. */
int file_replace(const char *path, const char *text, mode_t mode, struct err *err);
