/* The #SUBLET and #SBATCH lines at the top of a script, as flags. Reads no file and prints nothing. */
#pragma once

#include "allocator/cli/command.h"

typedef ARRAY(char *) word_list;

struct directives {
    struct invocation call; /* Only its flags: the script's, under those of the command line. */
    bool for_slurm;         /* The script expects Slurm's variables. */
    word_list warnings;
    word_list texts; /* What the flags' values point into. */
};

/* `text` has been tidied. */
bool directives_found(const char *text);
/* Free them even after a failure. */
int directives_read(const char *text, const struct invocation *command_line, struct directives *out,
                    struct err *err);
void directives_free(struct directives *directives);
