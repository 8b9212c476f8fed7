/* The properties of a Hadoop configuration file. */
#pragma once

#include <stdbool.h>

#include "shared/array.h"
#include "shared/error.h"

struct property {
    char *name;  /* Without surrounding white space. */
    char *value; /* As written, since a space means something in an access list. Never empty. */
    int line;
    size_t position; /* In the file. */
    bool final;
    bool replaced; /* Another of its name counts instead. */
    bool used;     /* For the caller. */
};

/* By name, and then by position. */
typedef ARRAY(struct property) property_list;

/* Reads only that file: one that declares an entity or includes another is refused. An error starts with the
 * path. The caller passes *out to properties_free, also after an error. */
int properties_read(const char *path, property_list *out, struct err *err);
void properties_free(property_list *properties);

/* The position of the first whose name is not before this one. */
size_t properties_from(const property_list *properties, const char *name);
/* NULL if it is not set. */
struct property *properties_find(const property_list *properties, const char *name);

/* Cuts white space off both ends, in place. */
char *xml_trim(char *text);
