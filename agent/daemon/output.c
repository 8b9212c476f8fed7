#include "agent/daemon/output.h"

#include <errno.h>

#include "shared/log.h"

enum {
    WAITING_READS_MAX = 4096, /* Further ones are answered at once. */
    GATHER_MS = 5,            /* After a write, so that a chatty container cannot keep the agent busy. */
    RECHECK_MS = 250,         /* Ends waits, and serves where the host has no inotify watch to spare. */
    PRUNE_FIRST_MS = 10 * 1000,
    PRUNE_EVERY_MS = 10 * 60 * 1000,
};

/* False if there is nothing to say yet and it may wait. */
static bool answer(struct output_service *service, const struct output_request *request, bool may_wait)
{
    /* Asked before reading, or bytes written in between would be lost. */
    bool unfinished = agent_attempt_is_unfinished(service->core, request->id);
    struct output output = {.request = request->request, .found = unfinished, .ended = !unfinished};
    uint8_t bytes[STREAM_COUNT][OUTPUT_CHUNK_MAX];
    bool launched = !unfinished || host_find(service->host, request->id);
    for (int stream = 0; stream < STREAM_COUNT && launched; stream++) {
        struct err err;
        int64_t length = host_read_output(service->host, request->id, stream, request->offset[stream],
                                          bytes[stream], OUTPUT_CHUNK_MAX, &err);
        if (length < 0) {
            if (length != -ENOENT)
                log_warning("%s", err.message);
            continue;
        }
        output.found = true;
        output.ended &= length < OUTPUT_CHUNK_MAX;
        output.chunk[stream].length = (size_t)length;
        output.chunk[stream].bytes = bytes[stream];
        may_wait &= length == 0;
    }
    if (may_wait && unfinished)
        return false;
    link_client_send(service->link, &(struct message){.kind = MESSAGE_OUTPUT, .output = output});
    return true;
}

static void on_recheck(uv_timer_t *timer)
{
    output_wake(timer->data);
}

static void on_written(uv_fs_event_t *watch, const char *name, int events, int status)
{
    (void)name, (void)events, (void)status;
    struct output_service *service = watch->data;
    uv_fs_event_stop(watch);
    uv_timer_start(&service->recheck_timer, on_recheck, GATHER_MS, 0);
}

/* Comes before reading, so that no write falls between the two. */
static void watch_for_writes(struct output_service *service)
{
    AUTO_FREE char *folder = xasprintf("%s/output", service->settings->state_path);
    if (!uv_is_active((uv_handle_t *)&service->watch))
        uv_fs_event_start(&service->watch, on_written, folder, 0);
    if (!uv_is_active((uv_handle_t *)&service->recheck_timer))
        uv_timer_start(&service->recheck_timer, on_recheck, RECHECK_MS, 0);
}

void output_wake(struct output_service *service)
{
    if (service->waiting.count == 0) {
        uv_fs_event_stop(&service->watch);
        return;
    }
    watch_for_writes(service);
    uint64_t now_ms = uv_now(service->watch.loop);
    size_t kept = 0;
    ARRAY_FOREACH (read, &service->waiting)
        if (!answer(service, &read->request, (int64_t)(now_ms - read->since_ms) < read->request.wait_ms))
            service->waiting.items[kept++] = *read;
    service->waiting.count = kept;
}

void output_serve(struct output_service *service, const struct output_request *request)
{
    bool may_wait = request->wait_ms > 0 && service->waiting.count < WAITING_READS_MAX;
    if (may_wait)
        watch_for_writes(service);
    if (!answer(service, request, may_wait))
        *ARRAY_ADD(&service->waiting) = (struct waiting_read){*request, uv_now(service->watch.loop)};
}

void output_drop_requests(struct output_service *service)
{
    ARRAY_FREE(&service->waiting);
}

static void prune(uv_work_t *work)
{
    struct output_service *service = work->data;
    service->prune.rc = host_prune_output(service->host, service->prune.age_ms, service->prune.total_bytes,
                                          &service->prune.err);
}

static void on_pruned(uv_work_t *work, int status)
{
    struct output_service *service = work->data;
    service->prune.running = false;
    if (status == 0 && service->prune.rc < 0)
        log_warning("cannot clear old output: %s", service->prune.err.message);
}

static void on_prune_due(uv_timer_t *timer)
{
    struct output_service *service = timer->data;
    if (service->prune.running)
        return;
    service->prune.age_ms = service->settings->output_keep_ms;
    service->prune.total_bytes = service->settings->output_keep_bytes;
    service->prune.running = uv_queue_work(timer->loop, &service->prune.work, prune, on_pruned) == 0;
}

void output_start(struct output_service *service, uv_loop_t *loop)
{
    uv_fs_event_init(loop, &service->watch);
    uv_timer_init(loop, &service->recheck_timer);
    uv_timer_init(loop, &service->prune_timer);
    service->watch.data = service->recheck_timer.data = service->prune_timer.data = service->prune.work.data =
        service;
    uv_timer_start(&service->prune_timer, on_prune_due, PRUNE_FIRST_MS, PRUNE_EVERY_MS);
}

void output_stop(struct output_service *service)
{
    output_drop_requests(service);
    uv_close((uv_handle_t *)&service->watch, NULL);
    uv_close((uv_handle_t *)&service->recheck_timer, NULL);
    uv_close((uv_handle_t *)&service->prune_timer, NULL);
}
