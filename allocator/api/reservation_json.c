/* Reservations, plans and refusals as the API shows them. */
#include "allocator/api/reservation_json.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>

#include "allocator/api/query.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "shared/moment.h"
#include "shared/units.h"

enum { PLAN_SPAN_S = 24 * 3600 }; /* The default. */

bool reservation_read(struct request *request, uint64_t id, struct reservation_record *out)
{
    struct err err;
    int rc = store_read_reservation(request->api->store, id, out, &err);
    if (rc == -ENOENT)
        return reply_error(request, ERROR_NOT_FOUND, "there is no reservation %" PRIu64, id);
    return rc == 0 || reply_read_failed(request, &err);
}

static void render_seconds(cJSON *object, const char *name, int64_t seconds)
{
    render_item(object, name, cJSON_CreateNumber((double)seconds));
}

static void render_plan(cJSON *parent, const struct resource_names *names, const struct plan_view *plan)
{
    cJSON *array = cJSON_AddArrayToObject(parent, "plan");
    ARRAY_FOREACH (step, &plan->steps) {
        cJSON *object = render_element(array);
        struct resource_spec amounts;
        resources_to_spec(&plan->names, &step->amounts, &amounts);
        render_seconds(object, "start", step->start_s);
        render_seconds(object, "end", step->end_s);
        render_spec(object, "resources", names, &amounts);
    }
}

static void render_stages(cJSON *parent, const struct resource_names *names,
                          const struct reservation_record *record)
{
    cJSON *array = cJSON_AddArrayToObject(parent, "stages");
    for (const struct stage *stage = record->stages; stage < record->stages + record->stage_count; stage++) {
        cJSON *object = render_element(array);
        render_spec(object, "resources", names, &stage->size);
        render_count(object, "count", stage->count);
        render_count(object, "gang", stage->gang);
        render_seconds(object, "duration_s", stage->duration_s);
    }
}

static void render_present(const struct cluster *cluster, cJSON *object, uint64_t id)
{
    const struct resource_names *names = view_resource_names(cluster);
    struct reservation_view view;
    if (!view_reservation(cluster, id, &view))
        view = (struct reservation_view){0};
    cJSON_AddBoolToObject(object, "at_risk", view.at_risk);
    render_resources(object, "amount", names, &view.amount);
    render_resources(object, "guarantee", names, &view.guarantee);
    render_resources(object, "allocated", names, &view.allocated);
    render_resources(object, "borrowed", names, &view.borrowed);
    render_count(object, "jobs", view.jobs);
}

static void render_peak(cJSON *object, const struct resource_names *names, const struct plan_view *plan)
{
    struct resources peak = {0};
    ARRAY_FOREACH (step, &plan->steps)
        resources_raise(&peak, &step->amounts);
    struct resource_spec spec;
    resources_to_spec(&plan->names, &peak, &spec);
    render_spec(object, "peak", names, &spec);
}

size_t reservation_render(const struct cluster *cluster, cJSON *object,
                          const struct reservation_record *record)
{
    const struct resource_names *names = view_resource_names(cluster);
    const struct reservation_head *head = &record->head;
    render_id(object, "id", head->id);
    render_text(object, "name", head->terms.name);
    render_text(object, "user", head->user);
    render_text(object, "queue", head->queue);
    render_text(object, "state", reservation_state_names[head->state]);
    render_seconds(object, "arrival", head->terms.arrival_s);
    render_seconds(object, "deadline", head->terms.deadline_s);
    render_text(object, "order", stage_order_names[head->terms.order]);
    render_seconds(object, "period_s", head->terms.period_s);
    render_stages(object, names, record);
    render_seconds(object, "start", head->start_s);
    render_seconds(object, "end", head->end_s);
    struct plan_view plan = view_record_plan(record);
    size_t step_count = plan.steps.count;
    render_plan(object, names, &plan);
    render_peak(object, names, &plan);
    ARRAY_FREE(&plan.steps);
    render_present(cluster, object, head->id);
    render_time(object, "booked_at", head->booked_ms);
    render_time(object, "finished_at", head->finished_ms);
    return step_count;
}

bool reservation_reply(struct request *request, unsigned status, uint64_t id)
{
    struct reservation_record record;
    if (!reservation_read(request, id, &record))
        return false;
    cJSON *body = cJSON_CreateObject();
    reservation_render(request->api->cluster, body, &record);
    reply_json(request, status, body);
    return true;
}

void reservation_reply_plan(struct request *request, const struct queue_view *queue)
{
    const struct cluster *cluster = request->api->cluster;
    int64_t from_s = time(NULL);
    if (!query_integer(request, "from", 0, MOMENT_S_MAX, &from_s))
        return;
    int64_t to_s = from_s + PLAN_SPAN_S;
    if (!query_integer(request, "to", from_s + 1, MOMENT_S_MAX, &to_s))
        return;
    struct plan_view plan = {0};
    struct err err;
    int rc = view_queue_plan(cluster, queue->name, from_s, to_s, &plan, &err);
    if (rc < 0) {
        reply_error(request, rc == -E2BIG ? ERROR_INVALID_QUERY : ERROR_NOT_FOUND, "%s", err.message);
    } else {
        cJSON *body = cJSON_CreateObject();
        render_text(body, "queue", queue->name);
        render_resources(body, "capacity", view_resource_names(cluster), &queue->guarantee);
        render_seconds(body, "from", from_s);
        render_seconds(body, "to", to_s);
        render_plan(body, view_resource_names(cluster), &plan);
        reply_json(request, MHD_HTTP_OK, body);
    }
    ARRAY_FREE(&plan.steps);
}

static char *refusal_message(const struct refusal *refusal, const char *summary)
{
    if (refusal->shortage == SHORT_OF_NODE)
        return xstrdup(summary);
    return xasprintf("%s; it is short %s %s; %s%s", summary,
                     refusal->shortage == SHORT_OF_AVERAGE ? "in the window from" : "at",
                     moment_utc_text(refusal->at_s).text,
                     refusal->earliest_s ? "the earliest arrival that fits is "
                                         : "no later arrival was found to fit",
                     refusal->earliest_s ? moment_utc_text(refusal->earliest_s).text : "");
}

void reservation_reply_refusal(struct request *request, const struct refusal *refusal, const char *summary)
{
    const struct resource_names *names = view_resource_names(request->api->cluster);
    bool memory = refusal->resource == RESOURCE_MEMORY;
    double unit = (double)(memory ? MIB : refusal->resource == RESOURCE_CPU ? MILLI_PER_CPU : 1);
    bool known = refusal->resource < resource_kind_count(names);
    AUTO_FREE char *message = refusal_message(refusal, summary);
    cJSON *body = cJSON_CreateObject();
    cJSON *error = cJSON_AddObjectToObject(body, "error");
    render_text(error, "code", shortage_names[refusal->shortage]);
    render_text(error, "message", message);
    render_text(error, "summary", summary);
    render_count(error, "stage", refusal->stage);
    render_text(error, "resource",
                memory  ? "memory_mib"
                : known ? resource_name(names, refusal->resource)
                        : NULL);
    render_number(error, "needed", true, (double)refusal->needed / unit);
    render_number(error, "available", true, (double)refusal->available / unit);
    render_time(error, "at", refusal->shortage == SHORT_OF_NODE ? 0 : refusal->at_s * 1000);
    render_time(error, "earliest", refusal->earliest_s * 1000);
    reply_json(request, MHD_HTTP_CONFLICT, body);
}
