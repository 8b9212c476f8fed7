/* The picture of a cluster that `status` and the demo both print. */
#pragma once

#include <stdio.h>

#include "allocator/cli/fields.h"

/* What is booked, used and lent, from the JSON of /v1/status. */
void status_print_load(FILE *out, const cJSON *status);
