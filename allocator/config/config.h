/* The allocator's configuration file. */
#pragma once

#include <limits.h>

#include "allocator/core/cluster.h"
#include "allocator/store/retention.h"

enum { CONFIG_BYTES_MAX = 16 * 1024 * 1024, URL_SIZE = 512 };

/* Each is empty if the file leaves it out. Padded with zeros, so that they compare as memory. */
struct configured_addresses {
    char listen[URL_SIZE];
    char http[URL_SIZE];
};

struct allocator_config {
    struct cluster_config cluster;
    struct configured_addresses addresses;
    struct retention retention;
    char advertise_url[URL_SIZE];                      /* Empty: the daemon works one out. */
    char tls_certificate[PATH_MAX], tls_key[PATH_MAX]; /* Both or neither. */
    bool anonymous_read;
};

/* Reads and checks it. A key that the file leaves out has its default. An error starts "FILE:LINE: " and
 * leaves *out alone. Otherwise the caller passes out->cluster to cluster_config_free. */
int config_read(const char *path, struct allocator_config *out, struct err *err);
