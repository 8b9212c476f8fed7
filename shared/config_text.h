/* The text of a configuration file, made ready for libconfuse. */
#pragma once

#include <stddef.h>

#include "shared/error.h"

/* Every line keeps its number. The caller frees *text, also after an error. */
int config_text_load(const char *path, size_t size_max, char **text, struct err *err);
