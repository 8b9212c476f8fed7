/* sublet reload and sublet config */
#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <unistd.h>

#include "allocator/cli/command.h"
#include "allocator/cli/describe.h"
#include "allocator/cli/local_cluster.h"
#include "allocator/cli/terminal.h"

static int reload(struct invocation *call, struct err *err)
{
    AUTO_JSON cJSON *answer = NULL;
    int rc =
        client_call(&call->client, &(struct api_call){.method = "POST", .path = "/v1/reload"}, &answer, err);
    if (rc == -EREMOTEIO)
        return err_wrap(err, rc, "nothing was changed");
    if (rc < 0)
        return rc;
    if (call->json)
        json_print(answer);
    else
        print_line(stdout, STYLE_PLAIN, "reloaded: %s",
                   describe_count(field_integer(answer, "queues"), "queue").text);
    return STATUS_OK;
}

/* The parser is a program of its own, so that no other command pays for loading its libraries. */
static int run_parser(struct invocation *call, const char *action, struct err *err)
{
    AUTO_FREE char *self = own_program(err);
    if (!self)
        return -ENOENT;
    AUTO_FREE char *program = xasprintf("%s/libexec/sublet/sublet-config", dirname(dirname(self)));
    AUTO_FREE char *file = xasprintf("%s%s", *call->operands[0] == '-' ? "./" : "", call->operands[0]);
    signal(SIGPIPE, SIG_DFL);
    execl(program, program, action, file, call->json ? "--json" : NULL, (char *)NULL);
    return err_errno(err, "run %s", program);
}

static int check(struct invocation *call, struct err *err)
{
    return run_parser(call, "check", err);
}

static int import_yarn(struct invocation *call, struct err *err)
{
    return run_parser(call, "import-yarn", err);
}

const struct subcommand reload_command = {
    .name = "reload",
    .summary = "Make the allocator read its configuration again",
    .details = "For admins. If the file has an error, this names its line and nothing changes.",
    .run = reload,
};

const struct subcommand config_check_command = {
    .name = "config check",
    .summary = "Check an allocator's configuration file",
    .operands = "FILE",
    .details = "Prints the queues that it understood, or the first error with its line. Needs no allocator.",
    .operands_least = 1,
    .operands_most = 1,
    .run = check,
};

const struct subcommand config_import_yarn_command = {
    .name = "config import-yarn",
    .summary = "Convert YARN's capacity-scheduler.xml",
    .operands = "FILE",
    .details = "Prints an allocator's configuration, and on standard error each setting that it could not "
               "carry over.",
    .operands_least = 1,
    .operands_most = 1,
    .run = import_yarn,
};
