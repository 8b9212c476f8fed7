/* sublet reserve */
#include <errno.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/booking.h"
#include "allocator/cli/terminal.h"

static int cancel(struct invocation *call, const char *path, struct err *err)
{
    ARRAY_FOREACH (given, &call->flags) {
        const char *name = given->flag->name;
        if (strcmp(name, "cancel") != 0 && strcmp(name, "url") != 0 && strcmp(name, "json") != 0)
            return err_set(err, -EINVAL, "--cancel cannot go with --%s", name);
    }
    AUTO_JSON cJSON *answer = NULL;
    int rc = client_call(&call->client, &(struct api_call){.method = "DELETE", .path = path}, &answer, err);
    if (rc < 0)
        return rc;
    if (call->json)
        json_print(answer);
    else
        print_line(stdout, STYLE_PLAIN, "reservation %s %s", field_text(answer, "id"),
                   field_is(answer, "state", "ended") ? "had already ended"
                                                      : "is deleted; any jobs of it go on in its queue");
    return STATUS_OK;
}

static int book(struct invocation *call, const char *path, const cJSON *old, struct err *err)
{
    AUTO_JSON cJSON *body = cJSON_CreateObject();
    AUTO_JSON cJSON *answer = NULL;
    AUTO_JSON cJSON *refusal = NULL;
    struct api_call send = {.method = old ? "PUT" : "POST", .path = path, .body = body, .refusal = &refusal};
    int rc = booking_request(call, old, body, err);
    if (rc == 0)
        rc = client_call(&call->client, &send, &answer, err);
    if (field_is_set(refusal, "error.summary")) {
        if (call->json)
            json_print(refusal);
        booking_print_refusal(field(refusal, "error"), body, old != NULL);
        return STATUS_FAILED;
    }
    if (rc < 0)
        return rc;
    if (call->json)
        json_print(answer);
    else if (flag_given(call, "quiet"))
        print_line(stdout, STYLE_PLAIN, "%s", field_text(answer, "id"));
    else
        booking_print(answer);
    return STATUS_OK;
}

static int reserve(struct invocation *call, struct err *err)
{
    const char *id = flag_value(call, flag_given(call, "cancel") ? "cancel" : "change");
    if (!id)
        return book(call, "/v1/reservations", NULL, err);
    if (id_check(id, "reservation", err) < 0)
        return -EINVAL;
    AUTO_FREE char *path = xasprintf("/v1/reservations/%s", id);
    if (flag_given(call, "cancel"))
        return cancel(call, path, err);
    AUTO_JSON cJSON *old = NULL;
    int rc = client_get(&call->client, path, &old, err);
    return rc < 0 ? rc : book(call, path, old, err);
}

const struct subcommand reserve_command = {
    .name = "reserve",
    .summary = "Book capacity ahead, or change or cancel a booking",
    .details =
        "It is booked as early as it fits between the start and the deadline. A TIME is like 22:00,\n"
        "'tomorrow 06:00', +2h, now or 2027-01-31T22:00+01:00, and is local unless it names a zone.\n\n"
        "  sublet reserve --start 22:00 --deadline 06:00 --for 2h --count 10 --cpus 2 --every 1d\n"
        "  sublet submit --reservation ID --count 10 --cpus 2 -- ./nightly",
    .flags =
        (const struct flag[]){
            {"start", 's', "TIME", "Not before this (default: now)"},
            {"deadline", 'd', "TIME", "Over by this (default: it must begin right at the start)"},
            {"for", 0, "DURATION", "How long each container runs, such as 90m"},
            {"count", 'n', "N", "How many containers (default: 1)"},
            {"gang", 0, "N", "How many of them must begin together (default: all)"},
            {"cpus", 'c', "N", "CPUs for each container, such as 2 or 0.5"},
            {"memory", 'm', "SIZE", "Memory for each container, such as 512M or 1.5G"},
            {"resource", 0, "NAME=N", "A countable resource, such as gpu=1; may be repeated"},
            {"stage", 0, "STAGE", "Instead of those six, like count=4,cpus=2,for=1h; may be repeated"},
            {"order", 0, "ORDER", "Of the stages: all (the default), any, sequence or sequence_no_gap"},
            {"every", 0, "DURATION", "Repeat it this often, such as 1d; 0 for never"},
            {"queue", 'q', "QUEUE", "A reservable queue (default: yours, or the only one)"},
            {"name", 0, "NAME", "A label that everybody can see"},
            {"user", 0, "USER", "Book for this user (admins only)"},
            {"change", 0, "ID", "Change this reservation; what is not named stays"},
            {"cancel", 0, "ID", "Delete this reservation; its jobs go on"},
            {"quiet", 0, NULL, "Print only the id"},
            {0},
        },
    .run = reserve,
};
