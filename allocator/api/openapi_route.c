/* GET /openapi.json */
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/openapi/document.h"

void route_openapi(struct request *request)
{
    reply_text(request, MHD_HTTP_OK, "application/json", xstrdup(openapi_document), strlen(openapi_document));
}
