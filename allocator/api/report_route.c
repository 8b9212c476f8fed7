/* GET /v1/report. One report at a time is made, on a worker thread; the other requests wait their turn. */
#include <math.h>

#include "allocator/api/limits.h"
#include "allocator/api/query.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/api/waiting.h"
#include "allocator/core/view.h"
#include "allocator/store/report.h"
#include "shared/units.h"

enum { REPORT_WAIT_MS = 60 * 1000 };

static const int64_t SECONDS_MAX = INT64_C(1) << 40;
static const struct topic report_topic = {.kind = TOPIC_REPORT};

struct reporter {
    struct api *api; /* NULL once that has stopped. */
    uv_work_t work;
    char *database_path;
    struct report_question question;
    struct report_table report;
    int rc;
    struct err err;
};

struct asking {
    struct report_question question;
    bool started;
};

static void render_sums(cJSON *object, const struct report_sums *sums)
{
    render_count(object, "jobs", sums->jobs);
    render_count(object, "attempts", sums->attempts);
    render_number(object, "run_seconds", true, sums->run_s);
    render_number(object, "asked_cpu_seconds", true, sums->asked_cpu_s);
    render_number(object, "used_cpu_seconds", true, sums->used_cpu_s);
    render_number(object, "borrowed_cpu_seconds", true, sums->borrowed_cpu_s);
    render_number(object, "lost_cpu_seconds", true, sums->lost_cpu_s);
    render_count(object, "lost_attempts", sums->lost_attempts);
    render_number(object, "asked_memory_mib_seconds", true, sums->asked_mib_s);
    render_number(object, "used_memory_mib_seconds", true, sums->used_mib_s);
    render_number(object, "peak_memory_mib", true, (double)sums->peak_memory_bytes / MIB);
}

static void render_suggestion(cJSON *row, const struct suggestion *suggestion)
{
    cJSON *object = suggestion->job ? cJSON_CreateObject() : cJSON_CreateNull();
    render_item(row, "suggestion", object);
    if (!suggestion->job)
        return;
    render_id(object, "job", suggestion->job);
    render_text(object, "name", suggestion->name);
    render_item(object, "asked", json_from_usage(suggestion->asked));
    render_item(object, "resources", json_from_usage(suggestion->better));
}

static void reply_report(struct request *request, const struct reporter *reporter)
{
    if (reporter->rc < 0) {
        reply_read_failed(request, &reporter->err);
        return;
    }
    cJSON *body = cJSON_CreateObject();
    render_text(body, "by", report_key_names[reporter->question.by]);
    render_number(body, "from", true, (double)reporter->question.from_ms / 1000);
    render_number(body, "to", true, (double)reporter->question.to_ms / 1000);
    render_flag(body, "complete", reporter->report.complete);
    cJSON *rows = cJSON_AddArrayToObject(body, "rows");
    ARRAY_FOREACH (row, &reporter->report.rows) {
        cJSON *object = render_element(rows);
        render_text(object, "key", row->key);
        render_sums(object, &row->sums);
        render_suggestion(object, &row->suggestion);
    }
    render_sums(cJSON_AddObjectToObject(body, "total"), &reporter->report.total);
    reply_json(request, MHD_HTTP_OK, body);
}

static void make_on_worker(uv_work_t *work)
{
    struct reporter *reporter = work->data;
    reporter->rc =
        report_make(reporter->database_path, &reporter->question, &reporter->report, &reporter->err);
}

static bool has_started(const struct request *request, const void *key)
{
    (void)key;
    return ((const struct asking *)request->state)->started;
}

static void on_made(uv_work_t *work, int status)
{
    (void)status;
    struct reporter *reporter = work->data;
    if (reporter->api) {
        reporter->api->reporter = NULL;
        struct request *request = waiting_find(reporter->api, report_topic, has_started, NULL);
        if (request)
            reply_report(request, reporter);
        waiting_wake_topic(reporter->api, report_topic);
    }
    ARRAY_FREE(&reporter->report.rows);
    free(reporter->database_path);
    free(reporter);
}

static void take_turn(struct request *request)
{
    struct api *api = request->api;
    struct asking *asking = request->state;
    int64_t left_ms = waiting_time_left(request, REPORT_WAIT_MS);
    if (left_ms == 0) {
        reply_error(request, ERROR_TOO_MANY_WAITING, "the report was not ready within %d s",
                    REPORT_WAIT_MS / 1000);
        return;
    }
    await_topic(request, report_topic, left_ms, take_turn);
    if (request->response || api->reporter)
        return;
    asking->started = true;
    struct reporter *reporter = api->reporter = xcalloc(1, sizeof *reporter);
    *reporter = (struct reporter){.api = api,
                                  .work.data = reporter,
                                  .database_path = xstrdup(store_path(api->store)),
                                  .question = asking->question};
    uv_queue_work(api->loop, &reporter->work, make_on_worker, on_made);
}

/* As the API gives times, so with a fraction too. */
static bool query_time(struct request *request, const char *name, int64_t *out_ms)
{
    const char *text = query_text(request, name);
    if (!text)
        return true;
    char *end;
    double seconds = strtod(text, &end);
    if (*end || text[strspn(text, "0123456789.")] || seconds > (double)SECONDS_MAX)
        return reply_error(request, ERROR_INVALID_QUERY, "%s: '%s' is not a time in Unix seconds", name,
                           text);
    *out_ms = llround(seconds * 1000);
    return true;
}

static bool query_question(struct request *request, struct report_question *question)
{
    struct job_filter filter;
    unsigned keys = 0;
    question->to_ms = view_wall_ms(request->api->cluster);
    if (!query_job_filter(request, &filter) || !query_time(request, "to", &question->to_ms) ||
        !query_choices(request, "by", report_key_names, REPORT_KEY_COUNT, &keys))
        return false;
    question->from_ms = question->to_ms - (int64_t)REPORT_SPAN_S * 1000;
    if (!query_time(request, "from", &question->from_ms))
        return false;
    if (question->from_ms > question->to_ms)
        return reply_error(request, ERROR_INVALID_QUERY, "from is later than to, which by default is now");
    if (keys & (keys - 1))
        return reply_error(request, ERROR_INVALID_QUERY, "by takes only one of user, queue and name");
    question->by = keys ? (enum report_key)__builtin_ctz(keys) : BY_USER;
    text_copy(question->user, sizeof question->user, filter.user ? filter.user : "");
    text_copy(question->queue, sizeof question->queue, filter.queue ? filter.queue : "");
    text_copy(question->name, sizeof question->name, filter.name ? filter.name : "");
    return true;
}

void route_report(struct request *request)
{
    struct asking *asking = request->state = xcalloc(1, sizeof *asking);
    if (query_question(request, &asking->question))
        take_turn(request);
}

void report_route_close(struct api *api)
{
    if (api->reporter)
        api->reporter->api = NULL;
}
