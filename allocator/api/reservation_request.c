/* Checks each field by itself. Whether they make sense together is the core's to say. */
#include "allocator/api/reservation_request.h"

#include <errno.h>
#include <math.h>
#include <sys/param.h>

#include "allocator/api/job_request.h"
#include "shared/moment.h"

static int decode_stage(cJSON *object, struct stage *stage, struct err *err)
{
    static const char *const fields[] = {"resources", "count", "gang", "duration_s", NULL};
    int64_t count = 1, gang = 0;
    int rc = json_check_fields(object, fields, err);
    if (rc == 0)
        rc = json_get_integer(object, "count", JSON_OPTIONAL, 1, JOB_CONTAINERS_MAX, &count, err);
    if (rc == 0)
        rc = json_get_integer(object, "gang", JSON_OPTIONAL, 1, JOB_CONTAINERS_MAX, &gang, err);
    if (rc == 0)
        rc = json_get_integer(object, "duration_s", JSON_REQUIRED, 1, HORIZON_S, &stage->duration_s, err);
    stage->count = (uint32_t)count;
    stage->gang = (uint32_t)gang;
    return rc < 0 ? rc : job_request_decode_size(object, &stage->size, err);
}

static int decode_stages(const cJSON *body, struct reservation_request *out, struct err *err)
{
    const cJSON *array = NULL;
    int rc = json_get_array(body, "stages", JSON_REQUIRED, STAGES_MAX, &array, err);
    if (rc < 0)
        return rc;
    cJSON *object;
    cJSON_ArrayForEach (object, array) {
        rc = decode_stage(object, &out->stages[out->stage_count], err);
        if (rc < 0)
            return err_wrap(err, rc, "stages[%zu]", out->stage_count);
        out->stage_count++;
    }
    return out->stage_count > 0 ? 0 : err_set(err, -EINVAL, "stages is empty: give at least one");
}

/* Leaves *moment_s alone if the field is absent. */
static int decode_moment(const cJSON *body, const char *name, int64_t *moment_s, struct err *err)
{
    double value = (double)*moment_s;
    if (json_get_number(body, name, JSON_OPTIONAL, 0, (double)MOMENT_S_MAX, &value, err) < 0)
        return err_set(err, -EINVAL, "%s must be a number of Unix seconds, not milliseconds or text", name);
    *moment_s = (int64_t)ceil(value);
    return 0;
}

/* How long it takes if nothing has to wait. */
static int64_t shortest_window_s(const struct reservation_request *request)
{
    bool in_sequence =
        request->terms.order == ORDER_SEQUENCE || request->terms.order == ORDER_SEQUENCE_NO_GAP;
    int64_t window_s = 0;
    for (size_t i = 0; i < request->stage_count; i++) {
        int64_t duration_s = request->stages[i].duration_s;
        window_s = in_sequence ? window_s + duration_s : MAX(window_s, duration_s);
    }
    return window_s;
}

static int decode_terms(const cJSON *body, struct reservation_request *out, struct err *err)
{
    struct reservation_terms *terms = &out->terms;
    const char *name = "";
    int order = ORDER_ALL;
    int rc = json_get_string(body, "name", JSON_OPTIONAL, sizeof terms->name - 1, &name, err);
    if (rc == 0)
        rc = json_get_choice(body, "order", JSON_OPTIONAL, stage_order_names, ORDER_COUNT, &order, err);
    if (rc == 0)
        rc = json_get_integer(body, "period_s", JSON_OPTIONAL, 0, MOMENT_S_MAX, &terms->period_s, err);
    if (rc == 0)
        rc = decode_moment(body, "arrival", &terms->arrival_s, err);
    text_copy(terms->name, sizeof terms->name, name);
    terms->order = (enum stage_order)order;
    terms->deadline_s = terms->arrival_s + shortest_window_s(out);
    return rc < 0 ? rc : decode_moment(body, "deadline", &terms->deadline_s, err);
}

int reservation_request_decode(cJSON *body, int64_t arrival_s, struct reservation_request *out,
                               struct err *err)
{
    static const char *const fields[] = {"queue", "user",     "name",   "arrival", "deadline",
                                         "order", "period_s", "stages", NULL};
    *out = (struct reservation_request){.terms.arrival_s = arrival_s};
    int rc = json_check_fields(body, fields, err);
    if (rc == 0)
        rc = json_get_string(body, "user", JSON_OPTIONAL, NAME_SIZE - 1, &out->user, err);
    if (rc == 0)
        rc = json_get_string(body, "queue", JSON_OPTIONAL, QUEUE_NAME_SIZE - 1, &out->queue, err);
    if (rc == 0)
        rc = decode_stages(body, out, err);
    return rc < 0 ? rc : decode_terms(body, out, err);
}
