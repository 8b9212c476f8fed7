/* Rate-limited warnings. */
#include "proto/complaint.h"

#include <inttypes.h>

#include "shared/log.h"
#include "shared/text.h"

enum { COMPLAINT_INTERVAL_MS = 30 * 1000 };

void complain(struct complaint *complaint, int64_t now_ms, const char *format, ...)
{
    if (now_ms < complaint->quiet_until_ms) {
        complaint->suppressed++;
        return;
    }
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(text, sizeof text, format, arguments);
    va_end(arguments);
    if (complaint->suppressed > 0)
        text_append(text, sizeof text, " (and %" PRIu64 " more like it)", complaint->suppressed);
    log_warning("%s", text);
    *complaint = (struct complaint){.quiet_until_ms = now_ms + COMPLAINT_INTERVAL_MS};
}
