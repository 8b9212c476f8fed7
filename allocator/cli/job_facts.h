/* The head of `sublet show`. */
#pragma once

#include "allocator/cli/fields.h"

void job_facts_print(const cJSON *job);
