/* Reading and explaining jobs. */
#include <inttypes.h>

#include "allocator/api/container_json.h"
#include "allocator/api/limits.h"
#include "allocator/api/query.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/api/waiting.h"
#include "allocator/core/view.h"

static bool query_container_page(struct request *request, struct container_page *page)
{
    int64_t after = -1;
    if (!query_limit(request, &page->limit) || !query_integer(request, "after", 0, INT32_MAX, &after))
        return false;
    page->first_index = (uint32_t)(after + 1);
    page->states = 0;
    return query_choices(request, "state", run_state_names, STATE_COUNT, &page->states);
}

/* Takes over `body`. A failure to render it has been answered already. */
static void reply_if_rendered(struct request *request, bool rendered, cJSON *body)
{
    if (rendered)
        reply_json(request, MHD_HTTP_OK, body);
    else
        cJSON_Delete(body);
}

static bool render_jobs(struct request *request, cJSON *body, const stored_job_list *jobs, size_t limit,
                        uint64_t resume_after)
{
    cJSON *array = cJSON_AddArrayToObject(body, "jobs");
    size_t shown = 0, program_bytes = 0;
    for (; shown < jobs->count && shown < limit && program_bytes < PAGE_PROGRAM_BYTES_MAX; shown++)
        if (!job_render_summary(request, render_element(array), &jobs->items[shown], &program_bytes))
            return false;
    render_id(body, "next", shown < jobs->count ? jobs->items[shown - 1].record.id : resume_after);
    return true;
}

void route_list_jobs(struct request *request)
{
    static const char *const truths[] = {"true", "false"};
    struct job_filter filter;
    struct page page;
    unsigned borrowing = 0;
    if (!query_page(request, &page) || !query_job_filter(request, &filter) ||
        !query_choices(request, "borrowing", truths, COUNT_OF(truths), &borrowing))
        return;
    filter.text = query_text(request, "search");
    filter.borrowing = borrowing == 1;
    if (filter.borrowing && filter.states == 0)
        filter.states = 1U << STATE_PENDING | 1U << STATE_RUNNING; /* Spares the search the finished ones. */
    stored_job_list jobs = {0};
    struct err err;
    uint64_t resume_after;
    int rc = store_search_jobs(request->api->store, filter, page, &jobs, &resume_after, &err);
    if (rc < 0) {
        reply_read_failed(request, &err);
    } else {
        cJSON *body = cJSON_CreateObject();
        reply_if_rendered(request, render_jobs(request, body, &jobs, page.limit - 1, resume_after), body);
    }
    ARRAY_FREE(&jobs);
}

void route_get_job(struct request *request)
{
    struct container_page page;
    int64_t wait_ms;
    struct stored_job job;
    if (!query_container_page(request, &page) || !query_wait(request, &wait_ms) ||
        !job_read_named(request, &job))
        return;
    const char *seen = query_text(request, "version");
    bool has_news = state_is_final(job.record.state) || (seen && strcmp(seen, job_version(&job).text) != 0);
    int64_t left_ms = waiting_time_left(request, wait_ms);
    struct topic topic = {seen ? TOPIC_JOB_CHANGED : TOPIC_JOB_FINISHED, job.record.id};
    if (has_news || left_ms == 0)
        job_reply(request, MHD_HTTP_OK, &job, page);
    else
        await_topic(request, topic, left_ms, route_get_job);
}

static void render_reason(cJSON *object, const struct resource_names *names, const struct reason_view *reason)
{
    render_text(object, "code", reason->code);
    render_text(object, "message", reason->message);
    render_text(object, "remedy", reason->remedy);
    if (reason->has_numbers) {
        render_resources(object, "needed", names, &reason->needed);
        render_resources(object, "available", names, &reason->available);
    } else {
        cJSON_AddNullToObject(object, "needed");
        cJSON_AddNullToObject(object, "available");
    }
}

/* The core says only what a container waits for. What ended its last attempt is in the store. */
static bool render_eviction(struct request *request, cJSON *reasons, const struct stored_job *job)
{
    stored_container_list containers = {0};
    struct err err;
    int rc = store_list_containers(request->api->store, job->record.id, 0, PAGE_ITEMS_MAX, &containers, &err);
    ARRAY_FOREACH (container, &containers) {
        if (container->end.reason != END_EVICTED || container->state == STATE_CANCELLED)
            continue;
        struct reason_view reason = {
            .code = end_reason_names[END_EVICTED],
            .remedy = job->record.requeue ? "It is back in line, and the eviction is no failure."
                                          : "A job that may be requeued runs again after an eviction."};
        text_format(reason.message, sizeof reason.message, "container %" PRIu32 " was evicted from %s: %s",
                    container->id.index, container->node, container->end.detail);
        render_reason(render_element(reasons), view_resource_names(request->api->cluster), &reason);
        break;
    }
    ARRAY_FREE(&containers);
    return rc == 0 || reply_read_failed(request, &err);
}

void route_get_why(struct request *request)
{
    struct cluster *cluster = request->api->cluster;
    struct stored_job job;
    if (!job_read_named(request, &job))
        return;
    struct why_view why = {0};
    view_why(cluster, job.record.id, &why);
    cJSON *body = cJSON_CreateObject();
    render_id(body, "job", job.record.id);
    render_text(body, "state", run_state_names[job.record.state]);
    cJSON *array = cJSON_AddArrayToObject(body, "reasons");
    for (size_t i = 0; i < why.count; i++)
        render_reason(render_element(array), view_resource_names(cluster), &why.reasons[i]);
    reply_if_rendered(request, render_eviction(request, array, &job), body);
}

void route_list_containers(struct request *request)
{
    struct container_page page;
    struct stored_job job;
    if (!query_container_page(request, &page) || !job_read_named(request, &job))
        return;
    cJSON *body = cJSON_CreateObject();
    reply_if_rendered(request, containers_render(request, body, &job, page), body);
}

void route_get_container(struct request *request)
{
    struct stored_job job;
    struct container_record container;
    if (!job_read_named(request, &job) || !job_read_named_container(request, &job, &container))
        return;
    cJSON *body = cJSON_CreateObject();
    reply_if_rendered(request, container_render(request, body, &job, &container), body);
}
