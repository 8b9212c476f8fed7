/* sublet top */
#include <errno.h>
#include <time.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/screen.h"
#include "allocator/cli/terminal.h"
#include "allocator/cli/top_view.h"
#include "allocator/cli/waiting.h"
#include "shared/units.h"

enum {
    INTERVAL_DEFAULT_MS = 2000,
    INTERVAL_LEAST_MS = 100,
    BORROWERS_MAX = 1000, /* The newest are looked at. */
    ANSWER_MS = 5000,
};

/* Replaces *sample on success. */
static int take_sample(struct client *client, cJSON **sample, struct err *err)
{
    AUTO_JSON cJSON *status = NULL, *node_map = NULL, *jobs = NULL;
    int rc;
    if ((rc = client_get(client, "/v1/status", &status, err)) < 0 ||
        (rc = client_get(client, "/v1/node-map", &node_map, err)) < 0 ||
        (rc = client_list(client, "/v1/jobs?borrowing=true&order=newest", "jobs", BORROWERS_MAX, &jobs,
                          err)) < 0)
        return rc;
    cJSON_Delete(*sample);
    *sample = cJSON_CreateObject();
    cJSON_AddNumberToObject(*sample, "time", (double)time(NULL));
    cJSON_AddItemToObject(*sample, "status", status);
    cJSON_AddItemToObject(*sample, "node_map", node_map);
    cJSON_AddItemToObject(*sample, "borrowers", cJSON_DetachItemFromObjectCaseSensitive(jobs, "jobs"));
    status = node_map = NULL;
    return 0;
}

static int draw(const cJSON *sample, bool stale, struct err *err)
{
    AUTO_FREE char *text = NULL;
    size_t length;
    FILE *frame = open_memstream(&text, &length);
    if (!frame)
        abort();
    stdout_stand_in(frame);
    if (stale)
        print_line(frame, STYLE_BAD, "The allocator does not answer. This is how things stood:");
    top_view_print(frame, sample, screen_height() - stale, "  (q quits)");
    stdout_stand_in(NULL);
    fclose(frame);
    return screen_draw(text, err);
}

/* Until the key q, a signal, or a failure that trying again will not mend. */
static int keep_drawing(struct client *client, struct screen *screen, int64_t interval_ms, cJSON **sample,
                        struct err *err)
{
    int64_t due_ms = monotonic_ms() + interval_ms;
    for (bool stale = false;;) {
        int rc = draw(*sample, stale, err);
        if (rc < 0 || (rc = screen_wait(screen, due_ms, err)) < 0 || rc == SCREEN_QUIT)
            return rc < 0 ? rc : STATUS_OK;
        if (monotonic_ms() < due_ms)
            continue;
        client->deadline_ms = monotonic_ms() + ANSWER_MS;
        rc = take_sample(client, sample, err);
        stale = rc == -ENOTCONN || rc == -EAGAIN;
        if (rc < 0 && !stale)
            return rc;
        due_ms = monotonic_ms() + interval_ms;
    }
}

static int show_live(struct client *client, int64_t interval_ms, cJSON **sample, struct err *err)
{
    struct screen screen;
    int rc = screen_open(&screen, err);
    if (rc < 0)
        return rc;
    client->interrupt_fd = screen.interrupt_fd;
    rc = keep_drawing(client, &screen, interval_ms, sample, err);
    if (rc == -EINTR)
        rc = STATUS_SIGNAL_BASE + interrupts_take(screen.interrupt_fd);
    client->interrupt_fd = -1;
    screen_close(&screen);
    return rc;
}

/* One picture after another, for a log or a program. */
static int print_samples(struct invocation *call, int64_t interval_ms, cJSON **sample, struct err *err)
{
    call->client.patience_ms = FOLLOW_PATIENCE_MS;
    for (;;) {
        if (call->json)
            json_print(*sample);
        else
            top_view_print(stdout, *sample, INT_MAX, "");
        if (flag_given(call, "once") || !flag_given(call, "interval"))
            return STATUS_OK;
        int rc;
        if ((rc = stdout_flush(err)) < 0 || (rc = pause_ms(interval_ms, -1, err)) < 0 ||
            (rc = take_sample(&call->client, sample, err)) < 0)
            return rc;
        if (!call->json)
            putchar('\n');
    }
}

static int top(struct invocation *call, struct err *err)
{
    int64_t interval_ms = INTERVAL_DEFAULT_MS;
    if (flag_given(call, "interval") && duration_parse(flag_value(call, "interval"), &interval_ms, err) < 0)
        return err_wrap(err, -EINVAL, "--interval");
    if (interval_ms < INTERVAL_LEAST_MS)
        return err_set(err, -EINVAL, "--interval must be at least %s", duration_text(INTERVAL_LEAST_MS).text);
    AUTO_JSON cJSON *sample = NULL;
    int rc = take_sample(&call->client, &sample, err);
    if (rc < 0)
        return rc;
    if (screen_available() && !call->json && !flag_given(call, "once"))
        return show_live(&call->client, interval_ms, &sample, err);
    return print_samples(call, interval_ms, &sample, err);
}

const struct subcommand top_command = {
    .name = "top",
    .summary = "Watch the nodes, the queues and the borrowers",
    .details =
        "For each node, as shares of its CPU and then of its memory: what is BOOKED, and what its OWNERS\n"
        "and its BORROWERS really use. Nodes in trouble come first, and then the busiest.\n\n"
        "The key q quits. Off a terminal it prints one picture, or with --interval one after another.",
    .flags =
        (const struct flag[]){
            {"interval", 0, "DURATION", "The time between pictures (default: 2s)"},
            {"once", 0, NULL, "Print one whole picture and exit"},
            {0},
        },
    .run = top,
};
