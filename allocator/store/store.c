/* The store's life, and its commits: one group gathers on the loop while the one before it is written. */
#include <errno.h>
#include <sodium.h>
#include <utlist.h>

#include "allocator/store/internal.h"
#include "allocator/store/schema.h"
#include "shared/log.h"

enum { RETRY_INTERVAL_MS = 250, PRUNE_INTERVAL_MS = 5000 };

static void store_free(struct store *store)
{
    group_free(store, &store->sealed);
    group_free(store, &store->sequel);
    group_free(store, &store->gathering);
    /* The last connection to close decides what becomes of the log. */
    database_close(&store->reader);
    database_close(&store->writer);
    free(store);
}

int store_open(const char *path, uv_loop_t *loop, struct cluster *cluster, struct store **out,
               struct err *err)
{
    if (sodium_init() < 0)
        return err_set(err, -EIO, "libsodium cannot start");
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* Or both threads take one lock for every allocation. */
    struct store *store = xcalloc(1, sizeof *store);
    store->cluster = cluster;
    store->gathering.number = 1;
    int rc = schema_open(&store->writer, path, err);
    if (rc == 0)
        rc = restore_cluster(&store->writer, cluster, err);
    if (rc == 0)
        rc = token_read_last_id(&store->writer, &store->last_token_id, err);
    if (rc == 0)
        rc = database_open(&store->reader, path, err);
    if (rc < 0) {
        store_free(store);
        return err_wrap(err, rc, "cannot use the database %s", path);
    }
    schema_accept(&store->writer);
    uv_timer_init(loop, &store->retry_timer);
    store->retry_timer.data = store;
    store->work.data = store;
    *out = store;
    return 0;
}

static void on_closed(uv_handle_t *handle)
{
    store_free(handle->data);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    store->closing = true;
    if (store->phase != COMMIT_WRITING)
        uv_close((uv_handle_t *)&store->retry_timer, on_closed);
}

static bool is_gathering(const struct store *store)
{
    return group_has_rows(&store->gathering) || cluster_has_effects(store->cluster);
}

bool store_is_settled(const struct store *store)
{
    return store->phase == COMMIT_IDLE && !is_gathering(store);
}

const char *store_failure(const struct store *store)
{
    return store->failing ? store->failure.message : NULL;
}

void store_barrier_wait(struct store *store, struct store_barrier *barrier)
{
    INVARIANT(barrier->group == 0);
    if (store->failing || store_is_settled(store)) {
        barrier->reached(barrier->context, !store->failing);
        return;
    }
    barrier->group = is_gathering(store) ? store->gathering.number : store->sealed.number;
    DL_APPEND(store->barriers, barrier);
}

void store_barrier_cancel(struct store *store, struct store_barrier *barrier)
{
    if (barrier->group == 0)
        return;
    DL_DELETE(store->barriers, barrier);
    barrier->group = 0;
}

/* Always takes the head, because a callback may add or cancel others. */
static void release_barriers(struct store *store, uint64_t last_group, bool durable)
{
    while (!store->closing && store->barriers && store->barriers->group <= last_group) {
        struct store_barrier *barrier = store->barriers;
        store_barrier_cancel(store, barrier);
        barrier->reached(barrier->context, durable);
    }
}

void store_watch(struct store *store, struct store_watcher *watcher)
{
    DL_APPEND(store->watchers, watcher);
}

void store_unwatch(struct store *store, struct store_watcher *watcher)
{
    DL_DELETE(store->watchers, watcher);
}

void store_prune(struct store *store, const struct retention *retention, struct cluster_time now)
{
    if (store->failing || now.monotonic_ms < store->prune_due_ms)
        return;
    store->prune_due_ms = now.monotonic_ms + PRUNE_INTERVAL_MS;
    store->gathering.prune_ms = now.wall_ms;
    store->gathering.retention = *retention;
}

bool store_can_reopen(const struct store *store)
{
    return !store->gathering.reopens && !store->sealed.reopens && !store->sealed.prune_ms;
}

void store_note_reopening(struct store *store)
{
    store->gathering.reopens = true;
}

static void seal(struct store *store, struct group *group)
{
    *group = store->gathering;
    if (group->reopens)
        group->prune_ms = 0;
    group->effects = cluster_take_effects(store->cluster);
    store->gathering = (struct group){.number = group->number + 1};
}

static void announce_commit(struct store *store, struct group *written)
{
    struct group group = *written;
    *written = (struct group){0};
    if (group.prune_ms && store->more_to_prune)
        store->prune_due_ms = 0;
    store->phase = COMMIT_IDLE;
    struct store_watcher *watcher, *next;
    DL_FOREACH_SAFE (store->watchers, watcher, next)
        watcher->committed(watcher->context, &group.effects);
    release_barriers(store, group.number, true);
    group_free(store, &group);
}

static void write_on_worker(uv_work_t *work)
{
    struct store *store = work->data;
    store->write_rc = groups_write(store, &store->write_err);
}

static void on_written(uv_work_t *work, int status);

static void start_writing(struct store *store)
{
    store->phase = COMMIT_WRITING;
    uv_queue_work(store->retry_timer.loop, &store->work, write_on_worker, on_written);
}

static void on_retry(uv_timer_t *timer)
{
    start_writing(timer->data);
}

bool store_has_withdrawn(const struct store *store, uint64_t job)
{
    return job >= store->first_withdrawn && job <= store->last_withdrawn;
}

static void withdraw_submissions(struct store *store, const struct group *group)
{
    ARRAY_FOREACH (submission, &group->submissions) {
        uint64_t job = (*submission)->job;
        cluster_cancel(store->cluster, job);
        submission_drop_key(store, *submission);
        store->first_withdrawn = store->first_withdrawn ? store->first_withdrawn : job;
        store->last_withdrawn = job;
    }
}

/* Those who submitted are about to be refused, so their jobs may reach the disk only as cancelled. */
static void begin_failing(struct store *store)
{
    log_error("cannot write the database: %s; refusing changes and retrying", store->write_err.message);
    store->first_withdrawn = store->last_withdrawn = 0;
    withdraw_submissions(store, &store->sealed);
    withdraw_submissions(store, &store->gathering);
    seal(store, &store->sequel);
}

static void note_failure(struct store *store)
{
    if (!store->failing)
        begin_failing(store);
    store->failing = true;
    store->failure = store->write_err;
    store->phase = COMMIT_AWAITING_RETRY;
    uv_timer_start(&store->retry_timer, on_retry, RETRY_INTERVAL_MS, 0);
    release_barriers(store, UINT64_MAX, false);
}

static void on_written(uv_work_t *work, int status)
{
    struct store *store = work->data;
    INVARIANT(status == 0);
    if (store->closing) {
        uv_close((uv_handle_t *)&store->retry_timer, on_closed);
    } else if (store->write_rc < 0) {
        note_failure(store);
    } else {
        if (store->failing)
            log_info("the database can be written again");
        store->failing = false;
        announce_commit(store, &store->sealed);
        if (store->sequel.number)
            announce_commit(store, &store->sequel);
    }
}

void store_flush(struct store *store)
{
    while (!store->closing && store->phase == COMMIT_IDLE && is_gathering(store)) {
        seal(store, &store->sealed);
        if (group_has_rows(&store->sealed))
            start_writing(store);
        else
            announce_commit(store, &store->sealed);
    }
}
