/* What `sublet top` shows. */
#pragma once

#include <stdio.h>

#include "allocator/cli/fields.h"

/* `sample` has the API's `status`, its `node_map`, and the jobs that borrow as `borrowers`. The lists are cut
 * so that all of it takes at most `height` lines. `remark` ends the first line. */
void top_view_print(FILE *out, const cJSON *sample, int height, const char *remark);
