#include "shared/resources.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "shared/array.h"
#include "shared/text.h"
#include "shared/units.h"

static bool is_reserved_name(const char *name)
{
    static const char *const reserved[] = {"cpu", "cpus", "mem", "memory", "memory_mib"};
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (strcasecmp(name, reserved[i]) == 0)
            return true;
    return false;
}

int resource_spec_set(struct resource_spec *spec, const char *name, int64_t count, struct err *err)
{
    if (!text_is_name(name, RESOURCE_NAME_SIZE))
        return err_set(err, -EINVAL,
                       "'%s' cannot name a resource: use up to %d letters, digits, '.', '_' or '-'", name,
                       RESOURCE_NAME_SIZE - 1);
    if (is_reserved_name(name))
        return err_set(err, -EINVAL,
                       "'%s' cannot name a countable resource: CPU and memory have their own settings", name);
    if (count < 0 || count > COUNT_MAX)
        return err_set(err, -ERANGE, "the count of %s must be from 0 to %" PRId64, name, COUNT_MAX);
    size_t slot = 0;
    while (slot < spec->countable_count && strcasecmp(spec->countables[slot].name, name) != 0)
        slot++;
    if (slot == COUNTABLES_MAX)
        return err_set(err, -E2BIG, "more than the limit of %d countable resources", COUNTABLES_MAX);
    if (slot == spec->countable_count)
        spec->countable_count++;
    spec->countables[slot] = (struct countable){.count = count};
    for (size_t i = 0; name[i]; i++)
        spec->countables[slot].name[i] = (char)tolower((unsigned char)name[i]);
    return 0;
}

static int parse_term(char *term, struct resource_spec *spec, struct err *err)
{
    char *value = strchr(term, '=');
    if (!value)
        return err_set(err, -EINVAL, "'%s' is not NAME=AMOUNT, like cpus=2, memory=4G or gpu=1", term);
    char *name = term + strspn(term, " \t");
    char *name_end = value++;
    while (name_end > name && isblank((unsigned char)name_end[-1]))
        name_end--;
    *name_end = '\0';
    if (strcasecmp(name, "cpus") == 0)
        return cpus_parse(value, &spec->cpu_milli, err);
    if (strcasecmp(name, "memory") == 0)
        return size_parse(value, &spec->memory_bytes, err);
    if (is_reserved_name(name))
        return err_set(err, -EINVAL, "'%s' is not a resource: write cpus or memory", name);
    int64_t count;
    int rc = integer_parse(value, 0, COUNT_MAX, &count, err);
    return rc < 0 ? err_wrap(err, rc, "%s", name) : resource_spec_set(spec, name, count, err);
}

int resource_spec_parse(const char *text, struct resource_spec *spec, struct err *err)
{
    AUTO_FREE char *copy = xstrdup(text);
    struct resource_spec parsed = *spec;
    for (char *rest = copy; rest;) {
        int rc = parse_term(strsep(&rest, ","), &parsed, err);
        if (rc < 0)
            return rc;
    }
    *spec = parsed;
    return 0;
}

size_t resource_kind_count(const struct resource_names *names)
{
    return RESOURCE_FIRST_COUNTABLE + names->countable_count;
}

const char *resource_name(const struct resource_names *names, size_t kind)
{
    if (kind < RESOURCE_FIRST_COUNTABLE)
        return kind == RESOURCE_CPU ? "cpus" : "memory";
    return names->countables[kind - RESOURCE_FIRST_COUNTABLE];
}

/* The count of names if it is unknown. */
static size_t find_countable(const struct resource_names *names, const char *name)
{
    size_t slot = 0;
    while (slot < names->countable_count && strcmp(names->countables[slot], name) != 0)
        slot++;
    return slot;
}

int resource_names_learn(struct resource_names *names, const struct resource_spec *spec, struct err *err)
{
    struct resource_names grown = *names;
    for (size_t i = 0; i < spec->countable_count; i++) {
        const char *name = spec->countables[i].name;
        if (find_countable(&grown, name) < grown.countable_count)
            continue;
        if (grown.countable_count == COUNTABLES_MAX)
            return err_set(err, -E2BIG, "'%s' would pass the limit of %d countable resources in a cluster",
                           name, COUNTABLES_MAX);
        text_copy(grown.countables[grown.countable_count++], RESOURCE_NAME_SIZE, name);
    }
    *names = grown;
    return 0;
}

int resources_from_spec(const struct resource_names *names, const struct resource_spec *spec,
                        struct resources *out, struct err *err)
{
    *out =
        (struct resources){.of = {[RESOURCE_CPU] = spec->cpu_milli, [RESOURCE_MEMORY] = spec->memory_bytes}};
    for (size_t i = 0; i < spec->countable_count; i++) {
        const struct countable *countable = &spec->countables[i];
        size_t slot = find_countable(names, countable->name);
        if (slot < names->countable_count)
            out->of[RESOURCE_FIRST_COUNTABLE + slot] = countable->count;
        else if (countable->count > 0)
            return err_set(err, -ENOENT, "no node has the resource '%s'", countable->name);
    }
    return 0;
}

void resources_to_spec(const struct resource_names *names, const struct resources *resources,
                       struct resource_spec *out)
{
    out->cpu_milli = resources->of[RESOURCE_CPU];
    out->memory_bytes = resources->of[RESOURCE_MEMORY];
    out->countable_count = 0;
    for (size_t kind = RESOURCE_FIRST_COUNTABLE; kind < resource_kind_count(names); kind++) {
        if (resources->of[kind] == 0)
            continue;
        struct countable *countable = &out->countables[out->countable_count++];
        text_copy(countable->name, sizeof countable->name, resource_name(names, kind));
        countable->count = resources->of[kind];
    }
}

struct resources_text resources_text(const struct resource_names *names, const struct resources *resources)
{
    struct resources_text out = {""};
    for (size_t kind = 0; kind < resource_kind_count(names); kind++) {
        int64_t amount = resources->of[kind];
        const char *comma = out.text[0] ? ", " : "";
        if (amount == 0)
            continue;
        if (kind == RESOURCE_CPU)
            text_append(out.text, sizeof out.text, "%s CPU%s", cpus_text(amount).text,
                        amount == MILLI_PER_CPU ? "" : "s");
        else if (kind == RESOURCE_MEMORY)
            text_append(out.text, sizeof out.text, "%s%s", comma, size_text(amount).text);
        else
            text_append(out.text, sizeof out.text, "%s%" PRId64 " %s", comma, amount,
                        resource_name(names, kind));
    }
    return out.text[0] ? out : (struct resources_text){"nothing"};
}

bool resources_are_zero(const struct resources *resources)
{
    return memcmp(resources, &(struct resources){0}, sizeof *resources) == 0;
}

void resources_cap(struct resources *resources, const struct resources *bound)
{
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        if (resources->of[kind] > bound->of[kind])
            resources->of[kind] = bound->of[kind];
}

void resources_raise(struct resources *resources, const struct resources *bound)
{
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        if (resources->of[kind] < bound->of[kind])
            resources->of[kind] = bound->of[kind];
}

struct resources resources_excess(const struct resources *a, const struct resources *b)
{
    struct resources excess;
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        excess.of[kind] = a->of[kind] > b->of[kind] ? a->of[kind] - b->of[kind] : 0;
    return excess;
}

void resources_add_times(struct resources *sum, const struct resources *term, int64_t count)
{
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++) {
        int64_t product;
        if (__builtin_mul_overflow(term->of[kind], count, &product) ||
            __builtin_add_overflow(sum->of[kind], product, &sum->of[kind]))
            sum->of[kind] = INT64_MAX;
    }
}

int64_t resources_count_fitting(const struct resources *request, const struct resources *room)
{
    int64_t count = INT64_MAX;
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        if (request->of[kind] > 0 && room->of[kind] / request->of[kind] < count)
            count = room->of[kind] / request->of[kind];
    return count > 0 ? count : 0;
}

double resources_dominant_share(const struct resources *part, const struct resources *whole)
{
    double largest = 0;
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++) {
        double share = whole->of[kind] > 0 ? (double)part->of[kind] / (double)whole->of[kind] : 0;
        if (share > largest)
            largest = share;
    }
    return largest;
}
