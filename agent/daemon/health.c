#include "agent/daemon/health.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "shared/log.h"
#include "shared/units.h"

/* Apart from the service, because libuv's handles are closed only later. */
struct health_run {
    struct health_service *service;
    uv_process_t process;
    uv_poll_t readable;
    int output_fd;
    int open_handle_count;
    bool timed_out;
    char output[160]; /* The start of what it printed. */
    size_t output_length;
};

static void tell(const struct health_service *service)
{
    struct message message = {.kind = MESSAGE_HEALTH};
    text_copy(message.health.problem, sizeof message.health.problem, service->problem);
    if (service->known && service->welcomed)
        link_client_send(service->link, &message);
}

void health_set_welcomed(struct health_service *service, bool welcomed)
{
    service->welcomed = welcomed;
    tell(service);
}

static void conclude(struct health_service *service, const char *problem)
{
    bool was_well = !service->problem[0];
    if (problem[0] && was_well)
        log_warning("%s", problem);
    else if (!problem[0] && !was_well)
        log_info("the health check passes again");
    text_copy(service->problem, sizeof service->problem, problem);
    service->known = true;
    tell(service);
}

static void on_closed(uv_handle_t *handle)
{
    struct health_run *run = handle->data;
    if (--run->open_handle_count > 0)
        return;
    close(run->output_fd);
    free(run);
}

static void close_run(struct health_run *run)
{
    run->service->run = NULL;
    uv_close((uv_handle_t *)&run->process, on_closed);
    uv_close((uv_handle_t *)&run->readable, on_closed);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct health_run *run = poll->data;
    char bytes[4096];
    ssize_t length = read(run->output_fd, bytes, sizeof bytes);
    if (length == 0)
        uv_poll_stop(poll);
    for (ssize_t i = 0; i < length && run->output_length < sizeof run->output - 1; i++)
        run->output[run->output_length++] = bytes[i];
}

static void on_due(uv_timer_t *timer);

static void await_next(struct health_service *service)
{
    uv_timer_start(&service->timer, on_due, (uint64_t)service->settings->health_interval_ms, 0);
}

static void on_exited(uv_process_t *process, int64_t status, int signal_number)
{
    struct health_run *run = process->data;
    on_readable(&run->readable, 0, 0);
    run->output[strcspn(run->output, "\r\n")] = '\0';
    AUTO_FREE char *line = text_printable(run->output);
    char problem[DETAIL_SIZE] = "";
    if (status != 0 || signal_number != 0)
        text_format(problem, sizeof problem, "the health check failed with status %d%s%s",
                    signal_number ? 128 + signal_number : (int)status, line[0] ? ": " : "", line);
    if (!run->timed_out)
        conclude(run->service, problem);
    await_next(run->service);
    close_run(run);
}

/* No other check starts until this one has gone, so that a hung mount cannot pile them up. */
static void on_timeout(uv_timer_t *timer)
{
    struct health_service *service = timer->data;
    service->run->timed_out = true;
    kill(-service->run->process.pid, SIGKILL);
    char problem[DETAIL_SIZE];
    text_format(problem, sizeof problem, "the health check did not finish in %s",
                duration_text(service->settings->health_timeout_ms).text);
    conclude(service, problem);
}

/* Returns 0 or a negative errno. */
static int start_run(struct health_service *service)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    AUTO_CLOSE int write_fd = ends[1];
    struct health_run *run = service->run = xcalloc(1, sizeof *run);
    *run = (struct health_run){.service = service, .output_fd = ends[0], .open_handle_count = 2};
    INVARIANT(uv_poll_init(service->timer.loop, &run->readable, run->output_fd) == 0);
    uv_poll_start(&run->readable, UV_READABLE, on_readable);

    AUTO_FREE char *command = xstrdup(service->settings->health_check);
    char *arguments[] = {"/bin/sh", "-c", command, NULL};
    uv_stdio_container_t to_pipe = {.flags = UV_INHERIT_FD, .data.fd = write_fd};
    uv_stdio_container_t streams[] = {{.flags = UV_IGNORE}, to_pipe, to_pipe};
    uv_process_options_t options = {.exit_cb = on_exited,
                                    .file = arguments[0],
                                    .args = arguments,
                                    .flags = UV_PROCESS_DETACHED, /* A process group of its own. */
                                    .stdio_count = COUNT_OF(streams),
                                    .stdio = streams};
    int rc = uv_spawn(service->timer.loop, &run->process, &options);
    run->process.data = run->readable.data = run;
    if (rc < 0)
        close_run(run);
    return rc;
}

static void on_due(uv_timer_t *timer)
{
    struct health_service *service = timer->data;
    if (!service->settings->health_check[0]) {
        conclude(service, ""); /* Ends a drain by a check that is no longer configured. */
        return;
    }
    int rc = start_run(service);
    if (rc == 0) {
        uv_timer_start(timer, on_timeout, (uint64_t)service->settings->health_timeout_ms, 0);
        return;
    }
    AUTO_FREE char *problem = xasprintf("the health check cannot start: %s", uv_strerror(rc));
    conclude(service, problem);
    await_next(service);
}

void health_start(struct health_service *service, uv_loop_t *loop)
{
    uv_timer_init(loop, &service->timer);
    service->timer.data = service;
    uv_timer_start(&service->timer, on_due, 0, 0);
}

void health_stop(struct health_service *service)
{
    uv_close((uv_handle_t *)&service->timer, NULL);
    if (!service->run)
        return;
    kill(-service->run->process.pid, SIGKILL);
    close_run(service->run);
}
