/* The variables that a job's command sees. */
#pragma once

#include "agent/host/record.h"
#include "agent/host/shim/account.h"

/* Makes `variables` this process's environment, with the defaults and Sublet's own. Both lists end with NULL.
 */
void environment_set(const struct record *record, const struct account *user, char **variables,
                     char *const *overrides);
