/* Values and filters as YARN writes them. */
#include "allocator/api/yarn.h"

#include <inttypes.h>
#include <strings.h>

#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "shared/units.h"

bool yarn_owns_path(const char *path)
{
    static const char *const prefixes[] = {"/ws/", "/cluster/"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static int64_t nearest(int64_t amount, int64_t unit)
{
    return amount / unit + (amount % unit >= unit / 2);
}

int64_t yarn_megabytes(const struct resources *resources)
{
    return nearest(resources->of[RESOURCE_MEMORY], MIB);
}

int64_t yarn_cores(const struct resources *resources)
{
    return nearest(resources->of[RESOURCE_CPU], MILLI_PER_CPU);
}

/* Raw, because cJSON writes a large number with an exponent, which a typed client refuses for an integer. */
void yarn_integer(cJSON *object, const char *name, int64_t value)
{
    char text[24];
    text_format(text, sizeof text, "%" PRId64, value);
    render_item(object, name, cJSON_CreateRaw(text));
}

void yarn_text(cJSON *object, const char *name, const char *text)
{
    if (text[0])
        render_text(object, name, text);
    else
        render_item(object, name, cJSON_CreateString(""));
}

void yarn_resource(cJSON *object, const char *name, const struct resources *resources)
{
    cJSON *resource = cJSON_CreateObject();
    yarn_integer(resource, "memory", yarn_megabytes(resources));
    yarn_integer(resource, "vCores", yarn_cores(resources));
    render_item(object, name, resource);
}

void yarn_percent(cJSON *object, const char *name, const struct resources *part,
                  const struct resources *whole)
{
    render_number(object, name, true, 100 * resources_dominant_share(part, whole));
}

struct filter_search {
    const char *parameter, *word;
    bool given, listed;
};

static enum MHD_Result search_filter(void *context, enum MHD_ValueKind kind, const char *name,
                                     const char *value)
{
    (void)kind;
    struct filter_search *search = context;
    if (!value || strcmp(name, search->parameter) != 0)
        return MHD_YES;
    AUTO_FREE char *copy = xstrdup(value);
    char *rest;
    for (const char *word = strtok_r(copy, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest)) {
        search->given = true;
        search->listed |= strcasecmp(word, search->word) == 0;
    }
    return MHD_YES;
}

bool yarn_filter_allows(const struct request *request, const char *parameter, const char *word)
{
    struct filter_search search = {.parameter = parameter, .word = word};
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, search_filter, &search);
    return !search.given || search.listed;
}

void yarn_reply(struct request *request, const char *name, cJSON *content)
{
    cJSON *body = cJSON_CreateObject();
    render_item(body, name, content);
    reply_json(request, MHD_HTTP_OK, body);
}
