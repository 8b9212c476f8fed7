/* The allocator's configuration file. It needs only libconfuse and the core, so other programs can read it.
 */
#pragma once

#include "allocator/core/cluster.h"

enum { CONFIG_BYTES_MAX = 16 * 1024 * 1024 };

/* A key that the file leaves out has its default. An error starts "FILE:LINE: " and leaves *out alone.
 * Otherwise the caller passes it to cluster_config_free. */
int config_read(const char *path, struct cluster_config *out, struct err *err);
