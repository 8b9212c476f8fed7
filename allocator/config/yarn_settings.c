/* Finds and reads the CapacityScheduler's settings. */
#include "allocator/config/yarn_settings.h"

#include <errno.h>
#include <strings.h>

#include "shared/units.h"

__attribute__((format(printf, 4, 0))) static void describe(const struct import *import,
                                                           const struct property *property, struct err *out,
                                                           const char *format, va_list arguments)
{
    text_vformat(out->message, sizeof out->message, format, arguments);
    if (property)
        err_wrap(out, -EINVAL, "%s:%d: %s", import->path, property->line, property->name);
    else
        err_wrap(out, -EINVAL, "%s", import->path);
}

void import_note(struct import *import, const struct property *property, const char *format, ...)
{
    struct err note;
    va_list arguments;
    va_start(arguments, format);
    describe(import, property, &note, format, arguments);
    va_end(arguments);
    AUTO_FREE char *printable = text_printable(note.message);
    fprintf(import->notes, "%s\n", printable);
}

void import_fail(struct import *import, const struct property *property, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!import->failed)
        describe(import, property, import->err, format, arguments);
    va_end(arguments);
    import->failed = true;
}

struct property *yarn_setting(struct import *import, const char *queue, const char *key)
{
    AUTO_FREE char *name = queue ? xasprintf(YARN_PREFIX "root.%s%s%s", queue, queue[0] ? "." : "", key)
                                 : xasprintf(YARN_PREFIX "%s", key);
    struct property *property = properties_find(&import->properties, name);
    if (property)
        property->used = true;
    return property;
}

struct property *yarn_inherited(struct import *import, const char *queue, const char *key)
{
    AUTO_FREE char *name = xstrdup(queue);
    struct property *property;
    while (!(property = yarn_setting(import, name, key)) && name[0])
        queue_name_to_parent(name);
    return property;
}

double yarn_number(struct import *import, struct property *property, double least, double most,
                   double otherwise)
{
    if (!property)
        return otherwise;
    const char *text = xml_trim(property->value);
    char *end;
    double value = strtod(text, &end);
    if (end > text && !*end && value >= least && value <= most)
        return value;
    import_fail(import, property, "'%.100s' is not a number from %.15g to %.15g", text, least, most);
    return otherwise;
}

bool yarn_choice(struct import *import, struct property *property, const char *yes, const char *no,
                 bool otherwise)
{
    if (!property)
        return otherwise;
    const char *text = xml_trim(property->value);
    if (strcasecmp(text, yes) != 0 && strcasecmp(text, no) != 0)
        import_fail(import, property, "'%.100s' is neither %s nor %s", text, yes, no);
    return strcasecmp(text, yes) == 0;
}

/* YARN's units without an i are powers of ten. 0 for one that it does not have. */
static double bytes_in(const char *unit)
{
    static const struct {
        const char *name;
        double bytes;
    } units[] = {{"", 0x1p20}, {"Ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40},
                 {"k", 1e3},   {"M", 1e6},     {"G", 1e9},     {"T", 1e12}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(unit, units[i].name) == 0)
            return units[i].bytes;
    return 0;
}

static int read_resource(char *item, struct resource_spec *spec, struct err *err)
{
    const char *name = xml_trim(strsep(&item, "="));
    if (!item)
        return err_set(err, -EINVAL, "'%.100s' is not NAME=AMOUNT", name);
    bool memory = strcmp(name, "memory") == 0 || strcmp(name, "memory-mb") == 0;
    char *unit;
    double value = strtod(xml_trim(item), &unit);
    value *= memory ? bytes_in(unit) : 1;
    if (unit == item || (memory ? bytes_in(unit) == 0 : *unit != '\0') ||
        !(value >= 0 && value <= (double)(memory ? SIZE_BYTES_MAX : CPU_MILLI_MAX / MILLI_PER_CPU)))
        return err_set(err, -EINVAL, "%.100s: '%.100s' is not an absolute amount that Sublet can hold", name,
                       item);
    const char *slash = strrchr(name, '/'); /* As in yarn.io/gpu. */
    if (memory)
        spec->memory_bytes = (int64_t)value;
    else if (strcmp(name, "vcores") == 0)
        spec->cpu_milli = (int64_t)(value * MILLI_PER_CPU);
    else
        return resource_spec_set(spec, slash ? slash + 1 : name, (int64_t)value, err);
    return 0;
}

struct resource_spec yarn_amount(struct import *import, const struct property *property)
{
    struct resource_spec spec = {0};
    AUTO_FREE char *copy = xstrdup(property->value);
    char *last = copy + strlen(copy) - 1;
    if (*last != ']') {
        import_fail(import, property, "its '[' is never closed");
        return spec;
    }
    *last = '\0';
    struct err cause;
    for (char *rest = copy + 1; rest;)
        if (read_resource(strsep(&rest, ","), &spec, &cause) < 0)
            import_fail(import, property, "%s", cause.message);
    return spec;
}
