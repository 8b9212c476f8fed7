/* GET /v1/events. The core keeps what is private out of them, so everybody sees the same. */
#include "allocator/api/job_json.h"
#include "allocator/api/query.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/api/waiting.h"

static void render_event(cJSON *object, const struct stored_event *stored)
{
    const struct event_record *event = &stored->record;
    render_id(object, "id", stored->id);
    render_time(object, "time", event->time_ms);
    render_text(object, "kind", event_kind_names[event->kind]);
    render_id(object, "job", event->id.job);
    render_number(object, "index", event->about_container, event->id.index);
    render_number(object, "attempt", event->about_container, event->id.attempt);
    render_text(object, "node", event->node);
    render_text(object, "message", event->detail);
}

static void reply_events(struct request *request, const stored_event_list *events, size_t limit)
{
    cJSON *body = cJSON_CreateObject();
    cJSON *array = cJSON_AddArrayToObject(body, "events");
    for (size_t i = 0; i < events->count && i < limit; i++)
        render_event(render_element(array), &events->items[i]);
    render_id(body, "next", events->count > limit ? events->items[limit - 1].id : 0);
    reply_json(request, MHD_HTTP_OK, body);
}

void route_list_events(struct request *request)
{
    struct page page;
    int64_t job_id = 0, wait_ms;
    struct stored_job job;
    if (!query_page(request, &page) || !query_integer(request, "job", 1, INT64_MAX, &job_id) ||
        !query_wait(request, &wait_ms) || (job_id && !job_read(request, (uint64_t)job_id, &job)))
        return;
    unsigned lending = 0;
    if (!query_choices(request, "about", (const char *const[]){"lending"}, 1, &lending))
        return;
    if (lending && job_id) {
        reply_error(request, ERROR_INVALID_QUERY, "give either 'about' or 'job', not both");
        return;
    }
    int64_t left_ms = waiting_time_left(request, wait_ms);
    bool looks_back = page.newest_first && page.after; /* No new event can appear on such a page. */
    stored_event_list events = {0};
    struct err err;
    int rc = lending ? store_list_lending_events(request->api->store, page, &events, &err)
                     : store_list_events(request->api->store, (uint64_t)job_id, page, &events, &err);
    if (rc < 0)
        reply_read_failed(request, &err);
    else if (events.count > 0 || left_ms == 0 || looks_back)
        reply_events(request, &events, page.limit - 1);
    else
        await_topic(request, (struct topic){TOPIC_EVENTS, (uint64_t)job_id}, left_ms, route_list_events);
    ARRAY_FREE(&events);
}
