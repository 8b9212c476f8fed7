/* sublet node drain, resume and remove */
#include <errno.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/describe.h"
#include "allocator/cli/terminal.h"
#include "shared/text.h"

static void print_outcome(const cJSON *node)
{
    const char *name = field_text(node, "name");
    int64_t running =
        field_integer(node, "guaranteed.containers") + field_integer(node, "opportunistic.containers");
    if (field_is(node, "state", "draining"))
        print_line(stdout, STYLE_PLAIN, "node %s is draining: it takes no new work, and still runs %s", name,
                   describe_count(running, "container").text);
    else
        print_line(stdout, STYLE_PLAIN, "node %s is %s%s", name, field_text(node, "state"),
                   field_is_set(node, "drain") ? ", and will be draining if it returns" : "");
}

static int change(struct invocation *call, const char *method, const char *action, const cJSON *body,
                  struct err *err)
{
    if (!text_is_name(call->operands[0], NAME_SIZE))
        return err_set(err, -EINVAL, "'%s' is not a node's name: 'sublet nodes' lists them",
                       call->operands[0]);
    AUTO_FREE char *path = xasprintf("/v1/nodes/%s%s", call->operands[0], action);
    AUTO_JSON cJSON *node = NULL;
    int rc = client_call(&call->client, &(struct api_call){.method = method, .path = path, .body = body},
                         &node, err);
    if (rc < 0)
        return rc;
    if (call->json)
        json_print(node);
    else
        print_outcome(node);
    return STATUS_OK;
}

static int drain(struct invocation *call, struct err *err)
{
    AUTO_JSON cJSON *body = cJSON_CreateObject();
    if (flag_given(call, "reason"))
        cJSON_AddStringToObject(body, "reason", flag_value(call, "reason"));
    return change(call, "POST", "/drain", body, err);
}

static int resume(struct invocation *call, struct err *err)
{
    return change(call, "POST", "/resume", NULL, err);
}

static int remove_node(struct invocation *call, struct err *err)
{
    return change(call, "DELETE", "", NULL, err);
}

const struct subcommand node_drain_command = {
    .name = "node drain",
    .summary = "Give a node no new work, and let what runs there finish",
    .operands = "NODE",
    .details = "For admins. It lasts until 'sublet node resume', across restarts and reboots.",
    .flags = (const struct flag[]){{"reason", 0, "TEXT", "Why, for 'sublet nodes' to show"}, {0}},
    .operands_least = 1,
    .operands_most = 1,
    .run = drain,
};

const struct subcommand node_resume_command = {
    .name = "node resume",
    .summary = "Let a drained node take work again",
    .operands = "NODE",
    .details = "For admins.",
    .operands_least = 1,
    .operands_most = 1,
    .run = resume,
};

const struct subcommand node_remove_command = {
    .name = "node remove",
    .summary = "Forget a node that is gone, and requeue its work",
    .operands = "NODE",
    .details = "For admins. Its agent must have stopped. Another host may then take the name.",
    .operands_least = 1,
    .operands_most = 1,
    .run = remove_node,
};
