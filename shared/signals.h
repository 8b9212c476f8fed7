/* The signals that users may send to jobs: the standard ones, by Linux's numbers. */
#pragma once

#include "shared/error.h"

enum { SIGNAL_MAX = 31 };

/* Reads "USR1", "SIGUSR1", "usr1" or "10". */
int signal_parse(const char *text, int *number, struct err *err);
/* The same, but refuses KILL and STOP, which no job can catch, and CONT, which follows every warning. */
int signal_parse_warning(const char *text, int *number, struct err *err);
/* "USR1", for 1 to SIGNAL_MAX. */
const char *signal_name(int number);
