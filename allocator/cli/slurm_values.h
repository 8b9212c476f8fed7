/* Values as Slurm spells them, where that differs from Sublet. */
#pragma once

#include <stdint.h>

#include "shared/error.h"

/* M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. No limit is 0. */
int slurm_time_parse(const char *text, int64_t *seconds, struct err *err);
/* A bare number is MiB. */
int slurm_size_parse(const char *text, int64_t *bytes, struct err *err);
/* "n[08-10],big" becomes "n08,n09,n10,big". The caller frees *names, even after a failure. */
int slurm_hosts_expand(const char *text, char **names, struct err *err);
/* A pattern for --output, with Sublet's letters. The caller frees it. */
char *slurm_pattern_convert(const char *pattern);
