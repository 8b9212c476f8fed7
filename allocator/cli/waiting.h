/* Blocking with a deadline, in a way that Ctrl-C can end. An `interrupt_fd` of -1 means that signals act as
 * they usually do. */
#pragma once

#include <stdint.h>

#include "shared/error.h"

#define NO_DEADLINE INT64_MAX

int64_t monotonic_ms(void);

/* From now on SIGINT, SIGTERM and SIGHUP wait to be read from the descriptor returned. */
int interrupts_catch(struct err *err);
/* The signal that waits, or 0. */
int interrupts_take(int interrupt_fd);

/* 0 once `fd` is ready for `events`, -ETIMEDOUT, or -EINTR while a signal waits. */
int wait_ready(int fd, short events, int64_t deadline_ms, int interrupt_fd, struct err *err);
/* 0 or -EINTR. */
int pause_ms(int64_t ms, int interrupt_fd, struct err *err);
