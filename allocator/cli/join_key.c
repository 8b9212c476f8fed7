/* sublet join-key replace */
#include "allocator/cli/command.h"
#include "allocator/cli/terminal.h"

static int replace(struct invocation *call, struct err *err)
{
    AUTO_JSON cJSON *answer = NULL;
    struct api_call post = {.method = "POST", .path = "/v1/join-key/replace"};
    int rc = client_call(&call->client, &post, &answer, err);
    if (rc < 0)
        return rc;
    if (call->json)
        json_print(answer);
    else
        print_line(stdout, STYLE_PLAIN,
                   "the join key is replaced; new hosts need %s from the allocator's host",
                   field_text(answer, "path"));
    return STATUS_OK;
}

const struct subcommand join_key_replace_command = {
    .name = "join-key replace",
    .summary = "Make a new join key, so that the old one admits no more hosts",
    .details = "For admins. Nodes that have joined, and their jobs, carry on.",
    .run = replace,
};
