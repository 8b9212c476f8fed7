/* Cancelling one job, or all that match a filter. */
#include "allocator/api/identity.h"
#include "allocator/api/job_json.h"
#include "allocator/api/limits.h"
#include "allocator/api/query.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/api/waiting.h"

static void answer_cancellation(struct request *request)
{
    struct stored_job job;
    if (!request->durable)
        reply_not_durable(request, "the cancellation");
    else if (job_read_named(request, &job))
        job_reply(request, MHD_HTTP_OK, &job, (struct container_page){.limit = PAGE_ITEMS_MAX});
}

void route_cancel_job(struct request *request)
{
    struct api *api = request->api;
    struct stored_job job;
    if (!job_read_named(request, &job) || !identity_check_control(request, &job.record, "cancel it"))
        return;
    if (cluster_cancel(api->cluster, job.record.id) == 0) /* Otherwise it has finished already. */
        api->host.changed(api->host.context);
    await_commit(request, answer_cancellation);
}

struct sweep {
    size_t count, forbidden;
    uint64_t cancelled[PAGE_ITEMS_MAX]; /* Newest first. */
    uint64_t next;
};

static void answer_sweep(struct request *request)
{
    const struct sweep *sweep = request->state;
    if (!request->durable) {
        reply_not_durable(request, "the cancellation");
        return;
    }
    cJSON *body = cJSON_CreateObject(), *ids = cJSON_AddArrayToObject(body, "cancelled");
    for (size_t i = sweep->count; i > 0; i--)
        cJSON_AddItemToArray(ids, render_id_value(sweep->cancelled[i - 1]));
    render_count(body, "forbidden", sweep->forbidden);
    render_id(body, "next", sweep->next);
    reply_json(request, MHD_HTTP_OK, body);
}

/* A filter that a script left empty by mistake must not widen what is cancelled. */
static bool check_filter(struct request *request, const struct job_filter *filter)
{
    static const char *const names[] = {"user", "queue", "state", "name"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (query_is_empty(request, names[i]))
            return reply_error(request, ERROR_INVALID_QUERY, "the filter '%s' is empty", names[i]);
    return filter->user || filter->queue || filter->states || filter->name ||
           reply_error(request, ERROR_INVALID_QUERY,
                       "say which jobs to cancel, by user, queue, state or name");
}

static void cancel_each(struct request *request, const stored_job_list *jobs, struct sweep *sweep)
{
    struct api *api = request->api;
    for (size_t i = 0; i < jobs->count && i < PAGE_ITEMS_MAX; i++) {
        const struct job_record *job = &jobs->items[i].record;
        if (!identity_controls_job(request, job))
            sweep->forbidden++;
        else if (cluster_cancel(api->cluster, job->id) == 0)
            sweep->cancelled[sweep->count++] = job->id;
    }
    if (jobs->count > PAGE_ITEMS_MAX)
        sweep->next = jobs->items[PAGE_ITEMS_MAX - 1].record.id;
    api->host.changed(api->host.context);
}

/* Newest first, so that no job on a later page is started by the end of one that it waits for. */
void route_cancel_jobs(struct request *request)
{
    const unsigned unfinished = 1U << STATE_PENDING | 1U << STATE_RUNNING;
    struct sweep *sweep = request->state = xcalloc(1, sizeof *sweep);
    struct job_filter filter;
    struct page page;
    if (!query_page(request, &page) || !query_job_filter(request, &filter) || !check_filter(request, &filter))
        return;
    page.newest_first = true;
    filter.states = filter.states ? filter.states & unfinished : unfinished;
    stored_job_list jobs = {0};
    struct err err;
    if (filter.states &&
        store_search_jobs(request->api->store, filter, page, &jobs, &sweep->next, &err) < 0) {
        reply_read_failed(request, &err);
    } else {
        cancel_each(request, &jobs, sweep);
        await_commit(request, answer_sweep);
    }
    ARRAY_FREE(&jobs);
}
