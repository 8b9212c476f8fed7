#include "agent/daemon/input.h"

#include <sys/param.h>

#include "shared/log.h"

enum {
    WAITING_WRITES_MAX = 256, /* Further ones are answered at once. */
    RETRY_MS_MIN = 1,
    RETRY_MS_MAX = 128, /* For a command that does not read. */
};

/* False if it may wait and has to. */
static bool answer(struct input_service *service, const struct input *input, bool may_wait)
{
    struct host_input_state state = {0};
    struct host_input piece = {input->offset, input->length, input->bytes, input->end};
    struct err err;
    int rc = 0;
    bool launched =
        host_find(service->host, input->id) || !agent_attempt_is_unfinished(service->core, input->id);
    if (launched)
        rc = host_write_input(service->host, input->id, &piece, &state, &err);
    bool taken = !input->end && state.offset >= input->offset + (int64_t)input->length;
    bool leaves_a_gap = launched && rc == 0 && state.offset < input->offset;
    if (may_wait && !state.closed && !taken && !leaves_a_gap)
        return false;
    if (rc < 0)
        log_warning("cannot %s", err.message);
    struct input_taken reply = {.request = input->request, .offset = state.offset, .closed = state.closed};
    link_client_send(service->link, &(struct message){.kind = MESSAGE_INPUT_TAKEN, .input_taken = reply});
    return true;
}

static void on_retry(uv_timer_t *timer)
{
    struct input_service *service = timer->data;
    size_t kept = 0;
    ARRAY_FOREACH (write, &service->waiting) {
        if (answer(service, &write->input,
                   (int64_t)(uv_now(timer->loop) - write->since_ms) < write->input.wait_ms))
            free((void *)write->input.bytes);
        else
            service->waiting.items[kept++] = *write;
    }
    service->waiting.count = kept;
    service->retry_ms = MIN(2 * service->retry_ms, RETRY_MS_MAX);
    if (kept > 0)
        uv_timer_start(timer, on_retry, service->retry_ms, 0);
}

void input_serve(struct input_service *service, const struct input *input)
{
    if (answer(service, input, input->wait_ms > 0 && service->waiting.count < WAITING_WRITES_MAX))
        return;
    uint8_t *bytes = xcalloc(input->length + 1, 1);
    if (input->length > 0)
        memcpy(bytes, input->bytes, input->length);
    struct waiting_write *write = ARRAY_ADD(&service->waiting);
    *write = (struct waiting_write){*input, uv_now(service->retry_timer.loop)};
    write->input.bytes = bytes;
    service->retry_ms = RETRY_MS_MIN;
    uv_timer_start(&service->retry_timer, on_retry, service->retry_ms, 0);
}

void input_drop_requests(struct input_service *service)
{
    ARRAY_FOREACH (write, &service->waiting)
        free((void *)write->input.bytes);
    ARRAY_FREE(&service->waiting);
}

void input_start(struct input_service *service, uv_loop_t *loop)
{
    uv_timer_init(loop, &service->retry_timer);
    service->retry_timer.data = service;
}

void input_stop(struct input_service *service)
{
    input_drop_requests(service);
    uv_close((uv_handle_t *)&service->retry_timer, NULL);
}
