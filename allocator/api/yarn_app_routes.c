/* Jobs as YARN's applications. Nothing here reads a job's program or a container's message. */
#include <errno.h>
#include <inttypes.h>

#include "allocator/api/job_json.h"
#include "allocator/api/query.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/api/yarn.h"
#include "allocator/core/view.h"
#include "allocator/store/tallies.h"
#include "shared/units.h"

/* The list has no pages. A ResourceManager's is bounded too, as it forgets finished applications. */
enum {
    UNFINISHED_APPS_MAX = 10000,
    ANONYMOUS_UNFINISHED_APPS_MAX = 1000, /* Each thousand holds up the loop for 7 ms. */
    FINISHED_APPS_MAX = 1000,
    /* For the resource-seconds of one answer. Only jobs that run or have a master need summing. */
    SUMMED_JOBS_MAX = 200,
    SUMMED_CONTAINERS_MAX = 100 * 1000,
};

static const char application_type[] = "SUBLET";
/* By run_state. A filter may also name those after STATE_COUNT. */
static const char *const state_names[] = {"ACCEPTED", "RUNNING", "FINISHED",   "FAILED",
                                          "KILLED",   "NEW",     "NEW_SAVING", "SUBMITTED"};
static const char *const final_status_names[] = {"UNDEFINED", "UNDEFINED", "SUCCEEDED",
                                                 "FAILED",    "KILLED",    "ENDED"};

struct app_id {
    char text[64];
};

struct span {
    int64_t begin_ms, end_ms;
};

struct listing {
    struct request *request;
    struct job_filter filter;
    struct span started, finished;
    int64_t apps_left, summed_jobs, summed_containers;
};

/* YARN's ids hold the ResourceManager's start. The job's own time keeps the id the same across restarts. */
static struct app_id app_id(const struct job_record *job)
{
    struct app_id id;
    text_format(id.text, sizeof id.text, "application_%" PRId64 "_%04" PRIu64, job->submitted_ms, job->id);
    return id;
}

static void render_allocation(cJSON *app, const struct cluster *cluster, const struct job_record *job)
{
    struct job_load_view load = {0};
    view_job_load(cluster, job->id, &load);
    struct status_view status;
    view_status(cluster, &status);
    yarn_integer(app, "runningContainers", job->counts.guaranteed);
    yarn_integer(app, "allocatedMB", yarn_megabytes(&load.allocated));
    yarn_integer(app, "allocatedVCores", yarn_cores(&load.allocated));
    yarn_integer(app, "allocatedOpportunisticMB", yarn_megabytes(&load.borrowed));
    yarn_integer(app, "allocatedOpportunisticVCores", yarn_cores(&load.borrowed));
    yarn_percent(app, "queueUsagePercentage", &load.allocated, &load.queue_guarantee);
    yarn_percent(app, "clusterUsagePercentage", &load.allocated, &status.load.capacity);
}

static int render_seconds(struct listing *listing, cJSON *app, const struct stored_job *stored,
                          struct err *err)
{
    const struct api *api = listing->request->api;
    const struct job_record *job = &stored->record;
    double seconds = (double)stored->tally.run_ms / 1000;
    struct requested_time time = {
        .cpu_seconds = (int64_t)(seconds * (double)stored->request.cpu_milli / MILLI_PER_CPU),
        .mib_seconds = (int64_t)(seconds * (double)stored->request.memory_bytes / MIB),
    };
    int rc = 0;
    if (job->counts.guaranteed || job->counts.opportunistic || (job->master && job->started_ms)) {
        if (listing->summed_jobs == SUMMED_JOBS_MAX ||
            listing->summed_containers + job->container_count > SUMMED_CONTAINERS_MAX)
            return 0;
        listing->summed_jobs++;
        listing->summed_containers += job->container_count;
        rc = store_sum_requested_time(api->store, job->id, view_wall_ms(api->cluster), &time, err);
    }
    yarn_integer(app, "memorySeconds", time.mib_seconds);
    yarn_integer(app, "vcoreSeconds", time.cpu_seconds);
    return rc;
}

static int render_app(struct listing *listing, cJSON *app, const struct stored_job *stored, struct err *err)
{
    const struct api *api = listing->request->api;
    const struct job_record *job = &stored->record;
    const struct job_counts *counts = &job->counts;
    bool over = state_is_final(job->state);
    double ended = (double)counts->succeeded + counts->failed + counts->cancelled;
    yarn_text(app, "id", app_id(job).text);
    yarn_text(app, "user", job->user);
    yarn_text(app, "name", stored->name[0] ? stored->name : "N/A");
    yarn_text(app, "queue", job->queue);
    yarn_text(app, "state", state_names[job->state]);
    yarn_text(app, "finalStatus", final_status_names[job->state]);
    render_number(app, "progress", true, over ? 100 : 100 * ended / job->container_count);
    yarn_integer(app, "priority", job->priority);
    yarn_text(app, "applicationType", application_type);
    yarn_text(app, "applicationTags", "");
    yarn_text(app, "diagnostics", "");
    yarn_integer(app, "clusterId", api->started_ms);
    yarn_integer(app, "startedTime", job->submitted_ms);
    yarn_integer(app, "launchTime", job->started_ms);
    yarn_integer(app, "finishedTime", job->finished_ms);
    yarn_integer(app, "elapsedTime",
                 (over ? job->finished_ms : view_wall_ms(api->cluster)) - job->submitted_ms);
    render_allocation(app, api->cluster, job);
    return render_seconds(listing, app, stored, err);
}

static bool query_span(struct request *request, const char *begin, const char *end, struct span *out)
{
    *out = (struct span){0, INT64_MAX};
    return query_integer(request, begin, 0, INT64_MAX, &out->begin_ms) &&
           query_integer(request, end, out->begin_ms, INT64_MAX, &out->end_ms);
}

static bool is_within(struct span span, int64_t time_ms)
{
    return time_ms >= span.begin_ms && time_ms <= span.end_ms;
}

static bool read_filters(struct request *request, struct listing *listing)
{
    unsigned unused = 0;
    if (!query_choices(request, "state", state_names, COUNT_OF(state_names), &unused) ||
        !query_choices(request, "states", state_names, COUNT_OF(state_names), &unused) ||
        !query_choices(request, "finalStatus", final_status_names, COUNT_OF(final_status_names), &unused) ||
        !query_integer(request, "limit", 1, INT64_MAX, &listing->apps_left) ||
        !query_span(request, "startedTimeBegin", "startedTimeEnd", &listing->started) ||
        !query_span(request, "finishedTimeBegin", "finishedTimeEnd", &listing->finished))
        return false;
    static const char root[] = "root.";
    const char *queue = query_text(request, "queue");
    listing->filter.queue = queue && strncmp(queue, root, strlen(root)) == 0 ? queue + strlen(root) : queue;
    listing->filter.user = query_text(request, "user");
    return true;
}

/* A bit for each run_state, finished or not, that the filters let through. */
static unsigned wanted_states(const struct request *request, bool finished)
{
    if (!yarn_filter_allows(request, "applicationTypes", application_type) ||
        query_text(request, "applicationTags"))
        return 0;
    unsigned states = 0;
    for (enum run_state state = 0; state < STATE_COUNT; state++)
        if (state_is_final(state) == finished && yarn_filter_allows(request, "state", state_names[state]) &&
            yarn_filter_allows(request, "states", state_names[state]) &&
            yarn_filter_allows(request, "finalStatus", final_status_names[state]))
            states |= 1U << state;
    return states;
}

static int render_apps(struct listing *listing, cJSON *array, bool finished, struct err *err)
{
    listing->filter.states = wanted_states(listing->request, finished);
    if (listing->filter.states == 0 || listing->apps_left == 0)
        return 0;
    const char *name = query_text(listing->request, "name");
    size_t unfinished_max =
        listing->request->caller.user[0] ? UNFINISHED_APPS_MAX : ANONYMOUS_UNFINISHED_APPS_MAX;
    struct page page = {.limit = finished ? FINISHED_APPS_MAX : unfinished_max, .newest_first = finished};
    stored_job_list jobs = {0};
    int rc = store_list_jobs(listing->request->api->store, listing->filter, page, &jobs, err);
    for (size_t i = 0; rc == 0 && i < jobs.count && listing->apps_left > 0; i++) {
        const struct stored_job *job = &jobs.items[i];
        if (is_within(listing->started, job->record.submitted_ms) &&
            is_within(listing->finished, job->record.finished_ms) &&
            (!name || strcmp(name, job->name) == 0)) {
            listing->apps_left--;
            rc = render_app(listing, render_element(array), job, err);
        }
    }
    ARRAY_FREE(&jobs);
    return rc;
}

void route_yarn_apps(struct request *request)
{
    struct listing listing = {.request = request, .apps_left = INT64_MAX};
    if (!read_filters(request, &listing))
        return;
    cJSON *apps = cJSON_CreateObject();
    cJSON *array = cJSON_AddArrayToObject(apps, "app");
    struct err err;
    if (render_apps(&listing, array, false, &err) == 0 && render_apps(&listing, array, true, &err) == 0) {
        yarn_reply(request, "apps", apps);
        return;
    }
    cJSON_Delete(apps);
    reply_read_failed(request, &err);
}

void route_yarn_app(struct request *request)
{
    const char *wanted = request->arguments[0], *number = strrchr(wanted, '_');
    struct listing listing = {.request = request};
    struct stored_job job;
    struct err err;
    int64_t id;
    int rc = -ENOENT;
    if (number && integer_parse(number + 1, 1, INT64_MAX, &id, &err) == 0)
        rc = store_read_job(request->api->store, (uint64_t)id, &job, &err);
    if (rc == -ENOENT || (rc == 0 && strcmp(wanted, app_id(&job.record).text) != 0)) {
        reply_error(request, ERROR_NOT_FOUND, "there is no application '%s'", wanted);
        return;
    }
    cJSON *app = cJSON_CreateObject();
    if (rc == 0 && render_app(&listing, app, &job, &err) == 0) {
        yarn_reply(request, "app", app);
        return;
    }
    cJSON_Delete(app);
    reply_read_failed(request, &err);
}
