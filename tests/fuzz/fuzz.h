/* What the fuzzers share. A fuzzer reports a broken promise by tripping an INVARIANT. */
#pragma once

#include "allocator/core/cluster.h"

#define FUZZ_NOW_S INT64_C(1800000000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* With a NUL added. The caller frees it. */
char *fuzz_text(const uint8_t *data, size_t size);

struct fuzz_file {
    int fd; /* The caller closes it. */
    char path[32];
};

/* A file in memory. */
struct fuzz_file fuzz_file_create(const void *data, size_t size);

/* With the default configuration and no node. */
struct cluster *fuzz_cluster_create(void);
void fuzz_cluster_add_node(struct cluster *cluster);
/* Schedules for a bounded time, checks the books, and checks that agents could read what they are sent. */
void fuzz_cluster_settle(struct cluster *cluster);
/* What one side sends, the other must accept. */
void fuzz_check_sendable(const struct message *message);
