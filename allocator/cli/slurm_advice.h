/* What to use in place of an option of Slurm's. */
#pragma once

#include <stddef.h>

struct slurm_advice {
    const char *name;
    char letter;
    const char *flag; /* The advice suits any command that has this flag. */
    const char *text;
};

/* For the first `length` bytes of a word like "--partition" or "-p". NULL if there is none. */
const struct slurm_advice *slurm_advice_for(const char *word, size_t length);
