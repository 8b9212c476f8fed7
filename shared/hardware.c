#include "shared/hardware.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "shared/text.h"

void unit_set_join(struct unit_set *set, const struct unit_set *more)
{
    for (size_t i = 0; i < UNIT_WORDS; i++)
        set->words[i] |= more->words[i];
}

void unit_set_remove(struct unit_set *set, const struct unit_set *less)
{
    for (size_t i = 0; i < UNIT_WORDS; i++)
        set->words[i] &= ~less->words[i];
}

bool unit_set_meets(const struct unit_set *a, const struct unit_set *b)
{
    uint64_t common = 0;
    for (size_t i = 0; i < UNIT_WORDS; i++)
        common |= a->words[i] & b->words[i];
    return common != 0;
}

bool unit_set_equal(const struct unit_set *a, const struct unit_set *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

bool unit_set_is_empty(const struct unit_set *set)
{
    return !unit_set_meets(set, set);
}

int64_t unit_set_count(const struct unit_set *set)
{
    int64_t count = 0;
    for (size_t i = 0; i < UNIT_WORDS; i++)
        count += __builtin_popcountll(set->words[i]);
    return count;
}

struct unit_set_text unit_set_text(const struct unit_set *set)
{
    struct unit_set_text out = {""};
    for (size_t unit = 0; unit < UNITS_MAX; unit++) {
        if (!unit_set_has(set, unit))
            continue;
        if (unit == 0 || !unit_set_has(set, unit - 1))
            text_append(out.text, sizeof out.text, "%s%zu", *out.text ? "," : "", unit);
        else if (unit + 1 == UNITS_MAX || !unit_set_has(set, unit + 1))
            text_append(out.text, sizeof out.text, "-%zu", unit);
    }
    return out;
}

struct unit_set unit_set_parse(const char *text)
{
    struct unit_set set = {0};
    for (char *end; isdigit((unsigned char)*text); text = end + (*end == ',')) {
        size_t first = strtoul(text, &end, 10);
        size_t last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        for (size_t unit = first; unit <= last && unit < UNITS_MAX; unit++)
            unit_set_add(&set, unit);
    }
    return set;
}
