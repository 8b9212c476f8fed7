/* The CapacityScheduler's settings, by queue. Looking one up marks it as carried over.
 *
 * The first bad value is kept as the import's error, and reading goes on with the default. */
#pragma once

#include <stdio.h>

#include "allocator/config/hadoop_xml.h"
#include "allocator/core/config.h"

#define YARN_PREFIX "yarn.scheduler.capacity."

struct import {
    const char *path;
    property_list properties;
    struct cluster_config config;
    FILE *notes;
    bool failed;
    struct err *err;
};

/* `queue` is our name for it: "" is the root, and NULL asks for the global setting. NULL if it is not set. */
struct property *yarn_setting(struct import *import, const char *queue, const char *key);
/* That of the queue, or of its nearest ancestor that has one. */
struct property *yarn_inherited(struct import *import, const char *queue, const char *key);

/* Each gives `otherwise` for NULL. */
double yarn_number(struct import *import, struct property *property, double least, double most,
                   double otherwise);
bool yarn_choice(struct import *import, struct property *property, const char *yes, const char *no,
                 bool otherwise);
/* "[memory=10240,vcores=12]" */
struct resource_spec yarn_amount(struct import *import, const struct property *property);

/* A line for standard error. `property` may be NULL. */
void import_note(struct import *import, const struct property *property, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void import_fail(struct import *import, const struct property *property, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
