/* Serves the dashboard's files. They hold nothing of the cluster, so they are open to everybody. */
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/web/files.h"

/* Nothing inline and nothing from elsewhere. With no trusted type, no script can turn a string into markup.
 */
static const char content_policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'";

static void reply_file(struct request *request, const char *name)
{
    const struct web_file *file = web_files;
    while (file->name && strcmp(file->name, name) != 0)
        file++;
    if (!file->name) {
        reply_error(request, ERROR_NOT_FOUND, "the dashboard has no file '%s'", name);
        return;
    }
    const char *cached = request_header(request, MHD_HTTP_HEADER_IF_NONE_MATCH);
    request->status = cached && strstr(cached, file->entity_tag) ? MHD_HTTP_NOT_MODIFIED : MHD_HTTP_OK;
    request->response =
        MHD_create_response_from_buffer(file->length, (void *)file->bytes, MHD_RESPMEM_PERSISTENT);
    INVARIANT(request->response);
    reply_header(request, MHD_HTTP_HEADER_CONTENT_TYPE, file->media_type);
    reply_header(request, MHD_HTTP_HEADER_ETAG, file->entity_tag);
    reply_header(request, MHD_HTTP_HEADER_CACHE_CONTROL, "no-cache");
    reply_header(request, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
    reply_header(request, "Content-Security-Policy", content_policy);
}

void route_dashboard(struct request *request)
{
    reply_file(request, "index.html");
}

void route_dashboard_file(struct request *request)
{
    reply_file(request, request->arguments[0]);
}
