/* A job's script: its private copy, and the command line that runs it. */
#pragma once

#include "shared/array.h"
#include "shared/error.h"

typedef ARRAY(char *) string_list;

/* Writes it into `folder`, and gives the interpreter of its #! line (else /bin/sh), that line's one argument
 * and the copy. The kernel would do the same, but not where the folder is mounted noexec. -ENOEXEC is the
 * job's fault. */
int script_prepare(const char *text, const char *folder, string_list *words, struct err *err);
