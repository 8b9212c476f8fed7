#include "shared/ranges.h"

#include <errno.h>
#include <inttypes.h>

#include "shared/array.h"
#include "shared/text.h"

typedef ARRAY(struct range) range_list;

static uint32_t range_size(const struct range *range)
{
    return (range->last - range->first) / range->step + 1;
}

static bool take(const char **cursor, char sign)
{
    *cursor += strspn(*cursor, " \t\r\n");
    if (**cursor != sign)
        return false;
    *cursor += sign != '\0';
    return true;
}

static int take_number(const char **cursor, uint32_t *number, struct err *err)
{
    const char *start = *cursor + strspn(*cursor, " \t\r\n");
    size_t digits = strspn(start, "0123456789");
    if (digits == 0)
        return err_set(err, -EINVAL, "write it like 1-100, 1-100:2, 1,5,9 or 1-100%%10");
    unsigned long long value = strtoull(start, NULL, 10);
    if (value > RANGES_VALUE_MAX)
        return err_set(err, -ERANGE, "a number in it is above the limit of %d", RANGES_VALUE_MAX);
    *number = (uint32_t)value;
    *cursor = start + digits;
    return 0;
}

static int take_range(const char **cursor, struct range *range, struct err *err)
{
    int rc = take_number(cursor, &range->first, err);
    range->last = range->first;
    range->step = 1;
    if (rc < 0 || !take(cursor, '-'))
        return rc;
    rc = take_number(cursor, &range->last, err);
    if (rc == 0 && take(cursor, ':'))
        rc = take_number(cursor, &range->step, err);
    if (rc < 0)
        return rc;
    if (range->last < range->first)
        return err_set(err, -EINVAL, "%" PRIu32 "-%" PRIu32 " runs backwards", range->first, range->last);
    if (range->step == 0)
        return err_set(err, -EINVAL, "a step must be 1 or more");
    range->last -= (range->last - range->first) % range->step;
    return 0;
}

static int take_list(const char *cursor, range_list *list, uint32_t *max_parallel, struct err *err)
{
    do {
        if (list->count == RANGES_MAX)
            return err_set(err, -ERANGE, "it has more than the limit of %d ranges", RANGES_MAX);
        int rc = take_range(&cursor, ARRAY_ADD(list), err);
        if (rc < 0)
            return rc;
    } while (take(&cursor, ','));
    if (take(&cursor, '%')) {
        int rc = take_number(&cursor, max_parallel, err);
        if (rc < 0)
            return rc;
        if (*max_parallel == 0)
            return err_set(err, -EINVAL, "with %%0 nothing would ever run");
    }
    return take(&cursor, '\0') ? 0 : err_set(err, -EINVAL, "'%.20s' does not belong in it", cursor);
}

static int compare_firsts(const void *a, const void *b)
{
    uint32_t left = ((const struct range *)a)->first, right = ((const struct range *)b)->first;
    return (left > right) - (left < right);
}

/* `value` is not below any that the list holds. */
static void append_value(range_list *list, uint32_t value)
{
    struct range *tail = list->count > 0 ? &list->items[list->count - 1] : NULL;
    if (tail && value == tail->last)
        return;
    if (tail && tail->first == tail->last)
        tail->step = value - tail->last;
    if (tail && value - tail->last == tail->step)
        tail->last = value;
    else
        ARRAY_PUSH(list, ((struct range){.first = value, .last = value, .step = 1}));
}

static void untangle(range_list *list)
{
    range_list singles = {0};
    ARRAY_FOREACH (range, list)
        for (uint32_t i = 0; i < range_size(range); i++)
            ARRAY_ADD(&singles)->first = range->first + i * range->step;
    INVARIANT(singles.items);
    qsort(singles.items, singles.count, sizeof *singles.items, compare_firsts);
    list->count = 0;
    ARRAY_FOREACH (single, &singles)
        append_value(list, single->first);
    ARRAY_FREE(&singles);
}

static int put_in_order(range_list *list, struct err *err)
{
    qsort(list->items, list->count, sizeof *list->items, compare_firsts);
    uint64_t size = 0;
    bool tangled = false;
    for (size_t i = 0; i < list->count; i++) {
        size += range_size(&list->items[i]);
        tangled |= i > 0 && list->items[i].first <= list->items[i - 1].last;
    }
    if (size > RANGES_VALUES_MAX)
        return err_set(err, -ERANGE, "its %" PRIu64 " indexes are more than the limit of %d", size,
                       RANGES_VALUES_MAX);
    if (tangled && size > RANGES_TANGLED_VALUES_MAX)
        return err_set(err, -ERANGE, "its ranges overlap, which they may only with up to %d indexes",
                       RANGES_TANGLED_VALUES_MAX);
    if (tangled)
        untangle(list);
    if (list->count > RANGES_MAX)
        return err_set(err, -ERANGE, "its overlapping ranges make more than the limit of %d", RANGES_MAX);
    uint32_t position = 0;
    ARRAY_FOREACH (range, list) {
        range->position = position;
        position += range_size(range);
    }
    return 0;
}

int ranges_parse(const char *text, struct ranges *out, uint32_t *max_parallel, struct err *err)
{
    range_list list = {0};
    uint32_t most = 0;
    int rc = take_list(text, &list, &most, err);
    if (rc == 0)
        rc = put_in_order(&list, err);
    if (rc < 0) {
        ARRAY_FREE(&list);
        char start[64];
        text_copy(start, sizeof start, text);
        return err_wrap(err, rc, "the array '%s%s'", start, text[strlen(start)] ? "..." : "");
    }
    *out = (struct ranges){list.items, list.count};
    *max_parallel = most;
    return 0;
}

char *ranges_text(const struct ranges *ranges)
{
    enum { RANGE_TEXT_SIZE = sizeof ",4294967295-4294967295:4294967295" };
    char *text = xcalloc(ranges->count + 1, RANGE_TEXT_SIZE), *end = text;
    ARRAY_FOREACH (range, ranges) {
        text_format(end, RANGE_TEXT_SIZE, "%s%" PRIu32, end > text ? "," : "", range->first);
        if (range->last > range->first)
            text_append(end, RANGE_TEXT_SIZE, "-%" PRIu32, range->last);
        if (range->last > range->first && range->step > 1)
            text_append(end, RANGE_TEXT_SIZE, ":%" PRIu32, range->step);
        end += strlen(end);
    }
    return text;
}

struct ranges ranges_copy(const struct ranges *ranges)
{
    if (ranges->count == 0)
        return (struct ranges){0};
    struct ranges copy = {xcalloc(ranges->count, sizeof *ranges->items), ranges->count};
    memcpy(copy.items, ranges->items, ranges->count * sizeof *ranges->items);
    return copy;
}

void ranges_free(struct ranges *ranges)
{
    free(ranges->items);
    *ranges = (struct ranges){0};
}

uint32_t ranges_size(const struct ranges *ranges)
{
    if (ranges->count == 0)
        return 0;
    const struct range *tail = &ranges->items[ranges->count - 1];
    return tail->position + range_size(tail);
}

uint32_t ranges_value_at(const struct ranges *ranges, uint32_t position)
{
    INVARIANT(position < ranges_size(ranges));
    size_t low = 0;
    for (size_t high = ranges->count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(ranges->items[middle].position <= position ? &low : &high) = middle;
    }
    const struct range *range = &ranges->items[low];
    return range->first + (position - range->position) * range->step;
}

uint32_t ranges_rank(const struct ranges *ranges, uint32_t value)
{
    size_t low = 0; /* Ends at the first range that reaches the value. */
    for (size_t high = ranges->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].last < value)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == ranges->count)
        return ranges_size(ranges);
    const struct range *range = &ranges->items[low];
    return range->position + (value > range->first ? (value - range->first - 1) / range->step + 1 : 0);
}

bool ranges_contain(const struct ranges *ranges, uint32_t value)
{
    uint32_t position = ranges_rank(ranges, value);
    return position < ranges_size(ranges) && ranges_value_at(ranges, position) == value;
}
