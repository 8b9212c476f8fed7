/* Suspended requests: barriers, long polls, and the turn of the loop in which they go on. */
#include "allocator/api/waiting.h"

#include <uthash.h>
#include <utlist.h>

#include "allocator/api/limits.h"
#include "allocator/api/listener.h"
#include "allocator/api/reply.h"

/* Thousands of requests that arrive together, or that one commit wakes, must not hold up the agents. */
enum { STEPS_PER_TURN = 128, TURN_MS = 50 };

struct topic_key {
    uint64_t kind, id; /* Without padding. */
};

struct topic_entry {
    struct topic_key key;
    struct long_poll *polls;
    UT_hash_handle hh;
};

/* Apart from its request, because libuv's handles are closed only later. */
struct long_poll {
    struct request *request;
    struct topic_entry *entry;
    struct long_poll *prev, *next;
    uv_timer_t timeout;
    uv_poll_t hangup; /* libmicrohttpd does not watch a suspended connection. */
    int open_handle_count;
};

static struct topic_entry *find_topic(const struct waiting_room *room, struct topic topic)
{
    struct topic_key key = {topic.kind, topic.id};
    struct topic_entry *entry;
    HASH_FIND(hh, room->topics, &key, sizeof key, entry);
    return entry;
}

static struct topic_entry *find_or_add_topic(struct waiting_room *room, struct topic topic)
{
    struct topic_entry *entry = find_topic(room, topic);
    if (!entry) {
        entry = xcalloc(1, sizeof *entry);
        entry->key = (struct topic_key){topic.kind, topic.id};
        HASH_ADD(hh, room->topics, key, sizeof entry->key, entry);
    }
    return entry;
}

static void on_poll_handle_closed(uv_handle_t *handle)
{
    struct long_poll *poll = handle->data;
    if (--poll->open_handle_count == 0)
        free(poll);
}

static void end_long_poll(struct waiting_room *room, struct long_poll *poll)
{
    DL_DELETE(poll->entry->polls, poll);
    if (!poll->entry->polls) {
        HASH_DEL(room->topics, poll->entry);
        free(poll->entry);
    }
    room->long_polls--;
    room->anonymous_long_polls -= !poll->request->caller.user[0];
    poll->request->suspension.poll = NULL;
    uv_close((uv_handle_t *)&poll->timeout, on_poll_handle_closed);
    uv_close((uv_handle_t *)&poll->hangup, on_poll_handle_closed);
}

static void take_next_step(struct api *api)
{
    struct request *request = api->room.ready;
    DL_DELETE2(api->room.ready, request, suspension.prev, suspension.next);
    request_step *step = request->suspension.next_step;
    request->suspension.next_step = NULL;
    if (!request->response)
        request_take_step(request, step);
    if (request->suspension.next_step)
        return;
    INVARIANT(request->response);
    request->suspension.suspended = false;
    MHD_resume_connection(request->connection);
    request->listener->wants_run = true;
}

/* The loop's own time stands still during a turn. */
static bool is_turn_over(const struct api *api)
{
    return uv_hrtime() / 1000000 > uv_now(api->loop) + TURN_MS;
}

static void on_turn(uv_idle_t *runner)
{
    struct api *api = runner->data;
    store_snapshot_begin(api->store); /* One for all that a commit woke, as each costs locks on the file. */
    for (int steps = 0; api->room.ready && steps < STEPS_PER_TURN; steps++) {
        take_next_step(api);
        if (is_turn_over(api))
            break;
    }
    store_snapshot_end(api->store);
    if (!api->room.ready)
        uv_idle_stop(runner);
    for (size_t i = 0; i < LISTENER_COUNT; i++)
        if (api->listeners[i].wants_run)
            listener_run(&api->listeners[i]);
}

void waiting_run_listener_soon(struct listener *listener)
{
    listener->wants_run = true;
    uv_idle_start(&listener->api->room.runner, on_turn);
}

static void wake(struct request *request)
{
    struct waiting_room *room = &request->api->room;
    if (request->suspension.poll)
        end_long_poll(room, request->suspension.poll);
    DL_DELETE2(room->waiting, request, suspension.prev, suspension.next);
    DL_APPEND2(room->ready, request, suspension.prev, suspension.next);
    uv_idle_start(&room->runner, on_turn);
}

void waiting_wake_at(struct request *request, request_step *step)
{
    request->suspension.next_step = step;
    wake(request);
}

bool waiting_is_awaited(const struct api *api, struct topic topic)
{
    return find_topic(&api->room, topic);
}

void waiting_wake_topic(struct api *api, struct topic topic)
{
    for (struct topic_entry *entry; (entry = find_topic(&api->room, topic));)
        wake(entry->polls->request);
}

struct request *waiting_find(struct api *api, struct topic topic,
                             bool (*matches)(const struct request *request, const void *key), const void *key)
{
    const struct topic_entry *entry = find_topic(&api->room, topic);
    for (const struct long_poll *poll = entry ? entry->polls : NULL; poll; poll = poll->next)
        if (matches(poll->request, key))
            return poll->request;
    return NULL;
}

static void suspend(struct request *request, request_step *next_step)
{
    if (!request->suspension.suspended)
        MHD_suspend_connection(request->connection);
    request->suspension.suspended = true;
    request->suspension.next_step = next_step;
    DL_APPEND2(request->api->room.waiting, request, suspension.prev, suspension.next);
}

void await_turn(struct request *request, request_step *next_step)
{
    if (request->api->stopping || !is_turn_over(request->api)) {
        request_take_step(request, next_step);
        return;
    }
    suspend(request, next_step);
    wake(request);
}

static void on_barrier(void *context, bool durable)
{
    struct request *request = context;
    request->durable = durable;
    wake(request);
}

void await_commit(struct request *request, request_step *next_step)
{
    struct api *api = request->api;
    if (store_is_settled(api->store)) {
        request->durable = true;
        next_step(request);
        return;
    }
    suspend(request, next_step);
    request->suspension.barrier = (struct store_barrier){.reached = on_barrier, .context = request};
    store_barrier_wait(api->store, &request->suspension.barrier);
}

static void on_time_up(uv_timer_t *handle)
{
    const struct long_poll *poll = handle->data;
    wake(poll->request);
}

static void on_hangup(uv_poll_t *handle, int status, int events)
{
    (void)status;
    (void)events;
    const struct long_poll *poll = handle->data;
    poll->request->hung_up = true;
    wake(poll->request);
}

static bool check_room(struct request *request)
{
    const struct waiting_room *room = &request->api->room;
    if (request->api->stopping)
        return reply_shutting_down(request);
    if (room->long_polls >= LONG_POLLS_MAX)
        return reply_error(request, ERROR_TOO_MANY_WAITING, "the limit of %d waiting requests is reached",
                           LONG_POLLS_MAX);
    if (!request->caller.user[0] && room->anonymous_long_polls >= ANONYMOUS_LONG_POLLS_MAX)
        return reply_error(request, ERROR_TOO_MANY_WAITING,
                           "the limit of %d waiting requests without an identity is reached",
                           ANONYMOUS_LONG_POLLS_MAX);
    return true;
}

void await_topic(struct request *request, struct topic topic, int64_t timeout_ms, request_step *next_step)
{
    if (!check_room(request))
        return;
    struct api *api = request->api;
    suspend(request, next_step);
    struct long_poll *poll = request->suspension.poll = xcalloc(1, sizeof *poll);
    poll->request = request;
    poll->entry = find_or_add_topic(&api->room, topic);
    DL_APPEND(poll->entry->polls, poll);
    api->room.long_polls++;
    api->room.anonymous_long_polls += !request->caller.user[0];

    int fd = MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    INVARIANT(uv_poll_init(api->loop, &poll->hangup, fd) == 0);
    uv_timer_init(api->loop, &poll->timeout);
    poll->timeout.data = poll->hangup.data = poll;
    poll->open_handle_count = 2;
    uv_poll_start(&poll->hangup, UV_DISCONNECT, on_hangup);
    uv_timer_start(&poll->timeout, on_time_up, (uint64_t)timeout_ms, 0);
}

int64_t waiting_time_left(const struct request *request, int64_t wait_ms)
{
    int64_t left = wait_ms - (int64_t)(uv_now(request->api->loop) - request->received_ms);
    return left > 0 && !request->hung_up ? left : 0;
}

static void on_committed(void *context, const struct effects *effects)
{
    struct api *api = context;
    if (!api->room.topics)
        return;
    ARRAY_FOREACH (job, &effects->jobs) {
        waiting_wake_topic(api, (struct topic){TOPIC_JOB_CHANGED, job->id});
        if (job->state != STATE_PENDING && job->state != STATE_RUNNING)
            waiting_wake_topic(api, (struct topic){TOPIC_JOB_FINISHED, job->id});
    }
    ARRAY_FOREACH (container, &effects->containers)
        waiting_wake_topic(api, (struct topic){TOPIC_JOB_CHANGED, container->id.job});
    ARRAY_FOREACH (event, &effects->events)
        waiting_wake_topic(api, (struct topic){TOPIC_EVENTS, event->id.job});
    if (effects->events.count > 0)
        waiting_wake_topic(api, (struct topic){TOPIC_EVENTS, 0});
}

void waiting_open(struct api *api)
{
    uv_idle_init(api->loop, &api->room.runner);
    api->room.runner.data = api;
    api->room.watcher = (struct store_watcher){.committed = on_committed, .context = api};
    store_watch(api->store, &api->room.watcher);
}

void waiting_close(struct api *api)
{
    store_unwatch(api->store, &api->room.watcher);
    while (api->room.ready || api->room.waiting) {
        struct request *request = api->room.waiting;
        if (request) {
            store_barrier_cancel(api->store, &request->suspension.barrier);
            reply_shutting_down(request);
            wake(request);
        }
        take_next_step(api);
    }
}
