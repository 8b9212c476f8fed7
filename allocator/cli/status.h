/* The picture of a cluster that `status`, `top` and the demo print. */
#pragma once

#include <stdio.h>

#include "allocator/cli/describe.h"
#include "allocator/cli/table.h"

/* What is booked, used and lent, from the JSON of /v1/status. */
void status_print_load(FILE *out, const cJSON *status);
/* "3 nodes ready, 1 lost" */
struct description status_node_counts(const cJSON *status);
/* Two cells: a bar and a percentage. */
void status_add_share(struct table *table, int64_t part, int64_t whole, enum style style);
