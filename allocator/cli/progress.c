/* A bar, the counts and an estimate of the time left. */
#include "allocator/cli/progress.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "shared/text.h"

enum {
    BAR_WIDTH_MAX = 30,
    ENDS_FOR_AN_ESTIMATE = 5,
};

struct progress progress_of(const cJSON *job)
{
    return (struct progress){
        .pending = field_integer(job, "counts.pending"),
        .running = field_integer(job, "counts.guaranteed") + field_integer(job, "counts.opportunistic"),
        .succeeded = field_integer(job, "counts.succeeded"),
        .failed = field_integer(job, "counts.failed"),
        .cancelled = field_integer(job, "counts.cancelled"),
    };
}

void progress_add(struct progress *sum, struct progress more)
{
    sum->pending += more.pending;
    sum->running += more.running;
    sum->succeeded += more.succeeded;
    sum->failed += more.failed;
    sum->cancelled += more.cancelled;
}

static int64_t ended(struct progress progress)
{
    return progress.succeeded + progress.failed + progress.cancelled;
}

static void append_count(struct description *line, int64_t count, const char *what)
{
    if (count > 0)
        text_append(line->text, sizeof line->text, ", %" PRId64 " %s", count, what);
}

struct description progress_line(struct progress now, struct progress first, int64_t elapsed_ms,
                                 const char *waiting, int width)
{
    int64_t left = now.pending + now.running, total = ended(now) + left;
    struct description line = {"["};
    int cells = MIN(BAR_WIDTH_MAX, width / 4);
    /* Rounded down, so that only a finished job fills it. */
    double filled = floor((double)cells * (double)ended(now) / (double)MAX(total, 1));
    for (int i = 0; i < cells; i++)
        text_append(line.text, sizeof line.text, "%c", i < filled ? '#' : '.');
    text_append(line.text, sizeof line.text, "] %" PRId64 "/%" PRId64, ended(now), total);
    append_count(&line, now.failed, "failed");
    append_count(&line, now.cancelled, "cancelled");
    append_count(&line, now.running, "running");
    text_append(line.text, sizeof line.text, ", %s", duration_text(elapsed_ms / 1000 * 1000).text);

    int64_t seen_ending = ended(now) - ended(first);
    if (now.running == 0 && *waiting) {
        text_append(line.text, sizeof line.text, ": %s", waiting);
    } else if (left > 0 && seen_ending >= ENDS_FOR_AN_ESTIMATE) {
        double left_s = ceil((double)elapsed_ms * (double)left / (double)seen_ending / 1000);
        text_append(line.text, sizeof line.text, ", about %s left",
                    duration_text((int64_t)fmin(1000 * left_s, (double)DURATION_MS_MAX)).text);
    }
    return line;
}
