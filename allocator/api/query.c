/* Reads and checks query parameters. */
#include "allocator/api/query.h"

#include <strings.h>

#include "allocator/api/limits.h"
#include "allocator/api/reply.h"
#include "shared/units.h"

struct name_check {
    struct request *request;
    const char *known;
    uint64_t seen; /* A bit for each place in `known`. */
};

/* Its place in a list such as "limit, after", or -1. */
static int find_name(const char *list, const char *name, size_t length)
{
    for (int place = 0; *list; place++) {
        size_t span = strcspn(list, ",");
        if (span == length && memcmp(list, name, length) == 0)
            return place;
        list += span + strspn(list + span, ", ");
    }
    return -1;
}

static enum MHD_Result check_name(void *context, enum MHD_ValueKind kind, const char *name,
                                  size_t name_length, const char *value, size_t value_length)
{
    (void)kind;
    struct name_check *check = context;
    if (name_length == 0 && !value)
        return MHD_YES; /* A stray '&'. */
    int place = find_name(check->known, name, name_length);
    if (place < 0)
        reply_error(check->request, ERROR_INVALID_QUERY, "unknown parameter '%s': this route takes %s", name,
                    check->known[0] ? check->known : "none");
    else if (check->seen & UINT64_C(1) << place)
        reply_error(check->request, ERROR_INVALID_QUERY, "the parameter '%s' is given twice", name);
    else if (!value || strlen(value) != value_length)
        reply_error(check->request, ERROR_INVALID_QUERY, "the parameter '%s' needs a text value", name);
    else
        check->seen |= UINT64_C(1) << place;
    return check->request->response ? MHD_NO : MHD_YES;
}

bool query_check_names(struct request *request, const char *known)
{
    struct name_check check = {.request = request, .known = known};
    MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, check_name, &check);
    return !request->response;
}

const char *query_text(const struct request *request, const char *name)
{
    const char *text = MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
    return text && text[0] ? text : NULL; /* So that a script can start with an empty "after". */
}

bool query_is_empty(const struct request *request, const char *name)
{
    const char *text = MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
    return text && !text[0];
}

bool query_integer(struct request *request, const char *name, int64_t least, int64_t most, int64_t *out)
{
    const char *text = query_text(request, name);
    struct err err;
    if (text && integer_parse(text, least, most, out, &err) < 0)
        return reply_error(request, ERROR_INVALID_QUERY, "%s: %s", name, err.message);
    return true;
}

bool query_choices(struct request *request, const char *name, const char *const *choices, size_t choice_count,
                   unsigned *out)
{
    const char *text = query_text(request, name);
    AUTO_FREE char *copy = xstrdup(text ? text : "");
    for (char *rest = text ? copy : NULL; rest;) {
        const char *word = strsep(&rest, ",");
        size_t choice = 0;
        while (choice < choice_count && strcasecmp(word, choices[choice]) != 0)
            choice++;
        if (choice == choice_count) {
            char list[ERR_MESSAGE_MAX] = "";
            for (size_t i = 0; i < choice_count; i++)
                text_append(list, sizeof list, "%s%s", i ? ", " : "", choices[i]);
            return reply_error(request, ERROR_INVALID_QUERY, "%s: '%s' is not one of %s", name, word, list);
        }
        *out |= 1U << choice;
    }
    return true;
}

bool query_job_filter(struct request *request, struct job_filter *out)
{
    *out = (struct job_filter){.user = query_text(request, "user"),
                               .queue = query_text(request, "queue"),
                               .name = query_text(request, "name")};
    if (out->name && strlen(out->name) >= JOB_NAME_SIZE)
        return reply_error(request, ERROR_INVALID_QUERY, "name is above the limit of %d bytes",
                           JOB_NAME_SIZE - 1);
    return query_choices(request, "state", run_state_names, STATE_COUNT, &out->states);
}

bool query_limit(struct request *request, size_t *out)
{
    int64_t limit = PAGE_ITEMS_MAX;
    if (!query_integer(request, "limit", 1, INT32_MAX, &limit))
        return false;
    *out = (size_t)(limit < PAGE_ITEMS_MAX ? limit : PAGE_ITEMS_MAX);
    return true;
}

bool query_wait(struct request *request, int64_t *out_ms)
{
    const char *text = query_text(request, "wait");
    *out_ms = 0;
    if (!text)
        return true;
    char *end;
    double seconds = strtod(text, &end);
    if (*end || text[strspn(text, "0123456789.")])
        return reply_error(request, ERROR_INVALID_QUERY,
                           "wait: '%s' is not a number of seconds, like 30 or 0.5", text);
    *out_ms = (int64_t)((seconds < WAIT_SECONDS_MAX ? seconds : WAIT_SECONDS_MAX) * 1000);
    return true;
}

bool query_page(struct request *request, struct page *out)
{
    int64_t after = 0;
    size_t limit;
    if (!query_limit(request, &limit) || !query_integer(request, "after", 0, INT64_MAX, &after))
        return false;
    const char *order = query_text(request, "order");
    *out = (struct page){.after = (uint64_t)after,
                         .limit = limit + 1,
                         .newest_first = order && strcasecmp(order, "newest") == 0};
    if (order && !out->newest_first && strcasecmp(order, "oldest") != 0)
        return reply_error(request, ERROR_INVALID_QUERY, "order: '%s' is neither oldest nor newest", order);
    return true;
}
