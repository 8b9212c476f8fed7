/* Drives Expat, which opens no file and no connection of its own. */
#include "allocator/config/hadoop_xml.h"

#include <errno.h>
#include <expat.h>
#include <stdio.h>

#include "allocator/config/config.h"

enum { DEPTH_OF_PROPERTY = 2, DEPTH_OF_FIELD = 3, DEPTH_MAX = 32 };

struct reading {
    XML_Parser parser;
    property_list *properties;
    struct property open;
    ARRAY(char) text; /* Of the open field. */
    int depth;
    bool refused;
    struct err *err;
};

char *xml_trim(char *text)
{
    static const char blanks[] = " \t\r\n";
    size_t start = strspn(text, blanks), end = strlen(text);
    while (end > start && strchr(blanks, text[end - 1]))
        end--;
    text[end] = '\0';
    return memmove(text, text + start, end - start + 1);
}

static void refuse(struct reading *reading, const char *name, const char *cause)
{
    if (!reading->refused)
        err_set(reading->err, -EINVAL, "'%.100s' %s", name, cause);
    reading->refused = true;
    XML_StopParser(reading->parser, XML_FALSE);
}

static void set_field(struct property *property, const char *field, const char *text)
{
    AUTO_FREE char *trimmed = xml_trim(xstrdup(text));
    if (strcmp(field, "final") == 0) {
        property->final = strcmp(trimmed, "true") == 0;
    } else if (strcmp(field, "name") == 0) {
        free(property->name);
        property->name = xstrdup(trimmed);
    } else if (strcmp(field, "value") == 0) {
        free(property->value);
        property->value = text[0] ? xstrdup(text) : NULL;
    }
}

static void on_start(void *context, const char *name, const char **attributes)
{
    struct reading *reading = context;
    if (++reading->depth == 1 && strcmp(name, "configuration") != 0)
        refuse(reading, name,
               "is the outer element, but that of a capacity-scheduler.xml is 'configuration'");
    if (reading->depth > DEPTH_MAX)
        refuse(reading, name, "is nested too deeply");
    if (reading->depth == DEPTH_OF_FIELD)
        reading->text.count = 0;
    if (reading->depth != DEPTH_OF_PROPERTY)
        return;
    if (strcmp(name, "property") != 0)
        refuse(reading, name,
               "stands where a 'property' should. Other files are not included: paste them in");
    reading->open.line = (int)XML_GetCurrentLineNumber(reading->parser);
    for (; *attributes; attributes += 2)
        set_field(&reading->open, attributes[0], attributes[1]);
}

static void on_text(void *context, const char *text, int length)
{
    struct reading *reading = context;
    for (int i = 0; reading->depth == DEPTH_OF_FIELD && i < length; i++)
        ARRAY_PUSH(&reading->text, text[i]);
}

static void on_end(void *context, const char *name)
{
    struct reading *reading = context;
    if (reading->depth == DEPTH_OF_FIELD) {
        ARRAY_PUSH(&reading->text, '\0');
        set_field(&reading->open, name, reading->text.items);
    } else if (reading->depth == DEPTH_OF_PROPERTY) {
        if (reading->open.value && !reading->open.name)
            refuse(reading, name, "has a value but no name");
        reading->open.position = reading->properties->count;
        if (reading->open.name && reading->open.value) {
            ARRAY_PUSH(reading->properties, reading->open);
        } else {
            free(reading->open.name);
            free(reading->open.value);
        }
        reading->open = (struct property){0};
    }
    reading->depth--;
}

static void on_doctype(void *context, const char *name, const char *system_id, const char *public_id,
                       int has_declarations)
{
    if (system_id || public_id || has_declarations)
        refuse(context, name, "has a DOCTYPE that can declare entities, which are never fetched or expanded");
}

static int parse(struct reading *reading, FILE *file, const char *path)
{
    char chunk[64 * 1024];
    for (size_t total = 0, length = 1; length > 0;) {
        total += length = fread(chunk, 1, sizeof chunk, file);
        if (ferror(file))
            return err_errno(reading->err, "%s", path);
        if (total > CONFIG_BYTES_MAX)
            return err_set(reading->err, -E2BIG, "%s is larger than the limit of %d bytes", path,
                           CONFIG_BYTES_MAX);
        if (XML_Parse(reading->parser, chunk, (int)length, length == 0) == XML_STATUS_OK)
            continue;
        if (!reading->refused)
            err_set(reading->err, -EINVAL, "malformed XML: %s",
                    XML_ErrorString(XML_GetErrorCode(reading->parser)));
        return err_wrap(reading->err, -EINVAL, "%s:%lu", path, XML_GetCurrentLineNumber(reading->parser));
    }
    return 0;
}

static int compare_properties(const void *a, const void *b)
{
    const struct property *first = a, *second = b;
    int order = strcmp(first->name, second->name);
    return order ? order : (first->position > second->position) - (first->position < second->position);
}

/* The last of a name counts, unless an earlier one is final. */
static void settle_repeats(property_list *properties)
{
    struct property *counting = NULL;
    ARRAY_FOREACH (property, properties) {
        if (counting && strcmp(counting->name, property->name) == 0)
            (counting->final ? property : counting)->replaced = true;
        if (!property->replaced)
            counting = property;
    }
}

int properties_read(const char *path, property_list *out, struct err *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return err_errno(err, "%s", path);
    struct reading reading = {.parser = XML_ParserCreate(NULL), .properties = out, .err = err};
    INVARIANT(reading.parser);
    XML_SetUserData(reading.parser, &reading);
    XML_SetElementHandler(reading.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reading.parser, on_text);
    XML_SetStartDoctypeDeclHandler(reading.parser, on_doctype);
    int rc = parse(&reading, file, path);
    XML_ParserFree(reading.parser);
    fclose(file);
    free(reading.open.name);
    free(reading.open.value);
    ARRAY_FREE(&reading.text);
    if (out->count > 1)
        qsort(out->items, out->count, sizeof *out->items, compare_properties);
    settle_repeats(out);
    return rc;
}

void properties_free(property_list *properties)
{
    ARRAY_FOREACH (property, properties) {
        free(property->name);
        free(property->value);
    }
    ARRAY_FREE(properties);
}

size_t properties_from(const property_list *properties, const char *name)
{
    size_t low = 0, high = properties->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(properties->items[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct property *properties_find(const property_list *properties, const char *name)
{
    for (size_t i = properties_from(properties, name);
         i < properties->count && strcmp(properties->items[i].name, name) == 0; i++)
        if (!properties->items[i].replaced)
            return &properties->items[i];
    return NULL;
}
