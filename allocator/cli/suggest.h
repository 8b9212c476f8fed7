/* Finding the name that a mistyped one was meant to be. */
#pragma once

#include <stddef.h>

/* Set `typed`, offer every candidate, then read `best`: NULL if none was close. */
struct suggestion {
    const char *typed;
    const char *best;
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);
