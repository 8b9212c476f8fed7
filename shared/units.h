/* Amounts as people type and read them. Parsers ignore letter case and surrounding blanks. */
#pragma once

#include <stdint.h>

#include "shared/error.h"

#define MIB (INT64_C(1) << 20)
#define GIB (INT64_C(1) << 30)
#define MILLI_PER_CPU INT64_C(1000)

/* The most that one node or one container may name. */
#define SIZE_BYTES_MAX (INT64_C(1) << 48)
#define CPU_MILLI_MAX (INT64_C(1000000) * MILLI_PER_CPU)
#define COUNT_MAX INT64_C(1000000000)
#define DURATION_MS_MAX (INT64_C(3650) * 24 * 3600 * 1000)

int size_parse(const char *text, int64_t *bytes, struct err *err);      /* 512M, 512MiB, 512mb, 1.5G */
int cpus_parse(const char *text, int64_t *milli, struct err *err);      /* 2, 0.25 */
int duration_parse(const char *text, int64_t *ms, struct err *err);     /* 250ms, 1h30m, D-HH:MM:SS */
int percent_parse(const char *text, double *fraction, struct err *err); /* 1%, 0.5 % */
int integer_parse(const char *text, int64_t least, int64_t most, int64_t *value, struct err *err);

/* Returned by value, so that size_text(n).text can stand in an argument list. */
struct amount_text {
    char text[32];
};

struct amount_text size_text(int64_t bytes);  /* 1.5 GiB */
struct amount_text cpus_text(int64_t milli);  /* 1.5 */
struct amount_text duration_text(int64_t ms); /* 1h30m */
