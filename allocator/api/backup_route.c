/* POST /v1/backup. The copying happens on a worker thread, and outlives a caller who leaves. */
#include <libgen.h>
#include <limits.h>
#include <time.h>

#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/api/waiting.h"
#include "allocator/store/backup.h"
#include "shared/log.h"

enum { BACKUP_WAIT_MS = 3600 * 1000 };

static const struct topic backup_topic = {.kind = TOPIC_BACKUP};

struct backup {
    struct api *api; /* NULL once that has stopped. */
    uv_work_t work;
    char *state_folder, *target;
    int64_t now_ms, bytes;
    int rc;
    struct err err;
};

static void write_on_worker(uv_work_t *work)
{
    struct backup *backup = work->data;
    backup->rc =
        backup_write(backup->state_folder, backup->target, backup->now_ms, &backup->bytes, &backup->err);
}

static bool is_any(const struct request *request, const void *key)
{
    (void)request, (void)key;
    return true;
}

static void answer_unfinished(struct request *request)
{
    reply_error(request, ERROR_BACKUP_FAILED,
                "the backup is still being written: the allocator's log will say how it ended");
}

static void answer(struct request *request, const struct backup *backup)
{
    if (backup->rc < 0) {
        reply_error(request, ERROR_BACKUP_FAILED, "%s", backup->err.message);
    } else {
        cJSON *body = cJSON_CreateObject();
        render_text(body, "path", backup->target);
        render_count(body, "database_bytes", (uint64_t)backup->bytes);
        reply_json(request, MHD_HTTP_CREATED, body);
    }
    waiting_wake_at(request, answer_unfinished);
}

static void on_written(uv_work_t *work, int status)
{
    (void)status;
    struct backup *backup = work->data;
    if (backup->rc < 0)
        log_error("%s", backup->err.message);
    else
        log_info("backed up to %s", backup->target);
    if (backup->api) {
        backup->api->backup = NULL;
        struct request *request = waiting_find(backup->api, backup_topic, is_any, NULL);
        if (request)
            answer(request, backup);
    }
    free(backup->state_folder);
    free(backup->target);
    free(backup);
}

static void start(struct api *api, const char *path)
{
    struct backup *backup = api->backup = xcalloc(1, sizeof *backup);
    AUTO_FREE char *socket_path = xstrdup(api->socket_path);
    const char *folder = dirname(socket_path);
    char resolved[PATH_MAX], stamp[32];
    time_t now = time(NULL);
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &(struct tm){0}));
    backup->api = api;
    backup->work.data = backup;
    backup->now_ms = (int64_t)now * 1000;
    backup->state_folder = xstrdup(realpath(folder, resolved) ? resolved : folder);
    backup->target = path ? xstrdup(path) : xasprintf("%s/backup-%s", backup->state_folder, stamp);
    uv_queue_work(api->loop, &backup->work, write_on_worker, on_written);
}

static bool check_request(struct request *request, cJSON **body, const char **path)
{
    static const char *const fields[] = {"path", NULL};
    struct err err;
    if (!request->caller.admin)
        return reply_error(request, ERROR_FORBIDDEN, "only an admin may make a backup, and %s is not one",
                           request->caller.user);
    if (request->body_length > 0 && !request_json_body(request, body))
        return false;
    if (*body && (json_check_fields(*body, fields, &err) < 0 ||
                  json_get_string(*body, "path", JSON_OPTIONAL, PATH_MAX - 1, path, &err) < 0))
        return reply_error(request, ERROR_INVALID_FIELD, "%s", err.message);
    if (*path && **path != '/')
        return reply_error(request, ERROR_INVALID_FIELD,
                           "path must be absolute: it is on the allocator's host");
    return !request->api->backup ||
           reply_error(request, ERROR_BACKUP_FAILED, "another backup is being written, to %s",
                       request->api->backup->target);
}

void route_backup(struct request *request)
{
    AUTO_JSON cJSON *body = NULL;
    const char *path = NULL;
    if (!check_request(request, &body, &path))
        return;
    await_topic(request, backup_topic, BACKUP_WAIT_MS, answer_unfinished);
    if (!request->response)
        start(request->api, path);
}

void backup_route_close(struct api *api)
{
    if (api->backup)
        api->backup->api = NULL;
}
