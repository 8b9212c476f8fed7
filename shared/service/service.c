/* The notifications of sd_notify(3). */
#include "shared/service/service.h"

#include <systemd/sd-daemon.h>

enum { FEEDS_PER_TIMEOUT = 4 };

static void feed(uv_timer_t *watchdog)
{
    (void)watchdog;
    sd_notify(0, "WATCHDOG=1");
}

void service_ready(uv_loop_t *loop, uv_timer_t *watchdog)
{
    uv_timer_init(loop, watchdog);
    uint64_t timeout_us;
    if (sd_watchdog_enabled(0, &timeout_us) > 0)
        uv_timer_start(watchdog, feed, 0, 1 + timeout_us / 1000 / FEEDS_PER_TIMEOUT);
    sd_notify(0, "READY=1");
}

void service_stopping(uv_timer_t *watchdog)
{
    if (!watchdog->loop)
        return;
    sd_notify(0, "STOPPING=1");
    uv_close((uv_handle_t *)watchdog, NULL);
}
