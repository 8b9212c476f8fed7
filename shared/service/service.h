/* Tells systemd how a daemon is doing. Outside a unit of Type=notify, nothing is sent. */
#pragma once

#include <uv.h>

/* Says that the daemon is ready, then feeds the watchdog from the loop, so that a stuck loop is noticed. */
void service_ready(uv_loop_t *loop, uv_timer_t *watchdog);
/* Closes the timer. It may be a zeroed one, if the daemon never became ready. */
void service_stopping(uv_timer_t *watchdog);
