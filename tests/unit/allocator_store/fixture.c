#include "tests/unit/allocator_store/fixture.h"

#include <ftw.h>
#include <sqlite3.h>
#include <stdio.h>

#include "shared/units.h"

static const uint64_t SETTLE_TIMEOUT_NS = UINT64_C(60) * 1000 * 1000 * 1000;

static void on_committed(void *context, const struct effects *effects)
{
    struct fixture *fixture = context;
    fixture->commits++;
    ARRAY_FOREACH (command, &effects->commands)
        if (command->message.kind == MESSAGE_LAUNCH)
            ARRAY_PUSH(&fixture->launches, command->message.launch);
}

int fixture_open(struct fixture *fixture)
{
    fixture->cluster = cluster_create((struct cluster_time){.monotonic_ms = 1000, .wall_ms = 1700000000000});
    int rc = store_open(fixture->path, &fixture->loop, fixture->cluster, &fixture->store, &fixture->err);
    if (rc < 0) {
        fixture_close(fixture);
        return rc;
    }
    fixture->watcher = (struct store_watcher){.committed = on_committed, .context = fixture};
    store_watch(fixture->store, &fixture->watcher);
    return 0;
}

void fixture_close(struct fixture *fixture)
{
    store_close(fixture->store);
    uv_run(&fixture->loop, UV_RUN_DEFAULT);
    cluster_destroy(fixture->cluster);
    fixture->store = NULL;
    fixture->cluster = NULL;
}

void fixture_restart(struct fixture *fixture)
{
    fixture_close(fixture);
    if (fixture_open(fixture) < 0)
        fail_msg("%s", fixture->err.message);
}

int fixture_setup(void **state)
{
    struct fixture *fixture = *state = xcalloc(1, sizeof *fixture);
    fixture->folder = xstrdup("/tmp/sublet-store-XXXXXX");
    assert_non_null(mkdtemp(fixture->folder));
    fixture->path = xasprintf("%s/sublet.db", fixture->folder);
    assert_int_equal(uv_loop_init(&fixture->loop), 0);
    fixture_restart(fixture);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int fixture_teardown(void **state)
{
    struct fixture *fixture = *state;
    fixture_close(fixture);
    assert_int_equal(uv_loop_close(&fixture->loop), 0);
    assert_int_equal(nftw(fixture->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
    ARRAY_FREE(&fixture->launches);
    free(fixture->folder);
    free(fixture->path);
    free(fixture);
    return 0;
}

void fixture_settle(struct fixture *fixture)
{
    uint64_t deadline = uv_hrtime() + SETTLE_TIMEOUT_NS;
    while (cluster_wants_pass(fixture->cluster) || !store_is_settled(fixture->store)) {
        assert_true(uv_hrtime() < deadline);
        if (cluster_wants_pass(fixture->cluster))
            cluster_schedule(fixture->cluster, PLACEMENTS_PER_PASS);
        store_flush(fixture->store);
        uv_run(&fixture->loop, UV_RUN_ONCE);
    }
}

void fixture_execute(const struct fixture *fixture, const char *sql)
{
    sqlite3 *handle;
    assert_int_equal(sqlite3_open(fixture->path, &handle), SQLITE_OK);
    assert_int_equal(sqlite3_exec(handle, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(handle);
}

uint64_t fixture_submit(struct fixture *fixture, const char *user, uint32_t count,
                        const char *idempotency_key)
{
    struct job_spec spec = {
        .user = user,
        .class = CLASS_GUARANTEED,
        .priority = -7,
        .count = count,
        .requeue = true,
        .request = {.cpu_milli = 1000, .memory_bytes = GIB},
    };
    struct submission submission = {
        .user = user,
        .name = "it's \"named\"",
        .idempotency_key = idempotency_key,
        .digest = {1, 2, 3},
        .program = {.argument_count = 3,
                    .arguments = (char *[]){"echo", "", "two words"},
                    .variable_count = 1,
                    .variables = (char *[]){"LINES=a\nb"},
                    .directory = "/srv"},
    };
    assert_int_equal(cluster_submit(fixture->cluster, &spec, &submission.job, &fixture->err), 0);
    store_add_submission(fixture->store, &submission);
    return submission.job;
}
