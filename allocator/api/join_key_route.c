/* Replacing the join key. */
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "shared/log.h"

void route_replace_join_key(struct request *request)
{
    const struct api_host *host = &request->api->host;
    AUTO_FREE char *path = NULL;
    struct err err;
    if (!request->caller.admin) {
        reply_error(request, ERROR_FORBIDDEN, "only an admin may replace the join key, and %s is not one",
                    request->caller.user);
    } else if (host->replace_join_key(host->context, &path, &err) < 0) {
        log_error("cannot replace the join key: %s", err.message);
        reply_error(request, ERROR_INTERNAL, "%s", err.message);
    } else {
        log_info("%s replaced the join key", request->caller.user);
        cJSON *body = cJSON_CreateObject();
        render_text(body, "path", path);
        reply_json(request, MHD_HTTP_OK, body);
    }
}
