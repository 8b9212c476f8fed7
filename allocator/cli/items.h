/* --each-line: a file's lines as a job's items. */
#pragma once

#include "allocator/cli/fields.h"
#include "allocator/cli/text_file.h"

/* Adds to the array `items` each line that is not blank, as it was typed. */
int items_parse(struct text_file *file, cJSON *items, struct err *err);
int items_read(const char *path, cJSON *items, struct err *err);
