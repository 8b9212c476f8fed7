/* Booking, changing, deleting and reading reservations. The answer to a write waits for its commit. */
#include <errno.h>
#include <inttypes.h>

#include "allocator/api/groups.h"
#include "allocator/api/identity.h"
#include "allocator/api/limits.h"
#include "allocator/api/query.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/reservation_json.h"
#include "allocator/api/reservation_request.h"
#include "allocator/api/routes.h"
#include "allocator/api/waiting.h"

struct written {
    uint64_t id;
    unsigned status;
};

static void answer_write(struct request *request)
{
    const struct written *written = request->state;
    char text[64];
    if (!request->durable) {
        text_format(text, sizeof text, "what was done to reservation %" PRIu64, written->id);
        reply_not_durable(request, text);
    } else if (reservation_reply(request, written->status, written->id) &&
               written->status == MHD_HTTP_CREATED) {
        text_format(text, sizeof text, "/v1/reservations/%" PRIu64, written->id);
        reply_header(request, MHD_HTTP_HEADER_LOCATION, text);
    }
}

static void await_write(struct request *request, uint64_t id, unsigned status)
{
    struct written *written = request->state = xcalloc(1, sizeof *written);
    *written = (struct written){id, status};
    request->api->host.changed(request->api->host.context);
    await_commit(request, answer_write);
}

static enum api_error error_for(int rc)
{
    switch (rc) {
    case -ENOENT:
        return ERROR_UNKNOWN_QUEUE;
    case -EACCES:
        return ERROR_FORBIDDEN;
    case -ESHUTDOWN:
        return ERROR_QUEUE_STOPPED;
    case -EDQUOT:
        return ERROR_TOO_MANY_RESERVATIONS;
    default:
        return ERROR_INVALID_FIELD;
    }
}

/* With `id` 0 it books, and otherwise changes. */
static void book(struct request *request, uint64_t id, const char *user,
                 const struct reservation_request *wanted)
{
    struct cluster *cluster = request->api->cluster;
    group_list groups = accounts_groups(&request->api->accounts, user);
    struct reservation_spec spec = {.who = principal_of(user, &groups),
                                    .by_admin = request->caller.admin,
                                    .queue = wanted->queue,
                                    .terms = wanted->terms,
                                    .stage_count = wanted->stage_count,
                                    .stages = wanted->stages};
    unsigned status = id ? MHD_HTTP_OK : MHD_HTTP_CREATED;
    struct refusal refusal = {0};
    struct err err;
    int rc = id ? cluster_change_reservation(cluster, id, &spec, &refusal, &err)
                : cluster_reserve(cluster, &spec, &id, &refusal, &err);
    groups_free(&groups);
    if (rc == -ENOSPC)
        reservation_reply_refusal(request, &refusal, err.message);
    else if (rc < 0)
        reply_error(request, error_for(rc), "%s", err.message);
    else
        await_write(request, id, status);
}

static bool decode(struct request *request, int64_t arrival_s, cJSON **body,
                   struct reservation_request *wanted)
{
    struct err err;
    return request_json_body(request, body) &&
           (reservation_request_decode(*body, arrival_s, wanted, &err) == 0 ||
            reply_error(request, ERROR_INVALID_FIELD, "%s", err.message));
}

void route_create_reservation(struct request *request)
{
    AUTO_JSON cJSON *body = NULL;
    struct reservation_request wanted = {0};
    char user[NAME_SIZE];
    uv_timeval64_t now;
    uv_gettimeofday(&now);
    if (decode(request, now.tv_sec, &body, &wanted) && identity_choose_user(request, wanted.user, user))
        book(request, 0, user, &wanted);
}

static bool read_own(struct request *request, const char *verb, struct reservation_record *record)
{
    const struct reservation_head *head = &record->head;
    uint64_t id;
    if (!request_path_id(request, "reservation", &id) || !reservation_read(request, id, record))
        return false;
    return identity_speaks_for(&request->caller, head->user) || identity_administers(request, head->queue) ||
           reply_error(request, ERROR_FORBIDDEN,
                       "reservation %" PRIu64
                       " belongs to %s: only they, an administrator of queue '%s' or an admin may %s it",
                       id, head->user, head->queue, verb);
}

static bool check_change(struct request *request, const struct reservation_head *head,
                         const struct reservation_request *wanted)
{
    if (!view_reservation(request->api->cluster, head->id, &(struct reservation_view){0}))
        return reply_error(request, ERROR_RESERVATION_OVER, "reservation %" PRIu64 " %s: book a new one",
                           head->id, head->state == RESERVATION_DELETED ? "was deleted" : "has ended");
    if ((wanted->user && strcmp(wanted->user, head->user) != 0) ||
        (wanted->queue && strcmp(wanted->queue, head->queue) != 0))
        return reply_error(request, ERROR_INVALID_FIELD,
                           "a change keeps the user and the queue, which are %s and '%s'", head->user,
                           head->queue);
    return true;
}

void route_change_reservation(struct request *request)
{
    AUTO_JSON cJSON *body = NULL;
    struct reservation_record old = {0};
    struct reservation_request wanted = {0};
    if (read_own(request, "change", &old) && decode(request, old.head.terms.arrival_s, &body, &wanted) &&
        check_change(request, &old.head, &wanted))
        book(request, old.head.id, request->caller.user, &wanted);
}

void route_delete_reservation(struct request *request)
{
    struct reservation_record record = {0};
    if (!read_own(request, "delete", &record))
        return;
    group_list groups = accounts_groups(&request->api->accounts, request->caller.user);
    struct principal who = principal_of(request->caller.user, &groups);
    struct err err;
    int rc =
        cluster_delete_reservation(request->api->cluster, record.head.id, &who, request->caller.admin, &err);
    groups_free(&groups);
    if (rc == 0 || rc == -ENOENT) /* One that is over stays as it is. */
        await_write(request, record.head.id, MHD_HTTP_OK);
    else
        reply_error(request, error_for(rc), "%s", err.message);
}

void route_get_reservation(struct request *request)
{
    uint64_t id;
    if (request_path_id(request, "reservation", &id))
        reservation_reply(request, MHD_HTTP_OK, id);
}

static void reply_page(struct request *request, const stored_id_list *ids, size_t limit)
{
    cJSON *body = cJSON_CreateObject();
    cJSON *array = cJSON_AddArrayToObject(body, "reservations");
    size_t shown = 0;
    for (size_t steps = 0; shown < ids->count && shown < limit && steps < PAGE_PLAN_STEPS_MAX; shown++) {
        struct reservation_record record;
        if (!reservation_read(request, ids->items[shown], &record)) {
            cJSON_Delete(body);
            return;
        }
        steps += reservation_render(request->api->cluster, render_element(array), &record);
    }
    render_id(body, "next", shown < ids->count ? ids->items[shown - 1] : 0);
    reply_json(request, MHD_HTTP_OK, body);
}

void route_list_reservations(struct request *request)
{
    struct reservation_filter filter = {.user = query_text(request, "user"),
                                        .queue = query_text(request, "queue")};
    struct page page;
    if (!query_page(request, &page) ||
        !query_choices(request, "state", reservation_state_names, RESERVATION_STATE_COUNT, &filter.states))
        return;
    filter.states = filter.states ? filter.states : 1U << RESERVATION_BOOKED;
    stored_id_list ids = {0};
    struct err err;
    if (store_list_reservations(request->api->store, filter, page, &ids, &err) < 0)
        reply_read_failed(request, &err);
    else
        reply_page(request, &ids, page.limit - 1);
    ARRAY_FREE(&ids);
}
