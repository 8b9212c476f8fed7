/* GET /v1/history: the cluster's totals over time. */
#include "allocator/api/query.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/store/samples.h"

enum { DEFAULT_SPAN_S = 3600 };

static void render_point(cJSON *object, const struct sample *sample)
{
    static const struct resource_names only_measured;
    render_time(object, "time", sample->time_s * 1000);
    for (size_t i = 0; i < SERIES_COUNT; i++)
        render_usage(object, series_names[i], &only_measured, sample->of[i]);
}

void route_history(struct request *request)
{
    int64_t span_s = DEFAULT_SPAN_S, step_s, now_ms = request_wall_ms();
    if (!query_integer(request, "span", 1, SAMPLE_SPAN_S_MAX, &span_s))
        return;
    sample_list samples = {0};
    struct err err;
    if (store_list_samples(request->api->store, now_ms / 1000, span_s, &step_s, &samples, &err) < 0) {
        reply_read_failed(request, &err);
    } else {
        cJSON *body = cJSON_CreateObject();
        render_time(body, "now", now_ms);
        render_count(body, "step_s", (uint64_t)step_s);
        cJSON *points = cJSON_AddArrayToObject(body, "points");
        ARRAY_FOREACH (sample, &samples)
            render_point(render_element(points), sample);
        reply_json(request, MHD_HTTP_OK, body);
    }
    ARRAY_FREE(&samples);
}
