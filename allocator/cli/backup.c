/* sublet backup */
#include <errno.h>
#include <unistd.h>

#include "allocator/cli/command.h"
#include "allocator/cli/terminal.h"
#include "shared/units.h"

enum { BACKUP_WAIT_S = 3600 };

static int backup(struct invocation *call, struct err *err)
{
    AUTO_JSON cJSON *body = cJSON_CreateObject();
    if (call->operand_count > 0) {
        const char *given = call->operands[0];
        AUTO_FREE char *here = *given == '/' ? xstrdup("") : getcwd(NULL, 0);
        if (!here)
            return err_errno(err, "find the current folder");
        AUTO_FREE char *path = xasprintf("%s%s%s", here, *given == '/' ? "" : "/", given);
        cJSON_AddStringToObject(body, "path", path);
    }
    AUTO_JSON cJSON *answer = NULL;
    struct api_call post = {.method = "POST", .path = "/v1/backup", .body = body, .wait_s = BACKUP_WAIT_S};
    int rc = client_call(&call->client, &post, &answer, err);
    if (rc < 0)
        return rc;
    if (call->json) {
        json_print(answer);
        return STATUS_OK;
    }
    print_line(stdout, STYLE_PLAIN, "%s", field_text(answer, "path"));
    note("it holds a database of %s and the cluster's keys: keep it private, and on another disk",
         size_text(field_integer(answer, "database_bytes")).text);
    return STATUS_OK;
}

const struct subcommand backup_command = {
    .name = "backup",
    .summary = "Copy the running allocator's database and keys",
    .operands = "[FOLDER]",
    .details =
        "For admins. The allocator makes FOLDER on its own host; by default, inside its state folder.\n"
        "To restore, stop the allocator and put the backup's files in an empty state folder.",
    .operands_most = 1,
    .run = backup,
};
