/* A demotion interrupts nothing, so the long poll for a job's output does not see it. This thread holds a
 * second one, for the job's events, on a connection of its own. */
#include "allocator/cli/demotions.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "allocator/cli/describe.h"
#include "allocator/cli/http.h"
#include "allocator/cli/terminal.h"
#include "allocator/cli/waiting.h"
#include "shared/alloc.h"
#include "shared/text.h"

enum { RETRY_MS = 1000 };

/* One line for each run of events of one kind, since a large job can lose hundreds of owners at once. */
static void announce(struct demotion_watch *watch, const cJSON *first, int64_t count)
{
    struct description who = describe_container(watch->job, field_integer(first, "index"));
    if (count > 1)
        text_append(who.text, sizeof who.text, " and %" PRId64 " more", count - 1);
    const char *was = count > 1 ? "were" : "was";
    if (field_is(first, "kind", "demoted")) {
        note("%s %s demoted %s", who.text, was, field_text(first, "message"));
        if (!watch->demoted)
            note("what is demoted runs on as a borrower, and is evicted only if its room is really needed");
        watch->demoted = true;
    } else if (watch->demoted && field_is(first, "kind", "promoted")) {
        note("%s %s promoted", who.text, was);
    }
}

static void *follow_events(void *argument)
{
    struct demotion_watch *watch = argument;
    struct field_string last = {""};
    struct err err;
    for (int rc = 0; rc != -EINTR;) {
        AUTO_FREE char *path =
            xasprintf("/v1/events?job=%s&wait=%d", field_text(watch->job, "id"), LONG_POLL_S);
        http_query_add(&path, "after", *last.text ? last.text : NULL);
        AUTO_JSON cJSON *answer = NULL;
        struct api_call get = {.method = "GET", .path = path, .wait_s = LONG_POLL_S};
        rc = client_call(&watch->thread.client, &get, &answer, &err);
        /* Outages are for the main thread to report. */
        if (rc < 0)
            rc = pause_ms(RETRY_MS, watch->thread.client.interrupt_fd, &err);
        for (const cJSON *event = cJSON_GetArrayItem(field(answer, "events"), 0); event;) {
            const cJSON *first = event;
            int64_t count = 0;
            for (; event && field_is(event, "kind", field_text(first, "kind")); event = event->next, count++)
                last = field_id(event, "id");
            announce(watch, first, count);
        }
    }
    return NULL;
}

int demotion_watch_start(struct demotion_watch *watch, const struct client *client, const cJSON *job,
                         struct err *err)
{
    *watch = (struct demotion_watch){.job = job};
    return side_thread_start(&watch->thread, client, follow_events, watch, "watch for demotions", err);
}

void demotion_watch_stop(struct demotion_watch *watch)
{
    side_thread_stop(&watch->thread);
}
