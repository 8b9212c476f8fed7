/* The dashboard's files, as embed.cmake compiles them in. */
#pragma once

#include <stddef.h>

struct web_file {
    const char *name; /* NULL ends the table. */
    const char *media_type;
    const char *entity_tag;
    const char *bytes;
    size_t length;
};

extern const struct web_file web_files[];
