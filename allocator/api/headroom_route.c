/* GET /v1/headroom. It comes from the core alone, so it never waits for the disk. */
#include <inttypes.h>

#include "allocator/api/headroom_board.h"
#include "allocator/api/limits.h"
#include "allocator/api/query.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"

struct headroom_read {
    struct headroom_question question;
    int64_t wait_ms;
    uint64_t settle_by_ms; /* 0 unless it is waiting for a pass. */
};

static bool check_names(struct request *request)
{
    const struct resource_names *names = view_resource_names(request->api->cluster);
    char known[80 + COUNTABLES_MAX * (RESOURCE_NAME_SIZE + 2)] =
        "queue, reservation, user, require, after, wait, cpus, memory_mib";
    for (size_t i = 0; i < names->countable_count; i++)
        text_append(known, sizeof known, ", %s", names->countables[i]);
    return query_check_names(request, known);
}

static bool read_name(struct request *request, const char *name, const char *if_absent, char *out,
                      size_t size)
{
    const char *text = query_text(request, name);
    if (text && strlen(text) >= size)
        return reply_error(request, ERROR_INVALID_QUERY, "%s: it is longer than %zu bytes", name, size - 1);
    text_copy(out, size, text ? text : if_absent);
    return true;
}

static bool read_labels(struct request *request, struct job_labels *labels)
{
    const char *text = query_text(request, "require");
    if (!text)
        return true;
    memset(labels, 0, sizeof *labels);
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy; rest;) {
        const char *label = strsep(&rest, ",");
        if (!text_is_name(label, NAME_SIZE))
            return reply_error(request, ERROR_INVALID_QUERY, "require: '%s' is not a label", label);
        if (labels->count == JOB_LABELS_MAX)
            return reply_error(request, ERROR_INVALID_QUERY, "require: more than the limit of %d labels",
                               JOB_LABELS_MAX);
        text_copy(labels->names[labels->count++], NAME_SIZE, label);
    }
    return true;
}

/* The parameters make an R, so that a size means here exactly what it means in a submission. */
static bool read_size(struct request *request, struct headroom_question *question)
{
    const struct resource_names *names = view_resource_names(request->api->cluster);
    AUTO_JSON cJSON *holder = cJSON_CreateObject();
    cJSON *vector = cJSON_AddObjectToObject(holder, "size");
    for (size_t kind = 0; kind < resource_kind_count(names); kind++) {
        const char *name = kind == RESOURCE_MEMORY ? "memory_mib" : resource_name(names, kind);
        const char *text = query_text(request, name);
        if (!text)
            continue;
        char *end;
        double amount = strtod(text, &end);
        if (*end || text[strspn(text, "0123456789.")])
            return reply_error(request, ERROR_INVALID_QUERY, "%s: '%s' is not a plain number", name, text);
        if (amount == 0 && kind < RESOURCE_FIRST_COUNTABLE)
            return reply_error(request, ERROR_INVALID_QUERY,
                               "%s must be above 0; leave it out to get the default", name);
        cJSON_AddNumberToObject(vector, name, amount);
        question->sized = true;
    }
    struct err err;
    return json_get_resources(holder, "size", JSON_REQUIRED, &question->size, &err) == 0 ||
           reply_error(request, ERROR_INVALID_QUERY, "%s", err.message);
}

/* A master that names no queue asks about its job's reservation, while that lasts. */
static bool read_reservation(struct request *request, const struct job_record *own_job, uint64_t *reservation)
{
    int64_t id = 0;
    if (own_job && !query_text(request, "queue") &&
        view_reservation(request->api->cluster, own_job->reservation, &(struct reservation_view){0}))
        id = (int64_t)own_job->reservation;
    if (!query_integer(request, "reservation", 1, INT64_MAX, &id))
        return false;
    *reservation = (uint64_t)id;
    return true;
}

static void reply_headroom(struct request *request, const struct headroom_entry *entry, const char *version)
{
    const struct resource_names *names = view_resource_names(request->api->cluster);
    const struct headroom_view *view = &entry->view;
    cJSON *body = cJSON_CreateObject();
    render_text(body, "queue", view->queue);
    render_id(body, "reservation", entry->question.reservation);
    render_text(body, "user", entry->question.user);
    render_resources(body, "headroom", names, &view->headroom);
    cJSON_AddNumberToObject(body, "share",
                            view->share); /* Three decimals of a large cluster are many nodes. */
    render_resources(body, "largest", names, &view->largest);
    render_resources(body, "reclaimable", names, &view->reclaimable);
    render_resources(body, "borrowable", names, &view->borrowable);
    render_text(body, "version", version);
    if (entry->question.sized)
        render_count(body, "fits", (uint64_t)view->fits);
    reply_json(request, MHD_HTTP_OK, body);
}

static void look(struct request *request)
{
    struct api *api = request->api;
    struct headroom_read *read = request->state;
    uint64_t now_ms = uv_now(api->loop);
    if (!read->settle_by_ms)
        read->settle_by_ms = now_ms + SETTLE_WAIT_MS;
    if (cluster_wants_pass(api->cluster) && now_ms < read->settle_by_ms && !request->hung_up) {
        await_topic(request, (struct topic){TOPIC_SETTLED, 0}, (int64_t)(read->settle_by_ms - now_ms), look);
        return;
    }
    read->settle_by_ms = 0;
    const struct headroom_entry *entry = headroom_board_ask(api, &read->question);
    if (entry->rc < 0 && read->question.reservation && !query_text(request, "reservation")) {
        read->question.reservation = 0; /* It ended while its master waited. */
        entry = headroom_board_ask(api, &read->question);
    }
    const char *seen = query_text(request, "after");
    int64_t left_ms = waiting_time_left(request, read->wait_ms);
    char version[24];
    text_format(version, sizeof version, "%016" PRIx64, entry->view.version);
    if (entry->rc < 0)
        reply_error(request, read->question.reservation ? ERROR_UNKNOWN_RESERVATION : ERROR_UNKNOWN_QUEUE,
                    "%s", entry->err.message);
    else if (!seen || strcmp(seen, version) != 0 || left_ms == 0)
        reply_headroom(request, entry, version);
    else
        await_topic(request, entry->topic, left_ms, look);
}

void route_get_headroom(struct request *request)
{
    struct headroom_read *read = request->state = xcalloc(1, sizeof *read);
    struct headroom_question *question = &read->question;
    const struct job_record *own_job = view_job(request->api->cluster, request->caller.master_of);
    if (own_job)
        question->labels = own_job->labels;
    if (!check_names(request) || !query_wait(request, &read->wait_ms) ||
        !read_name(request, "user", request->caller.user, question->user, sizeof question->user) ||
        !read_name(request, "queue", own_job ? own_job->queue : "", question->queue,
                   sizeof question->queue) ||
        !read_reservation(request, own_job, &question->reservation) ||
        !read_labels(request, &question->labels) || !read_size(request, question))
        return;
    if (!query_text(request, "wait"))
        read->wait_ms = HEADROOM_WAIT_SECONDS * INT64_C(1000);
    look(request);
}
