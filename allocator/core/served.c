#include "allocator/core/served.h"

void served_add(struct served_spans *served, const struct reservation *reservation,
                const struct reservation *successor, int64_t from_s, int64_t to_s)
{
    for (int64_t at_s = from_s, next_s; at_s < to_s; at_s = next_s) {
        struct served_span span = {.amount = reservation_amount_at(reservation, at_s, &next_s)};
        if (resources_are_zero(&span.amount))
            continue;
        if (successor) {
            int64_t change_s;
            struct resources kept = reservation_amount_at(successor, at_s, &change_s);
            resources_cap(&kept, &span.amount);
            resources_subtract(&span.amount, &kept);
            next_s = earlier(next_s, change_s);
        }
        span.from_s = at_s;
        span.to_s = earlier(next_s, to_s);
        text_copy(span.user, sizeof span.user, reservation->head.user);
        if (!resources_are_zero(&span.amount))
            ARRAY_PUSH(&served->all, span);
    }
}

void served_forget(struct served_spans *served, int64_t before_s)
{
    size_t kept = 0;
    ARRAY_FOREACH (span, &served->all)
        if (span->to_s > before_s)
            served->all.items[kept++] = *span;
    served->all.count = kept;
}

void served_add_edges(struct edges *edges, const struct served_spans *served, const char *user)
{
    ARRAY_FOREACH (span, &served->all) {
        if (strcmp(span->user, user) != 0)
            continue;
        ARRAY_PUSH(&edges->all, ((struct edge){span->from_s, 1, span->to_s, &span->amount, NULL}));
        ARRAY_PUSH(&edges->all, ((struct edge){span->to_s, -1, span->to_s, &span->amount, NULL}));
    }
}
